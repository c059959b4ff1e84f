#include "query/activity.h"

#include <stdlib.h>

#include "base/progress.h"
#include "query/tiles-private.h"

/* A tile is stored when more busy pieces than this reach into it. */
#define TILE_MIN_PIECES 8192

struct busy_piece {
    struct time_range time;
    bool overlaps;
};

static uint64_t first_lane_of(uint32_t device)
{
    return DEVICE_LANE_BIT | lane_key(device, 0);
}

static bool next_busy_piece(struct sweep *sweep, struct busy_piece *piece, struct busy_writer *totals)
{
    while (sweep_next(sweep, &piece->time)) {
        if (totals)
            busy_writer_add(totals, piece->time, &sweep->running);
        piece->overlaps = running_overlaps(&sweep->running);
        if (running_total(&sweep->running))
            return true;
    }
    return false;
}

struct binning {
    struct bin_row *rows;
    size_t bin;
    int64_t bin_end_ns;
};

static struct binning start_binning(struct bin_row *rows)
{
    return (struct binning){.rows = rows, .bin_end_ns = bin_row_edge(rows, 1)};
}

/* Pieces come in order, so no division is needed to find their bins. */
static void bin_piece(struct binning *binning, struct busy_piece piece)
{
    for (int64_t to_ns; piece.time.from_ns < piece.time.to_ns; piece.time.from_ns = to_ns) {
        while (piece.time.from_ns >= binning->bin_end_ns)
            binning->bin_end_ns = bin_row_edge(binning->rows, ++binning->bin + 1);
        to_ns = MIN_OF(piece.time.to_ns, binning->bin_end_ns);
        binning->rows[ACTIVITY_BUSY].bins[binning->bin].busy_ns += to_ns - piece.time.from_ns;
        if (piece.overlaps)
            binning->rows[ACTIVITY_OVERLAP].bins[binning->bin].busy_ns += to_ns - piece.time.from_ns;
    }
}

static void bin_by_sweeping(struct trace_reader *reader, const void *device, struct time_range clip,
                            struct bin_row *rows)
{
    struct sweep sweep = sweep_open_device(reader, *(const uint32_t *)device, clip);
    struct binning binning = start_binning(rows);
    for (struct busy_piece piece; next_busy_piece(&sweep, &piece, NULL);)
        bin_piece(&binning, piece);
    sweep_close(&sweep);
}

void query_activity_bins(struct trace_reader *reader, uint32_t device, struct bin_row rows[ACTIVITY_COUNT])
{
    struct tiled_series series = {.first_lane = first_lane_of(device),
                                  .count = ACTIVITY_COUNT,
                                  .compute = bin_by_sweeping,
                                  .context = &device};
    query_tiled_bins(reader, &series, rows);
}

void query_overlap_bins(struct trace_reader *reader, uint32_t device, struct bin_row *row)
{
    struct bin_row busy = {
        .range = row->range, .count = row->count, .bins = xcalloc(row->count, sizeof *busy.bins)};
    query_activity_bins(reader, device, (struct bin_row[]){busy, *row});
    free(busy.bins);
}

/* Whether a tile is dense is seen by looking that many pieces ahead. One sweep serves the tiles and the busy
 * times; it stops at a tile that is stored already, and starts again after it. */
struct builder {
    struct block_writer *writer;
    struct trace_reader *reader;
    uint32_t device;
    int64_t end_ns; /* nothing later is looked at */
    bool is_sweeping;
    struct sweep sweep;
    struct busy_writer totals;
    uint64_t binned, read; /* the pieces between these are in the ring */
    struct busy_piece ring[TILE_MIN_PIECES];
};

static void stop_sweeping(struct builder *builder)
{
    if (builder->is_sweeping)
        sweep_close(&builder->sweep);
    builder->is_sweeping = false;
    builder->binned = builder->read = 0;
}

static bool is_dense(struct builder *builder, struct time_range range)
{
    if (!builder->is_sweeping) {
        busy_writer_catch_up(&builder->totals, builder->reader, range.from_ns);
        builder->sweep = sweep_open_device(builder->reader, builder->device,
                                           (struct time_range){range.from_ns, builder->end_ns});
        builder->is_sweeping = true;
    }
    for (; builder->read - builder->binned < TILE_MIN_PIECES; builder->read++)
        if (!next_busy_piece(&builder->sweep, &builder->ring[builder->read % TILE_MIN_PIECES],
                             &builder->totals))
            return false;
    return builder->ring[(builder->read - 1) % TILE_MIN_PIECES].time.from_ns < range.to_ns;
}

static void bin_waiting_pieces(struct builder *builder, struct bin_row *rows)
{
    struct binning binning = start_binning(rows);
    for (; builder->binned < builder->read; builder->binned++) {
        struct busy_piece *piece = &builder->ring[builder->binned % TILE_MIN_PIECES], part = *piece;
        part.time.to_ns = MIN_OF(part.time.to_ns, rows->range.to_ns);
        bin_piece(&binning, part);
        if (piece->time.to_ns > rows->range.to_ns) {
            piece->time.from_ns = MAX_OF(piece->time.from_ns, rows->range.to_ns);
            return;
        }
    }
}

