/* A store is one or more segments, seen as one trace. Nothing is copied or sorted for that but the catalogs and
 * the directories: each segment's tracks, devices and strings are numbered on from those of the segment before,
 * and its times go through a map. A block is translated as it is decoded.
 *
 *   segment     tracks    strings    starts at          in the store
 *   rank0       0 to 2    1 to 40    12:00:00.000       tracks 0 to 2, strings 1 to 40, times as they are
 *   rank1       0 to 3    1 to 50    12:00:00.002       tracks 3 to 6, strings 41 to 90, times + 2 ms
 *
 * Making one costs time in proportion to the blocks, of which there is one for thousands of spans. Afterwards
 * it never changes, so threads may share it. */
#pragma once
#include "model/hole_index.h"
#include "model/lane.h"
#include "model/track_index.h"
#include "store/segment.h"
#include "store/string_ids.h"

struct placed_segment {
    const struct segment *segment;
    struct time_map map; /* to the store's times */
    bool hides_messages; /* a join has matched them anew */
    bool hides_events;   /* it only keeps its place in the numbering of tracks and strings */
    char *label;         /* if set, the name of all its sources */

    /* Set by store_new: */
    struct catalog_offsets offsets;
    struct string_ids strings;
};

/* What a store is made of. All zeros is empty. */
struct store_plan {
    ARRAY(struct placed_segment) segments; /* a join comes before the segments that it links */
    struct catalog frame;                  /* the trace's times and notes, and the clocks that were aligned */
};

/* It gets a copy of the map, and keeps the segment's file open. */
struct placed_segment *store_plan_add(struct store_plan *plan, const struct segment *segment,
                                      const struct time_map *map);

/* All of a file, as it was stored. */
struct store_plan store_plan_of_file(struct store_file *file);

/* A file's join, to which the caller adds the segments. */
struct store_plan store_plan_of_join(const struct store_file *file);

/* One segment alone, with its own tracks and strings. */
struct store_plan store_plan_of_segment(const struct segment *segment, const struct time_map *map);

struct store {
    atomic_size_t references;
    char *name;
    char *remove_if_damaged; /* a path, or NULL */
    struct store_plan plan;

    /* With one segment that stays in place, these two are that segment's own. */
    struct catalog catalog;
    block_directory directory; /* by type, lane and first; a label's `segment` is an index in the plan */
    bool is_one_segment;

    ARRAY(struct lane) lanes; /* by track, then depth */
    struct track_index tracks;
    struct hole_index holes;
    struct time_range extents[TRACK_TYPE_COUNT]; /* of the lanes of each type; backwards if there are none */
};

/* Takes over the plan. NULL if the segments together pass a limit. */
struct store *store_new(struct store_plan plan, const char *name, size_t memory_bytes, struct error *error);

void store_retain(struct store *store);
void store_release(struct store *store);

const struct placed_segment *store_segment_of(const struct store *store, const struct block_label *label);

/* Reads a block of the store's directory into reader->contents, and gives its label as its segment has it. */
bool store_read_block(const struct store *store, struct block_reader *reader, size_t entry,
                      struct block_label *own_label);

/* Gives spans of a segment the store's track and times. `label` is their block's, in the store's directory. */
void store_place_spans(const struct store *store, const struct block_label *label, struct span *spans,
                       size_t count);

bool store_has_blocks(const struct store *store, enum block_type type);
