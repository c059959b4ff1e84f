/* Two passes, in neither of which a frame is kept. The first sends each frame's length through an external
 * sort, which gives a series its percentiles, the length past which a frame is late, and so the number of late
 * ones. The second counts missed vblanks, and weighs an even sample of the frames that were on time, to judge
 * the late ones against. For n frames that is O(n log n) time, and an eighth of the budget. */
#include "analysis/frames/frames.h"

#include <assert.h>
#include <inttypes.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "base/sorter.h"
#include "model/jank.h"
#include "query/coverage.h"
#include "vendors/vendors.h"

#define INTERVALS_MAX 100000
#define FRAME_INTERVALS_MAX 1000
#define USUAL_FRAMES_MAX 200
/* A frame that is paced by the display still jitters, so it is late only past this share of its budget. */
#define SLACK_DIVISOR 10

static int compare_durations(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* The place of a percentile among `count` sorted values, from 1. */
static uint64_t nearest_rank(uint64_t count, unsigned percent)
{
    return (count * percent + 99) / 100;
}

int64_t usual_refresh_period(int64_t ns)
{
    static const int hertz[] = {30, 50, 60, 72, 75, 90, 100, 120, 144, 165, 240, 360};
    int64_t best_ns = NS_PER_SECOND / hertz[0];
    for (size_t i = 1; i < COUNT_OF(hertz); i++)
        if (llabs(NS_PER_SECOND / hertz[i] - ns) < llabs(best_ns - ns))
            best_ns = NS_PER_SECOND / hertz[i];
    return best_ns;
}

static bool find_display(struct trace_reader *reader, int64_t crtc, struct frame_report *report,
                         struct error *error)
{
    for (uint32_t i = 0; i < reader_catalog(reader)->tracks.count; i++) {
        const struct track *track = &reader_catalog(reader)->tracks.items[i];
        if (track->type != TRACK_DISPLAY || !track->tid[0] ||
            (crtc != ANY_DISPLAY && leading_number(slice_of(track->tid)) != crtc))
            continue;
        uint64_t count = query_track_count(reader, i, ALL_TIME);
        if (count > MAX_OF(report->vblanks, 1)) {
            report->vblanks = count;
            report->display = i;
        }
    }
    if (report->display == NO_INDEX)
        return crtc == ANY_DISPLAY ||
               error_set(error, ERROR_USAGE, "--crtc %" PRId64 ": the trace has no vblanks of that display",
                         crtc);
    ARRAY(int64_t) intervals = {0};
    struct span_cursor *cursor = span_cursor_new(reader, ALL_TIME, KINDS_ALL);
    span_cursor_add_track(cursor, report->display);
    int64_t last_ns = -1, shortest_ns = INT64_MAX;
    for (const struct found_span *found; intervals.count < INTERVALS_MAX && (found = span_cursor_next(cursor));
         last_ns = found->span.start_ns) {
        if (last_ns < 0)
            continue;
        shortest_ns = MIN_OF(shortest_ns, found->span.start_ns - last_ns);
        if (!query_track_hole(reader, report->display, (struct time_range){last_ns, found->span.start_ns}))
            *ARRAY_PUSH(intervals) = found->span.start_ns - last_ns;
    }
    /* If vblanks may be missing between any two, the nearest pair is the best guess. */
    if (intervals.count == 0 && shortest_ns < INT64_MAX)
        *ARRAY_PUSH(intervals) = shortest_ns;
    span_cursor_free(cursor);
    sort_items(intervals.items, intervals.count, sizeof(int64_t), compare_durations);
    report->refresh_ns =
        intervals.count ? MAX_OF(intervals.items[nearest_rank(intervals.count, 50) - 1], 1) : 1;
    free(intervals.items);
    return true;
}

/* Finds a track's frames, and nothing about them but their times. */
struct finder {
    struct matcher *matcher;
    struct span_cursor *spans;
    struct found_span boundary; /* the last mark */
    int64_t last_end_ns;
    uint64_t left_out;
};

static struct finder finder_open(struct trace_reader *reader, struct matcher *matcher, uint32_t track)
{
    struct finder finder = {.matcher = matcher,
                            .spans =
                                span_cursor_new(reader, matcher->selection->range, matcher->selection->kinds),
                            .boundary.span.start_ns = -1};
    span_cursor_add_track(finder.spans, track);
    return finder;
}

/* A mark ends one frame and starts the next. Of frames that nest, the outer one counts. In a hole, two
 * frames whose boundary was lost would look like one long one; only a reported frame is whole in itself. */
static bool finder_next(struct finder *finder, struct frame *frame)
{
    for (const struct found_span *found; (found = span_cursor_next(finder->spans));) {
        if (!matcher_accepts(finder->matcher, found))
            continue;
        *frame = (struct frame){.time = {found->span.start_ns, found->span.end_ns}, .ref = found->ref};
        if (found->span.kind == KIND_MARK) {
            *frame = (struct frame){.time = {finder->boundary.span.start_ns, found->span.start_ns},
                                    .ref = finder->boundary.ref};
            finder->boundary = *found;
        }
        if (found->span.kind == KIND_FRAME && found->span.category &&
            slice_starts_with(reader_string(finder->matcher->reader, found->span.category), JANK_PREFIX))
            frame->jank = found->span.category;
        frame->lacks_end = found->span.flags & SPAN_UNFINISHED;
        if (!frame->jank && (frame->lacks_end || frame->time.from_ns < finder->last_end_ns))
            continue;
        if (frame->lacks_end)
            frame->time.to_ns = frame->time.from_ns;
        if (found->span.kind != KIND_FRAME &&
            query_track_hole(finder->matcher->reader, found->span.track, frame->time)) {
            finder->left_out++;
            continue;
        }
        finder->last_end_ns = frame->time.to_ns;
        return true;
    }
    return false;
}

static bool is_janky(struct trace_reader *reader, const struct frame *frame)
{
    return frame->jank && !slice_is(reader_string(reader, frame->jank), JANK_NONE);
}

/* Adds a series if the track has any frames, and gives whether it did. `lengths` is keyed by the series' place.
 */
static bool add_series(struct trace_reader *reader, struct matcher *matcher, uint32_t track,
                       struct frame_report *report, struct sorter *lengths)
{
    struct frame_series series = {.track = track, .is_by_name = matcher->selection == &report->named};
    struct finder finder = finder_open(reader, matcher, track);
    int64_t intervals[FRAME_INTERVALS_MAX], last_ns = 0;
    size_t interval_count = 0;
    for (struct frame frame; finder_next(&finder, &frame); series.count++) {
        if (series.count && interval_count < FRAME_INTERVALS_MAX)
            intervals[interval_count++] = frame.time.from_ns - last_ns;
        last_ns = frame.time.from_ns;
        series.is_judged |= frame.jank != 0;
        series.late += is_janky(reader, &frame);
        series.without_end += frame.lacks_end;
        if (!frame.lacks_end)
            sorter_push(
                lengths,
                (struct sort_key){.major = report->series.count, .middle = (uint64_t)frame_duration(&frame)},
                NO_SLICE);
    }
    sort_items(intervals, interval_count, sizeof *intervals, compare_durations);
    series.interval_ns = interval_count ? intervals[nearest_rank(interval_count, 50) - 1] : 0;
    span_cursor_free(finder.spans);
    series.left_out = finder.left_out;
    report->left_out += finder.left_out;
    if (series.count > series.without_end)
        *ARRAY_PUSH(report->series) = series;
    return series.count > series.without_end;
}

/* Names count only in a process that reports no frames, or if the user gave them. */
static void find_series(struct trace_reader *reader, const struct frame_request *request,
                        struct frame_report *report, struct sorter *lengths)
{
    const struct catalog *catalog = reader_catalog(reader);
    bool *reports_frames = xcalloc(catalog->processes.count, sizeof *reports_frames);
    struct matcher *matcher = matcher_new(reader, &report->reported);
    for (uint32_t i = 0; !request->names && i < catalog->tracks.count; i++)
        if (catalog->tracks.items[i].type == TRACK_ASYNC && add_series(reader, matcher, i, report, lengths))
            reports_frames[catalog->tracks.items[i].process] = true;
    matcher_free(matcher);

    matcher = matcher_new(reader, &report->named);
    for (uint32_t i = 0; !request->reported_only && i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];
        if ((track->type == TRACK_ASYNC || track->type == TRACK_THREAD) && !reports_frames[track->process])
            add_series(reader, matcher, i, report, lengths);
    }
    matcher_free(matcher);
    free(reports_frames);
}

