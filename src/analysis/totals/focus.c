#include "analysis/totals/focus.h"

#include "query/spans.h"

/* A gap is cut away with what lies beyond it if it is this long, fills over half of the picture, and has at
 * most a third of the operations on its far side. */
#define LONG_GAP_NS (NS_PER_SECOND / 10)
#define CUTS_MAX 4

struct gap_search {
    uint64_t operations, operations_before;
    struct time_range longest;
};

/* A gap that fills over half of a range holds its middle. */
static struct gap_search gap_in_middle(struct trace_reader *reader, struct time_range range)
{
    int64_t middle_ns = range.from_ns + (range.to_ns - range.from_ns) / 2;
    struct gap_search search = {.longest = {range.from_ns, range.to_ns}};
    for (size_t i = 0; i < reader_lanes(reader).count; i++) {
        const struct lane *lane = &reader_lanes(reader).items[i];
        if (reader_catalog(reader)->tracks.items[lane_track(lane->key)].type != TRACK_STREAM)
            continue;
        uint64_t first = reader_lane_seek(reader, lane, range.from_ns),
                 next = reader_lane_seek(reader, lane, middle_ns);
        struct span span;
        search.operations += query_lane_count(reader, lane, range);
        search.operations_before += next - first;
        if (next > first && reader_span(reader, (struct span_ref){lane->key, next - 1}, &span))
            search.longest.from_ns = MAX_OF(search.longest.from_ns, span.end_ns);
        if (reader_span(reader, (struct span_ref){lane->key, next}, &span))
            search.longest.to_ns = MIN_OF(search.longest.to_ns, span.start_ns);
    }
    return search;
}

static bool cut_longest_gap(struct trace_reader *reader, struct focus *focus)
{
    struct gap_search search = gap_in_middle(reader, focus->range);
    int64_t gap_ns = search.longest.to_ns - search.longest.from_ns;
    uint64_t after = search.operations - search.operations_before,
             fewer = MIN_OF(search.operations_before, after);
    if (fewer == 0 || gap_ns < LONG_GAP_NS || gap_ns <= (focus->range.to_ns - focus->range.from_ns) / 2 ||
        fewer > search.operations / 3)
        return false;
    if (fewer == after)
        focus->range.to_ns = search.longest.from_ns + 1;
    else
        focus->range.from_ns = search.longest.to_ns;
    focus->operations_left_out += fewer;
    return true;
}

struct time_range focus_whole(const struct trace_reader *reader)
{
    struct time_range whole = query_extent(reader, UINT32_MAX);
    whole.to_ns++;
    return whole;
}

struct focus focus_on_gpu(struct trace_reader *reader)
{
    struct time_range whole = focus_whole(reader);
    struct focus focus = {.range = query_extent(reader, 1U << TRACK_STREAM)};
    if (focus.range.to_ns++ == 0)
        return (struct focus){.range = whole};
    for (int cuts = 0; cuts < CUTS_MAX && cut_longest_gap(reader, &focus);)
        cuts++;
    /* A little before, for the calls that launched the first operations. */
    int64_t margin_ns = (focus.range.to_ns - focus.range.from_ns) / FOCUS_MARGIN_DIVISOR;
    focus.range.from_ns = MAX_OF(focus.range.from_ns - margin_ns, whole.from_ns);
    return focus;
}
