/* A growing array that survives a lack of memory. All zeros is empty. */
#pragma once
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

#define LIST(type)                                                                                             \
    struct {                                                                                                   \
        type *items;                                                                                           \
        size_t count, capacity;                                                                                \
    }

static inline bool list_reserve(void *items_field, size_t *capacity, size_t count, size_t item_size)
{
    if (count <= *capacity)
        return true;
    void *items;
    memcpy(&items, items_field, sizeof items);
    if (!(items = realloc(items, 2 * count * item_size)))
        return false;
    memcpy(items_field, &items, sizeof items);
    *capacity = 2 * count;
    return true;
}

/* Each is false if memory is short, and the list is then as before. */
#define LIST_RESERVE(list, wanted)                                                                             \
    list_reserve(&(list).items, &(list).capacity, wanted, sizeof(__typeof__(*(list).items)))
#define LIST_ADD(list, ...)                                                                                    \
    (LIST_RESERVE(list, (list).count + 1) ? ((list).items[(list).count++] = (__VA_ARGS__), true) : false)
