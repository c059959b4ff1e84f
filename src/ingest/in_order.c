#include "ingest/in_order-private.h"

#include <stdlib.h>

#include "ingest/pairing.h"
#include "ingest/sink-private.h"

/* About 50,000 events. A longer round lets them come later, but falls out of the processor's cache. */
#define ROUND_MAX_BYTES (4 * MIB)
/* At the greatest length, that is a quarter of a million calls and kernels. */
#define PATIENCE_ROUNDS_MAX 10
/* What waits may take this part of the budget, and as much again until it is forgotten. */
#define PATIENCE_DIVISOR 10
#define DEVICE_EVENT_BYTES 160

static struct track_entry *entry_of(struct in_order *order, uint32_t track)
{
    while (order->tracks.count <= track)
        *ARRAY_PUSH(order->tracks) = (struct track_entry){.state = UNSEEN};
    return &order->tracks.items[track];
}

struct in_order *in_order_new(struct sink *sink, struct order_lessons *lessons)
{
    struct in_order *order = xmalloc(sizeof *order);
    size_t round_bytes = MIN_OF(sink_share(sink, SHARE_ROUNDS) / ROUND_COPIES, ROUND_MAX_BYTES);
    *order = (struct in_order){
        .sink = sink,
        .lessons = lessons,
        .round_bytes = round_bytes,
        .due_bytes = round_bytes,
        .patience_rounds = MIN_OF(sink->budget_bytes / PATIENCE_DIVISOR / round_bytes, PATIENCE_ROUNDS_MAX),
        .clock = NO_INDEX,
        .rounds = {.writer = &sink->writer,
                   .device_tiles = &sink->device_tiles,
                   .lanes_bytes = sink_share(sink, SHARE_LANES)}};
    for (size_t i = 0; i < lessons->late_tracks.count; i++)
        entry_of(order, lessons->late_tracks.items[i])->state = HELD;
    if (lessons->needs_patience && !lessons->has_late_links)
        in_order_be_patient(order);
    sink->strings.other_writer = &order->rounds.worker;
    return order;
}

void in_order_free(struct in_order *order)
{
    if (!order)
        return;
    rounds_finish(&order->rounds);
    for (size_t i = 0; i < order->gathering.count; i++)
        event_batch_free(&order->gathering.items[i].arrived);
    free(order->gathering.items);
    free(order->tracks.items);
    buffer_free(&order->spare);
    free(order->open_spans.items);
    free(order);
}

void in_order_ask_for_open_spans(struct in_order *order, open_span_lister *list, void *context)
{
    order->lists_open_spans = true;
    order->list_open = list;
    order->list_context = context;
    /* A round now would not know of the open spans that are about to be added. */
    order->due_bytes = order->round_bytes * (list ? 1 : 2);
}

void in_order_be_patient(struct in_order *order)
{
    order->is_patient = true;
}

uint64_t in_order_patience_events(const struct in_order *order)
{
    return order->patience_rounds * order->round_bytes / DEVICE_EVENT_BYTES;
}

void in_order_give_up(struct in_order *order)
{
    order->sink->is_out_of_order = order->lessons->has_no_order = true;
}

/* If a thread with links is held, all its links are made at the end anyway. */
void in_order_blame(struct in_order *order, uint32_t track)
{
    const struct gathering *gathering = &order->gathering.items[order->tracks.items[track].place];
    order->sink->is_out_of_order = true;
    *ARRAY_PUSH(order->lessons->late_tracks) = track;
    if (gathering->is_linked && order->sink->catalog.tracks.items[track].type == TRACK_THREAD)
        sink_note_too_late(order->sink);
}

/* Unless links are made as they come, an exchange is with the sink's exchanges already. */
static void pass_to_sorters(struct sink *sink, const struct event_batch *batch)
{
    for (size_t i = 0; i < batch->entries.count; i++) {
        struct sink_event event = event_batch_get(batch, i);
        struct sort_key rank = event_batch_rank(batch, i);
        if (rank.major == TIE_PLAIN)
            sink_push_span(sink, sink->spans, &event);
        else if (rank.major == TIE_PAIRED)
            pairing_push_whole(sink, (struct pair_key){.scope = (uint32_t)rank.middle, .id = rank.minor},
                               &event);
        else if (sink->running)
            sink_hold_exchange(sink, &event);
    }
}

void in_order_hold(struct in_order *order, uint32_t track)
{
    struct track_entry *entry = entry_of(order, track), was = *entry;
    if (was.state == STORED_EARLY) {
        if (!order->sink->is_out_of_order)
            in_order_blame(order, track);
        return;
    }
    entry->state = HELD;
    if (was.state != QUIET)
        return;
    struct gathering *gathering = &order->gathering.items[was.place];
    pass_to_sorters(order->sink, &gathering->arrived);
    event_batch_free(&gathering->arrived);
    *gathering = order->gathering.items[--order->gathering.count];
    order->tracks.items[gathering->track].place = was.place;
}

void in_order_hold_quiet(struct in_order *order)
{
    for (size_t i = order->gathering.count; i-- > 0;)
        if (!order->gathering.items[i].early)
            in_order_hold(order, order->gathering.items[i].track);
}

void in_order_hold_all(struct in_order *order)
{
    if (order->clock != NO_INDEX)
        in_order_give_up(order);
    else if (!order->holds_new_tracks)
        in_order_hold_quiet(order);
    order->holds_new_tracks = true;
}

bool in_order_holds(struct in_order *order, uint32_t index)
{
    struct track_entry *entry = entry_of(order, index);
    if (entry->state != UNSEEN)
        return entry->state == HELD;
    const struct track *track = &order->sink->catalog.tracks.items[index];
    bool is_hosts = track->device == NO_INDEX && track_nests(track);
    bool is_devices = order->sink->running && (track->type == TRACK_STREAM || track->type == TRACK_DEVICE_SIDE);
    if (order->holds_new_tracks || (!is_hosts && !is_devices)) {
        entry->state = HELD;
        return true;
    }
    *entry = (struct track_entry){.state = QUIET, .place = (uint32_t)order->gathering.count};
    *ARRAY_PUSH(order->gathering) =
        (struct gathering){.track = index, .nests = track_nests(track), .is_linked = is_devices};
    order->is_patient |= is_devices;
    order->arrived_bytes += EMPTY_BATCH_BYTES;
    return false;
}

bool in_order_has_stored(const struct in_order *order, uint32_t track)
{
    return track < order->tracks.count && order->tracks.items[track].state == STORED_EARLY;
}

bool in_order_add(struct in_order *order, const struct sink_event *event, const struct sort_key *rank)
{
    uint32_t track = event->span.track;
    if (!in_order_has_stored(order, track) && in_order_holds(order, track))
        return false;
    struct gathering *gathering = &order->gathering.items[order->tracks.items[track].place];
    order->arrived_bytes += event_batch_add(&gathering->arrived, event, rank, gathering->nests);
    if ((event->link_count || (rank && rank->major == TIE_EXCHANGE)) && order->sink->running)
        gathering->is_linked = order->is_patient = true;
    return true;
}

void in_order_settle(struct in_order *order)
{
    order->holds_new_tracks = true;
    in_order_hold_quiet(order);
}
