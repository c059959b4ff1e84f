#include "base/slice.h"

#include <strings.h>

#include "base/memory.h"

bool slice_is_ignoring_case(struct slice slice, const char *text)
{
    return slice.size == strlen(text) && strncasecmp(slice.data, text, slice.size) == 0;
}

bool slice_contains_ignoring_case(struct slice slice, const char *text)
{
    for (size_t at = 0, size = strlen(text); at + size <= slice.size; at++)
        if ((slice.data[at] | 0x20) == (text[0] | 0x20) && strncasecmp(slice.data + at, text, size) == 0)
            return true;
    return false;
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

bool slice_skip_past(struct slice *slice, const char *text)
{
    size_t size = strlen(text);
    const char *found = slice->size ? memmem(slice->data, slice->size, text, size) : NULL;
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
