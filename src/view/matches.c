#include "view/matches.h"

#include "query/abandon.h"

#define SPANS_AT_ONCE 256
#define BATCHES_BETWEEN_WATCHES 64
#define FIRST_REACH_NS 1000
#define REACH_FACTOR 4
/* A page ends here even if it is empty, so that a rare name does not hold the server up. */
#define PAGE_SCANNED_MAX 2000000

/* Gives a time: the lane's spans that end before it are of no more interest. */
typedef int64_t lane_visitor(void *context, const struct found_span *found);

/* Visits a lane's matches in a range, in order. Pictures, counts and steps all search through this. */
static void search_lane(struct matcher *search, const struct lane *lane, struct time_range range,
                        lane_visitor *visit, void *context)
{
    struct trace_reader *reader = search->reader;
    if (lane->start_ns >= range.to_ns || lane->end_ns < range.from_ns)
        return;
    struct span spans[SPANS_AT_ONCE];
    uint64_t index = reader_lane_seek(reader, lane, range.from_ns);
    int64_t done_until_ns = INT64_MIN;
    for (size_t count, batches = 1; (count = reader_lane_spans(reader, lane, &index, spans, SPANS_AT_ONCE));
         batches++) {
        for (size_t i = 0; i < count; i++) {
            struct found_span found = {.span = spans[i], .ref = {.lane = lane->key, .index = index + i}};
            if (found.span.start_ns >= range.to_ns)
                return;
            if (found.span.end_ns >= done_until_ns && matcher_accepts(search, &found))
                done_until_ns = visit(context, &found);
        }
        if (batches % BATCHES_BETWEEN_WATCHES == 0 && reader_is_abandoned(reader))
            return;
        index += count;
        if (spans[count - 1].end_ns < done_until_ns)
            index = MAX_OF(index, reader_lane_seek(reader, lane, done_until_ns));
    }
}

static void search_all(struct matcher *search, struct time_range range, lane_visitor *visit, void *context)
{
    struct lane_list lanes = reader_lanes(search->reader);
    for (size_t i = 0; i < lanes.count; i++) {
        if (lanes.items[i].count > SPANS_AT_ONCE && reader_is_abandoned(search->reader))
            return;
        search_lane(search, &lanes.items[i], range, visit, context);
    }
}

struct lighting {
    const struct bin_row *row;
    bool *matches;
};

static int64_t light(void *context, const struct found_span *found)
{
    const struct lighting *lighting = context;
    const struct bin_row *row = lighting->row;
    int64_t first_ns = MAX_OF(found->span.start_ns, row->range.from_ns);
    size_t last = bin_row_index(row, MAX_OF(first_ns, MIN_OF(found->span.end_ns, row->range.to_ns) - 1));
    for (size_t bin = bin_row_index(row, first_ns); bin <= last; bin++)
        lighting->matches[bin] = true;
    return bin_row_edge(row, last + 1);
}

void matches_in_bins(struct matcher *search, const struct lane *lane, const struct bin_row *row, bool *matches)
{
    search_lane(search, lane, row->range, light, &(struct lighting){.row = row, .matches = matches});
}

bool matches_in_page(struct trace_reader *reader, const struct selection *selection, struct page_start *page,
                     match_visitor *visit, void *context)
{
    const struct page_start first = *page;
    struct time_range range = {MAX_OF(selection->range.from_ns, first.start_ns), selection->range.to_ns};
    struct span_cursor *cursor = span_cursor_new(reader, range, selection->kinds);
    struct matcher *search = matcher_new(reader, selection);
    span_cursor_add_all(cursor);
    const struct found_span *found;
    bool has_room = true;
    page->skip = 0;
    for (size_t listed = 0, scanned = 0; (found = span_cursor_next_wanted(cursor)); page->skip++) {
        if (found->span.start_ns != page->start_ns)
            *page = (struct page_start){.start_ns = found->span.start_ns};
        if (page->start_ns < first.start_ns || (page->start_ns == first.start_ns && page->skip < first.skip))
            continue;
        if (!has_room || scanned++ == PAGE_SCANNED_MAX)
            break;
        if (matcher_accepts(search, found))
            has_room = visit(context, found) && ++listed < PAGE_SPANS_MAX;
    }
    bool has_more = found;
    matcher_free(search);
    span_cursor_free(cursor);
    return has_more;
}

static int compare_places(struct match_place a, struct match_place b)
{
    return a.start_ns != b.start_ns   ? COMPARE(a.start_ns, b.start_ns)
           : a.ref.lane != b.ref.lane ? COMPARE(a.ref.lane, b.ref.lane)
                                      : COMPARE(a.ref.index, b.ref.index);
}

struct counting {
    const struct bin_row *row;
    struct match_place place;
    uint64_t *counts;
    struct match_tally tally;
};

static int64_t count_match(void *context, const struct found_span *found)
{
    struct counting *counting = context;
    counting
        ->counts[bin_row_index(counting->row, MAX_OF(found->span.start_ns, counting->row->range.from_ns))]++;
    counting->tally.count++;
    counting->tally.before += compare_places(match_place_of(found), counting->place) < 0;
    return INT64_MIN;
}

struct match_tally matches_count(struct matcher *search, const struct bin_row *row, struct match_place place,
                                 uint64_t *counts)
{
    struct counting counting = {.row = row, .place = place, .counts = counts};
    search_all(search, row->range, count_match, &counting);
    return counting.tally;
}

struct stepping {
    struct match_place from, nearest;
    int direction; /* 1 or -1 */
    bool has_found;
};

static int64_t keep_nearest(void *context, const struct found_span *found)
{
    struct stepping *stepping = context;
    struct match_place place = match_place_of(found);
    if (compare_places(place, stepping->from) * stepping->direction > 0 &&
        (!stepping->has_found || compare_places(place, stepping->nearest) * stepping->direction < 0)) {
        stepping->nearest = place;
        stepping->has_found = true;
    }
    return INT64_MIN;
}

/* Searches ever further from the place. A match that reaches into the window from before it may not be the
 * nearest, as a shorter one may have started later. */
static bool step_to_end(struct matcher *search, struct stepping *stepping)
{
    struct time_range range = search->selection->range;
    int64_t at_ns = MIN_OF(MAX_OF(stepping->from.start_ns, range.from_ns), range.to_ns - 1);
    bool goes_back = stepping->direction < 0;
    for (int64_t ns = FIRST_REACH_NS; !reader_is_abandoned(search->reader);
         ns = MIN_OF(ns, TIME_LIMIT_NS / REACH_FACTOR) * REACH_FACTOR) {
        struct time_range window = {at_ns - (goes_back ? MIN_OF(ns, at_ns - range.from_ns) : 0),
                                    at_ns + (goes_back ? 1 : MIN_OF(ns, range.to_ns - at_ns))};
        search_all(search, window, keep_nearest, stepping);
        if ((goes_back ? window.from_ns == range.from_ns : window.to_ns == range.to_ns) ||
            (stepping->has_found && (!goes_back || stepping->nearest.start_ns >= window.from_ns)))
            break;
    }
    return stepping->has_found;
}

bool matches_find_next(struct matcher *search, struct match_place from, bool goes_back,
                       struct match_place *next)
{
    struct stepping stepping = {.from = from, .direction = goes_back ? -1 : 1};
    if (!step_to_end(search, &stepping)) {
        stepping.from = match_place_at(goes_back ? TIME_LIMIT_NS : 0);
        step_to_end(search, &stepping);
    }
    *next = stepping.nearest;
    return stepping.has_found;
}
