#include "ingest/sink-private.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "base/progress.h"
#include "ingest/early_links.h"
#include "ingest/in_order.h"
#include "ingest/linking.h"
#include "ingest/packed_event.h"
#include "ingest/pairing.h"
#include "ingest/placement.h"
#include "ingest/running/running.h"
#include "ingest/side_index.h"
#include "model/catalog_items.h"
#include "query/job.h"
#include "query/stores.h"
#include "store/upgrade.h"

/* With fewer, linking is over before a second thread has started. */
#define LINK_ENDS_BESIDE_INDEX_MIN 4096

static int64_t last_time_on_track(struct sink *sink, uint32_t track)
{
    return clock_of_track(&sink->clocks, track)->last_ns;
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

/* The events that are left beyond a clock's first and last time are set aside when they are placed. */
static void leave_out_far_islands(struct sink *sink)
{
    for (size_t i = 0; i < sink->clocks.all.count; i++) {
        struct clock_state *state = &sink->clocks.all.items[i];
        struct time_range kept;
        state->has_far_islands = islands_find_kept(&state->islands, &kept);
        if (state->has_far_islands) {
            state->first_ns = kept.from_ns;
            state->last_ns = kept.to_ns;
        }
    }
}

static void admit_strays(struct sink *sink)
{
    int64_t *first_positive = xcalloc(sink->clocks.all.count, sizeof *first_positive);
    for (size_t i = 0; i < sink->clocks.all.count; i++) {
        first_positive[i] = sink->clocks.all.items[i].first_ns;
        sink->clocks.all.items[i].clock.trusted = true;
    }
    link_end_list links = {0};
    for (struct sorted_record record; sorter_next(sink->strays, &record);) {
        struct cursor cursor = cursor_over(record.payload);
        uint32_t track = (uint32_t)record.key.major;
        struct sink_event event = event_unpack(&cursor, track, key_to_signed(record.key.middle), &links);
        if (is_stray(&event.span, first_positive[sink->clocks.of_tracks.items[track]]))
            notes_add(sink_notes(sink), "untimed", 1,
                      "%s: an event at or before time 0, far from all others, has no real time; it is left out "
                      "of every figure",
                      catalog_track_source(&sink->catalog, track));
        else
            sink_add(sink, &event);
    }
    free(links.items);
    free(first_positive);
}

static void pass_on_exchanges(struct sink *sink)
{
    link_end_list links = {0};
    for (struct matched_exchange matched; sink->exchanges && exchanges_next(sink->exchanges, &matched);) {
        struct cursor cursor = cursor_over(matched.payload);
        matched.end.scope = sink->exchanges_scope;
        if (cursor_varint(&cursor) == HELD_PLACE) {
            running_take_match(sink->running, &matched, cursor);
            continue;
        }
        struct sink_event event = event_unpack(&cursor, matched.track, matched.start_ns, &links);
        /* A part is matched to align its own clocks. Its links are the join's to make. */
        if (!sink->is_part && matched.is_linked)
            *ARRAY_PUSH(links) = matched.end;
        event.links = links.items;
        event.link_count = links.count;
        sink_push_match(sink, &event);
    }
    free(links.items);
    exchanges_free(sink->exchanges);
    sink->exchanges = NULL;
}

/* From a track's clock to time since the origin; false if that is out of range. */
static bool map_time(const struct sink *sink, const struct clock_state *clock, int64_t *time_ns)
{
    int64_t mapped = clocks_map_time(&sink->clocks, clock, *time_ns);
    if (!time_is_valid(mapped))
        return false;
    *time_ns = mapped - sink->catalog.origin_ns;
    return true;
}

/* A hole that lies wholly before the first event says nothing, and is dropped. */
static void map_holes(struct sink *sink)
{
    struct catalog *catalog = &sink->catalog;
    size_t kept = 0;
    for (size_t i = 0; i < catalog->holes.count; i++) {
        const struct clock_state *clock = &sink->clocks.all.items[sink->hole_clocks.items[i]];
        struct hole hole = catalog->holes.items[i];
        if (!time_is_valid(hole.time.from_ns) || !map_time(sink, clock, &hole.time.from_ns) ||
            hole.time.from_ns < 0)
            hole.time.from_ns = 0;
        if (!time_is_valid(hole.time.to_ns) || !map_time(sink, clock, &hole.time.to_ns))
            hole.time.to_ns = INT64_MAX;
        if (hole.time.from_ns < hole.time.to_ns)
            catalog->holes.items[kept++] = hole;
    }
    catalog->holes.count = kept;
}

static void place_event(struct sink *sink, struct placement *placement, struct missing_work *missing,
                        const struct sink_event *event)
{
    const struct track *track = &sink->catalog.tracks.items[event->span.track];
    missing_work_see_span(missing, &event->span);
    if (track->type == TRACK_STREAM && !clock_of_track(&sink->clocks, event->span.track)->is_stored)
        overlong_see(&sink->overlong, &event->span);
    placement_add(placement, event, track_nests(track));
}

static void place_record(struct sink *sink, struct placement *placement, struct missing_work *missing,
                         const struct sorted_record *record, link_end_list *links)
{
    uint32_t track = (uint32_t)record->key.major;
    const struct clock_state *clock = clock_of_track(&sink->clocks, track);
    int64_t time_ns = key_to_signed(record->key.middle);
    if (record->key.minor == LINK_POINT_ORDER) {
        struct cursor cursor = cursor_over(record->payload);
        struct link_point point = link_point_unpack(&cursor, track, time_ns);
        if (sink->cancelled_scopes.items[point.end.scope])
            return;
        if (map_time(sink, clock, &point.time_ns))
            placement_add_point(placement, &point);
        else
            sink_note_bad_time(sink, track);
        return;
    }
    if (clock->has_far_islands && (time_ns < clock->first_ns || time_ns > clock->last_ns)) {
        notes_add(sink_notes(sink), "other-clock", 1,
                  "%s: a device's event lies far from all the host's, so its time is from another clock; it is "
                  "left out of every figure",
                  catalog_track_source(&sink->catalog, track));
        return;
    }
    struct sink_event event;
    event_unpack_into(&event, record->payload, track, time_ns, links);
    /* An exchange's own end was added last. */
    if (event.link_count && event.links[event.link_count - 1].type == LINK_MESSAGE &&
        exchanges_are_refuted(&sink->clocks, track))
        event.link_count--;
    const struct clock_fit *aligned = &sink->clocks.alignment.domains.items[clock->domain].fit;
    if (clock->clock.fit.knots.count || aligned->knots.count)
        event.args =
            clocks_map_args(&clock->clock.fit, aligned, &event, &sink->scratch, &(struct time_range){0});
    if (map_time(sink, clock, &event.span.start_ns) && map_time(sink, clock, &event.span.end_ns) &&
        event.span.start_ns >= 0)
        place_event(sink, placement, missing, &event);
    else
        sink_note_bad_time(sink, track);
}

static uint64_t write_lanes(struct sink *sink, struct sorter *link_ends, struct missing_work *missing)
{
    struct overlong_finder of_early_tracks = sink->overlong;
    sink->overlong = (struct overlong_finder){0};
    struct placement *placement =
        placement_new(&sink->writer, link_ends, sink_share(sink, SHARE_LANES), &sink->failure);
    link_end_list links = {0};
    uint64_t done = 0;
    struct early_links early = {.clocks = &sink->clocks, .link_ends = link_ends, .missing = missing};
    for (struct sorted_record record;
         !sink->writer.failure && !sink->is_out_of_order && sorter_next(sink->spans, &record);) {
        if (!sink->order || !in_order_has_stored(sink->order, (uint32_t)record.key.major))
            place_record(sink, placement, missing, &record, &links);
        else if (!early_links_take(&early, &record))
            in_order_hold(sink->order, (uint32_t)record.key.major);
        progress_step("sorting and storing", done++, sorter_count(sink->spans));
    }
    overlong_merge(&sink->overlong, &of_early_tracks);
    overlong_add_note(&sink->overlong, &sink->catalog);
    early_links_free(&early);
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

static void check_device_tiles(struct sink *sink)
{
    for (uint32_t i = 0; i < sink->catalog.tracks.count; i++)
        if (sink->catalog.tracks.items[i].type == TRACK_STREAM)
            device_tiles_set_device(&sink->device_tiles, i, sink->catalog.tracks.items[i].device);
    device_tiles_check(&sink->device_tiles, &sink->writer);
}

/* Neither needs the other, so a second thread makes the index meanwhile. The file is the same if it cannot. */
static void write_links_and_index(struct sink *sink, struct sorter *link_ends, struct missing_work *missing)
{
    static const struct time_map unmoved;
    struct store_file *written = sink->is_part ? NULL : store_file_of_writer(&sink->writer);
    struct side_index index = {.segment = written ? written->segments.items : NULL,
                               .map = &unmoved,
                               .memory_bytes = sink_share(sink, SHARE_LANES + SHARE_STRINGS)};
    struct worker worker = {0};
    if (written && sorter_count(link_ends) >= LINK_ENDS_BESIDE_INDEX_MIN)
        worker_start(&worker, side_index_make, &index);
    if (sink->running)
        running_finish(sink->running, written, missing);
    else
        linking_write(link_ends, &sink->writer, sink_share(sink, SHARE_SPANS), missing, sink_notes(sink),
                      &sink->failure);
    worker_stop(&worker);
    if (written && !index.has_file)
        index_write(&sink->writer, index.segment, index.map, index.memory_bytes);
    else if (written && !side_index_move(&index, &sink->writer))
        sink->failure = index.failure;
    store_file_release(written);
}

/* Afterwards every span is in the sorter or stored, and every clock is mapped. */
static void gather_spans(struct sink *sink)
{
    if (sink->memory.stated)
        stated_memory_finish(sink->memory.stated);
    if (sink->order)
        in_order_settle(sink->order);
    pairing_drain(sink->pairs, sink, last_time_on_track);
    release(&sink->pairs);
    leave_out_far_islands(sink);
    admit_strays(sink);
    release(&sink->strays);
    clocks_fit(&sink->clocks, sink_share(sink, SHARE_STRAYS));
    if (sink->order)
        in_order_finish(sink->order);
    if (sink->running)
        running_hand_over(sink->running);
    memory_counters_finish(sink);
    pass_on_exchanges(sink);
    clocks_align(&sink->clocks);
    if (sink->order && !sink->is_out_of_order)
        in_order_check_times(sink->order);
    if (sink->running && !running_has_links(sink->running)) {
        running_free(sink->running);
        sink->running = NULL;
    }
}

static void write_store(struct sink *sink)
{
    map_holes(sink);
    give_streams_flags(&sink->catalog);

    /* Names and tracks come first, so that a file cut short can still be read. */
    string_table_flush(&sink->strings);
    catalog_mask_credentials(&sink->catalog, sink->strings.masked);
    string_table_free(&sink->strings);
    sink->scratch.size = 0;
    catalog_encode(&sink->catalog, &sink->scratch);
    write_scratch(sink, BLOCK_CATALOG);

    size_t declared_holes = sink->catalog.holes.count;
    while (sink->extents.count < sink->catalog.sources.count)
        *ARRAY_PUSH(sink->extents) = EXTENT_UNKNOWN;
    struct missing_work *missing = missing_work_new(&sink->catalog, sink->extents.items);
    struct sorter *own_ends = sorter_new(sink_share(sink, SHARE_LINK_ENDS), &sink->failure);
    struct sorter *link_ends = sink->running ? running_last_ends(sink->running) : own_ends;
    uint64_t unbound_points = write_lanes(sink, link_ends, missing);
    release(&sink->spans);
    name_indexer_flush(sink->writer.names);
    if (sink->running)
        check_device_tiles(sink);
    write_links_and_index(sink, link_ends, missing);
    missing_work_finish(missing);
    release(&own_ends);
    notes_add(sink_notes(sink), "loose-flow", unbound_points, LOOSE_FLOW_MESSAGE);
    if (!sink->is_part)
        job_note_missing_ranks(&sink->catalog);

    sink->scratch.size = 0;
    holes_encode(&sink->catalog, declared_holes, &sink->scratch);
    notes_encode(sink_notes(sink), &sink->scratch);
    write_scratch(sink, BLOCK_NOTES);
    block_writer_finish(&sink->writer);
}

bool sink_finish(struct sink *sink, struct error *error)
{
    if (!sink_failed(sink))
        gather_spans(sink);
    if (!sink_failed(sink))
        write_store(sink);
    if (error_is_set(&sink->failure))
        *error = sink->failure;
    else if (sink->writer.failure)
        error_set(error, ERROR_OUTPUT, "cannot write %s: %s", sink->name, strerror(sink->writer.failure));
    return !sink_failed(sink);
}
