/* For the layer that writes stores, and reads them back to finish them. No other may include this. */
#pragma once
#include "query/trace.h"
#include "store/store.h"

/* The first reader of a new store, which takes over the plan. */
struct trace_reader *reader_of_plan(struct store_plan plan, const char *name, size_t memory_bytes,
                                    struct error *error);

/* Appends the tiles and busy times that are worth storing. The segment is seen through `map`; if that drifts,
 * its totals no longer hold, and are written anew. */
void index_write(struct block_writer *writer, const struct segment *segment, const struct time_map *map,
                 size_t memory_bytes);

/* For a segment whose lanes still grow at their ends: the tiles and busy times that can no longer change.
 * Neither function makes any that the segment has.
 *
 * `devices_complete_ns` is NULL, or has a time for each device of the segment's catalog. Every operation that
 * starts before it is in the segment's blocks, and on a track that has that device for good. */
void index_write_so_far(struct block_writer *writer, const struct segment *segment,
                        const int64_t *devices_complete_ns, size_t memory_bytes);
