#include "analysis/top/status.h"

#include <stdlib.h>

#include "query/coverage.h"

bool run_status_compute(struct trace_reader *reader, struct time_range range, const char *step_names,
                        size_t top_count, struct run_status *status, struct error *error)
{
    *status = (struct run_status){.range = range, .standstill = standstill_find(reader, range)};
    bool ok = summary_compute(reader, range, top_count, &status->summary, error) &&
              explain(reader, &(struct explain_request){.range = range, .step_names = step_names},
                      &status->explanation, error) &&
              frame_figures_of_main_series(reader, range, &status->frames, error);
    if (ok)
        status->fixes = fixes_choose(&status->explanation);
    return ok;
}

void run_status_free(struct run_status *status)
{
    frame_figures_free(&status->frames);
    free(status->fixes.items);
    explanation_free(&status->explanation);
    summary_free(&status->summary);
}

const struct finding *run_status_late_rank(const struct run_status *status)
{
    for (size_t i = 0; i < status->fixes.count; i++) {
        const struct finding *finding = status->fixes.items[i].finding;
        if (finding->cause == CAUSE_LATE_RANK && finding->rank != NO_RANK)
            return finding;
    }
    return NULL;
}

static void add_load(struct device_load *load, struct trace_reader *reader, uint32_t device,
                     struct time_range range)
{
    if (range_length(range) == 0)
        return;
    struct busy_totals totals = query_busy_totals(reader, device, range);
    load->recorded_ns += range_length(range);
    for (size_t level = 1; level < CONCURRENCY_LEVELS; level++)
        load->busy_ns += totals.concurrency_ns[level];
    load->copying_ns += totals.copying_ns;
    load->overlap_ns += totals.overlap_ns;
}

struct device_load device_load_in(struct trace_reader *reader, uint32_t device, struct time_range range)
{
    struct device_load load = {0};
    int64_t from_ns = range.from_ns;
    for (struct time_range rest = range, hole; query_next_unrecorded(reader, device, &rest, &hole);
         from_ns = hole.to_ns)
        add_load(&load, reader, device, (struct time_range){from_ns, hole.from_ns});
    add_load(&load, reader, device, (struct time_range){from_ns, range.to_ns});
    return load;
}
