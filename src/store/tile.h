/* Zooming reads tiles, not spans. A tile is TILE_BINS bins of one lane, each 2^level ns wide; tile `index`
 * starts at index << (level + TILE_SHIFT). Only tiles that cover many spans are stored: the rest are cheap
 * to compute from at most two blocks. */
#pragma once
#include "model/span.h"
#include "store/blocks.h"

#define TILE_SHIFT 8
#define TILE_BINS (1 << TILE_SHIFT)
#define TILE_LEVEL_MAX (63 - TILE_SHIFT)
/* A tile is stored when its time holds parts of at least this many blocks. */
#define TILE_MIN_BLOCKS 3

struct bin {
    int64_t busy_ns;
    uint64_t count;     /* of spans that start in it */
    int64_t longest_ns; /* the longest piece of a span in it, and what that span is: */
    uint32_t name;
    uint8_t kind, flags, direction;
};

static inline bool bin_is_empty(const struct bin *bin)
{
    return bin->busy_ns == 0 && bin->count == 0;
}

/* Adds a neighbouring or smaller bin to `into`. */
void bin_merge(struct bin *into, const struct bin *part);

/* Equal bins over a range, to within a nanosecond where it does not divide. */
struct bin_row {
    struct time_range range;
    size_t count;
    struct bin *bins;
};

/* The start of bin `index`; `count` gives the end of the last. */
int64_t bin_row_edge(const struct bin_row *row, size_t index);
size_t bin_row_index(const struct bin_row *row, int64_t time_ns);

/* Adds the part of a span that is in `clip`, which lies within the row's range. Time before `covered_ns` is
 * already counted as busy, by a span that this one overlaps. */
void bin_row_add(struct bin_row *row, const struct span *span, struct time_range clip, int64_t covered_ns);

static inline uint64_t tile_key(unsigned level, uint64_t index)
{
    return level * (UINT64_C(1) << 56) + index;
}

struct time_range tile_range(unsigned level, uint64_t index);

/* The lowest level at which tile 0 covers all up to and including `end_ns`. */
unsigned tile_top_level(int64_t end_ns);

/* Adds a tile of the level below to the first (0) or second (1) half of `bins`. */
void tile_merge_half(struct bin *bins, size_t half, const struct bin *finer);

void tile_write(struct block_writer *writer, uint64_t lane, unsigned level, uint64_t index,
                const struct bin *bins);
bool tile_decode(struct slice contents, struct bin *bins);
