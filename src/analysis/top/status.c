#include "analysis/top/status.h"

#include <stdlib.h>

#include "query/coverage.h"
#include "vendors/mpi.h"

/* A cause has ceased if it has not happened for this long, nor for this many steps. */
#define CEASED_NS NS_PER_SECOND
#define CEASED_STEPS 2
#define NARROWINGS_MAX 3

/* When the place that a finding's message names was last to blame. */
static int64_t last_seen_ns(const struct finding *finding)
{
    int64_t seen_ns = 0;
    for (const struct evidence *each = finding->evidence; each < finding->evidence + finding->evidence_count;
         each++)
        if (sites_read_alike(&each->site.key, &finding->evidence->site.key))
            seen_ns = MAX_OF(seen_ns, MAX_OF(each->site.latest.time.to_ns, each->site.longest.time.to_ns));
    return seen_ns;
}

/* A checkpoint that ended three seconds ago may be the range's largest loss, but is not why the GPU waits now.
 */
static bool narrow_to_present(struct trace_reader *reader, const char *step_names, struct run_status *status,
                              struct error *error)
{
    int64_t ceased_ns = MAX_OF(CEASED_NS, CEASED_STEPS * status->explanation.steps.median_ns);
    for (int i = 0; i < NARROWINGS_MAX && run_status_first_fix(status); i++) {
        struct time_range since = {last_seen_ns(run_status_first_fix(status)->finding), status->range.to_ns};
        if (since.from_ns <= status->range.from_ns || range_length(since) < ceased_ns)
            break;
        free(status->recent_fixes.items);
        status->recent_fixes = (fix_list){0};
        explanation_free(&status->recent);
        if (!explain(reader, &(struct explain_request){.range = since, .step_names = step_names},
                     &status->recent, error))
            return false;
        status->recent_ns = range_length(since);
        status->recent_fixes = fixes_choose(&status->recent);
    }
    return true;
}

bool run_status_compute(struct trace_reader *reader, struct time_range range, bool is_going,
                        const char *step_names, size_t top_count, struct run_status *status,
                        struct error *error)
{
    *status =
        (struct run_status){.range = range, .is_going = is_going, .standstill = standstill_find(reader, range)};
    bool ok = summary_compute(reader, range, top_count, &status->summary, error) &&
              explain(reader, &(struct explain_request){.range = range, .step_names = step_names},
                      &status->explanation, error) &&
              frame_figures_of_main_series(reader, range, &status->frames, error);
    if (ok)
        status->fixes = fixes_choose(&status->explanation);
    return ok && (!is_going || narrow_to_present(reader, step_names, status, error));
}

void run_status_free(struct run_status *status)
{
    frame_figures_free(&status->frames);
    free(status->fixes.items);
    free(status->recent_fixes.items);
    explanation_free(&status->recent);
    explanation_free(&status->explanation);
    summary_free(&status->summary);
}

const char *run_status_polling_call(const struct run_status *status)
{
    const struct name_ranking *calls = &status->summary.rankings[GROUP_CALLS];
    for (size_t i = 0; i < calls->top.count; i++)
        if (mpi_is_test(slice_of(calls->top.items[i].name)))
            return calls->top.items[i].name;
    return NULL;
}

const struct finding *run_status_late_rank(const struct run_status *status)
{
    /* Who was late before a hang says nothing of it. But a spare rank may wait while all the others work. */
    const struct standstill *standstill = &status->standstill;
    if (standstill->waiting_ranks && (standstill->silent_ranks || standstill->other_ranks < 2))
        return NULL;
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
