#include "ingest/rounds.h"

#include <stdlib.h>

#include "query/stores.h"

/* Making tiles starts with a look at all blocks, so it waits for this many new ones, or this part of all. */
#define BLOCKS_BETWEEN_TILES 256
#define TILES_DIVISOR 256

bool rounds_make_tiles_next(const struct rounds *rounds)
{
    size_t blocks = rounds->writer->directory.count;
    return blocks - rounds->tiled_blocks >= MAX_OF(BLOCKS_BETWEEN_TILES, blocks / TILES_DIVISOR);
}

/* Tiles that could not be made or moved are made at the end. */
static void collect_tiles(struct rounds *rounds)
{
    worker_wait(&rounds->tiler);
    if (rounds->tiled)
        side_index_move(&rounds->tiles, rounds->writer);
    store_file_release(rounds->tiled);
    rounds->tiled = NULL;
}

/* A device's tiles need all its operations so far, also the few of a quiet stream. */
static void write_streams(struct rounds *rounds)
{
    for (size_t i = 0; i < rounds->tracks.count; i++) {
        const struct round_track *track = &rounds->tracks.items[i];
        if (!track->early->is_stream)
            continue;
        placement_flush(track->early->placement);
        device_tiles_set_device(rounds->device_tiles, track->index, track->device);
    }
    device_tiles_check(rounds->device_tiles, rounds->writer);
}

static const int64_t *guess_complete_times(struct rounds *rounds, size_t device_count)
{
    ARRAY(struct stream_progress) streams = {0};
    for (size_t i = 0; i < rounds->tracks.count; i++) {
        const struct early_track *early = rounds->tracks.items[i].early;
        if (early->is_stream)
            *ARRAY_PUSH(streams) = (struct stream_progress){.track = rounds->tracks.items[i].index,
                                                            .latest_start_ns = early->latest_start_ns,
                                                            .has_more = early_track_waiting_bytes(early) > 0};
    }
    const int64_t *times = device_tiles_guess(rounds->device_tiles, streams.items, streams.count, device_count);
    free(streams.items);
    return times;
}

/* They are collected only when the next are due, so the file does not depend on timing. */
static void make_tiles(struct rounds *rounds)
{
    collect_tiles(rounds);
    write_streams(rounds);
    rounds->tiled = store_file_of_writer(rounds->writer);
    rounds->tiled_blocks = rounds->writer->directory.count;
    if (!rounds->tiled)
        return;
    const struct segment *segment = rounds->tiled->segments.items;
    rounds->tiles = (struct side_index){.segment = segment,
                                        .memory_bytes = rounds->lanes_bytes,
                                        .is_growing = true,
                                        .devices_complete_ns =
                                            guess_complete_times(rounds, segment->catalog.devices.count)};
    worker_start(&rounds->tiler, side_index_make, &rounds->tiles);
}

static void keep_to_budget(struct rounds *rounds)
{
    size_t count = rounds->tracks.count, bytes = 0;
    for (size_t i = 0; i < count; i++)
        bytes += placement_bytes(rounds->tracks.items[i].early->placement);
    for (size_t i = 0; bytes > rounds->lanes_bytes && i < count; i++)
        if (placement_bytes(rounds->tracks.items[i].early->placement) > rounds->lanes_bytes / count)
            placement_flush(rounds->tracks.items[i].early->placement);
}

static void run_round(void *context)
{
    struct rounds *rounds = context;
    if (!rounds->is_last && rounds_make_tiles_next(rounds))
        make_tiles(rounds);
    for (size_t i = 0; i < rounds->tracks.count; i++) {
        struct round_track *track = &rounds->tracks.items[i];
        track->has_failed = !early_track_advance(track->early, rounds->is_last, &rounds->spare) ||
                            early_track_waiting_bytes(track->early) > rounds->waiting_bytes;
    }
    keep_to_budget(rounds);
}

void rounds_start(struct rounds *rounds, bool is_last)
{
    rounds->is_last = is_last;
    worker_start(&rounds->worker, run_round, rounds);
}

void rounds_finish(struct rounds *rounds)
{
    worker_stop(&rounds->worker);
    collect_tiles(rounds);
    worker_stop(&rounds->tiler);
    for (size_t i = 0; i < rounds->tracks.count; i++)
        early_track_finish(rounds->tracks.items[i].early);
    free(rounds->tracks.items);
    buffer_free(&rounds->spare);
    *rounds = (struct rounds){.writer = rounds->writer};
}
