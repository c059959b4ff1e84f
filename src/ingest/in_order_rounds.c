/* Between two rounds: takes what the last has stored, chooses the tracks to store early, checks the guess of
 * the origin, and gives each track its new events. */
#include "ingest/in_order-private.h"

#include "base/decimal.h"
#include "ingest/early_links.h"
#include "ingest/pairing.h"
#include "ingest/running/running.h"
#include "ingest/sink-private.h"
#include "model/catalog_items.h"

/* A track is busy once it has filled this part of a round. */
#define BUSY_DIVISOR 16
/* Quiet tracks may fill this many rounds, of the greatest length that the budget would allow. */
#define QUIET_ROUNDS 2
#define BUSY_TRACK_MIN_BYTES (256 * KIB)

static void blame_for_lateness(struct in_order *order, uint32_t track)
{
    const struct gathering *gathering = &order->gathering.items[order->tracks.items[track].place];
    if (gathering->is_linked && gathering->was_impatient)
        order->sink->is_out_of_order = order->lessons->needs_patience = true;
    else
        in_order_blame(order, track);
}

static void learn_origin(struct in_order *order, int64_t origin_ns)
{
    order->sink->is_out_of_order = order->lessons->knows_origin = true;
    order->lessons->origin_ns = origin_ns;
}

static void collect_round(struct in_order *order)
{
    struct sink *sink = order->sink;
    worker_wait(&order->rounds.worker);
    for (size_t i = 0; i < order->rounds.tracks.count; i++) {
        const struct round_track *track = &order->rounds.tracks.items[i];
        struct buffer *to_link = &track->early->to_link;
        if (track->has_failed)
            blame_for_lateness(order, track->index);
        for (size_t at = 0; at < to_link->size && !sink->is_out_of_order;) {
            const struct stored_span *stored = (const void *)(to_link->data + at);
            if (sink->running)
                running_take(sink->running, stored);
            else
                early_links_keep(sink->spans, stored, &order->spare);
            at += stored_span_size(stored);
        }
        to_link->size = order->spare.size = 0;
    }
    if (sink->running && !sink->is_out_of_order && !order->rounds.is_last)
        running_pace(sink->running);
}

/* The earliest start that is known of, on a clock. */
static int64_t first_time(const struct in_order *order, uint32_t clock)
{
    const struct clocks *clocks = &order->sink->clocks;
    int64_t first_ns = MIN_OF(clocks->all.items[clock].first_ns, clocks->all.items[clock].first_begin_ns);
    for (size_t i = 0; i < order->open_spans.count; i++)
        if (!order->open_spans.items[i].is_unsure &&
            clocks->of_tracks.items[order->open_spans.items[i].track] == clock)
            first_ns = MIN_OF(first_ns, order->open_spans.items[i].start_ns);
    if (order->sink->running)
        first_ns = MIN_OF(first_ns, running_first_device_time(order->sink->running));
    return order->lessons->knows_origin ? MIN_OF(first_ns, order->lessons->origin_ns) : first_ns;
}

/* A file that lists each span where it ends has its longest ones last, and nothing warns of them. */
static bool seems_in_order(const struct in_order *order, const struct event_batch *batch)
{
    int64_t latest_ns = INT64_MIN;
    for (size_t i = 0; !order->lists_open_spans && i < batch->entries.count; i++) {
        const struct batched_head *head = event_batch_head(batch, i);
        if (head->tie_class == TIE_PAIRED)
            continue;
        if (head->span.start_ns < latest_ns && head->span.end_ns > latest_ns)
            return false;
        latest_ns = MAX_OF(latest_ns, head->span.start_ns);
    }
    return true;
}

/* The clock that the track's times will be mapped to. */
static uint32_t host_clock_of(const struct in_order *order, uint32_t track)
{
    const struct sink *sink = order->sink;
    bool is_devices = sink->catalog.tracks.items[track].device != NO_INDEX;
    return is_devices ? running_host_clock(sink->running) : sink->clocks.of_tracks.items[track];
}

