/* Finds a trace's steps, gives them their work, and then sets aside those that are no evidence: steps that a
 * hole cuts, warm-up, and what lies outside the range. */
#include "analysis/steps/steps.h"

#include <stdlib.h>

#include "analysis/steps/finding.h"
#include "analysis/steps/step_work.h"
#include "base/units.h"

#define WARM_UP_FACTOR 2
/* What holds for this part of the steps is how the run goes, and no accident. */
#define COMMON_DIVISOR 4
/* Past the range, this many steps are enough to tell what is usual, and so what is warm-up. */
#define STEPS_TO_JUDGE_BY 1024

bool steps_append(struct steps *steps, struct step_quota *quota, struct step step)
{
    if (step.time.from_ns > quota->range.to_ns && steps->all.count >= STEPS_TO_JUDGE_BY) {
        quota->lacks_end = true;
        return false;
    }
    /* Those long before the range make room. A few stay, as the GPU may lag behind their annotations. */
    size_t kept = quota->most / 8;
    if (steps->all.count == quota->most / 2 && step.time.to_ns < quota->range.from_ns) {
        memmove(steps->all.items, steps->all.items + steps->all.count - kept, kept * sizeof step);
        steps->first_number += steps->all.count - kept;
        steps->all.count = kept;
        quota->lacks_start = true;
    }
    if (steps->all.count == quota->most) {
        quota->lacks_end = quota->overflowed = true;
        return false;
    }
    *ARRAY_PUSH(steps->all) = step;
    return true;
}

/* A profiler that is stopped just after a step began leaves that step's stump, which is brief and launched
 * nothing. */
static bool ends_in_stump(struct trace_reader *reader, const struct steps *steps)
{
    size_t count = steps->all.count;
    const struct step *last = &steps->all.items[count - 1];
    if (count < 2 || last->host.to_ns - last->host.from_ns >= (last[-1].host.to_ns - last[-1].host.from_ns) / 2)
        return false;
    int64_t busy_ns[2];
    steps_measure_busy(reader, steps, count - 2, 2, UINT64_MAX, busy_ns);
    return busy_ns[0] != BUSY_UNKNOWN && busy_ns[1] == BUSY_UNKNOWN;
}

static bool hole_bears_on(const struct catalog *catalog, const struct hole *hole, const struct steps *steps,
                          const bool *uses_device)
{
    if (hole->cause == HOLE_EARLIER_CALLS)
        return false;
    if (hole->scope == HOLE_IN_DEVICE)
        return uses_device[hole->index];
    if (hole->scope == HOLE_IN_TRACK) {
        uint32_t device = catalog->tracks.items[hole->index].device;
        return hole->index == steps->track || (device != NO_INDEX && uses_device[device]);
    }
    return hole->index == (steps->by_kernels
                               ? catalog->devices.items[steps->device].source
                               : catalog->processes.items[catalog->tracks.items[steps->track].process].source);
}

typedef ARRAY(struct hole) hole_list;

static int compare_hole_starts(const void *a, const void *b)
{
    return COMPARE(((const struct hole *)a)->time.from_ns, ((const struct hole *)b)->time.from_ns);
}

/* The step whose annotation a pause of the capture leads up to, from the one before; or NULL. */
static struct step *step_after_pause(const struct steps *steps, const struct hole *hole)
{
    if (steps->by_kernels || hole->cause != HOLE_NOT_RECORDED || hole->scope != HOLE_IN_SOURCE)
        return NULL;
    int64_t middle_ns = hole->time.from_ns / 2 + hole->time.to_ns / 2;
    size_t low = 0;
    for (size_t high = steps->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (steps->all.items[middle].host.to_ns <= middle_ns)
            low = middle + 1;
        else
            high = middle;
    }
    bool is_between = low > 0 && low < steps->all.count && middle_ns <= steps->all.items[low].host.from_ns;
    return is_between ? &steps->all.items[low] : NULL;
}

