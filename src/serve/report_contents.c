#include "serve/report_contents.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "analysis/ops/ops.h"
#include "analysis/totals/focus.h"
#include "base/progress.h"
#include "base/units.h"
#include "export/folded_weights.h"
#include "export/summary_json.h"
#include "query/links.h"
#include "query/rows.h"
#include "serve/answers.h"
#include "view/matches.h"
#include "view/palette.h"
#include "view/rank_time.h"
#include "view/stretches.h"

/* A browser holds it all as objects. */
#define REPORT_EVENTS_MAX 300000
#define REPORT_JSON_MAX_BYTES (256 * MIB)
#define ORIGINS_MAX_BYTES (32 * MIB)
#define DOUBLE_EXACT_LIMIT (INT64_C(1) << 53)
#define ADVICE "choose less with --from and --to"

struct contents {
    struct json_writer json;
    struct trace_reader *reader;
    struct time_range range;
    struct error *error;
    const char *choice; /* the "by" or the "weight" of the next answer, or NULL */
};

struct range_parameters {
    char from[24], to[24];
    const char *choice;
};

static const char *range_parameter(void *connection, const char *name)
{
    const struct range_parameters *range = connection;
    if (strcmp(name, "from") == 0)
        return range->from;
    if (strcmp(name, "by") == 0 || strcmp(name, "weight") == 0)
        return range->choice;
    return strcmp(name, "to") == 0 ? range->to : NULL;
}

/* What a route answers for the report's whole range. */
static bool write_answer(struct contents *contents, const char *key, void (*answer)(struct request *request))
{
    struct range_parameters range = {.choice = contents->choice};
    int64_t from_ns = MIN_OF(contents->range.from_ns, TIME_LIMIT_NS - 1);
    snprintf(range.from, sizeof range.from, "%" PRId64, from_ns);
    snprintf(range.to, sizeof range.to, "%" PRId64,
             MAX_OF(MIN_OF(contents->range.to_ns, TIME_LIMIT_NS), from_ns + 1));
    struct writer writer = writer_open(-1, false);
    struct request request = {.reader = contents->reader,
                              .client = {.connection = &range, .parameter = range_parameter},
                              .writer = &writer};
    answer(&request);
    json_write_verbatim(&contents->json, key, buffer_slice(&writer.text));
    buffer_free(&writer.text);
    selection_free(&request.selection);
    if (error_is_set(&request.error))
        *contents->error = request.error;
    return !error_is_set(&request.error);
}

/* An object with a route's answer for each choice. */
static bool write_choices(struct contents *contents, const char *key, void (*answer)(struct request *request),
                          const char *const *choices, size_t count)
{
    bool ok = true;
    json_begin_object(&contents->json, key);
    for (size_t i = 0; ok && i < count; i++) {
        contents->choice = choices[i];
        ok = write_answer(contents, choices[i], answer);
    }
    contents->choice = NULL;
    json_end(&contents->json);
    return ok;
}

static bool write_panels(struct contents *contents)
{
    json_begin_object(&contents->json, "panels");
    bool ok = write_answer(contents, "offers", answer_offers) &&
              write_choices(contents, "ops", answer_ops_panel, ops_grouping_names, BY_COUNT) &&
              write_choices(contents, "flame", answer_flame, folded_weight_names, WEIGHT_COUNT) &&
              write_answer(contents, "tree", answer_tree_panel) &&
              write_answer(contents, "memory", answer_memory_panel) &&
              write_answer(contents, "collectives", answer_collectives_panel);
    write_origins(&contents->json, contents->reader, contents->range, ORIGINS_MAX_BYTES);
    json_end(&contents->json);
    return ok;
}

static void write_limits(struct json_writer *json)
{
    json_begin_object(json, "limits");
    json_write_integer(json, "page_spans", PAGE_SPANS_MAX);
    json_write_integer(json, "top_names", TOP_NAMES);
    json_write_integer(json, "arrows", ARROWS_MAX);
    json_write_integer(json, "arrow_events", ARROW_EVENTS_MAX);
    json_end(json);
}

static void write_stretch(struct json_writer *json, const char *key, struct time_range time)
{
    json_begin_array(json, key);
    json_write_integer(json, NULL, time.from_ns);
    json_write_integer(json, NULL, time.to_ns);
    json_end(json);
}

/* Frees them. */
static void write_stretches(struct json_writer *json, const char *key, stretch_list stretches)
{
    json_begin_array(json, key);
    for (size_t i = 0; i < stretches.count; i++)
        write_stretch(json, NULL, stretches.items[i]);
    json_end(json);
    free(stretches.items);
}