static bool may_store_early(const struct in_order *order, const struct gathering *gathering)
{
    uint32_t clock = host_clock_of(order, gathering->track);
    const struct sink_clock *host = &order->sink->clocks.all.items[clock].clock;
    return (order->clock == NO_INDEX || order->clock == clock) && !host->floating &&
           !host->fit.readings.count && !host->fit.knots.count &&
           order->rounds.tracks.count < order->rounds.lanes_bytes / BUSY_TRACK_MIN_BYTES &&
           seems_in_order(order, &gathering->arrived);
}

static void start_storing(struct in_order *order, struct gathering *gathering)
{
    struct sink *sink = order->sink;
    if (order->clock == NO_INDEX) {
        order->clock = host_clock_of(order, gathering->track);
        order->origin_ns = first_time(order, order->clock);
    }
    event_batch_sort(&gathering->arrived, 0, &order->spare);
    gathering->early = early_track_new(&sink->writer, gathering->track,
                                       &sink->catalog.tracks.items[gathering->track], order->origin_ns);
    gathering->early->keeps_exchange_args = sink->running;
    gathering->was_impatient = !order->is_patient;
    order->tracks.items[gathering->track].state = STORED_EARLY;
    *ARRAY_PUSH(order->rounds.tracks) =
        (struct round_track){.early = gathering->early,
                             .index = gathering->track,
                             .device = sink->catalog.tracks.items[gathering->track].device};
}

static void choose_busy_tracks(struct in_order *order)
{
    size_t quiet_bytes = 0;
    for (size_t i = order->gathering.count; i-- > 0;) {
        struct gathering *gathering = &order->gathering.items[i];
        size_t bytes = event_batch_bytes(&gathering->arrived);
        if (gathering->early)
            continue;
        /* Other tracks' links may be waiting for a quiet one's. */
        if (bytes < order->round_bytes / BUSY_DIVISOR && (!gathering->is_linked || bytes == 0))
            quiet_bytes += bytes + EMPTY_BATCH_BYTES;
        else if (may_store_early(order, gathering))
            start_storing(order, gathering);
        else
            in_order_hold(order, gathering->track);
    }
    /* With many threads, each takes several rounds to become busy. */
    if (quiet_bytes > QUIET_ROUNDS * (sink_share(order->sink, SHARE_ROUNDS) / ROUND_COPIES))
        in_order_hold_quiet(order);
}

/* Tiles are made by reading the file, which needs a catalog; and so does a file that is cut short. Of several
 * catalogs a reader takes the one with the lowest `first`, so these count down, and the last has 0. */
static void write_catalog_so_far(struct in_order *order)
{
    struct sink *sink = order->sink;
    struct catalog so_far = {.origin_ns = order->origin_ns};
    struct buffer contents = {0};
    catalog_append(&so_far, &sink->catalog);
    catalog_mask_credentials(&so_far, 0);
    catalog_encode(&so_far, &contents);
    string_table_flush(&sink->strings);
    order->listed_tracks = so_far.tracks.count;
    block_write(&sink->writer,
                (struct block_label){.type = BLOCK_CATALOG, .first = UINT64_MAX - ++order->catalog_count},
                buffer_slice(&contents));
    buffer_free(&contents);
    catalog_free(&so_far);
}

/* False once a span has been placed. */
static bool move_origin(struct in_order *order, int64_t origin_ns)
{
    for (size_t i = 0; i < order->rounds.tracks.count; i++)
        if (order->rounds.tracks.items[i].early->latest_start_ns >= 0)
            return false;
    for (size_t i = 0; i < order->rounds.tracks.count; i++)
        order->rounds.tracks.items[i].early->origin_ns = origin_ns;
    order->origin_ns = origin_ns;
    order->listed_tracks = 0;
    return true;
}

static void hand_over_events(struct in_order *order, struct gathering *gathering, bool is_last)
{
    struct sink *sink = order->sink;
    struct early_track *early = gathering->early;
    if (gathering->track >= order->listed_tracks)
        write_catalog_so_far(order);
    uint32_t clock = sink->clocks.of_tracks.items[gathering->track];
    bool is_side = sink->catalog.tracks.items[gathering->track].type == TRACK_DEVICE_SIDE;
    early->fit = clock == order->clock ? NULL : running_fit(sink->running, clock, is_last);
    early->sure_until_ns = INT64_MAX;
    early->device_now_ns = is_side ? sink->clocks.all.items[clock].last_ns : INT64_MIN;
    early->patience_rounds = order->is_patient ? order->patience_rounds : 0;
    event_batch_swap(&early->incoming, &gathering->arrived);
}

