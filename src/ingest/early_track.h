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
 * the order of every other event: nothing here is taken on trust.
 *
 * A *patient* track lets its events wait for many rounds, and for as long as anything about their place or
 * their times is unsure: a device's clock may not be settled, and a range on a stream may yet grow or not. */
#pragma once
#include "ingest/event_batch.h"
#include "ingest/lanes.h"
#include "ingest/overlong.h"
#include "ingest/placement.h"
#include "ingest/running/lag.h"

/* A track with more is left to the sort, which keeps its blocks large. */
#define EARLY_LANES_MAX 256

struct early_track {
    /* Filled by the caller for each round: */
    struct event_batch incoming; /* sorted */
    span_list open;
    int64_t sure_until_ns;       /* spans that start later may yet come; only a patient track heeds that */
    int64_t device_now_ns;       /* where spans are made from others: how far those have come; else INT64_MIN */
    size_t patience_rounds;      /* 0 if it is not patient */
    const struct clock_fit *fit; /* to the origin's clock; NULL if it is on that */

    /* Taken by the caller after it: the spans whose links are yet to be made, each as a struct stored_span, its
     * link ends, and its arguments. */
    struct buffer to_link;
    struct overlong_finder overlong;

    struct event_batch waiting;
    size_t stored_count; /* of the waiting events, which a patient track forgets only now and then */
    struct lag arrived_until;
    bool nests, is_stream, keeps_exchange_args;
    int64_t origin_ns;
    int64_t stored_until_ns;   /* every span that starts earlier is stored or reserved */
    struct time_range settled; /* the times that can be mapped in this round */
    struct clock_piece recent_piece;
    struct buffer args;
    struct lane_layout layout;
    struct placement *placement;
    ARRAY(struct placed_span) reserved; /* the outermost first */
    int64_t latest_start_ns;
    struct time_range last_to_end; /* of the stored spans that end last, the first */
    struct sort_key last_to_end_rank;
};

struct stored_span {
    struct span span; /* on its track's clock */
    struct placed_span place;
    uint64_t exchange; /* if it is one that waits for its match: see exchange_identity; else 0 */
    uint32_t link_count, args_size;
};

static inline struct sink_event stored_span_event(const struct stored_span *stored)
{
    const struct link_end *links = (const void *)(stored + 1);
    return (struct sink_event){.span = stored->span,
                               .args = {(const char *)(links + stored->link_count), stored->args_size},
                               .links = links,
                               .link_count = stored->link_count};
}

/* With what follows it. They are read in place. */
static inline size_t stored_span_size(const struct stored_span *stored)
{
    return sizeof *stored + stored->link_count * sizeof(struct link_end) + (stored->args_size + 7) / 8 * 8;
}

/* Tells apart the exchanges that have the same times. */
uint64_t exchange_identity(const struct sink_event *event);

struct early_track *early_track_new(struct block_writer *writer, uint32_t index, const struct track *track,
                                    int64_t origin_ns);

size_t early_track_waiting_bytes(const struct early_track *track);

/* Writes the spans that have a place, and frees it. */
void early_track_finish(struct early_track *track);

/* Takes in `incoming`, and stores all but the latest events; with `is_last`, all. False if they came in an
 * order in which that cannot be done. `spare` is working space. */
bool early_track_advance(struct early_track *track, bool is_last, struct buffer *spare);
