#include "base/heap.h"

void heap_push(heap *entries, struct heap_entry entry)
{
    *ARRAY_PUSH(*entries) = entry;
    size_t at = entries->count - 1;
    for (; at > 0 && heap_entry_less(&entry, &entries->items[(at - 1) / 2]); at = (at - 1) / 2)
        entries->items[at] = entries->items[(at - 1) / 2];
    entries->items[at] = entry;
}

void heap_replace_top(heap *entries, struct heap_entry entry)
{
    struct heap_entry *items = entries->items;
    size_t at = 0;
    for (size_t child = 1; child < entries->count; child = 2 * at + 1) {
        if (child + 1 < entries->count && heap_entry_less(&items[child + 1], &items[child]))
            child++;
        if (!heap_entry_less(&items[child], &entry))
            break;
        items[at] = items[child];
        at = child;
    }
    items[at] = entry;
}

void heap_pop(heap *entries)
{
    if (--entries->count)
        heap_replace_top(entries, entries->items[entries->count]);
}
