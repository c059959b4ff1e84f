/* What the page draws. Long runs of numbers are flat arrays, whose fields viewer/src/data/api.ts names. */
#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "query/activity.h"
#include "serve/answers.h"
#include "view/bins.h"
#include "view/matches.h"
#include "view/palette.h"

#define BINS_MAX 4096
#define HEAT_BINS_MAX 1024
#define LABEL_MAX_BYTES 200
/* A search reads spans, not tiles. Past this many, a picture leaves the rest of its lanes to answer_matches. */
#define SCANNED_SPANS_MAX 500000

struct picture {
    struct trace_reader *reader;
    struct json_writer json;
    struct bin_row row;
    struct matcher *search; /* or NULL */
    uint64_t scan_allowance;
    bool search_is_partial;
    struct dictionary label_numbers;
    ARRAY(uint32_t) labels;
};

/* Each name is sent once, and spans and bins give its number. */
static void write_label(struct picture *picture, uint32_t name)
{
    uint32_t *number = dictionary_at(&picture->label_numbers, KEY_OF(name));
    if (*number == DICTIONARY_ABSENT) {
        *number = (uint32_t)picture->labels.count;
        *ARRAY_PUSH(picture->labels) = name;
    }
    json_write_integer(&picture->json, NULL, *number);
}

static void write_labels(struct picture *picture)
{
    json_begin_array(&picture->json, "labels");
    for (size_t i = 0; i < picture->labels.count; i++) {
        struct slice name = reader_string(picture->reader, picture->labels.items[i]);
        json_write_text(&picture->json, NULL, (struct slice){name.data, MIN_OF(name.size, LABEL_MAX_BYTES)});
    }
    json_end(&picture->json);
}

void write_job_parts(struct json_writer *json, struct trace_reader *reader, const struct found_span *job)
{
    struct job_parts parts = job_parts_of(reader, job);
    json_write_integer(json, NULL, parts.on_ring_ns);
    json_write_integer(json, NULL, parts.executing_ns);
}

static void write_stages(struct picture *picture, const struct lane *lane)
{
    struct span_cursor *cursor = lane_open(picture->reader, lane, picture->row.range);
    json_begin_array(&picture->json, "stages");
    for (const struct found_span *found; (found = span_cursor_next(cursor));)
        write_job_parts(&picture->json, picture->reader, found);
    json_end(&picture->json);
    span_cursor_free(cursor);
}

static void write_spans(struct picture *picture, const struct lane *lane)
{
    struct json_writer *json = &picture->json;
    struct span_cursor *cursor = lane_open(picture->reader, lane, picture->row.range);
    json_begin_array(json, "spans");
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        json_write_integer(json, NULL, found->span.start_ns);
        json_write_integer(json, NULL, found->span.end_ns);
        json_write_integer(json, NULL, look_of_span(&found->span));
        write_label(picture, found->span.name);
        json_write_integer(json, NULL, !picture->search || matcher_accepts(picture->search, found));
    }
    json_end(json);
    span_cursor_free(cursor);
    if (reader_catalog(picture->reader)->tracks.items[lane_track(lane->key)].type == TRACK_QUEUE)
        write_stages(picture, lane);
}

static void search_if_quick(struct picture *picture, const struct lane *lane, bool *matches)
{
    uint64_t count = query_lane_count(picture->reader, lane, picture->row.range);
    if (count > picture->scan_allowance) {
        picture->search_is_partial = true;
        json_write_boolean(&picture->json, "unsearched", true);
        return;
    }
    picture->scan_allowance -= count;
    matches_in_bins(picture->search, lane, &picture->row, matches);
}

static void write_bins(struct picture *picture, const struct lane *lane)
{
    struct json_writer *json = &picture->json;
    bool matches[BINS_MAX] = {0};
    if (picture->search)
        search_if_quick(picture, lane, matches);
    query_lane_bins(picture->reader, lane, &picture->row);
    json_begin_array(json, "bins");
    for (size_t i = 0; i < picture->row.count; i++) {
        const struct bin *bin = &picture->row.bins[i];
        json_write_integer(json, NULL, bin_busy_share(&picture->row, i));
        json_write_integer(json, NULL, look_of_bin(bin));
        write_label(picture, bin->name);
        json_write_integer(json, NULL, !picture->search || matches[i]);
    }
    json_end(json);
}

void write_sample(struct json_writer *json, struct sample_point sample)
{
    struct span as_span = sample_point_span(sample);
    json_write_integer(json, NULL, sample.time_ns);
    json_write_counter_value(json, NULL, &as_span);
}

/* Frees them. */
static void write_samples(struct json_writer *json, sample_list samples)
{
    json_begin_array(json, "samples");
    for (size_t i = 0; i < samples.count; i++)
        write_sample(json, samples.items[i]);
    json_end(json);
    free(samples.items);
}

static void write_lane(struct picture *picture, const struct lane *lane)
{
    struct json_writer *json = &picture->json;
    json_begin_object(json, NULL);
    json_write_count(json, "first", reader_lane_seek(picture->reader, lane, picture->row.range.from_ns));
    switch (lane_form_in(picture->reader, lane, &picture->row)) {
    case LANE_AS_SPANS: write_spans(picture, lane); break;
    case LANE_AS_BINS: write_bins(picture, lane); break;
    case LANE_AS_SAMPLES: write_samples(json, samples_of_counter(picture->reader, lane, &picture->row)); break;
    }
    json_end(json);
}