/* Frames that start at a display's rate have that long each, however little of it they usually need. */
static int64_t time_allowed(const struct frame_series *series)
{
    int64_t period_ns = usual_refresh_period(series->interval_ns);
    return llabs(series->interval_ns - period_ns) <= period_ns / SLACK_DIVISOR ? period_ns : 0;
}

/* Takes the series' lengths, which come shortest first. With no budget and no display, a frame is late if it
 * takes half as long again as the median; none before the median can be. */
static void measure(const struct frame_report *report, int64_t budget_ns, struct frame_series *series,
                    struct sorter *lengths)
{
    bool by_median = !budget_ns && report->display == NO_INDEX;
    series->late_after_ns = by_median ? INT64_MAX
                            : budget_ns
                                ? budget_ns
                                : saturating_add(report->refresh_ns, report->refresh_ns / SLACK_DIVISOR);
    /* A budget of the user's own takes the place of the source's verdicts. */
    series->is_judged &= !budget_ns;
    series->late = series->is_judged ? series->late : 0;
    struct sorted_record record;
    uint64_t count = series->count - series->without_end;
    for (uint64_t rank = 1; rank <= count && sorter_next(lengths, &record); rank++) {
        int64_t ns = (int64_t)record.key.middle;
        if (rank == nearest_rank(count, 50)) {
            series->median_ns = ns;
            if (by_median)
                series->late_after_ns = MAX_OF(saturating_add(ns, ns / 2), time_allowed(series));
        }
        if (rank == nearest_rank(count, 90))
            series->p90_ns = ns;
        if (rank == nearest_rank(count, 99))
            series->p99_ns = ns;
        series->longest_ns = ns;
        series->late += !series->is_judged && ns > series->late_after_ns;
    }
}

