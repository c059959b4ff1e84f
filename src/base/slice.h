/* Borrowed bytes with a length. They need not end in NUL, and may hold it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <string.h>

struct slice {
    const char *data;
    size_t size;
};

#define NO_SLICE ((struct slice){"", 0})
/* The arguments of a "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).size, (slice).data

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

static inline bool slice_equals(struct slice a, struct slice b)
{
    return a.size == b.size && (a.size == 0 || memcmp(a.data, b.data, a.size) == 0);
}

static inline bool slice_is(struct slice slice, const char *text)
{
    size_t size = strlen(text);
    return slice.size == size && memcmp(slice.data, text, size) == 0;
}

static inline bool slice_starts_with(struct slice slice, const char *prefix)
{
    size_t size = strlen(prefix);
    return slice.size >= size && memcmp(slice.data, prefix, size) == 0;
}

static inline struct slice slice_from(struct slice slice, size_t offset)
{
    return (struct slice){slice.data + offset, slice.size - offset};
}

bool slice_is_ignoring_case(struct slice slice, const char *text);
bool slice_contains_ignoring_case(struct slice slice, const char *text);
bool slice_ends_with(struct slice slice, const char *suffix);
bool slice_contains(struct slice slice, const char *text);
struct slice slice_trim(struct slice slice);

/* If `text` occurs in *slice, moves *slice to just after it. */
bool slice_skip_past(struct slice *slice, const char *text);

/* Takes the part of *rest before the first `separator`, or all of it. */
struct slice slice_split(struct slice *rest, char separator);

/* A copy that ends in NUL, which the caller frees. */
char *slice_dup(struct slice slice) __attribute__((returns_nonnull));
