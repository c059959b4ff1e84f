#include "analysis/compare/checks.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

#include "analysis/compare/device_windows.h"
#include "analysis/frames/frames.h"
#include "analysis/memory/memory_use.h"
#include "analysis/why/wording.h"
#include "base/decimal.h"
#include "base/units.h"

/* A name that is slower than the baseline's counts if it costs this part of the step or run. */
#define MATTERS_DIVISOR 100

struct inspection {
    struct trace_reader *reader;
    struct time_range range;
    const struct limits *limits;
    check_list *checks;
    struct buffer reason;
};

static void conclude(struct inspection *inspection, char *name, bool passed)
{
    *ARRAY_PUSH(*inspection->checks) =
        (struct check){.name = name, .reason = slice_dup(buffer_slice(&inspection->reason)), .passed = passed};
    inspection->reason.size = 0;
}

/* The sign of part / whole - share, exactly. */
static int compare_share(int64_t part, int64_t whole, int64_t share)
{
    return __extension__ COMPARE((__int128)part * WHOLE_SHARE, (__int128)whole * share);
}

static void put_largest_cause(struct inspection *inspection, const struct explanation *explanation,
                              bool of_idling)
{
    for (size_t i = 0; i < explanation->findings.count; i++) {
        const struct finding *finding = &explanation->findings.items[i];
        if (finding->cause != CAUSE_NOT_RECORDED &&
            (of_idling ? cause_is_of_idling(finding->cause) : cause_is_of_copying(finding->cause))) {
            buffer_printf(&inspection->reason, " Largest cause, %s: ", cause_names[finding->cause]);
            describe_finding(&inspection->reason, inspection->reader, finding);
            return;
        }
    }
}

static void check_share(struct inspection *inspection, const struct explanation *explanation, bool of_idling)
{
    int64_t limit = of_idling ? inspection->limits->most_idle : inspection->limits->least_overlap;
    int64_t part_ns = 0, whole_ns = 0;
    for (size_t i = 0; i < explanation->devices.count; i++) {
        const struct device_causes *device = &explanation->devices.items[i];
        int64_t lost_ns = device_lost_ns(device, of_idling);
        if (device->unplaced)
            continue;
        part_ns = saturating_add(part_ns, of_idling ? lost_ns : device->copying_ns - lost_ns);
        whole_ns = saturating_add(whole_ns, of_idling ? range_length(device->time) - device->unrecorded_ns
                                                      : device->copying_ns);
    }
    bool passed = whole_ns && compare_share(part_ns, whole_ns, limit) != (of_idling ? 1 : -1);
    if (whole_ns)
        buffer_printf(&inspection->reason,
                      of_idling ? "The GPU was idle %s of %s; the limit is %g%%."
                                : "Kernels hid %s of %s of copying; the least allowed is %g%%.",
                      percent_text(part_ns, whole_ns).text, duration_text(whole_ns).text,
                      100.0 * (double)limit / WHOLE_SHARE);
    else
        buffer_printf(&inspection->reason, "The trace has no %s with times.",
                      of_idling ? "GPU work" : "copies");
    if (!passed)
        put_largest_cause(inspection, explanation, of_idling);
    conclude(inspection, xstrdup(of_idling ? "idle" : "overlap"), passed);
}

static bool check_devices(struct inspection *inspection, struct error *error)
{
    const struct limits *limits = inspection->limits;
    if (limits->least_overlap == NO_LIMIT && limits->most_idle == NO_LIMIT)
        return true;
    struct explanation explanation;
    bool ok = explain(inspection->reader,
                      &(struct explain_request){
                          .range = inspection->range, .step_names = limits->step_names, .without_replay = true},
                      &explanation, error);
    if (ok && limits->least_overlap != NO_LIMIT)
        check_share(inspection, &explanation, false);
    if (ok && limits->most_idle != NO_LIMIT)
        check_share(inspection, &explanation, true);
    explanation_free(&explanation);
    return ok;
}

