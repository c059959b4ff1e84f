/* What every source is reduced to. Nothing in this layer knows a vendor. The numbers of these enums are
 * stored in files: add at the end. */
#pragma once
#include <stdint.h>

#include "base/slice.h"

/* Times lie strictly within this of zero (146 years), so the difference of any two fits in 64 bits. */
#define TIME_LIMIT_NS (INT64_C(1) << 62)
#define NS_PER_MS INT64_C(1000000)
#define NS_PER_SECOND INT64_C(1000000000)
#define NS_PER_DAY (86400 * NS_PER_SECOND)

enum span_kind {
    KIND_REGION,
    KIND_API,
    KIND_KERNEL,
    KIND_COPY,
    KIND_MEMSET,
    KIND_SYNC,
    KIND_MPI,
    KIND_OMP,
    KIND_IO,
    KIND_SCHED,
    KIND_JOB,
    KIND_FRAME,
    KIND_MARK,
    KIND_COUNTER,
    KIND_SAMPLE, /* of a thread's stack, on a TRACK_SAMPLES: see query/stacks.h */
    KIND_COUNT,
};

#define KIND_BIT(kind) (UINT32_C(1) << (kind))
#define KINDS_ALL (KIND_BIT(KIND_COUNT) - 1)
#define KINDS_SPANS (KINDS_ALL & ~KIND_BIT(KIND_COUNTER) & ~KIND_BIT(KIND_SAMPLE))
/* What makes a device busy. */
#define KINDS_OPERATIONS (KIND_BIT(KIND_KERNEL) | KIND_BIT(KIND_COPY) | KIND_BIT(KIND_MEMSET))
/* What a thread is inside of when it is not running the program's own code. */
#define KINDS_CALLS (KIND_BIT(KIND_API) | KIND_BIT(KIND_MPI) | KIND_BIT(KIND_IO))

enum direction {
    DIRECTION_UNKNOWN,
    DIRECTION_TO_DEVICE,
    DIRECTION_TO_HOST,
    DIRECTION_ON_DEVICE,
    DIRECTION_ON_HOST,
    DIRECTION_PEER,
    DIRECTION_COUNT,
};

/* The memory at a copy's host end, or on both ends if neither is the host. */
enum memory_kind {
    MEMORY_UNKNOWN,
    MEMORY_PAGEABLE,
    MEMORY_PINNED,
    MEMORY_DEVICE,
    MEMORY_MANAGED,
    MEMORY_COUNT,
};

enum span_flag {
    SPAN_HAS_BYTES = 1 << 0,
    SPAN_UNFINISHED = 1 << 1, /* the source has no end for it */
    SPAN_UNPLACED = 1 << 2,   /* the source has its duration and order, but no start */
    SPAN_REAL_VALUE = 1 << 3, /* a counter whose `amount` holds the bits of a double */
    SPAN_BLIT_COPY = 1 << 4,  /* a kernel that the runtime launched to carry out a copy */
    SPAN_BLIT_FILL = 1 << 5,  /* the same for a memset */
    SPAN_SENDS = 1 << 6,      /* one end of a message between ranks, which its arguments identify */
    SPAN_RECEIVES = 1 << 7,
    SPAN_COLLECTIVE = SPAN_SENDS | SPAN_RECEIVES,
    SPAN_ALLOCATES = 1 << 8, /* a call or a mark, with the arguments that model/keys.h lists for it */
    SPAN_FREES = 1 << 9,
    SPAN_KNOWN_FLAGS = (1 << 10) - 1,
};

/* Marks and counter samples are spans with no length. */
struct span {
    int64_t start_ns, end_ns;
    int64_t amount;          /* bytes moved, a counter's value, or the time that a sample stands for */
    uint32_t name, category; /* string ids; 0 is the empty string */
    uint32_t track;

    /* Its class: */
    uint32_t flags;
    uint8_t kind, direction, memory;
    uint8_t role, api; /* of model/roles.h */
};

/* The argument keys of the stages that an operation passes before it starts; both are ARG_TIME. */
#define ARG_KEY_QUEUED "queued_ns"
#define ARG_KEY_SUBMITTED "submitted_ns"

/* The correlations of what an operation was told to wait for. */
#define ARG_KEY_AWAITED "waits for"

