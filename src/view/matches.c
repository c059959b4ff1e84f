#include "view/matches.h"

#include "query/abandon.h"
#include "query/name_search.h"

#define SMALL_LANE_SPANS 256
#define BLOCKS_BETWEEN_WATCHES 4
#define FIRST_REACH_NS 1000
#define REACH_FACTOR 4
/* A page ends here even if it is empty, so that a rare name does not hold the server up. */
#define PAGE_SCANNED_MAX 2000000

struct lane_search {
    struct matcher *matcher;
    struct time_range range;
    void *context;
    void (*visit)(struct lane_search *search, const struct found_span *found);
    /* Gets a block that lies within the range, and whose matches the index has counted. If it can do with
     * that, it says so, and the block is not read. */
    bool (*take_whole)(struct lane_search *search, const struct searched_block *block);
    int64_t done_until_ns; /* they may set it: the lane's spans that end before are of no more interest */
};

static void search_block(struct lane_search *search, const struct block_search *blocks,
                         const struct searched_block *block)
{
    uint64_t index = block->first;
    if (block->start_ns < search->range.from_ns)
        index = reader_lane_seek(search->matcher->reader, blocks->lane, search->range.from_ns);
    struct candidates read = block_search_read(blocks, block, index);
    for (size_t i = 0; i < read.count && search->done_until_ns <= block->end_ns; i++) {
        const struct span *span = &read.spans[i];
        if (span->start_ns >= search->range.to_ns)
            return;
        if (span->end_ns < search->done_until_ns || !matcher_accepts_name(search->matcher, span))
            continue;
        struct found_span found = {.span = *span,
                                   .ref = {.lane = blocks->lane->key, .index = candidate_index(&read, i)}};
        if (matcher_accepts(search->matcher, &found))
            search->visit(search, &found);
        /* A filter reads other blocks, for which this one may have left the cache. */
        if (search->matcher->selection->filter && !read.indexes)
            read = block_search_read(blocks, block, index);
    }
}

/* Visits a lane's matches in a range, in order. Pictures, counts and steps all search through this. */
static void search_lane(struct lane_search search, const struct lane *lane)
{
    struct time_range range = search.range;
    if (lane->start_ns >= range.to_ns || lane->end_ns < range.from_ns)
        return;
    struct block_search blocks = block_search_start(search.matcher, lane, range);
    size_t blocks_read = 0;
    for (struct searched_block block; block_search_next(&blocks, &block);) {
        bool is_counted =
            block.matches != MATCHES_UNKNOWN && block.start_ns >= range.from_ns && block.end_ns < range.to_ns;
        if (block.end_ns < search.done_until_ns || (is_counted && search.take_whole(&search, &block)))
            continue;
        search_block(&search, &blocks, &block);
        if (++blocks_read % BLOCKS_BETWEEN_WATCHES == 0 && reader_is_abandoned(search.matcher->reader))
            return;
    }
}

static void search_all(struct lane_search search)
{
    struct lane_list lanes = reader_lanes(search.matcher->reader);
    for (size_t i = 0; i < lanes.count; i++) {
        if (lanes.items[i].count > SMALL_LANE_SPANS && reader_is_abandoned(search.matcher->reader))
            return;
        search_lane(search, &lanes.items[i]);
    }
}

static bool is_in_one_bin(const struct bin_row *row, const struct searched_block *block)
{
    return bin_row_index(row, block->start_ns) == bin_row_index(row, block->end_ns);
}

struct lighting {
    const struct bin_row *row;
    bool *matches;
};

static void light_time(struct lane_search *search, int64_t start_ns, int64_t end_ns)
{
    const struct lighting *lighting = search->context;
    const struct bin_row *row = lighting->row;
    int64_t first_ns = MAX_OF(start_ns, row->range.from_ns);
    size_t last = bin_row_index(row, MAX_OF(first_ns, MIN_OF(end_ns, row->range.to_ns) - 1));
    for (size_t bin = bin_row_index(row, first_ns); bin <= last; bin++)
        lighting->matches[bin] = true;
    search->done_until_ns = bin_row_edge(row, last + 1);
}

