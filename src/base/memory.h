/* Allocation that never returns NULL. Large consumers stay within a byte budget, so running out is rare
 * enough to be handled in one place: the handler, which must not return. */
#pragma once
#include <stddef.h>

#include "base/error.h"

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define MIN_OF(a, b) ((a) < (b) ? (a) : (b))
#define MAX_OF(a, b) ((a) > (b) ? (a) : (b))
#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* So large an allocation asks for huge pages. */
#define HUGE_PAGES_FROM_BYTES (8 * MIB)

void memory_set_exhausted_handler(void (*handler)(void));
_Noreturn void memory_exhausted(void);

void *xmalloc(size_t size) __attribute__((returns_nonnull));
void *xcalloc(size_t count, size_t size) __attribute__((returns_nonnull));
void *xrealloc(void *memory, size_t count, size_t size) __attribute__((returns_nonnull));
char *xstrdup(const char *text) __attribute__((returns_nonnull));
char *xprintf(const char *format, ...) PRINTF_LIKE(1) __attribute__((returns_nonnull));

/* As xrealloc, for memory that is likely to fill: even its start gets huge pages. `size` is whole such pages.
 */
void *xmove_to_huge_pages(void *memory, size_t used, size_t size) __attribute__((returns_nonnull));

/* Frees the string in *slot and puts `owned` there. */
void string_replace(char **slot, char *owned);

/* A growing array; all zeros is empty. Free `items` when done. */
#define ARRAY(type)                                                                                            \
    struct {                                                                                                   \
        type *items;                                                                                           \
        size_t count, capacity;                                                                                \
    }

void *array_grow(void *items, size_t *capacity, size_t item_size) __attribute__((returns_nonnull));

/* Adds one uninitialised item and gives its address. */
#define ARRAY_PUSH(array)                                                                                      \
    ((array).count == (array).capacity || !(array).items                                                       \
         ? (void)((array).items = array_grow((array).items, &(array).capacity, sizeof *(array).items))         \
         : (void)0,                                                                                            \
     &(array).items[(array).count++])

/* For qsort comparators. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

/* qsort that accepts an empty array with no storage. */
void sort_items(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *));