/* The display's interrupt is off while nobody listens, so a frame with no vblank near it was not watched. */
static int32_t count_missed(struct trace_reader *reader, const struct frame_report *report,
                            const struct frame *frame)
{
    int64_t refresh_ns = report->refresh_ns;
    struct time_range around = {MAX_OF(frame->time.from_ns - refresh_ns, 0),
                                saturating_add(frame->time.to_ns, refresh_ns)};
    if (report->display == NO_INDEX || query_track_count(reader, report->display, around) == 0 ||
        query_track_hole(reader, report->display, frame->time))
        return NOT_WATCHED;
    int64_t refreshes = MAX_OF(frame_duration(frame) - refresh_ns / SLACK_DIVISOR - 1, 0) / refresh_ns;
    int64_t passed = (int64_t)query_track_count(reader, report->display, frame->time);
    return (int32_t)MIN_OF(MIN_OF(refreshes, passed), INT32_MAX);
}

struct frame_cursor {
    struct trace_reader *reader;
    const struct frame_report *report;
    const struct frame_series *series;
    struct finder finder;
    struct frame_inquiry *inquiry; /* NULL if no causes are wanted, or no frame is late */
};

struct frame_cursor *frame_cursor_new(struct trace_reader *reader, const struct frame_report *report,
                                      const struct frame_series *series)
{
    assert(series >= report->series.items && series < report->series.items + report->series.count);
    struct matcher *matcher = matcher_new(reader, series->is_by_name ? &report->named : &report->reported);
    struct frame_cursor *cursor = xmalloc(sizeof *cursor);
    *cursor = (struct frame_cursor){.reader = reader,
                                    .report = report,
                                    .series = series,
                                    .finder = finder_open(reader, matcher, series->track)};
    if (series->late && !series->is_judged && !report->without_causes)
        cursor->inquiry = frame_inquiry_new(reader, series->track);
    return cursor;
}

