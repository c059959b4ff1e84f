/* Both runs are measured alike, and each figure is divided by the run's number of steps. It costs a summary, an
 * explanation and two more passes for each run. */
#include "analysis/compare/diff.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/ops/work.h"
#include "analysis/totals/summary.h"
#include "base/decimal.h"

/* Where other steps or holes lie between those that are compared, this many stretches of them will do. */
#define STRETCHES_MAX 256

struct run {
    struct trace_reader *reader;
    struct time_range range;
    struct steps steps;
    struct sample lengths[PHASE_COUNT];
    int64_t divisor;
};

static struct change change_of_name(const struct common_name *name, const struct run runs[2])
{
    struct change change = {.name = name->name, .kind = name->is_label ? "label" : kind_names[name->kind]};
    for (size_t i = 0; i < 2; i++) {
        change.ns[i] = name->runs[i].total_ns / runs[i].divisor;
        change.counts[i] = (double)name->runs[i].count / (double)runs[i].divisor;
    }
    /* The first and last steps may each have one span of a neighbour's. */
    bool count_differs =
        figures_differ(change.counts[0], change.counts[1]) &&
        (runs[0].divisor == runs[1].divisor ||
         fabs(change.counts[1] - change.counts[0]) * (double)MIN_OF(runs[0].divisor, runs[1].divisor) > 1);
    change.verdict = !name->runs[0].count                  ? VERDICT_NEW
                     : !name->runs[1].count                ? VERDICT_GONE
                     : !count_differs                      ? judge_means(&name->runs[0], &name->runs[1])
                     : change.counts[1] > change.counts[0] ? VERDICT_MORE_OFTEN
                                                           : VERDICT_LESS_OFTEN;
    return change;
}

/* The same test, on the operator's time in a step. */
static struct change change_of_operator(const struct common_operator *common, const struct run runs[2])
{
    struct change change = {.name = common->name, .kind = "operator"};
    double variance = 0;
    for (size_t i = 0; i < 2; i++) {
        double divisor = (double)runs[i].divisor;
        change.ns[i] = work_rounded(common->runs[i].ns) / runs[i].divisor;
        change.counts[i] = round(common->runs[i].calls) / divisor;
        variance += common->runs[i].variance / (divisor * divisor);
    }
    bool has_spread = common->runs[0].has_repeats && common->runs[1].has_repeats;
    if (change.counts[0] == 0 || change.counts[1] == 0)
        change.verdict = change.counts[0] == 0 ? VERDICT_NEW : VERDICT_GONE;
    else if (!figures_differ((double)change.ns[0], (double)change.ns[1]) ||
             (has_spread && (double)llabs(change_ns(&change)) < STANDARD_ERRORS_MIN * sqrt(variance)))
        change.verdict = VERDICT_NOISE;
    else if (figures_differ(change.counts[0], change.counts[1]))
        change.verdict = change.counts[1] > change.counts[0] ? VERDICT_MORE_OFTEN : VERDICT_LESS_OFTEN;
    else
        change.verdict = !has_spread              ? VERDICT_UNSURE
                         : change_ns(&change) > 0 ? VERDICT_SLOWER
                                                  : VERDICT_FASTER;
    return change;
}

static int compare_changes(const void *left, const void *right)
{
    const struct change *a = left, *b = right;
    int order = COMPARE(change_counts(b), change_counts(a));
    order = order ? order : COMPARE(llabs(change_ns(b)), llabs(change_ns(a)));
    return order ? order : strcmp(a->name, b->name);
}

/* Steps found from two different kernels need not be the same thing. And they miss the calls that the host made
 * ahead of them, so runs with equally many are better compared whole. */
static bool steps_correspond(const struct run runs[2])
{
    struct buffer names[2] = {{0}};
    for (size_t i = 0; i < 2; i++)
        if (runs[i].steps.by_kernels)
            put_common_name(&names[i], reader_string(runs[i].reader, runs[i].steps.name),
                            &(struct span){.kind = KIND_KERNEL});
    bool correspond = runs[0].steps.all.count && runs[1].steps.all.count &&
                      (!runs[0].steps.by_kernels || runs[0].steps.all.count != runs[1].steps.all.count) &&
                      slice_equals(buffer_slice(&names[0]), buffer_slice(&names[1]));
    buffer_free(&names[0]);
    buffer_free(&names[1]);
    return correspond;
}

