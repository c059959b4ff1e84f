/* The pool that a process with no launcher leaves beside its recording if it does not end in order. */
#pragma once
#include "base/buffer.h"
#include "base/memory.h"
#include "core/pool.h"
#include "core/records.h"

struct left_pool {
    struct clock_pair reading;
    int64_t window_from_ns;
    uint64_t dropped;

    int fd;
    size_t chunk_count, next;
    ARRAY(struct left_chunk) chunks;
    struct buffer bytes;
};

/* Whether a file in a folder is one, and so is read with its recording. */
bool left_pool_is_at(const char *path);

/* False if the recording at `path` has none that this version can read. */
bool left_pool_open(struct left_pool *pool, const char *path);
void left_pool_close(struct left_pool *pool);

/* Each chunk in use, as the drain would have stored it. */
bool left_pool_next(struct left_pool *pool, struct chunk_frame_header *header, struct slice *entries);
