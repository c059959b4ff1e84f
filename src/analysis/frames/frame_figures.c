/* What limits the rate is judged from ordinary frames, so that one hitch does not decide it. Their time is
 * divided as a late frame's is. A GPU that is busy throughout is the limit, even if the thread works beside it:
 *
 *   thread  [work][wait ][work][wait ]      [work][wait][work][wait]      [work    ][work    ]
 *   GPU     [===========][===========]            [====]      [====]        [==]      [==]
 *                     gpu                             both                       cpu */
#include "analysis/frames/frame_figures.h"

#include <stdlib.h>

#include "analysis/frames/labels.h"
#include "analysis/why/lost_time.h"
#include "analysis/why/wording.h"
#include "base/decimal.h"
#include "base/units.h"
#include "query/coverage.h"
#include "query/totals.h"

#define TYPICAL_FRAMES_MAX 200
#define PASS_NAMES_MAX 100000
#define LOADING_FACTOR 4

/* Shares of a frame. */
#define SATURATED 0.98
#define NEARLY_SATURATED 0.9
#define SOME 0.05
#define A_TURN 0.25
#define MOST 0.5

const char *const frame_limit_names[LIMIT_COUNT] = {
    [LIMIT_DISPLAY] = "display",
    [LIMIT_GPU] = "gpu",
    [LIMIT_CPU] = "cpu",
    [LIMIT_BOTH] = "both",
    [LIMIT_OTHER_PROCESS] = "other-process",
    [LIMIT_WAITING] = "waiting",
    [LIMIT_SLEEP] = "sleep",
};

/* Gives each frame with the time up to the next one's start. Where none follows, a frame counts only if it
 * began as the one before ended, since its end is then the start of the next. */
struct turns {
    struct trace_reader *reader;
    uint32_t track;
    struct frame_cursor *frames;
    struct frame next;
    bool has_next, abuts;
    bool follows; /* the turn that was given last began where the one before it ended */
    int64_t given_until_ns;
};

static struct turns turns_open(struct trace_reader *reader, const struct frame_report *report,
                               const struct frame_series *series)
{
    struct turns turns = {.reader = reader,
                          .track = series->track,
                          .frames = frame_cursor_new(reader, report, series),
                          .abuts = !series->is_by_name,
                          .given_until_ns = -1};
    turns.has_next = frame_cursor_next_time(turns.frames, &turns.next);
    return turns;
}

static bool turns_next(struct turns *turns, struct frame *frame)
{
    while (turns->has_next) {
        *frame = turns->next;
        turns->has_next = frame_cursor_next_time(turns->frames, &turns->next);
        struct time_range between = {frame->time.to_ns, turns->next.time.from_ns};
        if (turns->has_next &&
            (range_length(between) == 0 || !query_track_hole(turns->reader, turns->track, between))) {
            turns->abuts = range_length(between) == 0;
            frame->time.to_ns = between.to_ns;
        } else if (!turns->abuts) {
            continue;
        }
        if (frame_duration(frame) <= 0 || query_track_hole(turns->reader, turns->track, frame->time))
            continue;
        turns->follows = frame->time.from_ns == turns->given_until_ns;
        turns->given_until_ns = frame->time.to_ns;
        return true;
    }
    return false;
}

