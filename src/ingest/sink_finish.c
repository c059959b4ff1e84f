#include "ingest/sink-private.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "base/progress.h"
#include "ingest/linking.h"
#include "ingest/packed_event.h"
#include "ingest/pairing.h"
#include "ingest/placement.h"
#include "query/activity.h"
#include "store/catalog_block.h"
#include "store/pyramid.h"

#define NS_PER_DAY (86400 * NS_PER_SECOND)

static int64_t last_time_on_track(struct sink *sink, uint32_t track)
{
    return sink_track_clock(sink, track)->last_ns;
}

/* Tools write 0 for a time that they failed to get. Among times that count from boot or from 1970, such an
 * event would stretch the trace over years; among times that count from the start of the run, it is ordinary.
 */
static bool is_stray(const struct span *span, int64_t first_positive_ns)
{
    if (first_positive_ns == INT64_MAX)
        return false;
    bool untimed = kind_is_operation(span->kind) && span->start_ns == 0 && span->end_ns == 0;
    return first_positive_ns - span->start_ns > (untimed ? NS_PER_SECOND : NS_PER_DAY);
}

static void admit_strays(struct sink *sink)
{
    int64_t *first_positive = xcalloc(sink->clocks.count, sizeof *first_positive);
    for (size_t i = 0; i < sink->clocks.count; i++) {
        first_positive[i] = sink->clocks.items[i].first_ns;
        sink->clocks.items[i].clock.trusted = true;
    }
    link_end_list links = {0};
    for (struct sorted_record record; sorter_next(sink->strays, &record);) {
        struct cursor cursor = cursor_over(record.payload);
        uint32_t track = (uint32_t)record.key.major;
        struct sink_event event = event_unpack(&cursor, track, key_to_signed(record.key.middle), &links);
        if (is_stray(&event.span, first_positive[sink->track_clocks.items[track]]))
            notes_add(sink_notes(sink), "untimed", 1,
                      "%s: an event at or before time 0, far from all others, has no real time; it is left out "
                      "of every figure",
                      sink_source_name(sink, track));
        else
            sink_add(sink, &event);
    }
    free(links.items);
    free(first_positive);
}

static bool has_events(const struct clock_state *state)
{
    return state->first_ns != INT64_MAX;
}

/* A recording keeps its own clock when alone. Beside another source, time since 1970 is all they can share. */
static void settle_epoch(struct sink *sink)
{
    const struct sink_clock *first = NULL;
    bool mixed = false;
    for (size_t i = 0; i < sink->clocks.count; i++) {
        const struct sink_clock *clock = &sink->clocks.items[i].clock;
        if (!has_events(&sink->clocks.items[i]) || clock->floating)
            continue;
        first = first ? first : clock;
        mixed |= clock->epoch_offset_ns != first->epoch_offset_ns;
    }
    sink->catalog.epoch_offset_ns = first && !mixed ? first->epoch_offset_ns : 0;
    for (size_t i = 0; mixed && i < sink->clocks.count; i++) {
        struct sink_clock *clock = &sink->clocks.items[i].clock;
        clock->fit.offset_ns = saturating_add(clock->fit.offset_ns, clock->epoch_offset_ns);
    }
}

static void settle_clocks(struct sink *sink)
{
    settle_epoch(sink);
    int64_t origin_ns = INT64_MAX, latest_start_ns = INT64_MIN, earliest_end_ns = INT64_MAX;
    for (size_t i = 0; i < sink->clocks.count; i++) {
        struct clock_state *state = &sink->clocks.items[i];
        clock_fit_solve(&state->clock.fit);
        if (state->clock.name && has_events(state))
            catalog_add_clock(&sink->catalog, slice_of(state->clock.name), state->clock.fit.error_ns);
        int64_t first_ns = clock_fit_map(&state->clock.fit, state->first_ns);
        if (has_events(state) && !state->clock.floating && time_is_valid(first_ns)) {
            origin_ns = MIN_OF(origin_ns, first_ns);
            latest_start_ns = MAX_OF(latest_start_ns, first_ns);
            earliest_end_ns = MIN_OF(earliest_end_ns, clock_fit_map(&state->clock.fit, state->last_ns));
        }
    }
    sink->catalog.origin_ns = origin_ns == INT64_MAX ? 0 : origin_ns;
    for (size_t i = 0; i < sink->clocks.count; i++)
        if (sink->clocks.items[i].clock.floating)
            sink->clocks.items[i].clock.fit.offset_ns = sink->catalog.origin_ns;
    notes_add(sink_notes(sink), "far-apart",
              sink->catalog.sources.count > 1 && latest_start_ns > saturating_add(earliest_end_ns, NS_PER_DAY),
              "the files lie over a day apart: they are of different runs or on different clocks");
}

