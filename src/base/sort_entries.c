#include "base/sort_entries.h"

#include <stdlib.h>
#include <string.h>

#define INSERTION_LIMIT 24

static void insertion_sort(struct sort_entry *entries, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        if (!sort_key_less(&entries[i].key, &entries[i - 1].key))
            continue;
        struct sort_entry entry = entries[i];
        size_t at = i;
        for (; at > 0 && sort_key_less(&entry.key, &entries[at - 1].key); at--)
            entries[at] = entries[at - 1];
        entries[at] = entry;
    }
}

/* Merges two neighbouring sorted runs. Only the part where they interleave moves, which in a nearly sorted
 * trace is a few entries. */
static void merge_runs(struct sort_entry *entries, size_t middle, size_t count, struct sort_entry *spare)
{
    if (!sort_key_less(&entries[middle].key, &entries[middle - 1].key))
        return;
    size_t first_moved = 0;
    for (size_t high = middle - 1; first_moved < high;) {
        size_t probe = first_moved + (high - first_moved) / 2;
        if (sort_key_less(&entries[middle].key, &entries[probe].key))
            high = probe;
        else
            first_moved = probe + 1;
    }
    size_t left = 0, left_count = middle - first_moved, right = middle, out = first_moved;
    memcpy(spare, entries + first_moved, left_count * sizeof *entries);
    while (left < left_count && right < count)
        entries[out++] =
            sort_key_less(&entries[right].key, &spare[left].key) ? entries[right++] : spare[left++];
    memcpy(entries + out, spare + left, (left_count - left) * sizeof *entries);
}

static void merge_sort(struct sort_entry *entries, size_t count, struct sort_entry *spare)
{
    if (count <= INSERTION_LIMIT) {
        insertion_sort(entries, count);
        return;
    }
    merge_sort(entries, count / 2, spare);
    merge_sort(entries + count / 2, count - count / 2, spare);
    merge_runs(entries, count / 2, count, spare);
}

struct sort_entry *sort_entries(struct sort_entry *entries, struct sort_entry *spare, size_t count)
{
    size_t in_order = 1;
    while (in_order < count && !sort_key_less(&entries[in_order].key, &entries[in_order - 1].key))
        in_order++;
    if (in_order >= count)
        return entries;

    uint64_t least = UINT64_MAX, most = 0;
    for (size_t i = 0; i < count; i++) {
        least = MIN_OF(least, entries[i].key.major);
        most = MAX_OF(most, entries[i].key.major);
    }
    if (least == most || most - least > count / 4) {
        merge_sort(entries, count, spare);
        return entries;
    }

    /* Few major keys, such as tracks: dealing the entries out leaves each pile nearly sorted. */
    size_t piles = (size_t)(most - least) + 1;
    size_t *ends = xcalloc(piles + 1, sizeof *ends);
    for (size_t i = 0; i < count; i++)
        ends[entries[i].key.major - least + 1]++;
    for (size_t pile = 1; pile <= piles; pile++)
        ends[pile] += ends[pile - 1];
    for (size_t i = 0; i < count; i++)
        spare[ends[entries[i].key.major - least]++] = entries[i];
    for (size_t pile = 0, start = 0; pile < piles; start = ends[pile++])
        merge_sort(spare + start, ends[pile] - start, entries);
    free(ends);
    return spare;
}
