/* What has not ended where a trace does. Causes of lost time come from finished calls and kernels, so they say
 * nothing of a run that hangs now, or hung until it was killed. */
#pragma once
#include "query/spans.h"

struct standstill {
    bool is_paused;       /* the run is still going, and nothing is being captured */
    bool awaits_snapshot; /* the same, as it is a flight recorder */

    uint32_t device; /* on which launched work has been due for longest, or NO_INDEX */
    int64_t due_ns;

    size_t idle_devices;  /* of a run that is still going: those that have neither recorded work nor any due */
    uint32_t idle_device; /* the one that has been so for longest */
    int64_t idle_ns;

    size_t gpu_calls;     /* that have not returned */
    struct span gpu_call; /* the longest of them */

    size_t waiting_ranks; /* those that are in an MPI call */
    int32_t first_waiting_rank;
    struct span longest_call; /* that rank's */

    size_t other_ranks, silent_ranks; /* the second are those of them that have long had no event */
    int32_t first_other_rank;         /* a silent one, if there is any */
    struct span region; /* the innermost that this rank has long been in; all zeros if there is none */
};

/* Only what has lasted a second counts, and only if it reaches into `range`. It costs one span for each lane.
 */
struct standstill standstill_find(struct trace_reader *reader, struct time_range range);

/* The only rank that is in no long call while others are, or NO_RANK. */
static inline int32_t standstill_absent_rank(const struct standstill *standstill)
{
    return standstill->waiting_ranks && standstill->other_ranks == 1 ? standstill->first_other_rank : NO_RANK;
}

enum standstill_part {
    STANDSTILL_PAUSE,
    STANDSTILL_DUE_WORK,
    STANDSTILL_IDLE_DEVICES,
    STANDSTILL_GPU_CALLS,
    STANDSTILL_RANKS,
    STANDSTILL_PART_COUNT,
};

/* False, and it adds nothing, if there is nothing to say of that part. */
bool standstill_describe(struct buffer *out, struct trace_reader *reader, const struct standstill *standstill,
                         enum standstill_part part);