/* Each phase is held to the limit. */
static void check_step(struct inspection *inspection, const struct steps *steps)
{
    struct buffer *reason = &inspection->reason;
    bool passed = steps->all.count > 0;
    for (enum step_phase phase = 0; phase < PHASE_COUNT; phase++) {
        const struct phase_figures *figures = &steps->phases[phase];
        if (figures->count == 0 || (phase == PHASE_NONE && steps_have_phases(steps)))
            continue;
        buffer_printf(reason, "%s of %s ", reason->size ? ", and that" : "The median",
                      count_text(figures->count).text);
        if (phase != PHASE_NONE)
            buffer_printf(reason, "%s ", step_phase_names[phase]);
        buffer_printf(reason, "step%s took %s", plural(figures->count), duration_text(figures->median_ns).text);
        passed &= figures->median_ns <= inspection->limits->step_ns;
    }
    if (steps->all.count)
        buffer_printf(reason, "; the limit is %s.", duration_text(inspection->limits->step_ns).text);
    else
        steps_put_reason(reason, steps);
    conclude(inspection, xstrdup("step"), passed);
}

static const struct device_window *worst_device(const struct device_windows *windows, bool of_idling)
{
    const struct device_window *worst = NULL;
    for (size_t i = 0; i < windows->count; i++) {
        const struct device_window *each = &windows->items[i];
        if (!each->busy_ns || (!of_idling && !each->communicates))
            continue;
        if (!worst || __extension__((__int128)window_lost_ns(each, of_idling) * worst->ns >
                                    (__int128)window_lost_ns(worst, of_idling) * each->ns))
            worst = each;
    }
    return worst;
}

static void put_largest_cause_in_steps(struct inspection *inspection, const struct steps *steps,
                                       uint32_t device)
{
    struct explanation explanation;
    struct explain_request request = {.range = {step_own_time(&steps->all.items[steps->first_steady]).from_ns,
                                                steps->all.items[steps->all.count - 1].time.to_ns},
                                      .step_names = inspection->limits->step_names,
                                      .without_replay = true,
                                      .is_of_one_device = true,
                                      .device = device};
    if (explain(inspection->reader, &request, &explanation, &(struct error){0}))
        put_largest_cause(inspection, &explanation, true);
    explanation_free(&explanation);
}

static void check_worst_device(struct inspection *inspection, const struct steps *steps,
                               const struct device_windows *windows, bool of_idling)
{
    struct buffer *reason = &inspection->reason;
    const struct catalog *catalog = reader_catalog(inspection->reader);
    const struct device_window *worst = worst_device(windows, of_idling), *unknown = NULL;
    for (size_t i = 0; !unknown && i < windows->count; i++)
        unknown = windows->items[i].unrecorded_ns > windows->items[i].ns ? &windows->items[i] : NULL;
    int64_t limit = of_idling ? inspection->limits->most_step_idle : inspection->limits->most_exposed;
    bool passed = false;
    if (of_idling && steps->all.count == 0) {
        steps_put_reason(reason, steps);
    } else if (unknown) {
        catalog_label_device(catalog, unknown->device, reason);
        buffer_put_string(reason, " has events missing in most of this time; choose a range that is complete.");
    } else if (!worst) {
        buffer_printf(reason, "The %s no %s with times.", steps->all.count ? "steps have" : "trace has",
                      of_idling ? "GPU work" : "communication kernels");
    } else {
        int64_t lost_ns = window_lost_ns(worst, of_idling);
        catalog_label_device(catalog, worst->device, reason);
        buffer_printf(reason, " %s %s of %s%s; the limit is %g%%.",
                      of_idling ? "was idle" : "communicated with no compute beside it for",
                      percent_text(lost_ns, worst->ns).text, steps->all.count ? "the steps' " : "",
                      duration_text(worst->ns).text, 100.0 * (double)limit / WHOLE_SHARE);
        passed = compare_share(lost_ns, worst->ns, limit) <= 0;
        if (!passed && of_idling)
            put_largest_cause_in_steps(inspection, steps, worst->device);
    }
    conclude(inspection, xstrdup(of_idling ? "step idle" : "exposed communication"), passed);
}

static bool check_steps(struct inspection *inspection, struct error *error)
{
    const struct limits *limits = inspection->limits;
    bool needs_windows = limits->most_step_idle != NO_LIMIT || limits->most_exposed != NO_LIMIT;
    if (limits->step_ns == NO_LIMIT && !needs_windows)
        return true;
    struct steps steps;
    struct device_windows windows = {0};
    bool ok = steps_find(inspection->reader, inspection->range, limits->step_names, &steps, error);
    if (ok && limits->step_ns != NO_LIMIT)
        check_step(inspection, &steps);
    if (ok && needs_windows)
        device_windows_measure(inspection->reader, &steps, inspection->range, &windows);
    if (ok && limits->most_step_idle != NO_LIMIT)
        check_worst_device(inspection, &steps, &windows, true);
    if (ok && limits->most_exposed != NO_LIMIT)
        check_worst_device(inspection, &steps, &windows, false);
    free(windows.items);
    steps_free(&steps);
    return ok;
}