/* Gives the time from the first frame's start to the last one's end. */
static struct time_range measure_rates(struct trace_reader *reader, const struct frame_report *report,
                                       const struct frame_series *series, struct frame_figures *figures,
                                       struct error *error)
{
    struct frame_rate_meter made = frame_rate_start(reader_memory(reader) / 16, error);
    struct frame_rate_meter shown = frame_rate_start(reader_memory(reader) / 16, error);
    struct turns turns = turns_open(reader, report, series);
    struct time_range all = {turns.next.time.from_ns, turns.next.time.from_ns};
    int64_t last_shown_ns = UNKNOWN;
    for (struct frame frame; turns_next(&turns, &frame);) {
        if (!turns.follows) {
            frame_rate_break(&made);
            frame_rate_break(&shown);
            last_shown_ns = UNKNOWN;
        }
        frame_rate_add(&made, frame_duration(&frame));
        if (frame.time.from_ns == all.from_ns && frame_duration(&frame) / LOADING_FACTOR > series->median_ns)
            figures->loading = frame.time;
        all.to_ns = frame.time.to_ns;
        struct arg arg;
        if (!query_known_arg(reader, frame.ref, KNOWN_SHOWN, &arg))
            continue;
        int64_t shown_ns = saturating_add(frame.time.from_ns, MAX_OF(arg.value, 0));
        if (last_shown_ns != UNKNOWN && shown_ns > last_shown_ns)
            frame_rate_add(&shown, MIN_OF(shown_ns - last_shown_ns, TIME_LIMIT_NS - 1));
        last_shown_ns = shown_ns;
    }
    frame_cursor_free(turns.frames);
    figures->made = frame_rate_finish(&made);
    figures->shown = frame_rate_finish(&shown);
    return all;
}

/* Programs wait in few kinds of call. */
#define WAIT_NAMES_MAX 32

struct wait_tally {
    struct named_time calls[WAIT_NAMES_MAX];
    size_t count;
};

static void add_waits(struct wait_tally *tally, const struct frame_division *division)
{
    for (size_t i = 0; i < division->waits.count; i++) {
        const struct named_time *wait = &division->waits.items[i];
        size_t place = 0;
        while (place < tally->count && tally->calls[place].name != wait->name)
            place++;
        if (place == WAIT_NAMES_MAX)
            continue;
        tally->count = MAX_OF(tally->count, place + 1);
        tally->calls[place].name = wait->name;
        tally->calls[place].ns += wait->ns;
    }
}

static void name_main_wait(struct trace_reader *reader, const struct wait_tally *tally,
                           struct typical_frames *typical)
{
    for (size_t i = 0; i < tally->count; i++) {
        if (tally->calls[i].ns <= typical->by_cause_ns[FRAME_OWN_GPU] / 2)
            continue;
        struct buffer name = {0};
        put_short_name(&name, reader_string(reader, tally->calls[i].name));
        typical->waits_in = slice_dup(buffer_slice(&name));
        buffer_free(&name);
        return;
    }
}

static void sample_typical(struct trace_reader *reader, const struct frame_report *report,
                           const struct frame_series *series, struct frame_inquiry *inquiry,
                           struct frame_figures *figures)
{
    struct typical_frames *typical = &figures->typical;
    struct turns turns = turns_open(reader, report, series);
    struct wait_tally waits = {0};
    uint64_t seen = 0, stride = figures->made.count / TYPICAL_FRAMES_MAX + 1;
    /* An odd stride meets both kinds of frame in a program that alternates. */
    stride |= 1;
    for (struct frame frame; turns_next(&turns, &frame);) {
        if (frame_is_stutter(&figures->made, frame_duration(&frame)) || seen++ % stride)
            continue;
        const struct frame_division *division = frame_divide(inquiry, frame.ref, frame.time);
        if (!division)
            continue;
        typical->count++;
        typical->ns += frame_duration(&frame);
        typical->gpu_busy_ns += division->gpu_busy_ns;
        for (int cause = 0; cause < FRAME_CAUSE_COUNT; cause++)
            typical->by_cause_ns[cause] += division->ns[cause];
        add_waits(&waits, division);
    }
    frame_cursor_free(turns.frames);
    name_main_wait(reader, &waits, typical);
}

int64_t typical_host_ns(const struct typical_frames *typical)
{
    const int64_t *ns = typical->by_cause_ns;
    return typical->ns - ns[FRAME_OWN_GPU] - ns[FRAME_OTHER_PROCESS] - ns[FRAME_FENCE] - ns[FRAME_ASLEEP];
}

