/* An event as a sorter's payload. Its track and start are in the key. */
#pragma once
#include "ingest/sink.h"

typedef ARRAY(struct link_end) link_end_list;

_Static_assert(LINK_TYPE_COUNT <= 8, "a link's type has three bits here");

/* An end's type, role and flags, as a varint of one byte. */
static inline uint8_t link_end_pack_class(const struct link_end *end)
{
    return (uint8_t)(end->type << 4 | end->role << 2 | end->restated << 1 | end->in_time_order);
}

static inline struct link_end link_end_unpack_class(uint8_t packed)
{
    return (struct link_end){
        .type = packed >> 4, .role = packed >> 2 & 3, .restated = packed & 2, .in_time_order = packed & 1};
}

void link_end_pack(struct buffer *out, const struct link_end *end);

/* Its key has its latest time, which is the given one and the slack. */
void link_point_pack(struct buffer *out, const struct link_point *point);
struct link_point link_point_unpack(struct cursor *cursor, uint32_t track, int64_t latest_ns);

void event_pack(struct buffer *out, const struct sink_event *event);

/* The event borrows from `cursor`'s bytes and from `links`. */
struct sink_event event_unpack(struct cursor *cursor, uint32_t track, int64_t start_ns, link_end_list *links);

/* The same in place, for the loop that every event passes: copying a struct that was just filled is slow. */
void event_unpack_into(struct sink_event *event, struct slice payload, uint32_t track, int64_t start_ns,
                       link_end_list *links);