static bool check_region(struct inspection *inspection, const struct region_limit *limit, struct error *error)
{
    struct selection selection = {.range = inspection->range, .kinds = KINDS_SPANS & ~KIND_BIT(KIND_MARK)};
    char *pattern = xprintf("^(%.*s)$", SLICE_ARGS(limit->name));
    bool ok = selection_set_name(&selection, pattern, PATTERN_PLAIN, error) ||
              error_prefix(error, "--max-region %.*s", SLICE_ARGS(limit->name));
    free(pattern);
    if (!ok)
        return false;
    struct selection_cursor *cursor = selection_open(inspection->reader, &selection);
    struct span longest = {0};
    uint64_t count = 0, over = 0;
    for (const struct found_span *found; (found = selection_next(cursor)); count++) {
        longest = !count || span_duration(&found->span) > span_duration(&longest) ? found->span : longest;
        over += span_duration(&found->span) > limit->ns;
    }
    selection_close(cursor);
    selection_free(&selection);
    if (count)
        buffer_printf(&inspection->reason, "%s of %s took over %s; the longest took %s, at %s.",
                      count_text(over).text, count_text(count).text, duration_text(limit->ns).text,
                      duration_text(span_duration(&longest)).text, duration_text(longest.start_ns).text);
    else
        buffer_put_string(&inspection->reason, "Nothing in the trace has this name.");
    conclude(inspection, xprintf("region %.*s", SLICE_ARGS(limit->name)), count && !over);
    return true;
}

static bool check_frames(struct inspection *inspection, struct error *error)
{
    const struct limits *limits = inspection->limits;
    struct frame_report report;
    bool ok = frames_compute(inspection->reader,
                             &(struct frame_request){.range = inspection->range,
                                                     .budget_ns = limits->frame_budget_ns,
                                                     .crtc = ANY_DISPLAY,
                                                     .without_causes = true},
                             &report, error);
    uint64_t frames = 0, late = 0;
    for (size_t i = 0; i < report.series.count; i++) {
        frames += report.series.items[i].count;
        late += report.series.items[i].late;
    }
    if (frames)
        buffer_printf(&inspection->reason, "%s of %s frames came late; the limit is %" PRId64 ".",
                      count_text(late).text, count_text(frames).text, limits->late_frames);
    else
        buffer_put_string(&inspection->reason, "The trace has no frames.");
    conclude(inspection, xstrdup("late frames"), frames && late <= (uint64_t)limits->late_frames);
    frames_free(&report);
    return ok;
}

static void check_rate(struct inspection *inspection, const struct frame_figures *figures, bool is_of_low)
{
    struct buffer *reason = &inspection->reason;
    const struct frame_rate *rate = &figures->made;
    double least =
        (double)(is_of_low ? inspection->limits->least_low_rate : inspection->limits->least_rate) / 1000;
    double fps = frames_per_second(is_of_low ? (double)rate->low_1_ns : frame_rate_mean_ns(rate));
    if (rate->count == 0)
        buffer_put_string(reason, "The trace has no frames that give a rate.");
    else if (isnan(fps))
        buffer_printf(reason, "A 1%% low takes 100 frames, and the trace has %s.",
                      count_text(rate->count).text);
    else
        buffer_printf(reason, "%s%s frames ran at %.2f fps; the least allowed is %g.",
                      is_of_low ? "The slowest 1% of " : "", count_text(rate->count).text, fps, least);
    if (fps < least && !is_of_low && figures->limit != LIMIT_UNKNOWN) {
        buffer_put_char(reason, ' ');
        frame_limit_describe(reason, figures);
    }
    conclude(inspection, xstrdup(is_of_low ? "1% low" : "frame rate"), fps >= least);
}

static bool check_rates(struct inspection *inspection, struct error *error)
{
    const struct limits *limits = inspection->limits;
    if (limits->least_rate == NO_LIMIT && limits->least_low_rate == NO_LIMIT)
        return true;
    struct frame_figures figures;
    bool ok = frame_figures_of_main_series(inspection->reader, inspection->range, &figures, error);
    if (ok && limits->least_rate != NO_LIMIT)
        check_rate(inspection, &figures, false);
    if (ok && limits->least_low_rate != NO_LIMIT)
        check_rate(inspection, &figures, true);
    frame_figures_free(&figures);
    return ok;
}

