/* Kernels that ran slower because their GPU was throttled.
 *
 * A GPU's word that it was throttled is no evidence of a loss: a kernel that waits for memory does not mind,
 * some chips always say so, and heavy kernels cause the throttling, so they would look slowed beside light
 * ones. So a kernel is compared only with itself, by name and launch size, between the times that had each
 * state:
 *
 *   throttled   0     0     0     1     1     1          a sample each 100 ms
 *   clock       1900  1900  1900  1400  1400  1400
 *   gemm        [10][10][10][ 12 ][ 13.5 ][ 13.5 ]       the fourth lies between two states, and is left out
 *
 * It counts as slowed if its throttled runs are clearly longer, the clock was lower, and the one fits the
 * other. Each such run then lost its excess over the usual length, but no more than the lower clock can
 * explain.
 *
 * It costs one pass over the kernels of each device that was ever throttled, and one for each charge. */
#pragma once
#include "analysis/why/lost_time.h"

/* What was seen of one kernel. */
struct slowdown {
    int64_t usual_ns, throttled_ns; /* medians */
    double usual_mhz, throttled_mhz;
};

struct throttling {
    ARRAY(struct slowed_kernel) kernels;
    struct dictionary places;
    /* A device that was throttled for most of its kernels' time, though none was seen to be slowed. */
    uint32_t unproven_device;
    double unproven_share; /* 0 if there is none */
};

void throttling_measure(struct throttling *throttling, struct trace_reader *reader, struct time_range window);
void throttling_free(struct throttling *throttling);

/* Charges the time that kernels in `range` lost, as the end of each. */
void throttling_charge(const struct throttling *throttling, struct trace_reader *reader,
                       struct time_range range, struct ledger *ledger);

/* Of a site that was charged: the size of its kernel that lost most. */
struct slowdown throttling_slowdown(const struct throttling *throttling, const struct site_key *site);
