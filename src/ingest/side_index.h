/* A segment's tiles and totals, made in a temporary file, so that the trace's writer is free meanwhile. */
#pragma once
#include "store/segment.h"

/* Set the first five, and the rest to zero. */
struct side_index {
    const struct segment *segment;
    const struct time_map *map;
    size_t memory_bytes;
    bool is_growing; /* then it has no map, and gets only the tiles that can no longer change */
    const int64_t *devices_complete_ns; /* of one that grows, as for index_write_so_far; it is borrowed */

    bool has_file;
    struct block_writer writer;
    struct error failure;
};

/* Any thread may do this. It takes a struct side_index. */
void side_index_make(void *context);

/* Copies its blocks, and closes it. */
bool side_index_move(struct side_index *index, struct block_writer *to);

void side_index_close(struct side_index *index);