/* A peak that is only a lower bound can break the limit, but cannot keep it. */
static void check_memory(struct inspection *inspection)
{
    struct buffer *reason = &inspection->reason;
    int64_t limit = inspection->limits->memory_bytes;
    memory_uses uses = memory_uses_find(inspection->reader, inspection->range);
    const struct memory_use *highest = NULL, *unknown = NULL;
    for (size_t i = 0; i < uses.count; i++) {
        const struct memory_use *use = &uses.items[i];
        if (use->name.place == POOL_ON_HOST)
            continue;
        highest = !highest || use->peak_allocated_bytes > highest->peak_allocated_bytes ? use : highest;
        unknown = unknown || memory_use_is_complete(use) ? unknown : use;
    }
    bool is_over = highest && highest->peak_allocated_bytes > limit;
    const struct memory_use *named = unknown && !is_over ? unknown : highest;
    if (named) {
        memory_use_put_label(reason, reader_catalog(inspection->reader), named);
        buffer_printf(reason, " peaked at %s bytes%s, at %s; the limit is %s.",
                      count_text((uint64_t)named->peak_allocated_bytes).text,
                      memory_use_is_complete(named) ? "" : " or more", duration_text(named->peak_at_ns).text,
                      count_text((uint64_t)limit).text);
    } else {
        buffer_put_string(reason, "The trace has no allocations on a device.");
    }
    if (unknown && !is_over)
        buffer_put_string(reason, " What was allocated before the trace or in a hole is unknown.");
    conclude(inspection, xstrdup("memory"), highest && !is_over && !unknown);
    memory_uses_free(&uses);
}

static bool is_within(const struct inspection *inspection, const struct change *change)
{
    return !change_counts(change) ||
           compare_share(change_ns(change), change->ns[0], inspection->limits->tolerance) <= 0;
}

static void put_change(struct inspection *inspection, const struct change *change)
{
    buffer_printf(&inspection->reason, " went from %s to %s.", duration_text(change->ns[0]).text,
                  duration_text(change->ns[1]).text);
}

static void check_length(struct inspection *inspection, const struct change *length, const char *phase)
{
    buffer_printf(&inspection->reason, "The time of the %s%s%s", phase ? phase : "", phase ? " " : "",
                  length->name);
    put_change(inspection, length);
    buffer_printf(&inspection->reason, " The tolerance is %g%%.",
                  100.0 * (double)inspection->limits->tolerance / WHOLE_SHARE);
    if (!change_counts(length) &&
        compare_share(change_ns(length), length->ns[0], inspection->limits->tolerance) > 0)
        buffer_put_string(&inspection->reason, " But the steps vary so much that this may be noise.");
    conclude(inspection, xprintf("baseline %s", length->name), is_within(inspection, length));
}

/* No name tells which kernel took another's place, so all that are new are set against all that went. */
static bool put_slower_replacement(struct inspection *inspection, const struct diff *diff, int64_t least_ns)
{
    struct change all = {.verdict = VERDICT_SLOWER};
    const char *largest[2] = {NULL, NULL};
    size_t counts[2] = {0, 0};
    for (size_t i = 0; i < diff->names.count; i++) {
        const struct change *change = &diff->names.items[i];
        size_t side = change->verdict == VERDICT_NEW;
        bool went =
            change->verdict == VERDICT_GONE || (change->verdict == VERDICT_LESS_OFTEN && change_ns(change) < 0);
        if (strcmp(change->kind, kind_names[KIND_KERNEL]) != 0 || (!side && !went))
            continue;
        all.ns[side] = saturating_add(all.ns[side], llabs(change_ns(change)));
        largest[side] = counts[side]++ ? largest[side] : change->name;
    }
    if (!largest[0] || !largest[1] || is_within(inspection, &all) || change_ns(&all) < least_ns)
        return false;
    struct buffer *reason = &inspection->reason;
    for (size_t side = 0; side < 2; side++) {
        buffer_put_string(reason, side ? " gave way to " : reason->size ? " " : "");
        put_short_name(reason, slice_of(largest[side]));
        if (counts[side] > 1)
            buffer_printf(reason, " and %zu other%s", counts[side] - 1, plural(counts[side] - 1));
    }
    buffer_put_string(reason, ", and that time");
    put_change(inspection, &all);
    return true;
}

