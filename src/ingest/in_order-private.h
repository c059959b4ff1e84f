/* What the two halves share: in_order.c gathers each track's events or holds the track, and in_order_rounds.c
 * hands what has gathered to the second thread. */
#pragma once
#include "ingest/in_order.h"
#include "ingest/rounds.h"

/* A round's events are in memory this many times over, with the room that arrays grow by. */
#define ROUND_COPIES 8
#define EMPTY_BATCH_BYTES 256

enum track_state {
    UNSEEN,
    QUIET,
    STORED_EARLY,
    HELD,
};

struct track_entry {
    enum track_state state;
    uint32_t place; /* in `gathering`, while it is quiet or stored early */
};

struct gathering {
    uint32_t track;
    bool nests, was_impatient;
    bool is_linked; /* links are made as they come, and it may have some */
    struct event_batch arrived;
    struct early_track *early; /* NULL while it is quiet */
};

struct in_order {
    struct sink *sink;
    struct order_lessons *lessons;
    bool lists_open_spans;
    open_span_lister *list_open;
    void *list_context;
    span_list open_spans;

    ARRAY(struct track_entry) tracks;
    ARRAY(struct gathering) gathering;
    size_t round_bytes, arrived_bytes, due_bytes, patience_rounds;
    bool holds_new_tracks, is_patient;

    uint32_t clock;       /* the host's; NO_INDEX before a track is stored early */
    int64_t origin_ns;    /* on that clock */
    size_t listed_tracks; /* in the latest catalog that was written */
    uint64_t catalog_count;
    struct rounds rounds;
    struct buffer spare;
};

/* Fails the sink, with the lesson that a track which is stored early must be held. */
void in_order_blame(struct in_order *order, uint32_t track);

void in_order_hold_quiet(struct in_order *order);
