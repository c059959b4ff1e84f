/* Writes what spares a reader the spans themselves: tiles for pictures, and totals for figures.
 *
 * A lane's tiles form a binary tree over time. The builder goes down it for as long as a tile is dense, fills
 * the leaves from their spans, and on the way up merges two tiles into one of half the detail:
 *
 *   level 2   [       stored        ]
 *   level 1   [  stored  ][ sparse  ]     the right half has few spans, so it is neither split nor stored
 *   level 0   [    ][    ]
 *
 * Each span is read once, and there is about one stored tile for each block of spans. */
#include "query/tiles-private.h"

#include "base/progress.h"
#include "query/totals.h"

struct builder {
    struct block_writer *writer;
    struct trace_reader *reader;
    const struct lane *lane;
};

/* Copies its bins, if it has been stored. */
static bool take_stored(struct builder *builder, enum block_type type, uint64_t key, void *bins, size_t size)
{
    const struct decoded_block *stored =
        reader_block_holding(builder->reader, type, builder->lane->key, key, &(size_t){0});
    if (stored)
        memcpy(bins, stored->items, TILE_BINS * size);
    return stored;
}

static void build_tile(struct builder *builder, unsigned level, uint64_t index, struct bin *bins)
{
    if (take_stored(builder, BLOCK_TILE, tile_key(level, index), bins, sizeof *bins))
        return;
    struct bin_row row = {.range = tile_range(level, index), .count = TILE_BINS, .bins = bins};
    memset(bins, 0, TILE_BINS * sizeof *bins);
    bool dense = reader_lane_blocks(builder->reader, builder->lane, row.range) >= TILE_MIN_BLOCKS;
    if (!dense || level == 0) {
        bin_lane_spans(builder->reader, builder->lane, row.range, &row);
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

static void build_counter_tile(struct builder *builder, unsigned level, uint64_t index,
                               struct counter_bin *bins)
{
    if (take_stored(builder, BLOCK_COUNTER_TILE, tile_key(level, index), bins, sizeof *bins))
        return;
    struct bin_row row = {.range = tile_range(level, index), .count = TILE_BINS};
    memset(bins, 0, TILE_BINS * sizeof *bins);
    bool dense = reader_lane_blocks(builder->reader, builder->lane, row.range) >= COUNTER_TILE_MIN_BLOCKS;
    if (!dense || level == 0) {
        bin_lane_samples(builder->reader, builder->lane, row.range, &row, bins);
    } else {
        struct counter_bin finer[TILE_BINS];
        for (size_t half = 0; half < 2; half++) {
            build_counter_tile(builder, level - 1, 2 * index + half, finer);
            for (size_t i = 0; i < TILE_BINS; i++)
                counter_bin_merge(&bins[(half * TILE_BINS + i) / 2], &finer[i]);
        }
    }
    if (dense)
        counter_tile_write(builder->writer, builder->lane->key, level, index, bins);
}

static void write_totals(struct builder *builder)
{
    struct span_totals totals = {.label.lane = builder->lane->key};
    struct span_cursor *cursor = span_cursor_new(builder->reader, ALL_TIME, KINDS_ALL);
    span_cursor_add_lane(cursor, builder->lane);
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        if (span_totals_are_full(&totals) || found->ref.index != totals.label.first + totals.label.count) {
            span_totals_write(&totals, builder->writer);
            totals.label.first = found->ref.index;
        }
        span_totals_add(&totals, &found->span, query_peer(builder->reader, found));
    }
    span_totals_write(&totals, builder->writer);
    span_cursor_free(cursor);
    span_totals_free(&totals);
}

static bool is_of_counter(const struct builder *builder)
{
    return reader_catalog(builder->reader)->tracks.items[lane_track(builder->lane->key)].type == TRACK_COUNTER;
}

/* From the top of the tree to the lane's end, each tile that lies wholly before that way. */
static void index_lane_so_far(struct builder *builder)
{
    int64_t end_ns = builder->lane->end_ns;
    for (unsigned level = tile_top_level(end_ns); level-- > 0;) {
        uint64_t index = (uint64_t)end_ns >> (level + TILE_SHIFT);
        size_t blocks =
            index % 2 ? reader_lane_blocks(builder->reader, builder->lane, tile_range(level, index - 1)) : 0;
        if (blocks >= TILE_MIN_BLOCKS)
            build_tile(builder, level, index - 1, (struct bin[TILE_BINS]){0});
        if (blocks >= COUNTER_TILE_MIN_BLOCKS && is_of_counter(builder))
            build_counter_tile(builder, level, index - 1, (struct counter_bin[TILE_BINS]){0});
    }
}

static void index_lane(struct builder *builder, bool with_totals)
{
    const struct lane *lane = builder->lane;
    if (lane->block_count >= TILE_MIN_BLOCKS)
        build_tile(builder, tile_top_level(lane->end_ns), 0, (struct bin[TILE_BINS]){0});
    if (is_of_counter(builder) && lane->block_count >= COUNTER_TILE_MIN_BLOCKS)
        build_counter_tile(builder, tile_top_level(lane->end_ns), 0, (struct counter_bin[TILE_BINS]){0});
    if (with_totals && lane->count >= BLOCK_SPANS_MAX)
        write_totals(builder);
}

static struct trace_reader *open_segment(const struct segment *segment, const struct time_map *map,
                                         size_t memory_bytes)
{
    struct trace_reader *reader =
        reader_of_plan(store_plan_of_segment(segment, map), "", memory_bytes, &(struct error){0});
    /* Each block is read once. */
    if (reader)
        reader->cache.budget_bytes = 0;
    return reader;
}

void index_write_so_far(struct block_writer *writer, const struct segment *segment,
                        const int64_t *devices_complete_ns, size_t memory_bytes)
{
    struct trace_reader *reader = open_segment(segment, &(struct time_map){0}, memory_bytes);
    for (size_t i = 0; reader && i < reader_lanes(reader).count; i++)
        index_lane_so_far(
            &(struct builder){.writer = writer, .reader = reader, .lane = &reader_lanes(reader).items[i]});
    if (reader && devices_complete_ns)
        activity_write_tiles_so_far(writer, reader, devices_complete_ns);
    reader_close(reader);
}

void index_write(struct block_writer *writer, const struct segment *segment, const struct time_map *map,
                 size_t memory_bytes)
{
    struct trace_reader *reader = open_segment(segment, map, memory_bytes);
    if (!reader)
        return;
    struct lane_list lanes = reader_lanes(reader);
    for (size_t i = 0; i < lanes.count; i++) {
        progress_report("indexing", lanes.items[i].first_block, reader->store->directory.count);
        index_lane(&(struct builder){.writer = writer, .reader = reader, .lane = &lanes.items[i]},
                   map->knots.count > 0);
    }
    activity_write_tiles(writer, reader);
    reader_close(reader);
}
