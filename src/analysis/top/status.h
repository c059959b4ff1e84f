/* What `top` shows of a run's last seconds. The figures are those of summary, explain and frames for that
 * range. */
#pragma once
#include "analysis/frames/frame_figures.h"
#include "analysis/totals/summary.h"
#include "analysis/why/fixes.h"
#include "analysis/why/standstill.h"

struct run_status {
    struct time_range range;
    bool is_going;
    struct summary summary;
    struct explanation explanation;
    fix_list fixes;
    /* If the first of those has ceased to happen in a run that goes on: what explains the time since. */
    int64_t recent_ns; /* the length of that time; else 0 */
    struct explanation recent;
    fix_list recent_fixes;
    struct frame_figures frames;
    struct standstill standstill;
};

/* Call run_status_free afterwards in any case. */
bool run_status_compute(struct trace_reader *reader, struct time_range range, bool is_going,
                        const char *step_names, size_t top_count, struct run_status *status,
                        struct error *error);
void run_status_free(struct run_status *status);

/* The finding that names the rank for which the others waited most; NULL if none was waited for. */
const struct finding *run_status_late_rank(const struct run_status *status);

/* MPI_Test or one of its kin, if that is among the top calls; else NULL. */
const char *run_status_polling_call(const struct run_status *status);

static inline const struct explanation *run_status_present(const struct run_status *status)
{
    return status->recent_ns ? &status->recent : &status->explanation;
}

/* The fix with the largest saving in that explanation; NULL if nothing is worth fixing. */
static inline const struct fix *run_status_first_fix(const struct run_status *status)
{
    const fix_list *fixes = status->recent_ns ? &status->recent_fixes : &status->fixes;
    return fixes->count ? fixes->items : NULL;
}

/* What a device did in a range, outside its holes. */
struct device_load {
    int64_t recorded_ns, busy_ns;
    int64_t copying_ns, overlap_ns;
};

struct device_load device_load_in(struct trace_reader *reader, uint32_t device, struct time_range range);
