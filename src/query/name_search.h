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

/* For that: the first span from `index` on whose block may have a match, or else the lane's count. */
uint64_t block_search_skip(struct matcher *matcher, const struct lane *lane, uint64_t index, int64_t to_ns);
