/* What the index of names (store/name_index.h) says of a search, block by block. */
#pragma once
#include "query/selection.h"

#define MATCHES_UNKNOWN UINT32_MAX

/* One of a lane's blocks of spans. */
struct searched_block {
    uint64_t first, count;
    int64_t start_ns, end_ns; /* of its first span, and of its last */
    /* How many of its spans the matcher accepts. It is unknown if only they can tell. */
    uint32_t matches;
};

/* Goes through the blocks of a lane that are in a range and may have a match. It reads no spans. */
struct block_search {
    struct matcher *matcher;
    const struct lane *lane;
    int64_t to_ns;
    size_t entry;
};

struct block_search block_search_start(struct matcher *matcher, const struct lane *lane,
                                       struct time_range range);
bool block_search_next(struct block_search *search, struct searched_block *block);

/* Lets a cursor pass over the blocks that have no match. Call it before the first span_cursor_next. */
void span_cursor_search(struct span_cursor *cursor, struct matcher *matcher);

/* For that: as reader_borrow_spans, but it may leave out spans that are no match, or start at `to_ns` or later.
 */
size_t reader_borrow_matches(struct matcher *matcher, const struct lane *lane, uint64_t *index, int64_t to_ns,
                             const struct span **spans);
