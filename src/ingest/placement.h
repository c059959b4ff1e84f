/* Takes events in order of track and start, gives each a lane, and writes the lanes' blocks. Only one track's
 * unwritten spans are in memory.
 *
 * If a track has so many lanes that the budget holds only a few spans of each, writing those would make a block
 * for every few spans, and a directory that no reader could keep within its budget. Such a track is sorted once
 * more, by lane. */
#pragma once
#include "base/sorter.h"
#include "ingest/sink.h"
#include "store/blocks.h"

struct placement;

/* Link ends go to `link_ends` once their spans have a place. */
struct placement *placement_new(struct block_writer *writer, struct sorter *link_ends, size_t budget_bytes,
                                struct error *failure);

/* Writes what is left, and returns how many link points found no span. */
uint64_t placement_finish(struct placement *placement);

/* Times count from the trace's origin. A point comes after the spans that start at or before its latest time.
 */
void placement_add(struct placement *placement, const struct sink_event *event, bool nests);
void placement_add_point(struct placement *placement, const struct link_point *point);

/* For a caller that lays out one track's lanes itself, makes its links, and keeps to a budget. */
struct placement *placement_of_track(struct block_writer *writer, uint32_t track);
void placement_add_at(struct placement *placement, size_t depth, const struct sink_event *event);
size_t placement_bytes(const struct placement *placement);

/* Writes what it holds, however little. */
void placement_flush(struct placement *placement);