static void check_frames_against(struct inspection *inspection, const struct frame_changes *frames)
{
    bool passed = frames->is_known;
    if (!frames->is_known)
        buffer_printf(&inspection->reason, "The baseline has %s frame%s, and this run has none.",
                      count_text(frames->frames[0]).text, plural(frames->frames[0]));
    for (enum frame_figure figure = 0; figure_is_a_rate(figure); figure++) {
        const struct change *change = &frames->changes[figure];
        if (!change->name)
            continue;
        bool is_kept = is_within(inspection, change);
        bool is_past = compare_share(change_ns(change), change->ns[0], inspection->limits->tolerance) > 0;
        buffer_printf(&inspection->reason, "%sThe %s went from %.1f to %.1f fps%s.", figure ? " " : "",
                      change->name, frames_per_second((double)change->ns[0]),
                      frames_per_second((double)change->ns[1]),
                      !is_kept  ? ", which is past the tolerance"
                      : is_past ? ", which may be noise"
                                : "");
        passed &= is_kept;
    }
    conclude(inspection, xstrdup("baseline frames"), passed);
}

static void check_against(struct inspection *inspection, const struct diff *diff)
{
    const struct change *length = &diff->totals[diff->has_times ? TOTAL_LENGTH : TOTAL_KERNELS];
    check_length(inspection, length, diff_phase_name(diff));
    if (diff->other_phase.name)
        check_length(inspection, &diff->other_phase, NULL);
    size_t worse = 0;
    for (size_t i = 0; i < diff->names.count; i++) {
        const struct change *change = &diff->names.items[i];
        if (strcmp(change->kind, kind_names[KIND_KERNEL]) != 0 || change->verdict == VERDICT_NEW ||
            is_within(inspection, change) || change_ns(change) < length->ns[0] / MATTERS_DIVISOR || worse++)
            continue;
        put_short_name(&inspection->reason, slice_of(change->name));
        put_change(inspection, change);
    }
    if (worse > 1)
        buffer_printf(&inspection->reason, " %zu other%s grew too.", worse - 1, plural(worse - 1));
    worse += put_slower_replacement(inspection, diff, length->ns[0] / MATTERS_DIVISOR);
    if (worse == 0)
        buffer_put_string(&inspection->reason, "No kernel grew past the tolerance.");
    if (diff->has_gpu)
        conclude(inspection, xstrdup("baseline kernels"), worse == 0);
}

static bool check_baseline(struct inspection *inspection, struct error *error)
{
    const struct limits *limits = inspection->limits;
    struct diff diff;
    bool ok = diff_compute((struct trace_reader *[]){limits->baseline, inspection->reader},
                           (struct time_range[]){limits->baseline_range, inspection->range}, limits->step_names,
                           &diff, error);
    if (ok)
        check_against(inspection, &diff);
    if (ok && diff.frames.frames[0])
        check_frames_against(inspection, &diff.frames);
    diff_free(&diff);
    return ok;
}

bool checks_run(struct trace_reader *reader, struct time_range range, const struct limits *limits,
                check_list *checks, struct error *error)
{
    struct inspection inspection = {.reader = reader, .range = range, .limits = limits, .checks = checks};
    bool ok = check_devices(&inspection, error) && check_steps(&inspection, error);
    for (size_t i = 0; ok && i < limits->regions.count; i++)
        ok = check_region(&inspection, &limits->regions.items[i], error);
    if (ok && limits->memory_bytes != NO_LIMIT)
        check_memory(&inspection);
    ok = ok && (limits->late_frames == NO_LIMIT || check_frames(&inspection, error)) &&
         check_rates(&inspection, error) && (!limits->baseline || check_baseline(&inspection, error));
    buffer_free(&inspection.reason);
    return ok;
}

size_t checks_failed(const check_list *checks)
{
    size_t failed = 0;
    for (size_t i = 0; i < checks->count; i++)
        failed += !checks->items[i].passed;
    return failed;
}

void checks_free(check_list *checks)
{
    for (size_t i = 0; i < checks->count; i++) {
        free(checks->items[i].name);
        free(checks->items[i].reason);
    }
    free(checks->items);
}