/* NULL if it is absent or damaged. */
static const struct decoded_block *stored_tile(struct builder *builder, enum activity activity, unsigned level,
                                               uint64_t index)
{
    return reader_block_holding(builder->reader, BLOCK_TILE, first_lane_of(builder->device) + activity,
                                tile_key(level, index), &(size_t){0});
}

static bool take_stored(struct builder *builder, unsigned level, uint64_t index, struct bin bins[][TILE_BINS])
{
    for (enum activity k = 0; k < ACTIVITY_COUNT; k++) {
        const struct decoded_block *stored = stored_tile(builder, k, level, index);
        if (!stored)
            return false;
        memcpy(bins[k], stored->bins, sizeof *bins);
    }
    stop_sweeping(builder);
    return true;
}

/* A tile is dense if its first half is, which spares a look at its pieces. A piece lasts a nanosecond at least,
 * so the lowest levels are never dense. */
static void build_tile(struct builder *builder, unsigned level, uint64_t index, struct bin bins[][TILE_BINS])
{
    if (take_stored(builder, level, index, bins))
        return;
    struct time_range range = tile_range(level, index);
    memset(bins, 0, ACTIVITY_COUNT * sizeof *bins);
    bool has_stored_half = level > 0 && stored_tile(builder, ACTIVITY_BUSY, level - 1, 2 * index);
    if (!has_stored_half && !is_dense(builder, range)) {
        bin_waiting_pieces(
            builder, (struct bin_row[]){{.range = range, .count = TILE_BINS, .bins = bins[ACTIVITY_BUSY]},
                                        {.range = range, .count = TILE_BINS, .bins = bins[ACTIVITY_OVERLAP]}});
        return;
    }
    struct bin finer[ACTIVITY_COUNT][TILE_BINS];
    for (size_t half = 0; half < 2; half++) {
        build_tile(builder, level - 1, 2 * index + half, finer);
        for (size_t k = 0; k < ACTIVITY_COUNT; k++)
            tile_merge_half(bins[k], half, finer[k]);
    }
    for (enum activity k = 0; k < ACTIVITY_COUNT; k++)
        if (!stored_tile(builder, k, level, index))
            tile_write(builder->writer, first_lane_of(builder->device) + k, level, index, bins[k]);
}

static uint64_t count_operations(const struct trace_reader *reader, uint32_t device)
{
    struct track_set streams = reader_tracks(reader, device, TRACK_STREAM);
    uint64_t operations = 0;
    for (size_t i = 0, count; i < streams.count; i++) {
        const struct lane *lanes = reader_track_lanes(reader, streams.tracks[i], &count);
        for (size_t k = 0; k < count; k++)
            operations += lanes[k].count;
    }
    return operations;
}

/* NULL for a device with too few operations to need any of this. */
static struct builder *builder_new(struct block_writer *writer, struct trace_reader *written, uint32_t device,
                                   int64_t end_ns)
{
    if (count_operations(written, device) < TILE_MIN_PIECES)
        return NULL;
    struct builder *builder = xmalloc(sizeof *builder);
    *builder = (struct builder){.writer = writer,
                                .reader = written,
                                .device = device,
                                .end_ns = end_ns,
                                .totals = busy_writer_resume(writer, written, device)};
    return builder;
}

/* A last stretch of busy times is stored if it has that many pieces. */
static void builder_finish(struct builder *builder, uint32_t least_pieces)
{
    stop_sweeping(builder);
    busy_writer_catch_up(&builder->totals, builder->reader, builder->end_ns);
    if (builder->totals.label.count >= least_pieces)
        busy_writer_flush(&builder->totals);
    free(builder);
}

void activity_write_tiles(struct block_writer *writer, struct trace_reader *written)
{
    size_t count = reader_catalog(written)->devices.count;
    unsigned top_level = tile_top_level(query_extent(written, 1U << TRACK_STREAM).to_ns);
    for (uint32_t device = 0; device < count; device++) {
        struct builder *builder = builder_new(writer, written, device, INT64_MAX);
        if (!builder)
            continue;
        progress_report("indexing devices", device, count);
        struct bin bins[ACTIVITY_COUNT][TILE_BINS];
        build_tile(builder, top_level, 0, bins);
        builder_finish(builder, 1);
    }
}

void activity_write_tiles_so_far(struct block_writer *writer, struct trace_reader *written,
                                 const int64_t *complete_ns)
{
    /* No tile may be coarser than the one that will be the top. */
    int64_t last_ns = query_extent(written, 1U << TRACK_STREAM).to_ns;
    for (uint32_t device = 0; device < reader_catalog(written)->devices.count; device++) {
        int64_t end_ns = MIN_OF(complete_ns[device], last_ns);
        struct builder *builder = end_ns > 0 ? builder_new(writer, written, device, end_ns) : NULL;
        if (!builder)
            continue;
        /* The time before the end is one tile for each bit that is set in it, the widest first. */
        struct bin bins[ACTIVITY_COUNT][TILE_BINS];
        for (unsigned level = tile_top_level(end_ns); level-- > 0;) {
            uint64_t index = (uint64_t)end_ns >> (level + TILE_SHIFT);
            if (index % 2)
                build_tile(builder, level, index - 1, bins);
        }
        builder_finish(builder, TILE_MIN_PIECES);
    }
}
