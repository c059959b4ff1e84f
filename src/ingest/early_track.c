#include "ingest/early_track.h"

#include <stdlib.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "ingest/clocks.h"
#include "ingest/missing_work.h"

/* However quiet a track has become, this many of its events wait. */
#define WAITING_MIN 256
#define PREFETCHED_EVENTS 24
#define OVERLAP_DIVISOR 8
#define OPEN_END_NS INT64_MAX

uint64_t exchange_identity(const struct sink_event *event)
{
    return hash_bytes(event->args, (uint64_t)event->span.name << 32 | event->span.flags) | 1;
}

struct early_track *early_track_new(struct block_writer *writer, uint32_t index, const struct track *track,
                                    int64_t origin_ns)
{
    struct early_track *early = xmalloc(sizeof *early);
    *early = (struct early_track){.nests = track_nests(track),
                                  .is_stream = track->type == TRACK_STREAM,
                                  .origin_ns = origin_ns,
                                  .stored_until_ns = INT64_MIN,
                                  .placement = placement_of_track(writer, index),
                                  .layout.binds_no_points = true,
                                  .latest_start_ns = -1,
                                  .last_to_end = {-1, -1}};
    return early;
}

void early_track_finish(struct early_track *track)
{
    placement_finish(track->placement);
    event_batch_free(&track->incoming);
    event_batch_free(&track->waiting);
    lane_layout_free(&track->layout);
    buffer_free(&track->to_link);
    buffer_free(&track->args);
    free(track->open.items);
    free(track->reserved.items);
    free(track);
}

size_t early_track_waiting_bytes(const struct early_track *track)
{
    size_t count = track->waiting.entries.count;
    return count ? event_batch_bytes(&track->waiting) / count * (count - track->stored_count) : 0;
}

static inline int64_t since_origin(struct early_track *track, int64_t time_ns)
{
    if (!track->fit)
        return time_ns - track->origin_ns;
    return saturating_add(clock_fit_map_near(track->fit, &track->recent_piece, time_ns), -track->origin_ns);
}

/* Its times count from the origin. False if they cannot. */
static inline bool get_waiting(struct early_track *track, size_t index, struct sink_event *event)
{
    *event = event_batch_get(&track->waiting, index);
    struct time_range reach = {event->span.start_ns, event->span.end_ns};
    if (track->fit && track->fit->knots.count)
        event->args = clocks_map_args(track->fit, NULL, event, &track->args, &reach);
    event->span.start_ns = since_origin(track, event->span.start_ns);
    event->span.end_ns = since_origin(track, event->span.end_ns);
    return event->span.start_ns >= 0 &&
           (!track->fit || (reach.from_ns >= track->settled.from_ns && reach.to_ns <= track->settled.to_ns &&
                            time_is_valid(saturating_add(event->span.end_ns, track->origin_ns))));
}

static void keep_for_linking(struct early_track *track, const struct batched_head *head,
                             const struct sink_event *event, const struct placed_span *place)
{
    bool is_exchange = head->tie_class == TIE_EXCHANGE;
    struct slice args = is_exchange && track->keeps_exchange_args ? event->args : NO_SLICE;
    struct stored_span stored = {.span = head->span,
                                 .place = *place,
                                 .exchange = is_exchange ? exchange_identity(event) : 0,
                                 .link_count = (uint32_t)event->link_count,
                                 .args_size = (uint32_t)args.size};
    size_t end = track->to_link.size + stored_span_size(&stored);
    buffer_reserve(&track->to_link, stored_span_size(&stored));
    buffer_append(&track->to_link, &stored, sizeof stored);
    buffer_append(&track->to_link, event->links, event->link_count * sizeof *event->links);
    buffer_put_slice(&track->to_link, args);
    track->to_link.size = end;
}

static inline void store(struct early_track *track, size_t index, const struct sink_event *event,
                         const struct placed_span *place, bool was_reserved)
{
    const struct batched_head *head = event_batch_head(&track->waiting, index);
    const struct span *span = &event->span;
    if (was_reserved || span->end_ns > track->last_to_end.to_ns ||
        (span->end_ns == track->last_to_end.to_ns && span->start_ns < track->last_to_end.from_ns)) {
        track->last_to_end = (struct time_range){span->start_ns, span->end_ns};
        track->last_to_end_rank =
            head->tie_class == TIE_PLAIN ? (struct sort_key){0} : event_batch_rank(&track->waiting, index);
    }
    placement_add_at(track->placement, place->depth, event);
    if (track->is_stream)
        overlong_see(&track->overlong, span);
    if (head->tie_class == TIE_EXCHANGE || event->link_count || missing_work_heeds(span))
        keep_for_linking(track, head, event, place);
}

