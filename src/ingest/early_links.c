#include "ingest/early_links.h"

#include <stdlib.h>

#include "ingest/exchanges.h"
#include "ingest/linking.h"

void early_links_keep(struct sorter *spans, const struct stored_span *stored, struct buffer *packed)
{
    const struct span *span = &stored->span;
    struct sink_event event = stored_span_event(stored);
    packed->size = 0;
    buffer_put_varint(packed, stored->place.index);
    buffer_put_varint(packed, stored->exchange);
    event_pack(packed, &event);
    /* Of spans that start together, the deeper was placed later. */
    sorter_push(spans, (struct sort_key){span->track, key_from_signed(span->start_ns), stored->place.depth},
                buffer_slice(packed));
}

static void take_stored(struct early_links *links, struct cursor cursor, struct sort_key key)
{
    struct stored_span stored = {.place = {.index = cursor_varint(&cursor), .depth = (uint32_t)key.minor}};
    stored.exchange = cursor_varint(&cursor);
    uint32_t track = (uint32_t)key.major;
    int64_t start_ns =
        clocks_map_time(links->clocks, clock_of_track(links->clocks, track), key_to_signed(key.middle));
    struct sink_event event =
        event_unpack(&cursor, track, start_ns - links->clocks->catalog->origin_ns, &links->ends);
    stored.place.start_ns = event.span.start_ns;
    stored.place.end_ns = event.span.end_ns;
    stored.place.kind = event.span.kind;
    stored.place.role = event.span.role;
    missing_work_see_span(links->missing, &event.span);
    for (size_t i = 0; i < event.link_count; i++)
        linking_push(links->link_ends, &event.links[i], track, &stored.place);
    stored.link_count = (uint32_t)event.link_count;
    if (links->matched == links->unmatched.count)
        links->matched = links->unmatched.count = 0;
    if (stored.exchange)
        *ARRAY_PUSH(links->unmatched) = stored;
}

static bool take_match(struct early_links *links, struct cursor cursor, uint32_t track)
{
    struct sink_event event = event_unpack(&cursor, track, 0, &links->ends);
    const struct stored_span *stored =
        links->matched < links->unmatched.count ? &links->unmatched.items[links->matched++] : NULL;
    if (!stored || stored->exchange != exchange_identity(&event))
        return false;
    if (event.link_count > stored->link_count && !exchanges_are_refuted(links->clocks, track))
        linking_push(links->link_ends, &event.links[event.link_count - 1], track, &stored->place);
    return true;
}

bool early_links_take(struct early_links *links, const struct sorted_record *record)
{
    struct cursor cursor = cursor_over(record->payload);
    /* A match has a length there, counted down from the greatest number. */
    if (record->key.minor > UINT32_MAX)
        return take_match(links, cursor, (uint32_t)record->key.major);
    take_stored(links, cursor, record->key);
    return true;
}

void early_links_free(struct early_links *links)
{
    free(links->unmatched.items);
    free(links->ends.items);
}
