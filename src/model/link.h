/* Links join two spans: a call to the work that it launched, an operation to one that waited for it. */
#pragma once
#include <stdint.h>

enum link_type {
    LINK_LAUNCH,
    LINK_WAIT,
    LINK_FLOW,    /* whatever else the source draws an arrow for */
    LINK_MESSAGE, /* from a send to its receive, or from the rank that a collective waited for to the others */
    LINK_TYPE_COUNT,
};

/* Where a span lies in a store: its lane, and its place in that lane. */
struct span_ref {
    uint64_t lane, index;
};

static inline uint64_t lane_key(uint32_t track, uint32_t depth)
{
    return (uint64_t)track << 32 | depth;
}

static inline uint32_t lane_track(uint64_t lane)
{
    return (uint32_t)(lane >> 32);
}

static inline uint32_t lane_depth(uint64_t lane)
{
    return (uint32_t)lane;
}

enum link_side {
    LINK_FROM,
    LINK_TO,
};

struct link {
    struct span_ref ends[2]; /* by enum link_side */
    int64_t offsets_ns[2];   /* where the arrow touches each span, from that span's start */
    uint32_t name;           /* a string id */
    uint32_t type;
};

extern const char *const link_type_names[LINK_TYPE_COUNT];
