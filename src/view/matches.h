/* A search as a picture shows it, and as a list does. */
#pragma once
#include "model/bin.h"
#include "query/selection.h"

/* Sets `matches[i]` for each bin of the row that holds part of a matching span. A bin needs one match, so the
 * rest of its spans are passed over unread: a common name costs a search for each bin. Every search here also
 * passes over the blocks in which the index of names has no match. */
void matches_in_bins(struct matcher *search, const struct lane *lane, const struct bin_row *row, bool *matches);

#define PAGE_SPANS_MAX 200

/* A page is named by its first span's start, and by how many matches with that start came before it. */
struct page_start {
    int64_t start_ns, skip;
};

/* Returns whether the page has room for more. */
typedef bool match_visitor(void *context, const struct found_span *found);

/* Visits one page of matches in order of start. If more spans follow, it moves *page to them and returns true.
 */
bool matches_in_page(struct trace_reader *reader, const struct selection *selection, struct page_start *page,
                     match_visitor *visit, void *context);

/* The rest is of the search's whole range, in which matches are in order of start, then of lane and index. */

struct match_place {
    int64_t start_ns;
    struct span_ref ref;
};

static inline struct match_place match_place_of(const struct found_span *found)
{
    return (struct match_place){.start_ns = found->span.start_ns, .ref = found->ref};
}

/* After all that starts before a moment, and before all that starts then or later. */
static inline struct match_place match_place_at(int64_t time_ns)
{
    return (struct match_place){.start_ns = time_ns - 1, .ref = {UINT64_MAX, UINT64_MAX}};
}

struct match_tally {
    uint64_t count;
    uint64_t before; /* of those, how many come before the place that was given */
};

/* Adds each match to `counts`, at the bin of the row in which it starts. For a name alone, it reads the spans
 * only of blocks that cross the edge of a bin. */
struct match_tally matches_count(struct matcher *search, const struct bin_row *row, struct match_place place,
                                 uint64_t *counts);

/* The nearest match after a place, or before it, going round at the range's end. False if there is no match.
 * It costs a few times the spans that lie between the two. */
bool matches_find_next(struct matcher *search, struct match_place from, bool goes_back,
                       struct match_place *next);
