#include "query/bins.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "query/tiles-private.h"

#define EXACT_UNION_MAX_SPANS 500000

void bin_lane_spans(struct trace_reader *reader, const struct lane *lane, struct time_range clip,
                    struct bin_row *row)
{
    if (clip.from_ns >= clip.to_ns)
        return;
    /* Most spans lie wholly in the bin of the one before, which needs no division to find. */
    struct bin *bin = NULL;
    int64_t bin_end_ns = INT64_MIN;
    const struct span *spans;
    uint64_t index = reader_lane_seek(reader, lane, clip.from_ns);
    for (size_t count; (count = reader_borrow_spans(reader, lane, &index, &spans)); index += count) {
        for (const struct span *span = spans; span < spans + count; span++) {
            if (span->start_ns >= clip.to_ns)
                return;
            if (span->end_ns < bin_end_ns && span_duration(span) <= bin->longest_ns && !bin_is_empty(bin)) {
                bin->busy_ns += span_duration(span);
                bin->count++;
                continue;
            }
            bin_row_add(row, span, clip, 0);
            if (span->end_ns >= bin_end_ns && span->end_ns < clip.to_ns) {
                size_t at = bin_row_index(row, span->end_ns);
                bin = &row->bins[at];
                bin_end_ns = MIN_OF(bin_row_edge(row, at + 1), clip.to_ns);
            }
        }
    }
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

static void spread_tile(struct bin_row *row, const struct bin *bins, int64_t start_ns, unsigned level)
{
    for (size_t i = 0; i < TILE_BINS; i++)
        if (!bin_is_empty(&bins[i]))
            spread(row, &bins[i], saturating_add(start_ns, (int64_t)(i << level)), INT64_C(1) << level);
}

static const struct decoded_block *series_tile(struct trace_reader *reader, const struct tiled_series *series,
                                               size_t k, uint64_t key)
{
    return reader_block_holding(reader, BLOCK_TILE, series->first_lane + k, key, &(size_t){0});
}

/* A stretch is computed for all of the series at once, so one tile that is lost costs the others too. */
static bool has_all_tiles(struct trace_reader *reader, const struct tiled_series *series, uint64_t key)
{
    for (size_t k = 0; k < series->count; k++)
        if (!series_tile(reader, series, k, key))
            return false;
    return true;
}

void query_tiled_bins(struct trace_reader *reader, const struct tiled_series *series, struct bin_row *rows)
{
    for (size_t k = 0; k < series->count; k++)
        memset(rows[k].bins, 0, rows[k].count * sizeof *rows[k].bins);
    int64_t unread_ns = rows->range.from_ns;
    struct tile_walk walk = tile_walk_start(reader, BLOCK_TILE, series->first_lane, rows);
    for (struct stored_tile tile; tile_walk_next(&walk, &tile);) {
        if (!has_all_tiles(reader, series, tile.key))
            continue;
        for (size_t k = 0; k < series->count; k++) {
            const struct decoded_block *block = series_tile(reader, series, k, tile.key);
            if (block)
                spread_tile(&rows[k], block->bins, tile.time.from_ns, walk.level);
        }
        struct time_range before = {.from_ns = unread_ns,
                                    .to_ns = MIN_OF(tile.time.from_ns, rows->range.to_ns)};
        if (before.from_ns < before.to_ns)
            series->compute(reader, series->context, before, rows);
        unread_ns = MAX_OF(unread_ns, tile.time.to_ns);
    }
    if (unread_ns < rows->range.to_ns)
        series->compute(reader, series->context, (struct time_range){unread_ns, rows->range.to_ns}, rows);
}

static void bin_lane(struct trace_reader *reader, const void *lane, struct time_range clip, struct bin_row *row)
{
    bin_lane_spans(reader, lane, clip, row);
}

void query_lane_bins(struct trace_reader *reader, const struct lane *lane, struct bin_row *row)
{
    struct tiled_series series = {.first_lane = lane->key, .count = 1, .compute = bin_lane, .context = lane};
    query_tiled_bins(reader, &series, row);
}

static void bin_union(struct trace_reader *reader, uint32_t track, uint32_t kinds, struct bin_row *row)
{
    struct span_cursor *cursor = span_cursor_new(reader, row->range, kinds);
    span_cursor_add_track(cursor, track);
    int64_t covered_ns = 0;
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        bin_row_add(row, &found->span, row->range, covered_ns);
        covered_ns = MAX_OF(covered_ns, found->span.end_ns);
    }
    span_cursor_free(cursor);
}

static void combine_lanes(struct trace_reader *reader, uint32_t track, uint32_t kinds, struct bin_row *row)
{
    size_t lane_count;
    const struct lane *lanes = reader_track_lanes(reader, track, &lane_count);
    bool side_by_side = reader_catalog(reader)->tracks.items[track].type == TRACK_STREAM;
    struct bin_row one = {
        .range = row->range, .count = row->count, .bins = xcalloc(row->count, sizeof *one.bins)};
    for (size_t lane = 0; lane < lane_count; lane++) {
        query_lane_bins(reader, &lanes[lane], &one);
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

void query_track_bins(struct trace_reader *reader, uint32_t track, uint32_t kinds, struct bin_row *row)
{
    memset(row->bins, 0, row->count * sizeof *row->bins);
    if (query_track_count(reader, track, row->range) <= EXACT_UNION_MAX_SPANS)
        bin_union(reader, track, kinds, row);
    else
        combine_lanes(reader, track, kinds, row);
}
