#include "base/slice.h"

#include <assert.h>
#include <ctype.h>
#include <strings.h>

#include "base/memory.h"

#define SHORT_BYTES 64

bool slice_is_ignoring_case(struct slice slice, const char *text)
{
    return slice.size == strlen(text) && strncasecmp(slice.data, text, slice.size) == 0;
}

/* Tries only the places that have `first`, as the probes search 64 KiB of every file. */
static bool contains_starting_with(struct slice slice, int first, const char *text)
{
    for (size_t size = strlen(text); slice.size >= size;) {
        const char *found = memchr(slice.data, first, slice.size - size + 1);
        if (!found)
            return false;
        if (strncasecmp(found, text, size) == 0)
            return true;
        slice = slice_from(slice, (size_t)(found - slice.data) + 1);
    }
    return false;
}

bool slice_contains_ignoring_case(struct slice slice, const char *text)
{
    assert(text[0]);
    int lower = tolower((unsigned char)text[0]), upper = toupper((unsigned char)text[0]);
    return contains_starting_with(slice, lower, text) ||
           (upper != lower && contains_starting_with(slice, upper, text));
}

bool slice_ends_with(struct slice slice, const char *suffix)
{
    size_t size = strlen(suffix);
    return slice.size >= size && memcmp(slice.data + slice.size - size, suffix, size) == 0;
}

bool slice_contains(struct slice slice, const char *text)
{
    return slice_skip_past(&slice, text);
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\r' || c == '\n';
}

struct slice slice_trim(struct slice slice)
{
    while (slice.size && is_space(slice.data[0]))
        slice = slice_from(slice, 1);
    while (slice.size && is_space(slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

/* memmem first builds a table, which takes longer than a look through a name. */
static const char *find_text(struct slice slice, const char *text, size_t size)
{
    if (slice.size == 0 || slice.size < size)
        return NULL;
    if (slice.size > SHORT_BYTES || size == 0)
        return memmem(slice.data, slice.size, text, size);
    const char *end = slice.data + slice.size - size + 1;
    for (const char *at = slice.data; (at = memchr(at, text[0], (size_t)(end - at))); at++)
        if (memcmp(at, text, size) == 0)
            return at;
    return NULL;
}

bool slice_skip_past(struct slice *slice, const char *text)
{
    size_t size = strlen(text);
    const char *found = find_text(*slice, text, size);
    if (found)
        *slice = slice_from(*slice, (size_t)(found - slice->data) + size);
    return found != NULL;
}

struct slice slice_split(struct slice *rest, char separator)
{
    const char *found = rest->size ? memchr(rest->data, separator, rest->size) : NULL;
    struct slice head = {rest->data, found ? (size_t)(found - rest->data) : rest->size};
    *rest = slice_from(*rest, head.size + (found ? 1 : 0));
    return head;
}

char *slice_dup(struct slice slice)
{
    char *copy = xmalloc(slice.size + 1);
    if (slice.size)
        memcpy(copy, slice.data, slice.size);
    copy[slice.size] = '\0';
    return copy;
}
