/* Collectives by operation, size and group. A rank waits until the last rank that came before its own end, and
 * the rest of its time is transfer:
 *
 *   rank 0   [ wait          | transfer ]
 *   rank 1           [ wait  | transfer  ]
 *   rank 2                   [ transfer ]      the bandwidth is over the longest transfer, rank 1's
 *
 * Both need all of a collective's ranks, so they are unknown for one that lacks any, or could not be matched.
 * It costs a pass over the trace, and a sort of each rank's part in each collective. */
#pragma once
#include "analysis/collectives/members.h"
#include "model/longest.h"

struct collective_kind {
    int64_t bytes; /* of the whole array, as nccl-tests counts it; or NO_SIZE */
    int64_t ranks; /* or NO_SIZE */
    uint32_t group, name;
    uint32_t operation;
    uint16_t form, size_is_as_given;
};

struct collective_row {
    struct collective_kind kind;
    uint64_t matched, unmatched;  /* each counts once for all its ranks */
    int64_t total_ns;             /* of all ranks, in all of them */
    int64_t wait_ns, transfer_ns; /* of all ranks, in those that are matched */
    int64_t moving_ns;            /* the sum of their longest transfers */
    struct longest part;          /* of any rank */
};

struct collectives {
    ARRAY(struct collective_row) rows; /* the most time first */
    struct member_texts texts;
    uint64_t never_completed; /* non-blocking calls that are in no row, in the whole trace */
};

/* A collective is in the range in which its first rank came. Call collectives_free afterwards in any case. */
bool collectives_find(struct trace_reader *reader, struct time_range range, struct collectives *collectives,
                      struct error *error);
void collectives_free(struct collectives *collectives);

/* In 10^9 bytes a second; NAN if unknown. */
double collective_algorithm_bandwidth(const struct collective_row *row);
double collective_bus_bandwidth(const struct collective_row *row);
