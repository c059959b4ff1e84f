/* Lost time, added up by its cause and by the place in the program that it comes from. */
#pragma once
#include "base/dictionary.h"
#include "query/spans.h"

enum cause {
    CAUSE_HOST_SYNC,
    CAUSE_LAUNCH_BOUND,
    CAUSE_HOST_BUSY,
    CAUSE_HOST_BLOCKED,
    CAUSE_ALLOCATION,
    CAUSE_DEPENDENCY,
    CAUSE_OTHER_PROCESS,
    CAUSE_QUEUE_LATENCY,
    CAUSE_PACED,
    CAUSE_NOT_RECORDED,
    CAUSE_UNKNOWN_IDLE,
    CAUSE_PAGEABLE,
    CAUSE_SAME_STREAM,
    CAUSE_DEFAULT_STREAM,
    CAUSE_SYNCHRONOUS_CALL,
    CAUSE_EVENT_WAIT,
    CAUSE_NOTHING_TO_OVERLAP,
    CAUSE_UNKNOWN_COPY,
    CAUSE_THROTTLED,
    CAUSE_LATE_RANK,
    CAUSE_EXPOSED_COMMUNICATION,
    CAUSE_DEADLOCK,
    CAUSE_THREAD_IMBALANCE,
    CAUSE_LOCK_CONTENTION,
    CAUSE_COUNT,
};

extern const char *const cause_names[CAUSE_COUNT];

static inline bool cause_is_of_idling(unsigned cause)
{
    return cause <= CAUSE_UNKNOWN_IDLE;
}

static inline bool cause_is_of_copying(unsigned cause)
{
    return cause >= CAUSE_PAGEABLE && cause <= CAUSE_UNKNOWN_COPY;
}

/* Whether it is one rank or thread that kept others waiting. */
static inline bool cause_is_lateness(unsigned cause)
{
    return cause == CAUSE_LATE_RANK || cause == CAUSE_THREAD_IMBALANCE;
}

/* Whether there is something to remove, and so a saving to work out. */
static inline bool cause_has_remedy(unsigned cause)
{
    return cause != CAUSE_UNKNOWN_IDLE && cause != CAUSE_UNKNOWN_COPY && cause != CAUSE_PACED &&
           cause != CAUSE_NOT_RECORDED && cause != CAUSE_DEADLOCK;
}

/* "idle", "copy", "kernels", "communication", "ranks" or "threads". */
const char *cause_subject(enum cause cause);

enum detail {
    DETAIL_NONE,
    DETAIL_PREEMPTED,
    DETAIL_ASLEEP,
    DETAIL_IN_QUEUE, /* the work had been issued */
    DETAIL_EVENT,
    DETAIL_ON_DEVICE, /* the copy did not leave it */
    DETAIL_LOADER,    /* the region fetches the next batch */
    DETAIL_IN_STEP,   /* in no region but the step */
    DETAIL_SLOW_LAUNCH,
    DETAIL_SLOW_SUBMIT, /* of Vulkan, which compiles in other calls */
    DETAIL_COMPILING,
    DETAIL_PRESENTING,
    DETAIL_OTHER_THREAD, /* it went on just as a region of another thread ended */
    DETAIL_IN_TURN,      /* the rank that waited does the same afterwards */
    DETAIL_TASKS,        /* the threads ran tasks at the barrier */
    DETAIL_UNMATCHED,    /* the other ranks are not known, so it may hold waiting */
    DETAIL_POWER,        /* what throttled the GPU */
    DETAIL_HEAT,
};

/* Who came late to an exchange: a rank, or in a trace without ranks a device. For the other causes among ranks
 * and threads, the rank in which they arose. All zeros for a device's causes. */
struct late_party {
    int32_t rank;    /* or NO_RANK */
    uint32_t device; /* NO_INDEX if it has a rank, or if neither is known */
};

/* A place in the program that lost time. It is a dictionary's key, so it has no padding. */
struct site_key {
    uint32_t cause, detail;
    uint32_t device;                /* or NO_INDEX */
    uint32_t call, region, culprit; /* string ids */
    int64_t culprit_number;         /* another process's pid; in a deadlock, the rank that is awaited */
    struct late_party late;
};

