#include "query/bins.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "query/spans.h"
#include "store/pyramid.h"

/* Tile bins are this many doublings finer than the row's, unless they line up with it. */
#define FINER_LEVELS 4
#define EXACT_UNION_MAX_SPANS 500000

static unsigned level_for(const struct bin_row *row)
{
    uint64_t length = (uint64_t)(row->range.to_ns - row->range.from_ns), width = length / row->count;
    if (width == 0)
        return 0;
    unsigned level = 63 - (unsigned)__builtin_clzll(width);
    bool aligned = length == (uint64_t)row->count << level && (uint64_t)row->range.from_ns % width == 0;
    return aligned ? level : level > FINER_LEVELS ? level - FINER_LEVELS : 0;
}

/* Shares a tile's bin among the row's bins that it covers, without losing any of its time. */
static void spread(struct bin_row *row, const struct bin *bin, int64_t start_ns, int64_t width_ns)
{
    int64_t from = MAX_OF(start_ns, row->range.from_ns);
    int64_t end = MIN_OF(saturating_add(start_ns, width_ns), row->range.to_ns);
    if (from >= end)
        return;
    struct bin piece = *bin;
    for (size_t index = bin_row_index(row, from); from < end; index++) {
        int64_t to = MIN_OF(end, bin_row_edge(row, index + 1));
        piece.busy_ns =
            scale_by(bin->busy_ns, to - start_ns, width_ns) - scale_by(bin->busy_ns, from - start_ns, width_ns);
        bin_merge(&row->bins[index], &piece);
        piece.count = 0;
        from = to;
    }
}

void query_tiled_bins(struct store *store, const struct tiled_series *series, struct bin_row *rows)
{
    for (size_t k = 0; k < series->count; k++)
        memset(rows[k].bins, 0, rows[k].count * sizeof *rows[k].bins);
    unsigned level = MIN_OF(level_for(rows), tile_top_level(series->end_ns));
    int64_t from_ns = MAX_OF(rows->range.from_ns, series->start_ns),
            last_ns = MIN_OF(rows->range.to_ns - 1, series->end_ns);
    if (from_ns > last_ns)
        return;
    uint64_t first = (uint64_t)from_ns >> (level + TILE_SHIFT),
             last = (uint64_t)last_ns >> (level + TILE_SHIFT);

    int64_t unread_ns = from_ns;
    for (uint64_t index = first; index <= last; index++) {
        struct time_range covered = tile_range(level, index);
        if (!store_tile(store, series->first_lane, level, index))
            continue;
        for (size_t k = 0; k < series->count; k++) {
            const struct bin *stored = store_tile(store, series->first_lane + k, level, index);
            for (size_t i = 0; stored && i < TILE_BINS; i++)
                if (!bin_is_empty(&stored[i]))
                    spread(&rows[k], &stored[i], covered.from_ns + (int64_t)(i << level), INT64_C(1) << level);
        }
        if (unread_ns < covered.from_ns)
            series->compute(store, series->context, (struct time_range){unread_ns, covered.from_ns}, rows);
        unread_ns = covered.to_ns;
    }
    if (unread_ns < rows->range.to_ns)
        series->compute(store, series->context, (struct time_range){unread_ns, rows->range.to_ns}, rows);
}

static void bin_lane(struct store *store, const void *lane, struct time_range clip, struct bin_row *row)
{
    pyramid_bin_spans(store, lane, clip, row);
}

void query_lane_bins(struct store *store, const struct lane *lane, struct bin_row *row)
{
    query_tiled_bins(store, &(struct tiled_series){lane->key, 1, lane->start_ns, lane->end_ns, bin_lane, lane},
                     row);
}

static void bin_union(struct store *store, uint32_t track, uint32_t kinds, struct bin_row *row)
{
    struct span_cursor *cursor = span_cursor_new(store, row->range, kinds);
    span_cursor_add_track(cursor, track);
    int64_t covered_ns = 0;
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        bin_row_add(row, &found->span, row->range, covered_ns);
        covered_ns = MAX_OF(covered_ns, found->span.end_ns);
    }
    span_cursor_free(cursor);
}

static void combine_lanes(struct store *store, uint32_t track, uint32_t kinds, struct bin_row *row)
{
    size_t lane_count;
    const struct lane *lanes = store_track_lanes(store, track, &lane_count);
    bool side_by_side = store->catalog.tracks.items[track].type == TRACK_STREAM;
    struct bin_row one = {row->range, row->count, xcalloc(row->count, sizeof *one.bins)};
    for (size_t lane = 0; lane < lane_count; lane++) {
        query_lane_bins(store, &lanes[lane], &one);
        for (size_t i = 0; i < row->count; i++) {
            if (!(KIND_BIT(one.bins[i].kind) & kinds))
                continue;
            int64_t most_ns = MAX_OF(row->bins[i].busy_ns, one.bins[i].busy_ns);
            bin_merge(&row->bins[i], &one.bins[i]);
            int64_t width_ns = bin_row_edge(row, i + 1) - bin_row_edge(row, i);
            row->bins[i].busy_ns = MIN_OF(side_by_side ? row->bins[i].busy_ns : most_ns, width_ns);
        }
    }
    free(one.bins);
}

void query_track_bins(struct store *store, uint32_t track, uint32_t kinds, struct bin_row *row)
{
    memset(row->bins, 0, row->count * sizeof *row->bins);
    if (query_track_count(store, track, row->range) <= EXACT_UNION_MAX_SPANS)
        bin_union(store, track, kinds, row);
    else
        combine_lanes(store, track, kinds, row);
}