bool frame_cursor_next_time(struct frame_cursor *cursor, struct frame *frame)
{
    return finder_next(&cursor->finder, frame);
}

static bool next_without_verdict(struct frame_cursor *cursor, struct frame *frame)
{
    if (!finder_next(&cursor->finder, frame))
        return false;
    frame->missed = count_missed(cursor->reader, cursor->report, frame);
    frame->is_late = cursor->series->is_judged ? is_janky(cursor->reader, frame)
                                               : frame_duration(frame) > cursor->series->late_after_ns;
    return true;
}

bool frame_cursor_next(struct frame_cursor *cursor, struct frame *frame)
{
    if (!next_without_verdict(cursor, frame))
        return false;
    if (frame->is_late && cursor->series->is_judged)
        frame->verdict = (struct frame_verdict){
            .cause = FRAME_REPORTED, .ns = UNKNOWN, .culprit = frame->jank, .culprit_pid = UNKNOWN};
    else if (frame->is_late && cursor->inquiry)
        frame->verdict =
            frame_judge(cursor->reader, cursor->inquiry, &cursor->series->usual, frame->ref, frame->time);
    return true;
}

void frame_cursor_free(struct frame_cursor *cursor)
{
    if (cursor->inquiry)
        frame_inquiry_free(cursor->inquiry);
    span_cursor_free(cursor->finder.spans);
    matcher_free(cursor->finder.matcher);
    free(cursor);
}

static void count_vblanks_and_weigh(struct trace_reader *reader, const struct frame_report *report,
                                    struct frame_series *series)
{
    struct frame_cursor *cursor = frame_cursor_new(reader, report, series);
    uint64_t on_time = 0, stride = (series->count - series->late) / USUAL_FRAMES_MAX + 1;
    for (struct frame frame; next_without_verdict(cursor, &frame);) {
        series->missed += (uint64_t)MAX_OF(frame.missed, 0);
        series->unwatched += frame.missed == NOT_WATCHED;
        if (!cursor->inquiry || frame.is_late || on_time++ % stride)
            continue;
        const struct frame_division *division = frame_divide(cursor->inquiry, frame.ref, frame.time);
        if (division)
            usual_frames_add(&series->usual, reader, division);
    }
    frame_cursor_free(cursor);
}

bool frames_compute(struct trace_reader *reader, const struct frame_request *request,
                    struct frame_report *report, struct error *error)
{
    *report =
        (struct frame_report){.display = NO_INDEX,
                              .reported = {.range = request->range, .kinds = KIND_BIT(KIND_FRAME)},
                              .named = {.range = request->range, .kinds = KINDS_SPANS & ~KIND_BIT(KIND_SCHED)},
                              .without_causes = request->without_causes};
    const char *names = request->names ? request->names : VENDOR_FRAME_NAMES;
    if (!find_display(reader, request->crtc, report, error))
        return false;
    if (!selection_set_name(&report->named, names, PATTERN_PLAIN, error))
        return error_prefix(error, "--name %s", names);
    struct sorter *lengths = sorter_new(reader_memory(reader) / 8, error);
    find_series(reader, request, report, lengths);
    for (size_t i = 0; i < report->series.count; i++)
        measure(report, request->budget_ns, &report->series.items[i], lengths);
    sorter_free(lengths);
    for (size_t i = 0; !error_is_set(error) && i < report->series.count; i++)
        count_vblanks_and_weigh(reader, report, &report->series.items[i]);
    return !error_is_set(error);
}

void frames_free(struct frame_report *report)
{
    selection_free(&report->named);
    for (size_t i = 0; i < report->series.count; i++)
        usual_frames_free(&report->series.items[i].usual);
    free(report->series.items);
}
