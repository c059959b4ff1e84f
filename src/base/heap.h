/* A binary min-heap of three-part keys, for merging sorted sequences. All zeros is empty. */
#pragma once
#include <stdint.h>

#include "base/memory.h"

struct sort_key {
    uint64_t major, middle, minor;
};

static inline bool sort_key_less(const struct sort_key *a, const struct sort_key *b)
{
    if (a->major != b->major)
        return a->major < b->major;
    return a->middle != b->middle ? a->middle < b->middle : a->minor < b->minor;
}

/* Maps signed to unsigned values in the same order, and back. */
static inline uint64_t key_from_signed(int64_t value)
{
    return (uint64_t)value ^ UINT64_C(1) << 63;
}

static inline int64_t key_to_signed(uint64_t key)
{
    return (int64_t)(key ^ UINT64_C(1) << 63);
}

struct heap_entry {
    struct sort_key key;
    size_t source; /* breaks ties, which keeps a merge stable */
};

static inline bool heap_entry_less(const struct heap_entry *a, const struct heap_entry *b)
{
    return sort_key_less(&a->key, &b->key) || (a->source < b->source && !sort_key_less(&b->key, &a->key));
}

/* The least entry is items[0]. */
typedef ARRAY(struct heap_entry) heap;

void heap_push(heap *entries, struct heap_entry entry);
void heap_pop(heap *entries);
void heap_replace_top(heap *entries, struct heap_entry entry);

/* The least entry but one. If there is none, it is one that every other comes before. */
static inline struct heap_entry heap_second(const heap *entries)
{
    if (entries->count < 2)
        return (struct heap_entry){{UINT64_MAX, UINT64_MAX, UINT64_MAX}, SIZE_MAX};
    return entries
        ->items[entries->count > 2 && heap_entry_less(&entries->items[2], &entries->items[1]) ? 2 : 1];
}
