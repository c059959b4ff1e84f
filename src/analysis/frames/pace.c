#include "analysis/frames/pace.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "model/roles.h"
#include "query/coverage.h"

#define FRAMES_MIN 10
#define MISSED_PERCENT_MAX 2
#define STEADY_PERCENT_MIN 90

/* What it takes to believe in a display that was not recorded. */
#define GUESS_FRAMES_MIN 30
#define GUESS_PERIOD_DIVISOR 200 /* the mean is within 0.5% of a usual period, which takes in 59.94 Hz */
#define GUESS_JITTER_DIVISOR 10
#define GUESS_WAITING_PERCENT_MIN 10

struct beat {
    uint64_t frames;
    int64_t total_ns;
    uint64_t steady; /* the frames that were followed a period later, give or take the jitter */
    int64_t steady_ns;
};

static struct beat measure_beat(struct trace_reader *reader, const struct frame_report *report,
                                const struct frame_series *series, int64_t period_ns, int64_t jitter_ns)
{
    struct beat beat = {0};
    struct frame_cursor *cursor = frame_cursor_new(reader, report, series);
    int64_t last_ns = -1;
    for (struct frame frame; frame_cursor_next_time(cursor, &frame); last_ns = frame.time.from_ns) {
        struct time_range between = {last_ns, frame.time.from_ns};
        if (last_ns < 0 || query_track_hole(reader, series->track, between))
            continue;
        int64_t ns = between.to_ns - between.from_ns;
        beat.frames++;
        beat.total_ns += ns;
        if (llabs(ns - period_ns) <= jitter_ns) {
            beat.steady++;
            beat.steady_ns += ns;
        }
    }
    frame_cursor_free(cursor);
    return beat;
}

static int64_t time_waiting_for_display(struct trace_reader *reader, uint32_t process, struct time_range range)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct span_cursor *cursor = span_cursor_new(reader, range, KIND_BIT(KIND_SYNC) | KIND_BIT(KIND_API));
    for (uint32_t i = 0; i < catalog->tracks.count; i++)
        if (catalog->tracks.items[i].type == TRACK_THREAD && catalog->tracks.items[i].process == process)
            span_cursor_add_track(cursor, i);
    int64_t ns = 0;
    for (const struct found_span *found; (found = span_cursor_next(cursor));)
        if (found->span.role == CALL_PRESENT)
            ns = saturating_add(ns, span_duration(&found->span));
    span_cursor_free(cursor);
    return ns;
}

static bool is_steady(const struct beat *beat)
{
    return beat->steady * 100 >= beat->frames * STEADY_PERCENT_MIN;
}

/* 0 unless the evidence is good. */
static int64_t guess_period(struct trace_reader *reader, const struct frame_report *report,
                            const struct frame_series *series)
{
    int64_t usual_ns = usual_refresh_period(series->median_ns);
    if (series->count <= GUESS_FRAMES_MIN ||
        llabs(series->median_ns - usual_ns) > usual_ns / GUESS_JITTER_DIVISOR)
        return 0;
    struct beat beat = measure_beat(reader, report, series, usual_ns, usual_ns / GUESS_JITTER_DIVISOR);
    if (beat.frames < GUESS_FRAMES_MIN || !is_steady(&beat))
        return 0;
    int64_t mean_ns = beat.steady_ns / (int64_t)beat.steady;
    if (llabs(mean_ns - usual_ns) > usual_ns / GUESS_PERIOD_DIVISOR)
        return 0;
    uint32_t process = reader_catalog(reader)->tracks.items[series->track].process;
    int64_t waiting_ns = time_waiting_for_display(reader, process, report->reported.range);
    return waiting_ns >= beat.total_ns / 100 * GUESS_WAITING_PERCENT_MIN ? mean_ns : 0;
}

struct pace pace_of_series(struct trace_reader *reader, const struct frame_report *report,
                           const struct frame_series *series)
{
    bool has_vblanks = series->unwatched < series->count;
    struct pace pace = {.track = series->track,
                        .period_ns = has_vblanks ? report->refresh_ns : guess_period(reader, report, series)};
    struct beat beat = measure_beat(reader, report, series, pace.period_ns, pace.period_ns / 2);
    pace.frames = beat.frames;
    if (pace.period_ns == 0)
        return pace;
    /* Fewer refreshes than frames mean that the program runs free of the display. */
    int64_t refreshes = saturating_add(beat.total_ns, pace.period_ns / 2) / pace.period_ns;
    int64_t surplus = refreshes - (int64_t)beat.frames;
    pace.missed = (uint64_t)MAX_OF(surplus, 0);
    pace.is_paced = beat.frames >= FRAMES_MIN && is_steady(&beat) &&
                    (uint64_t)llabs(surplus) <= beat.frames * MISSED_PERCENT_MAX / 100;
    return pace;
}

/* Reported frames have rows of their own. */
static bool has_reported_frames(struct trace_reader *reader)
{
    struct track_set rows = reader_tracks(reader, NO_INDEX, TRACK_ASYNC);
    for (size_t i = 0; i < rows.count; i++) {
        struct span first;
        if (reader_span(reader, (struct span_ref){.lane = lane_key(rows.tracks[i], 0)}, &first) &&
            first.kind == KIND_FRAME)
            return true;
    }
    return false;
}

/* A series too short to judge comes last. */
static int weight_of(const struct pace *pace)
{
    return pace->frames < FRAMES_MIN ? 0 : pace->is_paced ? 1 : 2;
}

struct pace pace_find(struct trace_reader *reader, struct time_range range)
{
    struct pace found = {.track = NO_INDEX};
    struct frame_request request = {.range = range,
                                    .crtc = ANY_DISPLAY,
                                    .without_causes = true,
                                    .reported_only = !query_has_tracks(reader, TRACK_DISPLAY)};
    if (request.reported_only && !has_reported_frames(reader))
        return found;
    struct frame_report report;
    bool ok = frames_compute(reader, &request, &report, &(struct error){0});
    for (size_t i = 0; ok && i < report.series.count; i++) {
        struct pace pace = pace_of_series(reader, &report, &report.series.items[i]);
        if (weight_of(&pace) != weight_of(&found) ? weight_of(&pace) > weight_of(&found)
                                                  : pace.frames > found.frames)
            found = pace;
    }
    frames_free(&report);
    return found;
}
