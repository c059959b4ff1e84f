#include "base/memory.h"

#include <malloc.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define HUGE_PAGE_BYTES (2 * MIB)

static void (*exhausted_handler)(void);

void memory_set_exhausted_handler(void (*handler)(void))
{
    exhausted_handler = handler;
}

_Noreturn void memory_exhausted(void)
{
    if (exhausted_handler)
        exhausted_handler();
    abort();
}

static void *checked(void *memory)
{
    if (!memory)
        memory_exhausted();
    return memory;
}

void *xmalloc(size_t size)
{
    return checked(malloc(size ? size : 1));
}

void *xcalloc(size_t count, size_t size)
{
    return checked(calloc(count ? count : 1, size));
}

/* Filling a sorter's batch would else take a fault for each small page. */
static void prefer_huge_pages(char *memory)
{
    size_t into_page = (uintptr_t)memory % (size_t)getpagesize();
    madvise(memory - into_page, into_page + malloc_usable_size(memory), MADV_HUGEPAGE);
}

void *xrealloc(void *memory, size_t count, size_t size)
{
    memory = checked(reallocarray(memory, count ? count : 1, size));
    if (count * size >= HUGE_PAGES_FROM_BYTES)
        prefer_huge_pages(memory);
    return memory;
}

void *xmove_to_huge_pages(void *memory, size_t used, size_t size)
{
    void *moved = checked(aligned_alloc(HUGE_PAGE_BYTES, size));
    prefer_huge_pages(moved);
    memcpy(moved, memory, used);
    free(memory);
    return moved;
}

char *xstrdup(const char *text)
{
    return checked(strdup(text));
}

char *xprintf(const char *format, ...)
{
    char *text = NULL;
    va_list args;
    va_start(args, format);
    int size = vasprintf(&text, format, args);
    va_end(args);
    return checked(size < 0 ? NULL : text);
}

void string_replace(char **slot, char *owned)
{
    free(*slot);
    *slot = owned;
}

void *array_grow(void *items, size_t *capacity, size_t item_size)
{
    *capacity = *capacity ? *capacity * 2 : 4;
    return xrealloc(items, *capacity, item_size);
}

void sort_items(void *items, size_t count, size_t item_size, int (*compare)(const void *, const void *))
{
    if (count > 1)
        qsort(items, count, item_size, compare);
}
