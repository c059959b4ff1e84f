#include "store/pyramid.h"

#include "base/progress.h"

void pyramid_bin_spans(struct store *store, const struct lane *lane, struct time_range clip,
                       struct bin_row *row)
{
    if (clip.from_ns >= clip.to_ns)
        return;
    /* Most spans lie wholly in the bin of the one before, which needs no division to find. */
    struct bin *bin = NULL;
    int64_t bin_end_ns = INT64_MIN;
    const struct span *spans;
    uint64_t index = store_lane_seek(store, lane, clip.from_ns);
    for (size_t count; (count = store_lane_spans(store, lane, &index, &spans)); index += count) {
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

struct builder {
    struct block_writer *writer;
    struct store *store;
    const struct lane *lane;
};

static void build_tile(struct builder *builder, unsigned level, uint64_t index, struct bin *bins)
{
    struct bin_row row = {tile_range(level, index), TILE_BINS, bins};
    memset(bins, 0, TILE_BINS * sizeof *bins);
    bool dense = store_lane_blocks(builder->store, builder->lane, row.range) >= TILE_MIN_BLOCKS;
    if (!dense || level == 0) {
        pyramid_bin_spans(builder->store, builder->lane, row.range, &row);
    } else {
        struct bin finer[TILE_BINS];
        for (size_t half = 0; half < 2; half++) {
            build_tile(builder, level - 1, 2 * index + half, finer);
            tile_merge_half(bins, half, finer);
        }
    }
    if (dense)
        tile_write(builder->writer, builder->lane->key, level, index, bins);
}

void pyramid_write(struct block_writer *writer, struct store *written)
{
    for (size_t i = 0; i < written->lanes.count; i++) {
        struct bin bins[TILE_BINS];
        struct builder builder = {writer, written, &written->lanes.items[i]};
        if (builder.lane->block_count < TILE_MIN_BLOCKS)
            continue;
        progress_report("indexing", builder.lane->first_block, written->cache.directory.count);
        build_tile(&builder, tile_top_level(builder.lane->end_ns), 0, bins);
    }
}