static void write_device(struct contents *contents, uint32_t device)
{
    struct json_writer *json = &contents->json;
    const struct catalog *catalog = reader_catalog(contents->reader);
    struct buffer label = {0};
    catalog_label_device(catalog, device, &label);
    json_begin_object(json, NULL);
    json_write_integer(json, "id", device);
    json_write_text(json, "name", buffer_slice(&label));
    json_write_boolean(json, "has_times", !catalog->devices.items[device].unplaced);
    struct track_set streams = reader_tracks(contents->reader, device, TRACK_STREAM);
    json_begin_array(json, "streams");
    for (size_t i = 0; i < streams.count; i++)
        json_write_integer(json, NULL, streams.tracks[i]);
    json_end(json);
    struct device_stretches stretches = stretches_of_device(contents->reader, device, contents->range);
    write_stretches(json, "busy", stretches.busy);
    write_stretches(json, "copying", stretches.copying);
    write_stretches(json, "overlap", stretches.overlap);
    write_stretches(json, "overlap_with_blits", stretches.overlap_with_blits);
    write_stretches(json, "unrecorded", stretches.unrecorded);
    write_exact_gaps(json, contents->reader, device, contents->range, contents->error);
    json_end(json);
    buffer_free(&label);
}

static void write_devices(struct contents *contents)
{
    const struct catalog *catalog = reader_catalog(contents->reader);
    uint32_t *order = query_device_order(catalog);
    json_begin_array(&contents->json, "devices");
    for (size_t i = 0; i < catalog->devices.count; i++)
        write_device(contents, order[i]);
    json_end(&contents->json);
    free(order);
}

static void keep_stretch(void *parts, enum rank_part part, struct time_range time)
{
    stretches_add((stretch_list *)parts + part, time);
}

static void write_rank_stretches(struct contents *contents)
{
    struct json_writer *json = &contents->json;
    rank_list ranks = ranks_list(contents->reader);
    json_begin_array(json, "rank_stretches");
    for (size_t i = 0; ranks.count > 1 && i < ranks.count; i++) {
        stretch_list parts[RANK_PART_COUNT] = {0};
        rank_visit(contents->reader, &ranks.items[i], contents->range, keep_stretch, parts);
        json_begin_object(json, NULL);
        json_write_integer(json, "rank", ranks.items[i].number);
        for (enum rank_part part = 0; part < RANK_PART_COUNT; part++)
            write_stretches(json, rank_part_names[part], parts[part]);
        json_end(json);
    }
    json_end(json);
    rank_list_free(&ranks);
}

static struct time_range time_of(const struct span *span)
{
    return (struct time_range){span->start_ns, span->end_ns};
}

static void write_messages(struct contents *contents)
{
    struct json_writer *json = &contents->json;
    arrow_list arrows = arrows_find(contents->reader, contents->range, SIZE_MAX);
    json_begin_array(json, "messages");
    for (size_t i = 0; i < arrows.count; i++) {
        json_begin_array(json, NULL);
        write_arrow(json, &arrows.items[i]);
        write_stretch(json, NULL, time_of(&arrows.items[i].send.span));
        write_stretch(json, NULL, time_of(&arrows.items[i].receive.span));
        json_end(json);
    }
    json_end(json);
    free(arrows.items);
}

/* A counter that was set before the report's range still has that value in it. */
static void write_earlier_samples(struct contents *contents)
{
    struct json_writer *json = &contents->json;
    struct lane_list lanes = reader_lanes(contents->reader);
    json_begin_array(json, "earlier_samples");
    for (size_t i = 0; i < lanes.count; i++) {
        const struct lane *lane = &lanes.items[i];
        struct sample_point sample;
        if (reader_catalog(contents->reader)->tracks.items[lane_track(lane->key)].type != TRACK_COUNTER ||
            !counter_value_before(contents->reader, lane, contents->range.from_ns, &sample))
            continue;
        json_begin_array(json, NULL);
        json_write_lane_id(json, NULL, lane->key);
        write_sample(json, sample);
        json_end(json);
    }
    json_end(json);
}

/* Those to a span outside the report are there too, so that the page can say how many it lacks. */
static void write_edges(struct contents *contents, const struct found_span *found)
{
    struct json_writer *json = &contents->json;
    struct span_links links = query_links(contents->reader, found->ref, ALL_TIME);
    size_t count = 0;
    json_begin_array(json, "edges");
    for (struct found_link link; query_next_link(&links, &link) && ++count <= LINKS_MAX;) {
        json_begin_array(json, NULL);
        json_write_span_id(json, NULL, link.other.ref);
        json_write_string(json, NULL, link_type_names[link.link.type]);
        json_write_boolean(json, NULL, link.side == LINK_TO);
        json_end(json);
    }
    json_end(json);
    json_write_boolean(json, "has_more_links", count > LINKS_MAX);
}

