#include "view/recurring.h"

#include "query/totals.h"

struct tally {
    struct name_totals *names;
    enum span_kind kind;
};

static void add_names(void *context, const struct span_total *totals, size_t count, struct time_range time)
{
    (void)time;
    struct tally *tally = context;
    for (size_t i = 0; i < count; i++) {
        struct span_total some = totals[i];
        if (some.like.kind == KIND_MARK) /* which has no time to rank by */
            some.ns = (int64_t)some.count;
        if (some.like.kind == tally->kind)
            name_totals_add(tally->names, GROUP_REGIONS, &some);
    }
}

static struct name_ranking top_names(struct trace_reader *reader, uint32_t track_types, enum span_kind kind,
                                     size_t most, struct error *error)
{
    struct tally tally = {.names = name_totals_new(reader, error), .kind = kind};
    struct lane_list lanes = reader_lanes(reader);
    for (const struct lane *lane = lanes.items; lane < lanes.items + lanes.count; lane++)
        if (track_types & 1U << reader_catalog(reader)->tracks.items[lane_track(lane->key)].type)
            query_lane_totals(reader, lane, ALL_TIME, add_names, &tally);
    struct name_ranking rankings[GROUP_COUNT] = {0};
    name_totals_finish(tally.names, most, rankings);
    return rankings[GROUP_REGIONS];
}

struct name_ranking ring_owners(struct trace_reader *reader, size_t most, struct error *error)
{
    return top_names(reader, 1U << TRACK_RING, KIND_JOB, most, error);
}

struct name_ranking frame_markers(struct trace_reader *reader, enum span_kind kind, size_t most,
                                  struct error *error)
{
    return top_names(reader, 1U << TRACK_THREAD | 1U << TRACK_ASYNC, kind, most, error);
}
