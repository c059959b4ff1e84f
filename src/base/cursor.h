/* The one bounds-checked reader of binary input. A read past the end gives zeros and sets `failed`, so a
 * decoder checks once, when it is done. */
#pragma once
#include <stdint.h>

#include "base/slice.h"

struct cursor {
    const char *at, *end;
    bool failed;
};

static inline struct cursor cursor_over(struct slice bytes)
{
    return (struct cursor){bytes.data, bytes.data + bytes.size, false};
}

static inline size_t cursor_left(const struct cursor *cursor)
{
    return (size_t)(cursor->end - cursor->at);
}

static inline void cursor_fail(struct cursor *cursor)
{
    cursor->at = cursor->end;
    cursor->failed = true;
}

static inline uint64_t cursor_varint(struct cursor *cursor)
{
    /* Most are of one byte. */
    if (__builtin_expect(cursor->at < cursor->end && (uint8_t)*cursor->at < 0x80, 1))
        return (uint8_t)*cursor->at++;
    uint64_t value = 0;
    for (unsigned shift = 0; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = (uint8_t)*cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

static inline int64_t zigzag_decode(uint64_t value)
{
    return (int64_t)((value >> 1) ^ (0 - (value & 1)));
}

static inline int64_t cursor_signed(struct cursor *cursor)
{
    return zigzag_decode(cursor_varint(cursor));
}

static inline struct slice cursor_bytes(struct cursor *cursor, uint64_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        return NO_SLICE;
    }
    cursor->at += size;
    return (struct slice){cursor->at - size, size};
}

static inline struct slice cursor_sized(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor_varint(cursor));
}

static inline struct slice cursor_rest(struct cursor *cursor)
{
    return cursor_bytes(cursor, cursor_left(cursor));
}

static inline void cursor_copy(struct cursor *cursor, void *out, size_t size)
{
    if (size > cursor_left(cursor)) {
        cursor_fail(cursor);
        memset(out, 0, size);
        return;
    }
    memcpy(out, cursor->at, size);
    cursor->at += size;
}
