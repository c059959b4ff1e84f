/* Writes one side's links while more are still being made. A reader needs them in order (link_order.h), so each
 * lane has blocks of its own, and its latest links wait for the next batch.
 *
 * A link that comes after its place has been written is merged into that block, which is then written anew. So
 * any order of arrival gives the same links, and only costs time and room. */
#pragma once
#include "base/dictionary.h"
#include "base/sorter.h"
#include "model/link.h"
#include "store/blocks.h"

/* Set the first three, and the rest to zero. */
struct link_lanes {
    struct block_writer *writer;
    enum link_side side;
    size_t waiting_max; /* with more links than this in all lanes, none waits */

    struct dictionary places;
    ARRAY(struct link_lane) lanes;
    struct block_reader reader;
    uint64_t written_blocks, rewritten_blocks;
};

void link_lanes_free(struct link_lanes *lanes);

/* Takes all links of a struct linking's side. With `is_last`, none is left waiting. */
void link_lanes_add(struct link_lanes *lanes, struct sorter *links, bool is_last);
