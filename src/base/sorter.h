/* A stable external sort of records within a byte budget. What does not fit goes to a scratch file in sorted
 * runs, which are merged on the way out. Input that is in order within each major key costs linear time.
 * Each run has a buffer of 64 KiB, so a budget of 64 MiB merges a thousand runs at once: each record is mostly
 * written and read once.
 *
 * A failure is kept in the error given to sorter_new; after it, pushes do nothing and no record comes out. */
#pragma once
#include "base/heap.h"
#include "base/slice.h"

struct sorter;

struct sorted_record {
    struct sort_key key;
    struct slice payload; /* valid until the next call */
};

struct sorter *sorter_new(size_t budget_bytes, struct error *failure);
void sorter_free(struct sorter *sorter);

void sorter_push_parts(struct sorter *sorter, uint64_t major, uint64_t middle, uint64_t minor,
                       struct slice payload);

/* In parts the key travels in registers. */
static inline void sorter_push(struct sorter *sorter, struct sort_key key, struct slice payload)
{
    sorter_push_parts(sorter, key.major, key.middle, key.minor, payload);
}

/* Makes it as new, but keeps its memory. */
void sorter_clear(struct sorter *sorter);

uint64_t sorter_count(const struct sorter *sorter);

/* The next record in order. Nothing may be pushed after the first call. */
bool sorter_next(struct sorter *sorter, struct sorted_record *record);
