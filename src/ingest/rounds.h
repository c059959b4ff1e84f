/* The second thread's part in storing early: each round advances every busy track, keeps their unwritten blocks
 * within a budget, and now and then has a third thread make the tiles whose time is over. */
#pragma once
#include "base/worker.h"
#include "ingest/early_track.h"
#include "ingest/running/device_tiles.h"
#include "ingest/side_index.h"

struct round_track {
    struct early_track *early; /* owned */
    uint32_t index, device;
    bool has_failed;
};

/* Set the first four, and the rest to zero. All of it, and the writer, is the worker's while that is busy. */
struct rounds {
    struct block_writer *writer;
    struct device_tiles *device_tiles;
    size_t lanes_bytes;   /* for all unwritten blocks and totals */
    size_t waiting_bytes; /* a track fails if more than this waits on it */

    ARRAY(struct round_track) tracks;
    struct worker worker;
    bool is_last;
    size_t tiled_blocks;
    struct worker tiler;
    struct store_file *tiled; /* what it reads, while `tiles` are being made */
    struct side_index tiles;
    struct buffer spare;
};

bool rounds_make_tiles_next(const struct rounds *rounds);
void rounds_start(struct rounds *rounds, bool is_last);

/* Writes what has a place, and leaves no tracks. */
void rounds_finish(struct rounds *rounds);
