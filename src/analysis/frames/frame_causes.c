/* A late frame is held against the mean of those that were on time. With 6 ms of GPU work where there are
 * usually 5, and 9 ms of compiling where there is usually none, it is late for compiling. The same comparison
 * by name then finds the pass or the call within that cause. */
#include "analysis/frames/frame_causes.h"

#include <inttypes.h>
#include <stdlib.h>

#include "analysis/code/code.h"
#include "analysis/why/lost_time.h"
#include "analysis/why/wording.h"
#include "base/decimal.h"
#include "base/units.h"

/* Past this, a new name is not kept, and so is never blamed. */
#define USUAL_NAMES_MAX 100000
/* Longer than a thread usually loses its core for. */
#define COMPILING_MIN_NS 20000000

const char *const frame_cause_names[FRAME_CAUSE_COUNT] = {
    [FRAME_PREEMPTED] = "preempted",
    [FRAME_COMPILING] = "compiling",
    [FRAME_ALLOCATING] = "allocating",
    [FRAME_SWAPCHAIN] = "swapchain",
    [FRAME_OWN_CPU] = "own-cpu",
    [FRAME_OWN_GPU] = "own-gpu",
    [FRAME_OTHER_PROCESS] = "other-process",
    [FRAME_FENCE] = "fence",
    [FRAME_ASLEEP] = "asleep",
    [FRAME_UNKNOWN] = "unknown",
    [FRAME_NOT_RECORDED] = "not-recorded",
    [FRAME_REPORTED] = "reported",
};

void usual_frames_add(struct usual_frames *usual, struct trace_reader *reader,
                      const struct frame_division *division)
{
    usual->count++;
    for (int cause = 0; cause < FRAME_CAUSE_COUNT; cause++)
        usual->ns[cause] = saturating_add(usual->ns[cause], division->ns[cause]);
    for (size_t i = 0; i < division->names.count && usual->names.count < USUAL_NAMES_MAX; i++) {
        const struct named_time *time = &division->names.items[i];
        uint32_t *place = dictionary_at(&usual->places[time->sort], reader_string(reader, time->name));
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)usual->names.count;
            *ARRAY_PUSH(usual->names) = *time;
        } else {
            usual->names.items[*place].ns = saturating_add(usual->names.items[*place].ns, time->ns);
        }
    }
}

void usual_frames_free(struct usual_frames *usual)
{
    for (int sort = 0; sort < NAME_SORT_COUNT; sort++)
        dictionary_free(&usual->places[sort]);
    free(usual->names.items);
}

/* Of the names that took under `below_ns`, the one that grew most, if that is by at least `least_ns`; else all
 * zeros. */
static struct named_time name_that_grew(struct trace_reader *reader, const struct usual_frames *usual,
                                        const struct frame_division *division, enum name_sort sort,
                                        int64_t least_ns, int64_t below_ns)
{
    struct usual_frames own = {0};
    usual_frames_add(&own, reader, division);
    struct named_time most = {0};
    for (size_t i = 0; i < own.names.count && usual->names.count < USUAL_NAMES_MAX; i++) {
        const struct named_time *time = &own.names.items[i];
        uint32_t place = dictionary_get(&usual->places[time->sort], reader_string(reader, time->name));
        int64_t usual_ns = place == DICTIONARY_ABSENT ? 0 : usual->names.items[place].ns / usual->count;
        if (time->sort == sort && time->ns < below_ns && time->ns - usual_ns >= least_ns) {
            least_ns = time->ns - usual_ns;
            most = *time;
        }
    }
    usual_frames_free(&own);
    return most;
}

static const struct setup_calls *calls_behind(const struct frame_division *division, enum frame_cause cause)
{
    return cause == FRAME_COMPILING    ? &division->compiling
           : cause == FRAME_ALLOCATING ? &division->allocating
           : cause == FRAME_SWAPCHAIN  ? &division->swapchain
                                       : NULL;
}

