/* Stores one track's spans while more are still coming, in exactly the lanes that they would get after a sort
 * of them all.
 *
 * Events wait for a round, so that those which come a little late find their place. A region that is still open
 * then has its place reserved, as though it never ended, and what lies within it goes on below:
 *
 *   lane 0   [ main ..........................?        reserved
 *   lane 1     [ step ] [ step ] [ step ] |  [ step ]
 *                      stored             |  waiting
 *
 * That is its true place if it outlasts all that was stored meanwhile, which is checked when it comes. So is
 * the order of every other event: nothing here is taken on trust. */
#pragma once
#include "ingest/event_batch.h"
#include "ingest/lanes.h"
#include "ingest/placement.h"

/* A track with more is left to the sort, which keeps its blocks large. */
#define EARLY_LANES_MAX 256

struct early_track {
    /* Filled by the caller for each round: */
    struct event_batch incoming; /* sorted */
    ARRAY(int64_t) open_starts;

    /* Taken by the caller after it: the spans whose links are yet to be made, as struct stored_span and then
     * their link ends. */
    struct buffer to_link;

    struct event_batch waiting;
    int64_t origin_ns;
    int64_t stored_until_ns; /* every span that starts earlier is stored or reserved */
    struct lane_layout layout;
    struct placement *placement;
    ARRAY(struct placed_span) reserved; /* the outermost first */
    int64_t latest_start_ns;
    struct time_range last_to_end; /* of the stored spans that end last, the first */
};

struct stored_span {
    struct span span; /* on its track's clock */
    struct placed_span place;
    uint64_t exchange; /* if it is one that waits for its match: see exchange_identity; else 0 */
    size_t link_count;
};

/* Tells apart the exchanges that have the same times. */
uint64_t exchange_identity(const struct sink_event *event);

struct early_track *early_track_new(struct block_writer *writer, uint32_t track, int64_t origin_ns);

/* Writes the spans that have a place, and frees it. */
void early_track_finish(struct early_track *track);

/* Takes in `incoming`, and stores all but the latest events; with `is_last`, all. False if they came in an
 * order in which that cannot be done. `spare` is working space. */
bool early_track_advance(struct early_track *track, bool is_last, struct buffer *spare);
