#include "view/offers.h"

#include "model/roles.h"
#include "query/allocations.h"
#include "query/totals.h"

const char *const offer_names[OFFER_COUNT] = {[OFFER_GPU] = "gpu",
                                              [OFFER_HOST] = "host",
                                              [OFFER_SAMPLES] = "samples",
                                              [OFFER_MEMORY] = "memory",
                                              [OFFER_COLLECTIVES] = "collectives"};

struct search {
    struct trace_reader *reader;
    uint32_t track;
    struct offers offers;
};

static void notice(void *context, const struct span_total *totals, size_t count, struct time_range time)
{
    struct search *search = context;
    enum track_type type = reader_catalog(search->reader)->tracks.items[search->track].type;
    bool *has = search->offers.has;
    (void)time;
    for (size_t i = 0; i < count; i++) {
        struct span span = totals[i].like;
        span.track = search->track;
        has[OFFER_GPU] |= type == TRACK_STREAM && kind_is_operation(span.kind);
        has[OFFER_HOST] |= (type == TRACK_THREAD || type == TRACK_ASYNC) && span.kind != KIND_MARK;
        has[OFFER_MEMORY] |= span.kind == KIND_MARK && query_allocation_flags(search->reader, &span);
        has[OFFER_COLLECTIVES] |= span_exchange(&span) == SPAN_COLLECTIVE || span.role == CALL_COLLECTIVE;
    }
}

struct offers offers_find(struct trace_reader *reader)
{
    struct search search = {.reader = reader};
    struct lane_list lanes = reader_lanes(reader);
    for (const struct lane *lane = lanes.items; lane < lanes.items + lanes.count; lane++) {
        search.track = lane_track(lane->key);
        enum track_type type = reader_catalog(reader)->tracks.items[search.track].type;
        search.offers.has[OFFER_SAMPLES] |= type == TRACK_SAMPLES;
        if (type == TRACK_STREAM || type == TRACK_THREAD || type == TRACK_ASYNC || type == TRACK_DEVICE_SIDE)
            query_lane_totals(reader, lane, ALL_TIME, notice, &search);
    }
    return search.offers;
}
