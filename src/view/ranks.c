#include "view/ranks.h"

#include <stdlib.h>

#include "base/dictionary.h"
#include "query/activity.h"
#include "query/links.h"
#include "query/rows.h"
#include "query/totals.h"
#include "view/bins.h"
#include "view/rows.h"

static bool is_end_of_message(const struct span *span)
{
    return span_exchange(span) == SPAN_SENDS || span_exchange(span) == SPAN_RECEIVES;
}

static void add_arrows(arrow_list *arrows, struct trace_reader *reader, const struct found_span *found,
                       struct time_range range)
{
    struct span_links links = query_links(reader, found->ref, ALL_TIME);
    for (struct found_link link; query_next_link(&links, &link);) {
        if (link.link.type != LINK_MESSAGE)
            continue;
        if (link.side == LINK_FROM)
            *ARRAY_PUSH(*arrows) = (struct arrow){.send = *found, .receive = link.other};
        else if (!span_in_range(&link.other.span, range)) /* else it is met at its send too */
            *ARRAY_PUSH(*arrows) = (struct arrow){.send = link.other, .receive = *found};
    }
}

arrow_list arrows_find(struct trace_reader *reader, struct time_range range, size_t most)
{
    arrow_list arrows = {0};
    struct span_cursor *cursor = span_cursor_new(reader, range, KIND_BIT(KIND_MPI) | KIND_BIT(KIND_MARK));
    span_cursor_add_all(cursor);
    for (const struct found_span *found; arrows.count <= most && (found = span_cursor_next(cursor));)
        if (is_end_of_message(&found->span))
            add_arrows(&arrows, reader, found, range);
    span_cursor_free(cursor);
    return arrows;
}

static void look_for_message(void *found, const struct span_total *totals, size_t count, struct time_range time)
{
    (void)time;
    for (size_t i = 0; i < count; i++)
        *(bool *)found |= is_end_of_message(&totals[i].like);
}

/* From the stored totals, so it is quick however long the range is. */
static bool has_messages(struct trace_reader *reader, struct time_range range)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct lane_list lanes = reader_lanes(reader);
    bool found = false;
    for (const struct lane *lane = lanes.items; !found && lane < lanes.items + lanes.count; lane++)
        if (catalog->tracks.items[lane_track(lane->key)].type == TRACK_THREAD)
            query_lane_totals(reader, lane, range, look_for_message, &found);
    return found;
}

bool arrows_to_draw(struct trace_reader *reader, struct time_range range, arrow_list *arrows)
{
    *arrows = (arrow_list){0};
    if (query_event_count(reader, range) > ARROW_EVENTS_MAX)
        return !has_messages(reader, range);
    *arrows = arrows_find(reader, range, ARROWS_MAX);
    if (arrows->count <= ARROWS_MAX)
        return true;
    arrows->count = 0;
    return false;
}

static int compare_ranks(const void *a, const void *b, void *catalog)
{
    return COMPARE(catalog_track_rank(catalog, *(const uint32_t *)a),
                   catalog_track_rank(catalog, *(const uint32_t *)b));
}

static track_list first_of_each_rank(struct trace_reader *reader, const uint32_t *order, enum track_type type)
{
    const struct catalog *catalog = reader_catalog(reader);
    track_list firsts = {0};
    struct dictionary seen = {0};
    for (size_t i = 0, lanes; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[order[i]];
        int32_t rank = catalog_track_rank(catalog, order[i]);
        reader_track_lanes(reader, order[i], &lanes);
        if (lanes == 0 || rank == NO_RANK || track->type != type ||
            (type == TRACK_STREAM && track_overlap_device(catalog, track) == NO_INDEX))
            continue;
        uint32_t *first = dictionary_at(&seen, KEY_OF(rank));
        if (*first == DICTIONARY_ABSENT)
            *ARRAY_PUSH(firsts) = *first = order[i];
    }
    dictionary_free(&seen);
    if (firsts.count)
        qsort_r(firsts.items, firsts.count, sizeof *firsts.items, compare_ranks, (void *)catalog);
    return firsts;
}

track_list heat_tracks(struct trace_reader *reader)
{
    uint32_t *order = query_track_order(reader_catalog(reader));
    track_list tracks = first_of_each_rank(reader, order, TRACK_STREAM);
    if (tracks.count == 0)
        tracks = first_of_each_rank(reader, order, TRACK_THREAD);
    free(order);
    return tracks;
}

void heat_bins(struct trace_reader *reader, uint32_t index, struct bin_row *row)
{
    const struct track *track = &reader_catalog(reader)->tracks.items[index];
    if (track->type != TRACK_STREAM) {
        query_track_bins(reader, index, KIND_BIT(KIND_MPI), row);
        return;
    }
    struct bin_row rows[ACTIVITY_COUNT] = {
        [ACTIVITY_BUSY] = *row, [ACTIVITY_OVERLAP] = bin_row_new(row->range, row->count)};
    query_activity_bins(reader, track->device, rows);
    free(rows[ACTIVITY_OVERLAP].bins);
}