/* With no GPU work in the trace, a thread that seems to work may be waiting for some that was not recorded. */
static enum frame_limit judge_limit(const struct frame_figures *figures)
{
    const struct typical_frames *typical = &figures->typical;
    if (figures->pace.is_paced)
        return LIMIT_DISPLAY;
    if (typical->gpu_busy_ns == 0)
        return LIMIT_UNKNOWN;
    double ns = (double)typical->ns, busy = (double)typical->gpu_busy_ns / ns;
    double host = (double)typical_host_ns(typical) / ns;
    double waiting_for_gpu = (double)typical->by_cause_ns[FRAME_OWN_GPU] / ns;
    if (busy >= SATURATED || (busy >= NEARLY_SATURATED && waiting_for_gpu >= SOME))
        return LIMIT_GPU;
    if (host >= A_TURN && waiting_for_gpu >= A_TURN)
        return LIMIT_BOTH;
    if (host > MOST)
        return LIMIT_CPU;
    if (waiting_for_gpu > MOST)
        return LIMIT_GPU;
    if ((double)typical->by_cause_ns[FRAME_OTHER_PROCESS] / ns >= A_TURN)
        return LIMIT_OTHER_PROCESS;
    if ((double)typical->by_cause_ns[FRAME_ASLEEP] / ns > MOST)
        return LIMIT_SLEEP;
    return (double)typical->by_cause_ns[FRAME_FENCE] / ns > MOST ? LIMIT_WAITING : LIMIT_UNKNOWN;
}

struct pass_tally {
    struct trace_reader *reader;
    struct frame_figures *figures;
    struct dictionary places;
    struct buffer key;
};

static void add_passes(void *context, const struct span_total *totals, size_t count, struct time_range time)
{
    (void)time;
    struct pass_tally *tally = context;
    struct frame_figures *figures = tally->figures;
    for (const struct span_total *total = totals; total < totals + count; total++) {
        if (!(KIND_BIT(total->like.kind) & KINDS_OPERATIONS))
            continue;
        figures->passes_ns = saturating_add(figures->passes_ns, total->ns);
        tally->key.size = 0;
        buffer_put_char(&tally->key, (char)total->like.kind);
        buffer_put_slice(&tally->key, reader_string(tally->reader, total->like.name));
        uint32_t place = dictionary_get(&tally->places, buffer_slice(&tally->key));
        if (place == DICTIONARY_ABSENT && figures->passes.count == PASS_NAMES_MAX)
            continue;
        if (place == DICTIONARY_ABSENT) {
            place = *dictionary_at(&tally->places, buffer_slice(&tally->key)) = (uint32_t)figures->passes.count;
            *ARRAY_PUSH(figures->passes) =
                (struct frame_pass){.name = total->like.name, .kind = total->like.kind};
        }
        figures->passes.items[place].count += total->count;
        figures->passes.items[place].ns = saturating_add(figures->passes.items[place].ns, total->ns);
    }
}

static int costliest_first(const void *left, const void *right)
{
    const struct frame_pass *a = left, *b = right;
    return a->ns != b->ns ? COMPARE(b->ns, a->ns) : COMPARE(a->name, b->name);
}

static void find_passes(struct trace_reader *reader, struct track_set streams, struct time_range time,
                        struct frame_figures *figures)
{
    struct pass_tally tally = {.reader = reader, .figures = figures};
    for (size_t i = 0; i < streams.count; i++) {
        size_t count;
        const struct lane *lanes = reader_track_lanes(reader, streams.tracks[i], &count);
        for (size_t k = 0; k < count; k++)
            query_lane_totals(reader, &lanes[k], time, add_passes, &tally);
    }
    sort_items(figures->passes.items, figures->passes.count, sizeof(struct frame_pass), costliest_first);
    dictionary_free(&tally.places);
    buffer_free(&tally.key);
}

struct label_tally {
    struct frame_pass label;
    int64_t until_ns; /* so that one within another of its name adds no time */
    int64_t named_work_ns;
};