/* A run that records only inside its steps has each of them whole. It then counts from the pause's end. */
static void excuse_pauses_between_steps(struct steps *steps, hole_list *holes)
{
    size_t between = 0, kept = 0;
    for (size_t i = 0; i < holes->count; i++)
        between += step_after_pause(steps, &holes->items[i]) != NULL;
    if (between < 2 || between * COMMON_DIVISOR < steps->all.count)
        return;
    for (size_t i = 0; i < holes->count; i++) {
        struct step *step = step_after_pause(steps, &holes->items[i]);
        if (step)
            step->behind_ns = MAX_OF(step->host.from_ns - step->time.from_ns, 0);
        else
            holes->items[kept++] = holes->items[i];
    }
    holes->count = kept;
}

/* Where the host is ahead, steps whose work has yet to run seem to end with the last work that has. */
static void cut_steps_with_work_to_come(struct steps *steps, const hole_list *holes)
{
    size_t first = steps->all.count - 1;
    bool lacks_work = false;
    for (size_t i = 0; i < holes->count; i++)
        lacks_work |= holes->items[i].cause == HOLE_LOST_WORK &&
                      holes->items[i].time.to_ns > steps->all.items[first].time.to_ns;
    while (first > 0 && step_length(&steps->all.items[first]) == 0)
        first--;
    if (!lacks_work || first + 1 == steps->all.count)
        return;
    for (size_t i = first; i < steps->all.count; i++)
        if (steps->all.items[i].standing == STEP_MEASURED)
            steps->all.items[i].standing = STEP_CUT;
}

static void mark_cut_steps(const struct catalog *catalog, struct steps *steps, const bool *uses_device)
{
    hole_list holes = {0};
    for (size_t i = 0; i < catalog->holes.count; i++)
        if (hole_bears_on(catalog, &catalog->holes.items[i], steps, uses_device))
            *ARRAY_PUSH(holes) = catalog->holes.items[i];
    sort_items(holes.items, holes.count, sizeof *holes.items, compare_hole_starts);
    excuse_pauses_between_steps(steps, &holes);
    cut_steps_with_work_to_come(steps, &holes);
    int64_t missing_until_ns = 0;
    for (size_t i = 0, next = 0; i < steps->all.count; i++) {
        struct step *step = &steps->all.items[i];
        for (; next < holes.count && holes.items[next].time.from_ns < step->time.to_ns; next++)
            missing_until_ns = MAX_OF(missing_until_ns, holes.items[next].time.to_ns);
        if (step->standing == STEP_MEASURED && missing_until_ns > step_own_time(step).from_ns)
            step->standing = STEP_CUT;
    }
    free(holes.items);
}

static bool ends_with_the_one_before(const struct step *step)
{
    return step->standing == STEP_MEASURED && step_length(step) == 0;
}

/* On several streams, steps can end in bunches, and most would then have no length. */
static void share_lengths_in_bunches(struct steps *steps)
{
    struct step *all = steps->all.items;
    size_t bunched = 0;
    for (size_t i = 0; i < steps->all.count; i++)
        bunched += ends_with_the_one_before(&all[i]);
    if (bunched * COMMON_DIVISOR < steps->all.count)
        return;
    for (size_t first = 0, end = 1; first < steps->all.count; first = end++) {
        while (end < steps->all.count && ends_with_the_one_before(&all[end]))
            end++;
        int64_t share_ns = step_length(&all[first]) / (int64_t)(end - first);
        for (size_t i = first; all[first].standing == STEP_MEASURED && i < end; i++)
            all[i].shared_ns = share_ns;
    }
}

