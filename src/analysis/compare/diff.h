/* What changed between two runs. If both have steps, figures are for one step after start-up, so that runs of
 * different lengths compare; else they are for the whole of each. */
#pragma once
#include "analysis/compare/frame_changes.h"
#include "analysis/compare/operator_samples.h"
#include "analysis/why/explain.h"

enum diff_total {
    TOTAL_LENGTH, /* of a step, or of the run */
    TOTAL_BUSY,
    TOTAL_IDLE,
    TOTAL_KERNELS,
    TOTAL_COPIES,
    TOTAL_OVERLAP,
    TOTAL_COUNT,
};

typedef ARRAY(struct change) change_list;

struct diff {
    bool is_per_step, has_gpu, has_times;
    size_t steps[2];
    enum step_phase phase; /* of the steps that are compared, or ANY_PHASE */
    struct change totals[TOTAL_COUNT];
    struct change other_phase; /* the length of its steps; it has no name unless both runs have such */
    change_list causes, names; /* the largest first; noise last */
    change_list operators;     /* by the GPU time that they launched; none unless both runs have some */
    struct frame_changes frames;
    struct common_names common;
    struct common_operators common_operators;
};

/* Call diff_free afterwards in any case. */
bool diff_compute(struct trace_reader *readers[2], const struct time_range ranges[2], const char *step_names,
                  struct diff *diff, struct error *error);
void diff_free(struct diff *diff);

/* "prefill" or "decode", if only such steps are compared; else NULL. */
static inline const char *diff_phase_name(const struct diff *diff)
{
    return diff->phase == PHASE_NONE || diff->phase == ANY_PHASE ? NULL : step_phase_names[diff->phase];
}

/* Whether both runs can give it. */
static inline bool diff_has_total(const struct diff *diff, enum diff_total total)
{
    bool adds_durations = total == TOTAL_KERNELS || total == TOTAL_COPIES;
    return (diff->has_times || adds_durations) && (diff->has_gpu || total == TOTAL_LENGTH);
}