static void hand_over_open_span(struct in_order *order, const struct coming_span *open)
{
    if (!in_order_has_stored(order, open->track))
        return;
    struct early_track *early = order->gathering.items[order->tracks.items[open->track].place].early;
    if (open->is_unsure)
        early->sure_until_ns = MIN_OF(early->sure_until_ns, open->start_ns);
    else
        *ARRAY_PUSH(early->open) = *open;
}

/* False if there is nothing for the worker to do. */
static bool prepare_round(struct in_order *order, bool is_last)
{
    /* While they are in this core's cache, and the worker is still busy. */
    for (size_t i = 0; i < order->gathering.count; i++)
        if (order->gathering.items[i].early)
            event_batch_sort(&order->gathering.items[i].arrived, 0, &order->spare);
    collect_round(order);
    order->arrived_bytes = order->open_spans.count = 0;
    if (order->sink->is_out_of_order)
        return false;
    if (order->list_open)
        order->list_open(order->list_context, &order->open_spans);
    pairing_list_open(order->sink, &order->open_spans);
    if (!is_last)
        choose_busy_tracks(order);
    if (order->clock == NO_INDEX)
        return false;
    int64_t first_ns = first_time(order, order->clock);
    if (first_ns < order->origin_ns && !move_origin(order, first_ns)) {
        learn_origin(order, first_ns);
        return false;
    }
    for (size_t i = 0; i < order->gathering.count; i++) {
        struct gathering *gathering = &order->gathering.items[i];
        if (gathering->early)
            hand_over_events(order, gathering, is_last);
    }
    for (size_t i = 0; i < order->open_spans.count; i++)
        hand_over_open_span(order, &order->open_spans.items[i]);
    order->rounds.waiting_bytes =
        (3 + (order->is_patient ? 2 * order->patience_rounds : 0)) * order->round_bytes;
    return true;
}

void in_order_pace(struct in_order *order)
{
    if (order->arrived_bytes < order->due_bytes)
        return;
    if (prepare_round(order, false)) {
        /* The names go before the spans that have them. */
        if (rounds_make_tiles_next(&order->rounds))
            string_table_flush(&order->sink->strings);
        rounds_start(&order->rounds, false);
    }
    /* They will not be stored, and must not fill the memory until the importer sees that the sink has failed.
     */
    for (size_t i = 0; order->sink->is_out_of_order && i < order->gathering.count; i++)
        event_batch_free(&order->gathering.items[i].arrived);
}

void in_order_finish(struct in_order *order)
{
    order->list_open = NULL;
    if (prepare_round(order, true)) {
        rounds_start(&order->rounds, true);
        collect_round(order);
    }
    for (size_t i = 0; i < order->gathering.count; i++) {
        const struct gathering *gathering = &order->gathering.items[i];
        /* An importer may say what a track is until the end. */
        if (gathering->early &&
            gathering->nests != track_nests(&order->sink->catalog.tracks.items[gathering->track]))
            in_order_blame(order, gathering->track);
        if (gathering->early)
            overlong_merge(&order->sink->overlong, &gathering->early->overlong);
        event_batch_free(&order->gathering.items[i].arrived);
    }
    rounds_finish(&order->rounds);
}

void in_order_check_times(struct in_order *order)
{
    const struct clocks *clocks = &order->sink->clocks;
    if (order->clock == NO_INDEX)
        return;
    const struct clock_state *state = &clocks->all.items[order->clock];
    int64_t guessed_ns = clocks_map_time(clocks, state, order->origin_ns);
    if (state->clock.fit.knots.count || state->clock.floating || state->has_far_islands ||
        clocks->alignment.domains.items[state->domain].fit.knots.count || !time_is_valid(guessed_ns) ||
        !time_is_valid(clocks_map_time(clocks, state, state->last_ns)))
        in_order_give_up(order);
    else if (order->sink->running && !running_clocks_hold(order->sink->running))
        sink_note_too_late(order->sink);
    else if (guessed_ns != order->sink->catalog.origin_ns)
        learn_origin(order, saturating_add(order->origin_ns, order->sink->catalog.origin_ns - guessed_ns));
}