/* Of a job on its queue: when it began to execute; an ARG_TIME. */
#define ARG_KEY_STARTED "started_ns"

/* What names a job, and whose it is. */
#define ARG_KEY_CONTEXT "context"
#define ARG_KEY_SEQNO "seqno"
#define ARG_KEY_PID "pid" /* a thread; of a frame, the one that ended it */
#define ARG_KEY_TGID "tgid"

/* Of a call that makes several things at once, such as pipelines. */
#define ARG_KEY_COUNT "count"

/* Of a frame: when it reached the display, where the driver says; an ARG_TIME. */
#define ARG_KEY_SHOWN "shown_ns"

/* Of a thread's time on a core: why it was off before, and who took its place or woke it. It has been ready to
 * run since ARG_KEY_QUEUED. */
#define ARG_KEY_AFTER "after"
#define ARG_KEY_BY "by"
#define AFTER_PREEMPTION "preemption"
#define AFTER_SLEEP "sleep"
#define AFTER_BLOCKING "uninterruptible sleep"

/* Those of messages and collectives. Ranks are those of the whole job. */
#define ARG_KEY_COMM "comm" /* the same number in each of its ranks */
#define ARG_KEY_NUMBER                                                                                         \
    "number" /* how many came before it on the communicator; of messages, with this peer and tag */
#define ARG_KEY_PEER "peer"
#define ARG_KEY_TAG "tag"
#define ARG_KEY_POSTED "posted_ns" /* of a receive or a collective, if before the span; an ARG_TIME */
#define ARG_KEY_ROOT "root"
#define ARG_KEY_WAITS_FOR "waits_for" /* absent if a rank may leave the collective at any time */
#define WAITS_FOR_ALL "all"
#define WAITS_FOR_ROOT "root"

/* The categories of samples. */
#define SAMPLE_RUNNING "running"
#define SAMPLE_BLOCKED "blocked"

/* Half-open. */
struct time_range {
    int64_t from_ns, to_ns;
};

#define ALL_TIME ((struct time_range){0, INT64_MAX})

/* For sorting an array of struct time_range. */
int compare_range_starts(const void *a, const void *b);

/* A span with no length is in a range that holds its instant. */
static inline bool span_in_range(const struct span *span, struct time_range range)
{
    return span->start_ns < range.to_ns && (span->end_ns > range.from_ns || span->start_ns >= range.from_ns);
}

static inline int64_t span_duration(const struct span *span)
{
    return span->end_ns - span->start_ns;
}

/* SPAN_SENDS, SPAN_RECEIVES, SPAN_COLLECTIVE or 0. */
static inline unsigned span_exchange(const struct span *span)
{
    return span->flags & SPAN_COLLECTIVE;
}

static inline bool kind_is_operation(unsigned kind)
{
    return KIND_BIT(kind) & KINDS_OPERATIONS;
}

static inline bool time_is_valid(int64_t ns)
{
    return ns > -TIME_LIMIT_NS && ns < TIME_LIMIT_NS;
}

double span_real_value(const struct span *span);
void span_set_real_value(struct span *span, double value);

/* A span's class as two numbers, for varints and exports. The first has what version 1 of the store had: the
 * kind, direction, memory and first eight flags. The second has the role, the API and the other flags.
 * Unpacking, in that order, is false if a value is unknown; it then gives the nearest that is known. */
uint32_t span_pack_class(const struct span *span);
bool span_unpack_class(struct span *span, uint64_t packed);
uint64_t span_pack_meaning(const struct span *span);
bool span_unpack_meaning(struct span *span, uint64_t packed);

static inline bool spans_share_class(const struct span *a, const struct span *b)
{
    return a->flags == b->flags && a->kind == b->kind && a->direction == b->direction &&
           a->memory == b->memory && a->role == b->role && a->api == b->api;
}

extern const char *const kind_names[KIND_COUNT];
extern const char *const direction_names[DIRECTION_COUNT];
extern const char *const direction_descriptions[DIRECTION_COUNT];
extern const char *const memory_names[MEMORY_COUNT];

/* The index of `name` in one of these tables, or -1. */
int name_index(const char *const *names, int count, struct slice name);
