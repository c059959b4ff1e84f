#include "ingest/early_track.h"

#include <stdlib.h>

#include "base/dictionary.h"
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

struct early_track *early_track_new(struct block_writer *writer, uint32_t track, int64_t origin_ns)
{
    struct early_track *early = xmalloc(sizeof *early);
    *early = (struct early_track){.origin_ns = origin_ns,
                                  .stored_until_ns = origin_ns,
                                  .placement = placement_of_track(writer, track),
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
    free(track->open_starts.items);
    free(track->reserved.items);
    free(track);
}

/* Its times count from the origin. */
static inline struct sink_event waiting_event(const struct early_track *track, size_t index)
{
    struct sink_event event = event_batch_get(&track->waiting, index);
    event.span.start_ns -= track->origin_ns;
    event.span.end_ns -= track->origin_ns;
    return event;
}

static inline void store(struct early_track *track, size_t index, const struct sink_event *event,
                         const struct placed_span *place)
{
    const struct batched_head *head = event_batch_head(&track->waiting, index);
    const struct span *span = &event->span;
    if (span->end_ns > track->last_to_end.to_ns ||
        (span->end_ns == track->last_to_end.to_ns && span->start_ns < track->last_to_end.from_ns))
        track->last_to_end = (struct time_range){span->start_ns, span->end_ns};
    placement_add_at(track->placement, place->depth, event);
    bool is_exchange = head->tie_class == TIE_EXCHANGE;
    if (!is_exchange && !event->link_count && !missing_work_heeds(span))
        return;
    struct stored_span stored = {.span = head->span,
                                 .place = *place,
                                 .exchange = is_exchange ? exchange_identity(event) : 0,
                                 .link_count = event->link_count};
    buffer_append(&track->to_link, &stored, sizeof stored);
    buffer_append(&track->to_link, event->links, event->link_count * sizeof *event->links);
}

/* Whether an end that is never reached has led to the same lanes as this span's end would have. */
static bool outlasts_all(const struct early_track *track, const struct span *span)
{
    const struct time_range *last = &track->last_to_end;
    return span->end_ns > track->latest_start_ns &&
           (span->end_ns > last->to_ns || (span->end_ns == last->to_ns && span->start_ns < last->from_ns));
}

/* The first `count` events start before what is stored, so they must be the innermost reserved ones. */
static bool fill_reserved(struct early_track *track, size_t count)
{
    for (size_t i = count; i-- > 0;) {
        struct sink_event event = waiting_event(track, i);
        if (track->reserved.count == 0)
            return false;
        struct placed_span place = track->reserved.items[--track->reserved.count];
        if (place.start_ns != event.span.start_ns || !outlasts_all(track, &event.span))
            return false;
        lane_layout_end(&track->layout, &place, &event.span);
        store(track, i, &event, &place);
    }
    return true;
}

static void reserve(struct early_track *track, int64_t start_ns)
{
    struct span open = {.start_ns = start_ns - track->origin_ns, .end_ns = OPEN_END_NS};
    *ARRAY_PUSH(track->reserved) = lane_layout_place(&track->layout, &open, true);
    track->latest_start_ns = open.start_ns;
}

static int compare_starts(const void *a, const void *b)
{
    return COMPARE(*(const int64_t *)a, *(const int64_t *)b);
}

/* Places all that starts before `until_ns`, from the waiting event *next on. */
static bool place_until(struct early_track *track, size_t *next, int64_t until_ns)
{
    const struct event_batch *waiting = &track->waiting;
    const int64_t *open = track->open_starts.items;
    size_t open_count = track->open_starts.count, next_open = 0;
    sort_items(track->open_starts.items, open_count, sizeof *open, compare_starts);
    while (next_open < open_count && open[next_open] < track->stored_until_ns)
        next_open++;
    for (; track->layout.counts.count <= EARLY_LANES_MAX; ++*next) {
        int64_t start_ns = *next < waiting->entries.count ? event_batch_start(waiting, *next) : INT64_MAX;
        for (; next_open < open_count && open[next_open] <= start_ns && open[next_open] < until_ns; next_open++)
            reserve(track, open[next_open]);
        if (start_ns >= until_ns)
            return true;
        if (*next + PREFETCHED_EVENTS < waiting->entries.count)
            __builtin_prefetch(event_batch_head(waiting, *next + PREFETCHED_EVENTS));
        struct sink_event event = waiting_event(track, *next);
        struct placed_span place = lane_layout_place(&track->layout, &event.span, true);
        track->latest_start_ns = event.span.start_ns;
        store(track, *next, &event, &place);
    }
    return false;
}

/* Sorts the first `count` incoming events in among the waiting ones. */
static void take_in(struct early_track *track, size_t count, struct buffer *spare)
{
    if (count == 0)
        return;
    size_t in_place = event_batch_count_before(&track->waiting, event_batch_start(&track->incoming, 0));
    event_batch_append(&track->waiting, &track->incoming, 0, count);
    event_batch_sort(&track->waiting, in_place, spare);
}

/* Stores the waiting events that start before `until_ns`. *next gets their number. */
static bool store_until(struct early_track *track, int64_t until_ns, size_t *next)
{
    *next = event_batch_count_before(&track->waiting, track->stored_until_ns);
    if (!fill_reserved(track, *next) || !place_until(track, next, until_ns))
        return false;
    track->stored_until_ns = until_ns;
    track->open_starts.count = 0;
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

bool early_track_advance(struct early_track *track, bool is_last, struct buffer *spare)
{
    struct event_batch *waiting = &track->waiting, *incoming = &track->incoming;
    size_t count = incoming->entries.count, bytes = waiting->payloads.size + incoming->payloads.size;
    int64_t after_ns = waiting->entries.count ? event_batch_start(waiting, waiting->entries.count - 1) + 1
                                              : track->stored_until_ns;
    size_t late = event_batch_count_before(incoming, after_ns);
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
    return !is_last || track->reserved.count == 0;
}