static void light(struct lane_search *search, const struct found_span *found)
{
    light_time(search, found->span.start_ns, found->span.end_ns);
}

static bool light_block(struct lane_search *search, const struct searched_block *block)
{
    if (!is_in_one_bin(((const struct lighting *)search->context)->row, block))
        return false;
    light_time(search, block->start_ns, block->end_ns);
    return true;
}

void matches_in_bins(struct matcher *search, const struct lane *lane, const struct bin_row *row, bool *matches)
{
    search_lane((struct lane_search){.matcher = search,
                                     .range = row->range,
                                     .context = &(struct lighting){.row = row, .matches = matches},
                                     .visit = light,
                                     .take_whole = light_block},
                lane);
}

bool matches_in_page(struct trace_reader *reader, const struct selection *selection, struct page_start *page,
                     match_visitor *visit, void *context)
{
    const struct page_start first = *page;
    struct time_range range = {MAX_OF(selection->range.from_ns, first.start_ns), selection->range.to_ns};
    struct span_cursor *cursor = span_cursor_new(reader, range, selection->kinds);
    struct matcher *search = matcher_new(reader, selection);
    span_cursor_search(cursor, search);
    span_cursor_add_all(cursor);
    const struct found_span *found;
    bool has_room = true;
    page->skip = 0;
    for (size_t listed = 0, scanned = 0; (found = span_cursor_next_wanted(cursor));) {
        bool starts_later = found->span.start_ns != page->start_ns;
        if (starts_later)
            *page = (struct page_start){.start_ns = found->span.start_ns};
        if (page->start_ns < first.start_ns)
            continue;
        if (!has_room || (scanned++ >= PAGE_SCANNED_MAX && starts_later))
            break;
        /* Only matches count, since which other spans the cursor gives depends on where it began. */
        if (!matcher_accepts(search, found))
            continue;
        if (page->skip++ >= first.skip || page->start_ns > first.start_ns)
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

static void count_match(struct lane_search *search, const struct found_span *found)
{
    struct counting *counting = search->context;
    counting
        ->counts[bin_row_index(counting->row, MAX_OF(found->span.start_ns, counting->row->range.from_ns))]++;
    counting->tally.count++;
    counting->tally.before += compare_places(match_place_of(found), counting->place) < 0;
}

static bool count_block(struct lane_search *search, const struct searched_block *block)
{
    struct counting *counting = search->context;
    bool is_before = block->end_ns < counting->place.start_ns;
    if (!is_in_one_bin(counting->row, block) || (!is_before && block->start_ns <= counting->place.start_ns))
        return false;
    counting->counts[bin_row_index(counting->row, block->start_ns)] += block->matches;
    counting->tally.count += block->matches;
    counting->tally.before += is_before ? block->matches : 0;
    return true;
}

struct match_tally matches_count(struct matcher *search, const struct bin_row *row, struct match_place place,
                                 uint64_t *counts)
{
    struct counting counting = {.row = row, .place = place, .counts = counts};
    search_all((struct lane_search){.matcher = search,
                                    .range = row->range,
                                    .context = &counting,
                                    .visit = count_match,
                                    .take_whole = count_block});
    return counting.tally;
}

struct stepping {
    struct match_place from, nearest;
    int direction; /* 1 or -1 */
    bool has_found;
};

static void keep_nearest(struct lane_search *search, const struct found_span *found)
{
    struct stepping *stepping = search->context;
    struct match_place place = match_place_of(found);
    if (compare_places(place, stepping->from) * stepping->direction > 0 &&
        (!stepping->has_found || compare_places(place, stepping->nearest) * stepping->direction < 0)) {
        stepping->nearest = place;
        stepping->has_found = true;
    }
}

/* Whether all its matches are farther than one that is known. */
static bool is_too_far(struct lane_search *search, const struct searched_block *block)
{
    const struct stepping *stepping = search->context;
    return stepping->has_found && (stepping->direction > 0 ? block->start_ns > stepping->nearest.start_ns
                                                           : block->end_ns < stepping->nearest.start_ns);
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
        search_all((struct lane_search){.matcher = search,
                                        .range = window,
                                        .context = stepping,
                                        .visit = keep_nearest,
                                        .take_whole = is_too_far});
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