/* A main phase that both runs have, the first's if possible; else ANY_PHASE. */
static enum step_phase common_phase(const struct run runs[2])
{
    const struct steps *a = &runs[0].steps, *b = &runs[1].steps;
    if (b->phases[a->main_phase].count)
        return a->main_phase;
    return a->phases[b->main_phase].count ? b->main_phase : ANY_PHASE;
}

/* A step's idle time includes that before a device's first operation, and after its last. */
static int64_t idle_at_edges(const struct summary *summary, struct time_range step)
{
    int64_t ns = 0;
    for (size_t i = 0; i < summary->devices.count; i++) {
        const struct gpu_totals *device = &summary->devices.items[i].totals;
        int64_t after_ns = device->lost_work_after ? 0 : step.to_ns - device->last_ns;
        ns = saturating_add(ns, device->unplaced ? 0 : device->first_ns - step.from_ns + after_ns);
    }
    return ns;
}

/* Adds to the side's sums, which are divided afterwards. */
static bool measure(struct run *run, size_t side, struct time_range range, struct diff *diff,
                    struct error *error)
{
    struct summary summary;
    struct explanation explanation = {0};
    bool ok = summary_compute(run->reader, range, 0, &summary, error) &&
              explain(run->reader,
                      &(struct explain_request){
                          .range = range, .totals_only = true, .range_is_window = diff->is_per_step},
                      &explanation, error);
    const struct gpu_totals *gpu = &summary.gpu;
    diff->has_gpu |= gpu_operations(gpu) > 0;
    diff->has_times &= !gpu->unplaced;
    int64_t length_ns = diff->is_per_step     ? range_length(range)
                        : gpu_operations(gpu) ? gpu->last_ns - gpu->first_ns
                                              : range_length(summary.extent);
    int64_t idle_ns = saturating_add(gpu->idle_ns, diff->is_per_step ? idle_at_edges(&summary, range) : 0);
    const int64_t totals[TOTAL_COUNT] = {length_ns,      gpu->busy_ns, idle_ns,
                                         gpu->kernel_ns, gpu->copy_ns, gpu->running.overlap_ns};
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        diff->totals[i].ns[side] = saturating_add(diff->totals[i].ns[side], totals[i]);
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        diff->causes.items[cause].ns[side] = saturating_add(
            diff->causes.items[cause].ns[side], cause == CAUSE_NOT_RECORDED ? 0 : explanation.cause_ns[cause]);
    explanation_free(&explanation);
    summary_free(&summary);
    return ok;
}

static bool measure_whole(struct run *run, size_t side, struct diff *diff, struct error *error)
{
    bool ok = measure(run, side, run->range, diff, error);
    common_names_add(&diff->common, side, run->reader, run->range, run->range);
    common_operators_add(&diff->common_operators, side, run->reader, run->range, 1);
    sample_add(&run->lengths[PHASE_NONE], diff->totals[TOTAL_LENGTH].ns[side]);
    diff->steps[side] = steps_steady_count(&run->steps);
    return ok;
}

/* The host may be whole steps ahead of the GPU. */
static struct time_range time_on_host(const struct steps *steps, const struct step_stretch *stretch)
{
    const struct step *first = &steps->all.items[stretch->first];
    if (steps->by_kernels)
        return stretch->time;
    return (struct time_range){stretch->first ? first[-1].host.to_ns : first->host.from_ns,
                               steps->all.items[stretch->end - 1].host.to_ns};
}

static bool measure_steps(struct run *run, size_t side, struct diff *diff, struct error *error)
{
    const struct steps *steps = &run->steps;
    struct step_stretch stretch = {0};
    size_t stretches = 0;
    while (stretches < STRETCHES_MAX && steps_next_stretch(steps, diff->phase, &stretch))
        stretches++;
    stretch = (struct step_stretch){0};
    for (size_t i = 0; i < stretches && steps_next_stretch(steps, diff->phase, &stretch); i++) {
        if (!measure(run, side, stretch.time, diff, error))
            return false;
        common_names_add(&diff->common, side, run->reader, stretch.time, time_on_host(steps, &stretch));
        common_operators_add(&diff->common_operators, side, run->reader, stretch.time, stretches);
        diff->steps[side] += stretch.end - stretch.first;
    }
    run->divisor = (int64_t)MAX_OF(diff->steps[side], 1);
    for (size_t i = 0; i < TOTAL_COUNT; i++)
        diff->totals[i].ns[side] /= run->divisor;
    for (size_t cause = 0; cause < CAUSE_COUNT; cause++)
        diff->causes.items[cause].ns[side] /= run->divisor;
    for (size_t i = steps->first_steady; i < steps->all.count; i++)
        if (steps->all.items[i].standing == STEP_MEASURED)
            sample_add(&run->lengths[diff->phase == ANY_PHASE ? PHASE_NONE : steps->all.items[i].phase],
                       step_length(&steps->all.items[i]));
    return true;
}

