#include "ingest/packed_event.h"

void link_end_pack(struct buffer *out, const struct link_end *end)
{
    char *at = buffer_reserve(out, 5 * VARINT_MAX_BYTES);
    *at++ = (char)link_end_pack_class(end);
    at = varint_write(at, end->scope);
    at = varint_write(at, end->id);
    at = varint_write(at, end->name);
    out->size = (size_t)(varint_write(at, (uint64_t)end->offset_ns) - out->data);
}

static inline void link_end_unpack(struct cursor *cursor, struct link_end *end)
{
    *end = link_end_unpack_class((uint8_t)cursor_varint(cursor));
    end->scope = (uint32_t)cursor_varint(cursor);
    end->id = cursor_varint(cursor);
    end->name = (uint32_t)cursor_varint(cursor);
    end->offset_ns = (int64_t)cursor_varint(cursor);
}

void link_point_pack(struct buffer *out, const struct link_point *point)
{
    buffer_put_varint(out, (uint64_t)point->slack_ns);
    buffer_put_varint(out, point->binds_next);
    buffer_put_varint(out, point->optional);
    link_end_pack(out, &point->end);
}

struct link_point link_point_unpack(struct cursor *cursor, uint32_t track, int64_t latest_ns)
{
    struct link_point point = {.track = track, .time_ns = latest_ns - (int64_t)cursor_varint(cursor)};
    point.binds_next = cursor_varint(cursor);
    point.optional = cursor_varint(cursor);
    link_end_unpack(cursor, &point.end);
    return point;
}

void event_pack(struct buffer *out, const struct sink_event *event)
{
    const struct span *span = &event->span;
    char *at = buffer_reserve(out, 7 * VARINT_MAX_BYTES);
    at = varint_write(at, (uint64_t)span_duration(span));
    at = varint_write(at, span_pack_class(span));
    at = varint_write(at, span_pack_meaning(span));
    at = varint_write(at, span->name);
    at = varint_write(at, span->category);
    at = varint_write(at, zigzag_encode(span->amount));
    out->size = (size_t)(varint_write(at, event->link_count) - out->data);
    for (size_t i = 0; i < event->link_count; i++)
        link_end_pack(out, &event->links[i]);
    buffer_put_slice(out, event->args);
}

void event_unpack_into(struct sink_event *event, struct slice payload, uint32_t track, int64_t start_ns,
                       link_end_list *links)
{
    struct cursor cursor = cursor_over(payload);
    struct span *span = &event->span;
    *span = (struct span){
        .start_ns = start_ns, .end_ns = start_ns + (int64_t)cursor_varint(&cursor), .track = track};
    span_unpack_class(span, cursor_varint(&cursor));
    span_unpack_meaning(span, cursor_varint(&cursor));
    span->name = (uint32_t)cursor_varint(&cursor);
    span->category = (uint32_t)cursor_varint(&cursor);
    span->amount = cursor_signed(&cursor);
    links->count = 0;
    for (uint64_t count = cursor_varint(&cursor); count > 0; count--)
        link_end_unpack(&cursor, ARRAY_PUSH(*links));
    event->args = cursor_rest(&cursor);
    event->links = links->items;
    event->link_count = links->count;
}

struct sink_event event_unpack(struct cursor *cursor, uint32_t track, int64_t start_ns, link_end_list *links)
{
    struct sink_event event = {0};
    event_unpack_into(&event, cursor_rest(cursor), track, start_ns, links);
    return event;
}