void answer_lanes(struct request *request)
{
    if (!request_read_selection(request))
        return;
    const struct selection *selection = &request->selection;
    struct picture picture = {.reader = request->reader,
                              .json = request_begin_answer(request),
                              .row = request_row(request, BINS_MAX),
                              .scan_allowance = SCANNED_SPANS_MAX};
    if (selection->name || selection->filter || selection->least_ns || selection->kinds != KINDS_SPANS)
        picture.search = matcher_new(request->reader, selection);
    json_begin_array(&picture.json, "lanes");
    struct slice names = slice_of(request_text(request, "lanes"));
    for (size_t count = 0; names.size && !error_is_set(&request->error); count++) {
        const struct lane *lane = request_lane(request, slice_split(&names, ','));
        if (count == LANES_MAX)
            error_set(&request->error, ERROR_USAGE, "a request may name at most %d lanes", LANES_MAX);
        else if (lane)
            write_lane(&picture, lane);
    }
    json_end(&picture.json);
    json_write_boolean(&picture.json, "search_is_partial", picture.search_is_partial);
    write_labels(&picture);
    json_end(&picture.json);
    matcher_free(picture.search);
    dictionary_free(&picture.label_numbers);
    free(picture.labels.items);
    free(picture.row.bins);
}

void answer_matches(struct request *request)
{
    const struct lane *lane = request_lane(request, slice_of(request_text(request, "lane")));
    if (!lane || !request_read_selection(request))
        return;
    struct bin_row row = request_row(request, BINS_MAX);
    struct matcher *search = matcher_new(request->reader, &request->selection);
    bool matches[BINS_MAX] = {0};
    matches_in_bins(search, lane, &row, matches);
    struct json_writer json = request_begin_answer(request);
    json_begin_array(&json, "matches");
    for (size_t i = 0; i < row.count; i++)
        json_write_integer(&json, NULL, matches[i]);
    json_end(&json);
    json_end(&json);
    matcher_free(search);
    free(row.bins);
}

void answer_plot(struct request *request)
{
    if (!request_read_selection(request))
        return;
    struct bin_row row = request_row(request, BINS_MAX);
    struct json_writer json = request_begin_answer(request);
    write_samples(
        &json, samples_of_argument(request->reader, &request->selection, request_text(request, "field"), &row));
    json_end(&json);
    free(row.bins);
}

void write_shares(struct json_writer *json, const char *key, const struct bin_row *row)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < row->count; i++)
        json_write_integer(json, NULL, bin_busy_share(row, i));
    json_end(json);
}

void answer_device(struct request *request)
{
    uint32_t device = request_device(request);
    if (!request_read_selection(request))
        return;
    struct bin_row rows[ACTIVITY_COUNT] = {request_row(request, BINS_MAX), request_row(request, BINS_MAX)};
    query_activity_bins(request->reader, device, rows);
    struct json_writer json = request_begin_answer(request);
    write_shares(&json, "busy", &rows[ACTIVITY_BUSY]);
    write_shares(&json, "overlap", &rows[ACTIVITY_OVERLAP]);
    json_end(&json);
    for (size_t i = 0; i < ACTIVITY_COUNT; i++)
        free(rows[i].bins);
}

void answer_heat(struct request *request)
{
    if (!request_read_selection(request))
        return;
    struct bin_row row = request_row(request, HEAT_BINS_MAX);
    struct json_writer json = request_begin_answer(request);
    json_begin_array(&json, "shares");
    struct slice names = slice_of(request_text(request, "tracks"));
    for (size_t count = 0; names.size && !error_is_set(&request->error); count++) {
        int64_t track;
        if (!integer_parse(slice_split(&names, ','), &track) ||
            (uint64_t)track >= reader_catalog(request->reader)->tracks.count || count == LANES_MAX) {
            error_set(&request->error, ERROR_USAGE, "tracks must be at most %d of this trace's", LANES_MAX);
            break;
        }
        heat_bins(request->reader, (uint32_t)track, &row);
        write_shares(&json, NULL, &row);
    }
    json_end(&json);
    json_end(&json);
    free(row.bins);
}

void write_arrow(struct json_writer *json, const struct arrow *arrow)
{
    json_begin_array(json, NULL);
    json_write_lane_id(json, NULL, arrow->send.ref.lane);
    json_write_integer(json, NULL, arrow->send.span.start_ns);
    json_write_lane_id(json, NULL, arrow->receive.ref.lane);
    json_write_integer(json, NULL, arrow->receive.span.end_ns);
    json_end(json);
}

void answer_messages(struct request *request)
{
    if (!request_read_selection(request))
        return;
    arrow_list arrows;
    bool are_drawn = arrows_to_draw(request->reader, request->selection.range, &arrows);
    struct json_writer json = request_begin_answer(request);
    json_begin_array(&json, "arrows");
    for (size_t i = 0; i < arrows.count; i++)
        write_arrow(&json, &arrows.items[i]);
    json_end(&json);
    json_write_boolean(&json, "too_many", !are_drawn);
    json_end(&json);
    free(arrows.items);
}