static void find_labels(struct trace_reader *reader, const struct frame_inquiry *inquiry,
                        struct time_range time, struct frame_figures *figures)
{
    ARRAY(struct label_tally) tallies = {0};
    struct dictionary places = {0};
    struct span_cursor *cursor = frame_open_labels(inquiry, time);
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        if (!span_is_gpu_label(reader, &found->span))
            continue;
        struct slice name = reader_string(reader, found->span.name);
        uint32_t place = dictionary_get(&places, name);
        bool is_new = place >= tallies.count;
        if (is_new && tallies.count == PASS_NAMES_MAX)
            continue;
        if (is_new) {
            place = *dictionary_at(&places, name) = (uint32_t)tallies.count;
            *ARRAY_PUSH(tallies) =
                (struct label_tally){.label = {.name = found->span.name, .kind = KIND_REGION}};
        }
        struct label_tally *tally = &tallies.items[place];
        struct time_range inside = span_within(&found->span, time);
        tally->label.count++;
        tally->label.ns += MAX_OF(inside.to_ns - MAX_OF(inside.from_ns, tally->until_ns), 0);
        tally->until_ns = MAX_OF(tally->until_ns, inside.to_ns);
    }
    span_cursor_free(cursor);
    for (size_t i = 0; tallies.count && i < figures->passes.count; i++) {
        uint32_t place = dictionary_get(&places, reader_string(reader, figures->passes.items[i].name));
        if (place != DICTIONARY_ABSENT)
            tallies.items[place].named_work_ns =
                saturating_add(tallies.items[place].named_work_ns, figures->passes.items[i].ns);
    }
    for (size_t i = 0; i < tallies.count; i++)
        if (label_tells_more(tallies.items[i].label.ns, tallies.items[i].named_work_ns))
            *ARRAY_PUSH(figures->labels) = tallies.items[i].label;
    sort_items(figures->labels.items, figures->labels.count, sizeof(struct frame_pass), costliest_first);
    dictionary_free(&places);
    free(tallies.items);
}

static bool compute(struct trace_reader *reader, const struct frame_report *report,
                    const struct frame_series *series, struct frame_figures *figures, struct error *error)
{
    *figures = (struct frame_figures){.pace = pace_of_series(reader, report, series)};
    if (series->is_judged)
        return true;
    struct time_range time = measure_rates(reader, report, series, figures, error);
    struct frame_inquiry *inquiry = frame_inquiry_new(reader, series->track);
    sample_typical(reader, report, series, inquiry, figures);
    figures->limit = judge_limit(figures);
    if (figures->made.count) {
        find_passes(reader, frame_streams(inquiry), time, figures);
        find_labels(reader, inquiry, time, figures);
    }
    frame_inquiry_free(inquiry);
    return !error_is_set(error);
}

bool frame_results_compute(struct trace_reader *reader, const struct frame_request *request,
                           struct frame_results *results, struct error *error)
{
    const struct frame_report *report = &results->report;
    bool ok = frames_compute(reader, request, &results->report, error);
    results->figures = xcalloc(report->series.count, sizeof *results->figures);
    for (size_t i = 0; ok && i < report->series.count; i++)
        ok = compute(reader, report, &report->series.items[i], &results->figures[i], error);
    return ok;
}

void frame_results_free(struct frame_results *results)
{
    for (size_t i = 0; i < results->report.series.count; i++)
        frame_figures_free(&results->figures[i]);
    free(results->figures);
    frames_free(&results->report);
}

bool frame_figures_of_main_series(struct trace_reader *reader, struct time_range range,
                                  struct frame_figures *figures, struct error *error)
{
    *figures = (struct frame_figures){0};
    struct frame_report report;
    bool ok = frames_compute(
        reader, &(struct frame_request){.range = range, .crtc = ANY_DISPLAY, .without_causes = true}, &report,
        error);
    const struct frame_series *most = NULL;
    for (size_t i = 0; ok && i < report.series.count; i++)
        most = !most || report.series.items[i].count > most->count ? &report.series.items[i] : most;
    ok = ok && (!most || compute(reader, &report, most, figures, error));
    frames_free(&report);
    return ok;
}

