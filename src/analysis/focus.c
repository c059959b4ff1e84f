#include "analysis/focus.h"

#include "query/sweep.h"

/* A gap is cut away with what lies beyond it if it is this long, fills over half of the picture, and has at
 * most a third of the operations on its far side. */
#define LONG_GAP_NS (NS_PER_SECOND / 10)
#define CUTS_MAX 4
#define MARGIN_DIVISOR 50

struct gap_search {
    uint64_t operations, operations_before;
    struct time_range longest;
};

static void count_operation(void *context, const struct span *span)
{
    (void)span;
    ((struct gap_search *)context)->operations++;
}

static void weigh_gap(struct gap_search *search, struct time_range piece, const struct running *running)
{
    if (running_total(running) == 0 &&
        piece.to_ns - piece.from_ns > search->longest.to_ns - search->longest.from_ns) {
        search->longest = piece;
        search->operations_before = search->operations;
    }
}

static bool cut_longest_gap(struct store *store, struct focus *focus)
{
    struct gap_search search = {0};
    struct span_cursor *operations = span_cursor_new(store, focus->range, KINDS_OPERATIONS);
    for (uint32_t track = 0; track < store->catalog.tracks.count; track++)
        if (store->catalog.tracks.items[track].type == TRACK_STREAM)
            span_cursor_add_track(operations, track);
    struct sweep sweep = sweep_open(operations, focus->range);
    sweep.on_operation = count_operation;
    sweep.context = &search;
    for (struct time_range piece; sweep_next(&sweep, &piece);)
        weigh_gap(&search, piece, &sweep.running);
    sweep_close(&sweep);

    int64_t gap_ns = search.longest.to_ns - search.longest.from_ns;
    uint64_t after = search.operations - search.operations_before,
             fewer = MIN_OF(search.operations_before, after);
    if (gap_ns < LONG_GAP_NS || gap_ns <= (focus->range.to_ns - focus->range.from_ns) / 2 ||
        fewer > search.operations / 3)
        return false;
    if (fewer == after)
        focus->range.to_ns = search.longest.from_ns + 1;
    else
        focus->range.from_ns = search.longest.to_ns;
    focus->operations_left_out += fewer;
    return true;
}

struct time_range focus_whole(const struct store *store)
{
    struct time_range whole = query_extent(store, UINT32_MAX);
    whole.to_ns++;
    return whole;
}

struct focus focus_on_gpu(struct store *store)
{
    struct time_range whole = focus_whole(store);
    struct focus focus = {query_extent(store, 1U << TRACK_STREAM), 0};
    if (focus.range.to_ns++ == 0)
        return (struct focus){whole, 0};
    for (int cuts = 0; cuts < CUTS_MAX && cut_longest_gap(store, &focus);)
        cuts++;
    /* A little before, for the calls that launched the first operations. */
    int64_t margin_ns = (focus.range.to_ns - focus.range.from_ns) / MARGIN_DIVISOR;
    focus.range.from_ns = MAX_OF(focus.range.from_ns - margin_ns, whole.from_ns);
    return focus;
}