static void write_span(struct contents *contents, struct span_row *row, const struct found_span *found,
                       uint32_t durations_number)
{
    struct json_writer *json = &contents->json;
    const struct track *track = &reader_catalog(contents->reader)->tracks.items[found->span.track];
    enum name_group group;
    /* Times are most of a packed report, so each is written once where the page can add them up exactly. */
    row->omits_end = !(found->span.flags & SPAN_UNPLACED) && found->span.end_ns < DOUBLE_EXACT_LIMIT;
    json_begin_array(json, NULL);
    begin_span(json, row, found);
    json_end(json);

    json_begin_object(json, NULL);
    if (!row->omits_end)
        write_stretch(json, "time", time_of(&found->span));
    json_write_integer(json, "look", look_of_span(&found->span));
    json_write_integer(json, "durations", durations_number);
    json_write_string(json, "ranking",
                      summary_group_of(track, &found->span, &group) ? ranking_keys[group] : NULL);
    if (track->type == TRACK_QUEUE) {
        json_begin_array(json, "stages");
        write_job_parts(json, contents->reader, found);
        json_end(json);
    }
    write_edges(contents, found);
    json_end(json);
    json_end(json);
}

static bool has_room(const struct contents *contents)
{
    return contents->json.out->size <= REPORT_JSON_MAX_BYTES;
}

static void write_spans_and_durations(struct contents *contents, uint64_t events)
{
    struct json_writer *json = &contents->json;
    struct duration_table *table = duration_table_new(contents->reader, contents->error);
    struct span_row row = span_row_new(contents->reader, false);
    struct span_cursor *cursor = span_cursor_new(contents->reader, contents->range, KINDS_ALL);
    span_cursor_add_all(cursor);
    json_begin_array(json, "spans");
    uint64_t count = 0;
    for (const struct found_span *found; has_room(contents) && (found = span_cursor_next(cursor));) {
        write_span(contents, &row, found, duration_table_add(table, found));
        progress_step("writing", count++, events);
    }
    json_end(json);
    span_cursor_free(cursor);
    span_row_free(&row);

    json_begin_array(json, "durations");
    for (struct durations durations; has_room(contents) && duration_table_next(table, &durations);)
        write_durations(json, &durations);
    json_end(json);
    duration_table_free(table);
}

bool report_contents_write(struct buffer *out, struct trace_reader *reader, struct time_range range,
                           bool has_range, struct error *error)
{
    uint64_t events = query_event_count(reader, range);
    if (has_range && events == 0)
        return error_set(error, ERROR_USAGE,
                         "no event lies in this range, so the report would be empty; the trace ends at %s",
                         duration_text(focus_whole(reader).to_ns).text);
    if (events > REPORT_EVENTS_MAX)
        return error_set(error, ERROR_USAGE,
                         "a report holds at most %d events, and this has %" PRIu64 "; " ADVICE,
                         REPORT_EVENTS_MAX, events);
    struct contents contents = {.json = {.out = out}, .reader = reader, .range = range, .error = error};
    struct json_writer *json = &contents.json;
    json_begin_object(json, NULL);
    write_outline(json, "trace", reader, has_range ? range : (struct time_range){0}, NULL, false);
    json_write_integer(json, "from", range.from_ns);
    json_write_integer(json, "to", range.to_ns);
    write_limits(json);
    if (!write_answer(&contents, "summary", answer_summary) ||
        !write_answer(&contents, "frames", answer_frames) || !write_answer(&contents, "path", answer_path) ||
        !write_answer(&contents, "explain", answer_explain))
        return false;
    if (!write_answer(&contents, "ranks", answer_ranks) || !write_answer(&contents, "holes", answer_holes))
        return false;
    if (!write_panels(&contents))
        return false;
    write_devices(&contents);
    write_rank_stretches(&contents);
    write_messages(&contents);
    write_earlier_samples(&contents);
    write_spans_and_durations(&contents, events);
    json_end(json);
    if (!has_room(&contents))
        error_set(error, ERROR_USAGE, "a report holds at most %zu MiB of names and arguments; " ADVICE,
                  (size_t)(REPORT_JSON_MAX_BYTES / MIB));
    return !error_is_set(error);
}