/* From a track's clock to time since the origin; false if that is out of range. */
static bool map_time(const struct sink *sink, const struct clock_fit *fit, int64_t *time_ns)
{
    int64_t mapped = clock_fit_map(fit, *time_ns);
    if (!time_is_valid(mapped))
        return false;
    *time_ns = mapped - sink->catalog.origin_ns;
    return true;
}

/* Stage times are offsets from the start, which a drifting clock stretches. */
static struct slice map_args(struct buffer *out, const struct clock_fit *fit, const struct sink_event *event)
{
    int64_t start_ns = event->span.start_ns;
    struct cursor cursor = cursor_over(event->args);
    out->size = 0;
    for (struct arg arg; args_next(&cursor, &arg); args_put(out, arg))
        if (arg.type == ARG_TIME)
            arg.value = (int64_t)((uint64_t)clock_fit_map(fit, saturating_add(start_ns, arg.value)) -
                                  (uint64_t)clock_fit_map(fit, start_ns));
    return buffer_slice(out);
}

static void place_record(struct sink *sink, struct placement *placement, const struct sorted_record *record,
                         link_end_list *links)
{
    uint32_t track = (uint32_t)record->key.major;
    const struct clock_fit *fit = &sink_track_clock(sink, track)->clock.fit;
    int64_t time_ns = key_to_signed(record->key.middle);
    struct cursor cursor = cursor_over(record->payload);
    if (record->key.minor == LINK_POINT_ORDER) {
        uint64_t bits = cursor_varint(&cursor);
        struct link_point point = {link_end_unpack(&cursor), track, time_ns - (int64_t)(bits >> 1), 0,
                                   bits & 1};
        if (sink->cancelled_scopes.items[point.end.scope])
            return;
        if (map_time(sink, fit, &point.time_ns))
            placement_add_point(placement, &point);
        else
            sink_note_bad_time(sink, track);
        return;
    }
    struct sink_event event = event_unpack(&cursor, track, time_ns, links);
    if (fit->knots.count)
        event.args = map_args(&sink->scratch, fit, &event);
    if (map_time(sink, fit, &event.span.start_ns) && map_time(sink, fit, &event.span.end_ns) &&
        event.span.start_ns >= 0)
        placement_add(placement, &event, sink->catalog.tracks.items[track].type != TRACK_STREAM);
    else
        sink_note_bad_time(sink, track);
}

static uint64_t write_lanes(struct sink *sink, struct sorter *link_ends)
{
    struct placement *placement = placement_new(&sink->writer, link_ends, sink_share(sink, SHARE_LANES));
    link_end_list links = {0};
    uint64_t done = 0;
    for (struct sorted_record record; !sink->writer.failure && sorter_next(sink->spans, &record);) {
        place_record(sink, placement, &record, &links);
        progress_step("sorting and storing", done++, sorter_count(sink->spans));
    }
    free(links.items);
    return placement_finish(placement);
}

static void release(struct sorter **sorter)
{
    sorter_free(*sorter);
    *sorter = NULL;
}

static void write_scratch(struct sink *sink, enum block_type type)
{
    block_write(&sink->writer, (struct block_label){.type = type}, buffer_slice(&sink->scratch));
}

static void write_tiles(struct sink *sink)
{
    struct store *written = store_open_unfinished(&sink->writer, sink->budget_bytes);
    if (!written)
        return;
    pyramid_write(&sink->writer, written);
    activity_write_tiles(&sink->writer, written);
    store_close(written);
}

static void write_store(struct sink *sink)
{
    pairing_drain(sink->pairs, sink, last_time_on_track);
    release(&sink->pairs);
    admit_strays(sink);
    release(&sink->strays);
    settle_clocks(sink);

    /* Names and tracks come first, so that a file cut short can still be read. */
    string_table_flush(&sink->strings);
    string_table_free(&sink->strings);
    sink->scratch.size = 0;
    catalog_encode(&sink->catalog, &sink->scratch);
    write_scratch(sink, BLOCK_CATALOG);

    struct sorter *link_ends = sorter_new(sink_share(sink, SHARE_LINK_ENDS), &sink->failure);
    uint64_t unbound_points = write_lanes(sink, link_ends);
    release(&sink->spans);
    linking_write(link_ends, &sink->writer, sink_share(sink, SHARE_SPANS), sink_notes(sink), &sink->failure);
    release(&link_ends);
    notes_add(sink_notes(sink), "loose-flow", unbound_points, LOOSE_FLOW_MESSAGE);
    write_tiles(sink);

    sink->scratch.size = 0;
    notes_encode(sink_notes(sink), &sink->scratch);
    write_scratch(sink, BLOCK_NOTES);
    block_writer_finish(&sink->writer);
}

bool sink_finish(struct sink *sink, struct error *error)
{
    if (!sink_failed(sink))
        write_store(sink);
    if (error_is_set(&sink->failure))
        *error = sink->failure;
    else if (sink->writer.failure)
        error_set(error, ERROR_OUTPUT, "cannot write %s: %s", sink->name, strerror(sink->writer.failure));
    return !sink_failed(sink);
}