static int compare_ns(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* The two in the middle, which are one if the count is odd. */
struct middle {
    size_t count;
    int64_t lower_ns, upper_ns;
};

static struct middle middle_of_phase(const struct steps *steps, enum step_phase phase)
{
    ARRAY(int64_t) lengths = {0};
    for (size_t i = steps->first_steady; i < steps->all.count; i++)
        if (steps->all.items[i].standing == STEP_MEASURED && steps->all.items[i].phase == phase)
            *ARRAY_PUSH(lengths) = step_length(&steps->all.items[i]);
    sort_items(lengths.items, lengths.count, sizeof *lengths.items, compare_ns);
    struct middle middle = {.count = lengths.count};
    if (lengths.count) {
        middle.lower_ns = lengths.items[(lengths.count - 1) / 2];
        middle.upper_ns = lengths.items[lengths.count / 2];
    }
    free(lengths.items);
    return middle;
}

/* A prefill step is as long as its prompts are, so its length says nothing. */
static void pass_long_first_steps(struct steps *steps)
{
    struct middle usual[PHASE_COUNT];
    for (enum step_phase phase = 0; phase < PHASE_COUNT; phase++)
        usual[phase] = middle_of_phase(steps, phase);
    for (; steps->first_steady < steps->all.count; steps->first_steady++) {
        const struct step *step = &steps->all.items[steps->first_steady];
        if (step->standing != STEP_MEASURED || step->phase == PHASE_PREFILL || usual[step->phase].count < 2 ||
            step_length(step) / WARM_UP_FACTOR <= usual[step->phase].lower_ns)
            break;
    }
}

static bool is_measured_in(const struct step *step, struct time_range range)
{
    return step->standing == STEP_MEASURED && step_own_time(step).from_ns >= range.from_ns &&
           step->time.to_ns <= range.to_ns;
}

static void explain_absence(struct steps *steps, struct time_range range)
{
    steps->reason = NO_STEPS_ALL_CUT;
    for (size_t i = 0; i < steps->all.count; i++) {
        const struct step *step = &steps->all.items[i];
        if (is_measured_in(step, range)) {
            steps->reason = NO_STEPS_ONLY_WARM_UP;
            return;
        }
        if (step->standing == STEP_MEASURED &&
            (steps->reason == NO_STEPS_ALL_CUT || steps->nearest.to_ns <= range.from_ns)) {
            steps->reason = NO_STEPS_IN_RANGE;
            steps->nearest = step_own_time(step);
        }
    }
}

static void keep_to_range(struct steps *steps, struct time_range range)
{
    struct step *all = steps->all.items;
    size_t first = 0, end = steps->all.count, steady = steps->first_steady;
    while (end > steady && !is_measured_in(&all[end - 1], range))
        end--;
    if (end == steady) {
        explain_absence(steps, range);
        steps->all.count = steps->first_steady = 0;
        return;
    }
    /* Numbers count from the trace's first measured step. */
    while (steps->first_number == 0 && all[first].standing != STEP_MEASURED)
        first++;
    for (; !is_measured_in(&all[first], range); first++)
        steps->first_number++;
    while (!is_measured_in(&all[steady], range))
        steady++;
    for (size_t i = 0; i < steps->all.count; i++)
        steps->cut_count += all[i].standing == STEP_CUT && all[i].time.from_ns < range.to_ns &&
                            all[i].time.to_ns > range.from_ns;
    /* The range may start after the annotation of a first step that waited. */
    int64_t outside_ns = MAX_OF(range.from_ns - all[first].time.from_ns, 0);
    all[first].time.from_ns += outside_ns;
    all[first].behind_ns -= outside_ns;
    memmove(all, all + first, (end - first) * sizeof *all);
    steps->all.count = end - first;
    steps->first_steady = steady - first;
    steps->name = all[0].name;
}

static void find_medians(struct steps *steps)
{
    for (enum step_phase phase = 0; phase < PHASE_COUNT; phase++) {
        struct middle middle = middle_of_phase(steps, phase);
        steps->phases[phase] = (struct phase_figures){
            .count = middle.count, .median_ns = middle.lower_ns + (middle.upper_ns - middle.lower_ns) / 2};
        /* A server's steps with no requests are not what it is there for. */
        if (middle.count &&
            (middle.count >= steps->phases[steps->main_phase].count || steps->main_phase == PHASE_NONE))
            steps->main_phase = phase;
    }
    steps->median_ns = steps->phases[steps->main_phase].median_ns;
}

/* Of the array, which grows by doubling, within a quarter of the budget. */
static size_t most_steps(const struct trace_reader *reader)
{
    size_t most = STEPS_TO_JUDGE_BY;
    while (2 * most * sizeof(struct step) <= reader_memory(reader) / 4)
        most *= 2;
    return MIN_OF(most, STEPS_MAX);
}

bool steps_find(struct trace_reader *reader, struct time_range range, const char *names, struct steps *steps,
                struct error *error)
{
    *steps = (struct steps){.track = NO_INDEX, .device = NO_INDEX};
    struct selection selection = {.kinds = KINDS_SPANS & ~KIND_BIT(KIND_MARK)};
    if (names && !selection_set_name(&selection, names, PATTERN_PLAIN, error))
        return error_prefix(error, "--step %s", names);
    struct matcher *matcher = names ? matcher_new(reader, &selection) : NULL;
    struct step_quota quota = {.range = range, .most = most_steps(reader)};
    steps->first_steady = steps_find_annotated(reader, matcher, &quota, steps);
    if (matcher)
        matcher_free(matcher);
    selection_free(&selection);
    if (steps->all.count == 0 && names)
        return error_set(error, ERROR_USAGE, "--step %s: no region has such a name", names);
    if (steps->all.count == 0)
        steps_find_repeating(reader, &quota, steps);
    if (steps->all.count == 0)
        return true;
    if (quota.overflowed)
        notes_add(reader_notes(reader), "too-many-steps", 1, "steps after %s are not measured",
                  duration_text(steps->all.items[steps->all.count - 1].time.to_ns).text);
    bool *uses_device = xcalloc(reader_catalog(reader)->devices.count, sizeof *uses_device);
    if (steps->by_kernels)
        uses_device[steps->device] = true;
    else
        steps_take_their_work(reader, steps, uses_device);
    if (!steps->by_kernels && !quota.lacks_end && ends_in_stump(reader, steps))
        steps->all.count--;
    steps->first_steady = MIN_OF(steps->first_steady, steps->all.count);
    mark_cut_steps(reader_catalog(reader), steps, uses_device);
    free(uses_device);
    share_lengths_in_bunches(steps);
    if (!quota.lacks_start)
        pass_long_first_steps(steps);
    keep_to_range(steps, range);
    find_medians(steps);
    return true;
}

void steps_free(struct steps *steps)
{
    free(steps->all.items);
}

static bool is_measured_as(const struct step *step, enum step_phase phase)
{
    return step->standing == STEP_MEASURED && (phase == ANY_PHASE || step->phase == phase);
}

bool steps_next_stretch(const struct steps *steps, enum step_phase phase, struct step_stretch *stretch)
{
    const struct step *all = steps->all.items;
    size_t first = MAX_OF(stretch->end, steps->first_steady);
    while (first < steps->all.count && !is_measured_as(&all[first], phase))
        first++;
    size_t end = first;
    while (end < steps->all.count && is_measured_as(&all[end], phase))
        end++;
    if (first < end)
        *stretch = (struct step_stretch){
            .first = first, .end = end, .time = {step_own_time(&all[first]).from_ns, all[end - 1].time.to_ns}};
    return first < end;
}

void steps_put_reason(struct buffer *out, const struct steps *steps)
{
    static const char *const reasons[] = {
        [NO_STEPS_NOTHING_REPEATS] = "No steps were found; name them with --step.",
        [NO_STEPS_MAY_BE_LAYERS] = "No steps were found: what repeats may be layers. Name steps with --step.",
        [NO_STEPS_ALL_CUT] = "No step is whole: events are missing in each.",
        [NO_STEPS_ONLY_WARM_UP] = "The only whole steps here are warm-up.",
    };
    if (steps->reason == NO_STEPS_IN_RANGE)
        buffer_printf(out, "The range holds no whole step; the nearest runs from %s to %s.",
                      duration_text(steps->nearest.from_ns).text, duration_text(steps->nearest.to_ns).text);
    else
        buffer_put_string(out, reasons[steps->reason]);
}