/* Whether an end that is never reached has led to the same lanes as this span's end would have. */
static bool outlasts_all(const struct early_track *track, const struct span *span, struct sort_key rank)
{
    const struct time_range *last = &track->last_to_end;
    if (span->end_ns <= track->latest_start_ns)
        return false;
    if (span->end_ns != last->to_ns)
        return span->end_ns > last->to_ns;
    return span->start_ns != last->from_ns ? span->start_ns < last->from_ns
                                           : sort_key_less(&rank, &track->last_to_end_rank);
}

/* The events before `end` start before what is stored, so they must be the innermost reserved ones. */
static bool fill_reserved(struct early_track *track, size_t end)
{
    for (size_t i = end; i-- > track->stored_count;) {
        struct sink_event event;
        if (track->reserved.count == 0 || !get_waiting(track, i, &event))
            return false;
        struct placed_span place = track->reserved.items[--track->reserved.count];
        if (place.start_ns != event.span.start_ns ||
            !outlasts_all(track, &event.span, event_batch_rank(&track->waiting, i)))
            return false;
        lane_layout_end(&track->layout, &place, &event.span);
        store(track, i, &event, &place, true);
    }
    return true;
}

static bool reserve(struct early_track *track, int64_t start_ns)
{
    struct span open = {.start_ns = since_origin(track, start_ns), .end_ns = OPEN_END_NS};
    if (open.start_ns < 0 || (track->fit && start_ns < track->settled.from_ns))
        return false;
    *ARRAY_PUSH(track->reserved) = lane_layout_place(&track->layout, &open, true);
    track->latest_start_ns = open.start_ns;
    return true;
}

/* Places all that starts before `until_ns`, from the waiting event *next on. */
static bool place_until(struct early_track *track, size_t *next, int64_t until_ns)
{
    const struct event_batch *waiting = &track->waiting;
    const struct coming_span *open = track->open.items;
    size_t open_count = track->open.count, next_open = 0;
    while (next_open < open_count && open[next_open].start_ns < track->stored_until_ns)
        next_open++;
    for (; track->layout.counts.count <= EARLY_LANES_MAX; ++*next) {
        int64_t start_ns = *next < waiting->entries.count ? event_batch_start(waiting, *next) : INT64_MAX;
        for (; next_open < open_count && open[next_open].start_ns <= start_ns &&
               open[next_open].start_ns < until_ns;
             next_open++)
            if (!reserve(track, open[next_open].start_ns))
                return false;
        if (start_ns >= until_ns)
            return true;
        if (*next + PREFETCHED_EVENTS < waiting->entries.count)
            __builtin_prefetch(event_batch_head(waiting, *next + PREFETCHED_EVENTS));
        struct sink_event event;
        if (!get_waiting(track, *next, &event))
            return false;
        struct placed_span place = lane_layout_place(&track->layout, &event.span, track->nests);
        track->latest_start_ns = event.span.start_ns;
        store(track, *next, &event, &place, false);
    }
    return false;
}

/* Sorts the first `count` incoming events in among the waiting ones. */
static void take_in(struct early_track *track, size_t count, struct buffer *spare)
{
    if (count == 0)
        return;
    size_t in_place =
        event_batch_find(&track->waiting, track->stored_count, event_batch_start(&track->incoming, 0));
    event_batch_append(&track->waiting, &track->incoming, 0, count);
    event_batch_sort(&track->waiting, in_place, spare);
}

/* Stores the waiting events that start before `until_ns`. *next gets the first of the others. */
static bool store_until(struct early_track *track, int64_t until_ns, size_t *next)
{
    *next = event_batch_find(&track->waiting, track->stored_count, track->stored_until_ns);
    if (!fill_reserved(track, *next) || !place_until(track, next, until_ns))
        return false;
    track->stored_until_ns = until_ns;
    return true;
}

/* Stores all but as many events as have come, and leaves those as the incoming ones. */
static bool advance_by_merging(struct early_track *track, bool is_last, struct buffer *spare)
{
    struct event_batch *waiting = &track->waiting, *incoming = &track->incoming;
    size_t kept = MAX_OF(incoming->entries.count, WAITING_MIN), next;
    take_in(track, incoming->entries.count, spare);
    size_t count = waiting->entries.count;
    int64_t until_ns = is_last        ? INT64_MAX
                       : count > kept ? MAX_OF(event_batch_start(waiting, count - kept), track->stored_until_ns)
                                      : track->stored_until_ns;
    if (!store_until(track, until_ns, &next))
        return false;
    event_batch_clear(incoming, waiting->payloads.size);
    event_batch_append(incoming, waiting, next, count - next);
    return true;
}

