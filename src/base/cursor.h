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
    /* Most are of one byte, or two. */
    if (__builtin_expect(cursor->at < cursor->end && (uint8_t)*cursor->at < 0x80, 1))
        return (uint8_t)*cursor->at++;
    if (cursor_left(cursor) < 2) {
        cursor_fail(cursor);
        return 0;
    }
    uint8_t second = (uint8_t)cursor->at[1];
    uint64_t value = (uint64_t)(cursor->at[0] & 0x7f) | (uint64_t)(second & 0x7f) << 7;
    cursor->at += 2;
    if (second < 0x80)
        return value;
    for (unsigned shift = 14; shift < 64 && cursor->at < cursor->end; shift += 7) {
        uint8_t byte = (uint8_t)*cursor->at++;
        value |= (uint64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return value;
    }
    cursor_fail(cursor);
    return 0;
}

/* Of the next `count`. A sum that does not fit is a failure. */
static inline uint64_t cursor_sum_varints(struct cursor *cursor, uint64_t count)
{
    const uint64_t top_bits = UINT64_C(0x8080808080808080), even_bytes = UINT64_C(0x00ff00ff00ff00ff);
    struct cursor rest = *cursor;
    uint64_t sum = 0;
    while (count > 0) {
        uint64_t word = top_bits, part;
        if (count >= sizeof word && cursor_left(&rest) >= sizeof word)
            memcpy(&word, rest.at, sizeof word);
        if (word & top_bits) {
            part = cursor_varint(&rest);
            count--;
        } else {
            /* Eight of one byte each: they are added in pairs, and the product gathers those at its top. */
            part = ((word & even_bytes) + (word >> 8 & even_bytes)) * UINT64_C(0x0001000100010001) >> 48;
            rest.at += sizeof word;
            count -= sizeof word;
        }
        rest.failed |= __builtin_add_overflow(sum, part, &sum);
    }
    *cursor = rest;
    return sum;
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
