/* Splits one track's spans, given in order of start, into lanes without overlap: below the span that encloses
 * it where spans nest, else in the first free lane.
 *
 *   lane 0   [ a          ]  [ d ]
 *   lane 1     [ b   ]
 *   lane 2         [ c ]              c crosses b, so it takes the next lane that is free
 *
 * A tree of the lanes' earliest ends finds a free one, so each choice takes O(log lanes). */
#pragma once
#include "base/memory.h"
#include "model/span.h"

struct placed_span {
    int64_t start_ns, end_ns;
    uint64_t index; /* in its lane */
    uint32_t depth;
    uint8_t kind, role;
};

struct possible_parent {
    int64_t end_ns;
    uint32_t depth;
};

/* All zeros is ready for a first track. */
struct lane_layout {
    int64_t *earliest_end; /* a tree of minimums over the lanes' ends; leaves start at `width` */
    size_t width;
    bool binds_no_points; /* lane_layout_innermost is not called, so `open` stays empty */
    ARRAY(uint64_t) counts;
    ARRAY(struct placed_span) open;        /* latest start last */
    ARRAY(struct possible_parent) parents; /* likewise; each lies within the one before */
};

void lane_layout_free(struct lane_layout *layout);

/* Times must not be negative. `nests` is false for a stream, where one kernel is never part of another. */
struct placed_span lane_layout_place(struct lane_layout *layout, const struct span *span, bool nests);

/* For a span that was placed with an end that is never reached, and is now known. */
void lane_layout_end(struct lane_layout *layout, struct placed_span *placed, const struct span *span);

/* The span that started last of those placed that end at or after `time_ns`; NULL if there is none. */
const struct placed_span *lane_layout_innermost(struct lane_layout *layout, int64_t time_ns);