static bool advance_at_once(struct early_track *track, bool is_last, struct buffer *spare)
{
    struct event_batch *waiting = &track->waiting, *incoming = &track->incoming;
    size_t count = incoming->entries.count, bytes = waiting->payloads.size + incoming->payloads.size;
    int64_t after_ns = waiting->entries.count ? event_batch_start(waiting, waiting->entries.count - 1) + 1
                                              : track->stored_until_ns;
    size_t late = event_batch_find(incoming, 0, after_ns);
    /* Mostly the two rounds hardly overlap, and then the new one can wait as it is, with no copy. */
    if (!is_last && count - late >= WAITING_MIN && late <= count / OVERLAP_DIVISOR) {
        take_in(track, late, spare);
        event_batch_drop_first(incoming, late);
        if (!store_until(track, after_ns, &(size_t){0}))
            return false;
    } else if (!advance_by_merging(track, is_last, spare)) {
        return false;
    }
    event_batch_swap(incoming, waiting);
    event_batch_clear(incoming, bytes);
    return true;
}

/* The start of the first span, open or waiting, that cannot be placed yet; or `until_ns` if that is sooner.
 * Below an open span there is a sure place only for what lies within the time that it has so far. */
static int64_t first_unsure(const struct early_track *track, int64_t until_ns)
{
    const struct event_batch *waiting = &track->waiting;
    const struct coming_span *open = track->open.items;
    int64_t limit_ns = track->fit ? track->settled.to_ns : OUTLASTS_ALL;
    size_t next = track->stored_count;
    for (size_t i = 0; i <= track->open.count; i++) {
        int64_t from_ns = i < track->open.count ? MIN_OF(open[i].start_ns, until_ns) : until_ns;
        size_t end = event_batch_find(waiting, next, from_ns);
        for (; limit_ns != OUTLASTS_ALL && next < end; next++) {
            const struct span *span = &event_batch_head(waiting, next)->span;
            if (span->end_ns > limit_ns || span->start_ns >= limit_ns)
                return span->start_ns;
        }
        next = end;
        if (from_ns == until_ns)
            break;
        bool is_reserved = from_ns < track->stored_until_ns;
        if (!is_reserved && (open[i].least_end_ns > limit_ns || from_ns >= limit_ns))
            return from_ns;
        limit_ns = MIN_OF(limit_ns, open[i].least_end_ns);
    }
    return until_ns;
}

static bool advance_patiently(struct early_track *track, bool is_last, struct buffer *spare)
{
    struct event_batch *waiting = &track->waiting;
    take_in(track, track->incoming.entries.count, spare);
    event_batch_clear(&track->incoming, track->incoming.payloads.size);
    size_t count = waiting->entries.count;
    int64_t after_ns =
        count > track->stored_count ? event_batch_start(waiting, count - 1) + 1 : track->stored_until_ns;
    int64_t ripe_ns =
        lag_step(&track->arrived_until, MAX_OF(after_ns, track->device_now_ns), track->patience_rounds);
    ripe_ns = MIN_OF(ripe_ns, after_ns);
    ripe_ns = MAX_OF(MIN_OF(ripe_ns, track->sure_until_ns), track->stored_until_ns);
    int64_t until_ns = is_last ? INT64_MAX : first_unsure(track, ripe_ns);
    size_t next;
    if (until_ns < track->stored_until_ns)
        return true;
    if (!store_until(track, until_ns, &next))
        return false;
    track->stored_count = next;
    if (next == count)
        event_batch_clear(waiting, 0);
    else if (next > count / 2)
        event_batch_forget_first(waiting, next);
    else
        return true;
    track->stored_count = 0;
    return true;
}

/* The outer one first. */
static int compare_open(const void *left, const void *right)
{
    const struct coming_span *a = left, *b = right;
    return a->start_ns != b->start_ns ? COMPARE(a->start_ns, b->start_ns)
                                      : COMPARE(b->least_end_ns, a->least_end_ns);
}

bool early_track_advance(struct early_track *track, bool is_last, struct buffer *spare)
{
    sort_items(track->open.items, track->open.count, sizeof *track->open.items, compare_open);
    track->recent_piece = (struct clock_piece){0};
    if (track->fit)
        track->settled =
            is_last ? (struct time_range){INT64_MIN, INT64_MAX} : clock_fit_settled_range(track->fit);
    bool is_in_order = track->patience_rounds ? advance_patiently(track, is_last, spare)
                                              : advance_at_once(track, is_last, spare);
    track->open.count = 0;
    return is_in_order && (!is_last || track->reserved.count == 0);
}