void frame_figures_free(struct frame_figures *figures)
{
    free(figures->passes.items);
    free(figures->labels.items);
    free(figures->typical.waits_in);
}

static void put_waiting(struct buffer *out, const struct typical_frames *typical)
{
    buffer_printf(out, "waits for the GPU for %s",
                  percent_text(typical->by_cause_ns[FRAME_OWN_GPU], typical->ns).text);
    if (typical->waits_in)
        buffer_printf(out, ", mostly in %s", typical->waits_in);
}

static void describe_mixture(struct buffer *out, const struct typical_frames *typical)
{
    const int64_t *ns = typical->by_cause_ns;
    buffer_printf(out,
                  "No one thing limits the rate: the thread is outside any wait for %s of an ordinary frame, "
                  "sleeps for %s, waits for a fence, the display or other processes for %s, and ",
                  percent_text(typical_host_ns(typical), typical->ns).text,
                  percent_text(ns[FRAME_ASLEEP], typical->ns).text,
                  percent_text(ns[FRAME_FENCE] + ns[FRAME_OTHER_PROCESS], typical->ns).text);
    put_waiting(out, typical);
    buffer_put_char(out, '.');
}

void frame_limit_describe(struct buffer *out, const struct frame_figures *figures)
{
    const struct typical_frames *typical = &figures->typical;
    const int64_t *ns = typical->by_cause_ns;
    struct short_text busy = percent_text(typical->gpu_busy_ns, typical->ns);
    struct short_text host = percent_text(typical_host_ns(typical), typical->ns);
    bool may_sleep = ns[FRAME_UNKNOWN] > typical_host_ns(typical) / 2;
    switch (figures->limit) {
    case LIMIT_DISPLAY:
        buffer_printf(out, "The display sets the pace: a new frame is ready for %s refresh, each %s.",
                      figures->pace.missed ? "nearly every" : "every",
                      duration_text(figures->pace.period_ns).text);
        return;
    case LIMIT_GPU:
        buffer_printf(out, "The GPU limits the rate: it is busy for %s of an ordinary frame", busy.text);
        if ((double)typical->gpu_busy_ns < NEARLY_SATURATED * (double)typical->ns) {
            buffer_put_string(out, ", and the thread ");
            put_waiting(out, typical);
        }
        buffer_put_char(out, '.');
        return;
    case LIMIT_CPU:
        buffer_printf(
            out,
            "The CPU limits the rate: the thread is outside any wait for %s of an ordinary frame, and "
            "the GPU is busy for %s.",
            host.text, busy.text);
        break;
    case LIMIT_BOTH:
        buffer_printf(out,
                      "The CPU and the GPU take turns: the thread is outside any wait for %s of an ordinary "
                      "frame, and ",
                      host.text);
        put_waiting(out, typical);
        buffer_put_char(out, '.');
        break;
    case LIMIT_OTHER_PROCESS:
        buffer_printf(
            out, "Other processes limit the rate: its jobs queue behind theirs for %s of an ordinary frame.",
            percent_text(ns[FRAME_OTHER_PROCESS], typical->ns).text);
        return;
    case LIMIT_WAITING:
        buffer_printf(out,
                      "Neither CPU nor GPU limits the rate: for %s of an ordinary frame the thread waits for a "
                      "fence or the display, while the GPU has none of its work.",
                      percent_text(ns[FRAME_FENCE], typical->ns).text);
        return;
    case LIMIT_SLEEP:
        buffer_printf(
            out,
            "The thread sleeps for %s of an ordinary frame, as for a frame limiter or another thread, "
            "and the GPU is busy for %s.",
            percent_text(ns[FRAME_ASLEEP], typical->ns).text, busy.text);
        return;
    default:
        if (typical->gpu_busy_ns)
            describe_mixture(out, typical);
        return;
    }
    if (may_sleep)
        buffer_put_string(out, " A frame limiter's sleep would look the same; record --stacks tells.");
}