static void judge_lengths(struct diff *diff, const struct run runs[2])
{
    enum step_phase compared = diff->phase == ANY_PHASE ? PHASE_NONE : diff->phase;
    for (enum step_phase phase = 0; phase < PHASE_COUNT; phase++) {
        const struct sample *a = &runs[0].lengths[phase], *b = &runs[1].lengths[phase];
        if (phase != compared && (phase == PHASE_NONE || !a->count || !b->count))
            continue;
        struct change *change = phase == compared ? &diff->totals[TOTAL_LENGTH] : &diff->other_phase;
        if (phase != compared)
            *change = (struct change){.name = phase == PHASE_PREFILL ? "prefill step" : "decode step",
                                      .kind = "total"};
        change->ns[0] = a->total_ns / (int64_t)MAX_OF(a->count, 1);
        change->ns[1] = b->total_ns / (int64_t)MAX_OF(b->count, 1);
        change->verdict = judge_means(a, b);
    }
}

static void judge(struct diff *diff, const struct run runs[2])
{
    static const char *const names[TOTAL_COUNT] = {"run", "busy", "idle", "kernels", "copies", "overlap"};
    struct change *length = &diff->totals[TOTAL_LENGTH];
    for (size_t i = 0; i < TOTAL_COUNT; i++) {
        diff->totals[i].name = i == TOTAL_LENGTH && diff->is_per_step ? "step" : names[i];
        diff->totals[i].kind = "total";
        judge_total(&diff->totals[i], length);
    }
    judge_lengths(diff, runs);
    size_t kept = 0;
    for (size_t i = 0; diff->has_times && i < CAUSE_COUNT; i++) {
        judge_total(&diff->causes.items[i], length);
        if (i != CAUSE_NOT_RECORDED && (diff->causes.items[i].ns[0] || diff->causes.items[i].ns[1]))
            diff->causes.items[kept++] = diff->causes.items[i];
    }
    diff->causes.count = kept;
    for (size_t i = 0; i < diff->common.all.count; i++)
        if (!common_name_repeats_kernel(&diff->common, &diff->common.all.items[i]))
            *ARRAY_PUSH(diff->names) = change_of_name(&diff->common.all.items[i], runs);
    const struct common_operators *operators = &diff->common_operators;
    for (size_t i = 0; operators->has_any[0] && operators->has_any[1] && i < operators->all.count; i++)
        *ARRAY_PUSH(diff->operators) = change_of_operator(&operators->all.items[i], runs);
    sort_items(diff->operators.items, diff->operators.count, sizeof(struct change), compare_changes);
    sort_items(diff->causes.items, diff->causes.count, sizeof(struct change), compare_changes);
    sort_items(diff->names.items, diff->names.count, sizeof(struct change), compare_changes);
}

bool diff_compute(struct trace_reader *readers[2], const struct time_range ranges[2], const char *step_names,
                  struct diff *diff, struct error *error)
{
    *diff = (struct diff){.has_times = true};
    struct run runs[2] = {{.reader = readers[0], .range = ranges[0], .divisor = 1},
                          {.reader = readers[1], .range = ranges[1], .divisor = 1}};
    for (enum cause cause = 0; cause < CAUSE_COUNT; cause++)
        *ARRAY_PUSH(diff->causes) = (struct change){.name = cause_names[cause], .kind = cause_subject(cause)};
    bool ok = true;
    for (size_t i = 0; ok && i < 2; i++)
        ok = steps_find(readers[i], ranges[i], step_names, &runs[i].steps, error) ||
             error_prefix(error, "%s", reader_trace_name(readers[i]));
    diff->is_per_step = ok && steps_correspond(runs);
    diff->phase = diff->is_per_step ? common_phase(runs) : ANY_PHASE;
    for (size_t i = 0; ok && i < 2; i++)
        ok = (diff->is_per_step ? measure_steps : measure_whole)(&runs[i], i, diff, error);
    ok = ok && frame_changes_compute(readers, ranges, &diff->frames, error);
    if (ok)
        judge(diff, runs);
    steps_free(&runs[0].steps);
    steps_free(&runs[1].steps);
    return ok;
}

void diff_free(struct diff *diff)
{
    free(diff->causes.items);
    free(diff->names.items);
    free(diff->operators.items);
    common_operators_free(&diff->common_operators);
    common_names_free(&diff->common);
}