struct blame {
    struct site_key key;
    struct span_ref span; /* what to select */
    uint64_t instance;    /* pieces of one gap, copy or wait have the same, and count once */
    uint32_t thread;      /* the track that is to blame, or NO_INDEX */
    struct span_ref held; /* the operation that a gap held up; or the call or kernel that came late */
    uint32_t parties;     /* how many ranks or threads met there */

    /* The call or region that the piece is a part of. For one that came late, the time since it last met the
     * others. */
    struct time_range whole;
};

/* A stretch of time that is all one site's. */
struct instance {
    uint64_t number;
    struct time_range time;
    struct span_ref span, held; /* these are as in its blame */
    uint32_t thread, parties;
    struct time_range whole;
};

#define DRAWN_CASES 15

/* Of a site's cases after start-up. Each is drawn by itself, with a chance in proportion to its time. */
struct drawn_cases {
    int64_t among_ns;
    struct instance cases[DRAWN_CASES];
};

struct site {
    struct site_key key;
    int64_t ns, startup_ns;
    uint64_t count;
    struct instance latest, longest;
    struct drawn_cases *drawn; /* the ledger's; only of lateness, and else NULL */
};

struct cause_total {
    int64_t ns;
    uint64_t count, latest_instance;
};

/* Set the first three, and the rest to zero. */
struct ledger {
    size_t most_sites;
    int64_t steady_from_ns;
    struct time_range window; /* time outside it is left out */
    bool is_paced;            /* then a device idles because the display wants no more */
    int64_t *all_ns;          /* if set, by cause: also gets the time outside the window */
    uint64_t instances;
    struct cause_total totals[CAUSE_COUNT];
    ARRAY(struct site) sites;
    struct dictionary places;
    uint32_t recent[CAUSE_COUNT][2];

    /* If set, it sees each piece. */
    void (*listener)(void *context, const struct blame *blame, struct time_range time);
    void *context;
};

void ledger_charge(struct ledger *ledger, const struct blame *blame, struct time_range time);

/* The same, for a piece that stands for `weight` such pieces of the run. */
void ledger_charge_sampled(struct ledger *ledger, const struct blame *blame, struct time_range time,
                           double weight);

/* Adds time that a known site cost at second hand. That is no example of it, and no further time that it
 * happened. */
void ledger_add(struct ledger *ledger, struct site_key key, struct time_range time, double weight);
void ledger_free(struct ledger *ledger);

static inline int64_t range_length(struct time_range range)
{
    return range.to_ns - range.from_ns;
}

/* If they do not overlap, this is empty and lies at the nearer edge of `range`. */
static inline struct time_range range_within(struct time_range time, struct time_range range)
{
    int64_t from_ns = MIN_OF(MAX_OF(time.from_ns, range.from_ns), range.to_ns);
    return (struct time_range){from_ns, MAX_OF(MIN_OF(time.to_ns, range.to_ns), from_ns)};
}

static inline struct time_range span_time(const struct span *span)
{
    return (struct time_range){span->start_ns, span->end_ns};
}

static inline struct time_range span_within(const struct span *span, struct time_range range)
{
    return range_within(span_time(span), range);
}

/* Whether two sites are one place in the program, on whichever device. */
static inline bool sites_read_alike(const struct site_key *a, const struct site_key *b)
{
    return a->cause == b->cause && a->detail == b->detail && a->call == b->call && a->region == b->region &&
           a->culprit == b->culprit;
}

/* A region's name as a place in the program. A numbered step is a time instead, and gives 0. */
uint32_t place_name(struct trace_reader *reader, const struct span *region);

struct late_party late_party_of(const struct catalog *catalog, uint32_t track);

/* NO_INDEX or NO_RANK if it has none. */
uint32_t site_device(const struct site_key *key);
int32_t site_rank(const struct catalog *catalog, const struct site_key *key);
