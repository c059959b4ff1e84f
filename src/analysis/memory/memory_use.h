/* How much memory each process held on each device: its peak, and the blocks that made that up.
 *
 * A process's allocations are followed twice. The first pass finds the event at each pool's peak. The
 * second stops at those events, and adds up the blocks that are alive there by what allocated them. */
#pragma once
#include "query/live_memory.h"

struct memory_holder {
    uint32_t name;  /* a string id: of an operator, a region or a call; 0 if there was none */
    uint32_t stack; /* of the call that allocated, or 0 */
    int64_t bytes;
    uint64_t blocks;
    int64_t largest_bytes; /* of one block... */
    struct span_ref span;  /* ...and the span of `name` around its allocation, or else that itself */
};

/* Of one pool, within the range. A figure that the trace cannot give is NOT_GIVEN. */
struct memory_use {
    uint32_t process;
    struct pool_name name;
    uint64_t allocations, frees;
    int64_t peak_allocated_bytes, peak_reserved_bytes, peak_at_ns;
    int64_t start_bytes, end_bytes;
    bool lacks_total;     /* what was allocated before the trace, or in a hole, is not counted */
    bool lacks_addresses; /* so some blocks cannot be followed to their frees, and have no holder */
    bool has_hole;        /* so a higher peak may be missing */

    ARRAY(uint32_t) peak_in;             /* the names of the spans around the peak, outermost first */
    ARRAY(struct memory_holder) holders; /* largest first */
    int64_t unattributed_bytes;          /* of the peak: in blocks whose allocation is not in the trace */

    /* For the passes. */
    uint64_t peak_event; /* the one that reached the peak, from 1 in each process; 0 if it was there before */
    uint64_t events_in_range;
    struct memory_pool before; /* as the latest event left it... */
    int64_t latest_ns;         /* ...at this time */
    struct span_ref peak_span; /* the allocation, and in the end the innermost span around it */
    bool has_peak_span;
};

typedef ARRAY(struct memory_use) memory_uses;

/* By process, and then by first use. Call memory_uses_free afterwards. */
memory_uses memory_uses_find(struct trace_reader *reader, struct time_range range);
void memory_uses_free(memory_uses *uses);

/* Else its figures are lower bounds. */
static inline bool memory_use_is_complete(const struct memory_use *use)
{
    return !use->lacks_total && !use->has_hole;
}

/* Such as "GPU 0 of rank 1, python (pid 7)". */
void memory_use_put_label(struct buffer *out, const struct catalog *catalog, const struct memory_use *use);

/* Whether a track is one of the counters that follow this pool over time. */
bool memory_use_has_counter(const struct memory_use *use, const struct catalog *catalog,
                            const struct track *track);

/* The sentence for a trace that has none. */
extern const char no_allocations_text[];