struct frame_verdict frame_judge(struct trace_reader *reader, struct frame_inquiry *inquiry,
                                 const struct usual_frames *usual, struct span_ref frame,
                                 struct time_range time)
{
    const struct frame_division *division = frame_divide(inquiry, frame, time);
    if (!division)
        return (struct frame_verdict){
            .cause = FRAME_NOT_RECORDED, .ns = range_length(time), .culprit_pid = UNKNOWN};
    struct frame_verdict verdict = {.culprit_pid = UNKNOWN};
    int64_t growth_ns = INT64_MIN;
    for (int cause = 0; cause < FRAME_CAUSE_COUNT; cause++) {
        int64_t excess_ns = division->ns[cause] - usual->ns[cause] / MAX_OF(usual->count, 1);
        if (division->ns[cause] && excess_ns > growth_ns) {
            growth_ns = excess_ns;
            verdict.cause = (enum frame_cause)cause;
        }
    }
    verdict.ns = division->ns[verdict.cause];
    int64_t largest_ns = 0, most_ns = MAX_OF(growth_ns, 0) / 2 + 1;
    for (size_t i = 0; i < division->parts.count; i++) {
        const struct frame_part *part = &division->parts.items[i];
        if (part->cause == verdict.cause && part->ns > largest_ns) {
            largest_ns = part->ns;
            verdict.culprit = part->culprit;
            verdict.culprit_pid = part->culprit_pid;
        }
    }
    if (calls_behind(division, verdict.cause))
        verdict.calls = *calls_behind(division, verdict.cause);
    if (verdict.cause == FRAME_OWN_GPU) {
        struct named_time pass = name_that_grew(reader, usual, division, NAME_OF_PASS, most_ns, INT64_MAX);
        /* Each has most of the growth, so they overlap, and the shorter is within the longer. */
        verdict.label = name_that_grew(reader, usual, division, NAME_OF_LABEL, most_ns, pass.ns).name;
        verdict.label = verdict.label == pass.name ? 0 : verdict.label;
        verdict.within = pass.name;
    } else if (verdict.cause == FRAME_OWN_CPU || verdict.cause == FRAME_UNKNOWN) {
        verdict.within = name_that_grew(reader, usual, division, NAME_OF_CALL, most_ns, INT64_MAX).name;
    }
    struct found_span call;
    if (verdict.within && verdict.cause != FRAME_OWN_GPU &&
        frame_longest_call(inquiry, time, verdict.within, &call, &verdict.region))
        verdict.may_compile = call.span.role == CALL_LAUNCH && call.span.api != API_VULKAN &&
                              span_duration(&call.span) > COMPILING_MIN_NS &&
                              division->gpu_busy_ns < verdict.ns / 2;
    if (!verdict.within && (verdict.cause == FRAME_ASLEEP || verdict.cause == FRAME_UNKNOWN)) {
        struct setup_calls elsewhere = frame_compiled_elsewhere(inquiry, time);
        verdict.calls = elsewhere.ns >= most_ns ? elsewhere : verdict.calls;
    }
    return verdict;
}

void frame_verdict_name(struct buffer *out, struct trace_reader *reader, const struct frame_verdict *verdict)
{
    static const char *const phrases[FRAME_CAUSE_COUNT] = {
        [FRAME_PREEMPTED] = "preempted by ",
        [FRAME_COMPILING] = "compiling",
        [FRAME_ALLOCATING] = "allocating or freeing memory",
        [FRAME_SWAPCHAIN] = "changing the swapchain",
        [FRAME_OWN_CPU] = "own CPU work",
        [FRAME_OWN_GPU] = "own GPU work",
        [FRAME_OTHER_PROCESS] = "queued behind ",
        [FRAME_FENCE] = "waiting for a fence or the display",
        [FRAME_ASLEEP] = "asleep",
        [FRAME_UNKNOWN] = "work or sleep; no scheduler events tell which",
        [FRAME_NOT_RECORDED] = "events are missing there",
        [FRAME_REPORTED] = "",
    };
    if (verdict->cause == FRAME_PREEMPTED && !verdict->culprit)
        buffer_put_string(out, "waiting for a core");
    else if (verdict->cause == FRAME_UNKNOWN && verdict->within)
        buffer_put_string(out, "held up");
    else
        buffer_put_string(out, phrases[verdict->cause]);
    buffer_put_slice(out, reader_string(reader, verdict->culprit));
    if (verdict->culprit_pid != UNKNOWN)
        buffer_printf(out, " (pid %" PRId64 ")", verdict->culprit_pid);
    if (verdict->within) {
        buffer_put_string(out, ", in ");
        put_short_name(out, reader_string(reader, verdict->within));
    }
}

static void put_calls(struct buffer *out, struct trace_reader *reader, const struct setup_calls *calls,
                      int64_t ns)
{
    const struct {
        uint64_t count;
        const char *noun;
    } kinds[] = {{calls->pipelines, "pipeline creation"},
                 {calls->shaders, "shader compilation"},
                 {calls->programs, "program link"},
                 {calls->allocations, "allocation"},
                 {calls->frees, "free"},
                 {calls->swapchains, "swapchain change"}};
    const char *joint = "in";
    buffer_put_string(out, duration_text(ns).text);
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        if (kinds[i].count == 0)
            continue;
        buffer_printf(out, " %s %s %s%s", joint, count_text(kinds[i].count).text, kinds[i].noun,
                      plural(kinds[i].count));
        joint = "and";
    }
    struct code_place code;
    if (code_of_call(reader, &calls->longest, &code)) {
        buffer_put_string(out, ", the longest from ");
        put_code(out, &code);
    }
    code_place_free(&code);
}

void frame_verdict_describe(struct buffer *out, struct trace_reader *reader,
                            const struct frame_verdict *verdict)
{
    if (verdict->calls.ns == 0) {
        frame_verdict_name(out, reader, verdict);
        if (verdict->label) {
            buffer_put_string(out, ", at its label ");
            put_short_name(out, reader_string(reader, verdict->label));
        }
        if (verdict->region) {
            buffer_put_string(out, " under ");
            put_short_name(out, reader_string(reader, verdict->region));
        }
        if (verdict->may_compile)
            buffer_put_string(out, ", perhaps to compile");
    } else if (verdict->cause == FRAME_ASLEEP || verdict->cause == FRAME_UNKNOWN) {
        buffer_printf(out, "%s, while other threads spent ",
                      verdict->cause == FRAME_ASLEEP ? "asleep" : "work or sleep");
        put_calls(out, reader, &verdict->calls, verdict->calls.ns);
    } else {
        put_calls(out, reader, &verdict->calls, verdict->ns);
    }
}
