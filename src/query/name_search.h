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
    size_t entry;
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

/* Spans of one lane, in order. They last until the reader next reads spans or arguments. */
struct candidates {
    const struct span *spans;
    size_t count;
    const uint64_t *indexes; /* of each; NULL if they are neighbours, from `first` on */
    uint64_t first;
    uint64_t after; /* the index at which their last block ends */
};

static inline uint64_t candidate_index(const struct candidates *candidates, size_t i)
{
    return candidates->indexes ? candidates->indexes[i] : candidates->first + i;
}

/* The spans of a block from the one at `from` on, less some that are no match. */
struct candidates block_search_read(const struct block_search *search, const struct searched_block *block,
                                    uint64_t from);

/* Lets a cursor pass over the blocks that have no match. Call it before the first span_cursor_next. */
void span_cursor_search(struct span_cursor *cursor, struct matcher *matcher);

/* For that: the next ones from `from` on, in blocks that start before `to_ns`. Where matches are rare, it reads
 * on until it has about `wanted`. */
struct candidates next_candidates(struct matcher *matcher, const struct lane *lane, uint64_t from,
                                  int64_t to_ns, size_t wanted);
