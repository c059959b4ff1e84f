/* The order in which one side's links are stored: by the span on that side, then by type, and then by the span
 * on the other. It does not depend on when a link was made. */
#pragma once
#include "base/heap.h"
#include "base/memory.h"
#include "model/catalog.h"
#include "model/link.h"

#define LINK_INDEX_BITS 38
#define LINK_FAR_DEPTH_BITS 4
#define LINK_TRACK_BITS 20

_Static_assert(TRACKS_MAX < 1 << LINK_TRACK_BITS && LINK_TYPE_COUNT <= 4, "a link's far end fits in one key");

static inline struct sort_key link_order(struct span_ref near, struct span_ref far, uint32_t type)
{
    uint64_t far_lane = ((uint64_t)type << LINK_TRACK_BITS | lane_track(far.lane)) << LINK_FAR_DEPTH_BITS |
                        MIN_OF(lane_depth(far.lane), (1U << LINK_FAR_DEPTH_BITS) - 1);
    return (struct sort_key){.major = lane_track(near.lane),
                             .middle = (uint64_t)lane_depth(near.lane) << LINK_INDEX_BITS | near.index,
                             .minor = far_lane << LINK_INDEX_BITS | far.index};
}

static inline struct span_ref link_order_near(struct sort_key key)
{
    return (struct span_ref){.lane = lane_key((uint32_t)key.major, (uint32_t)(key.middle >> LINK_INDEX_BITS)),
                             .index = key.middle & ((UINT64_C(1) << LINK_INDEX_BITS) - 1)};
}
