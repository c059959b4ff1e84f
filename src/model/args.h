/* A span's arguments, packed: for each, a varint tag (key, decimal places, type) and a zigzag varint value. */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"

enum arg_type {
    ARG_NUMBER, /* value / 10^places, exactly as the source wrote it */
    ARG_TEXT,   /* value is a string id */
    ARG_JSON,   /* value is the id of a string that holds valid JSON */
    ARG_TIME,   /* value is nanoseconds from the span's start */
};

struct arg {
    uint32_t key; /* a string id */
    uint8_t type, places;
    int64_t value;
};

static inline void args_put(struct buffer *args, struct arg arg)
{
    char *out = buffer_reserve(args, 2 * VARINT_MAX_BYTES);
    out = varint_write(out, (uint64_t)arg.key << 7 | (uint64_t)arg.places << 2 | arg.type);
    args->size = (size_t)(varint_write(out, zigzag_encode(arg.value)) - args->data);
}

static inline bool args_next(struct cursor *args, struct arg *arg)
{
    if (cursor_left(args) == 0)
        return false;
    uint64_t tag = cursor_varint(args);
    *arg = (struct arg){(uint32_t)(tag >> 7), tag & 3, tag >> 2 & 0x1f, cursor_signed(args)};
    return !args->failed;
}

/* Replaces `out` with both, where a later argument takes the place of an earlier one of its key. */
void args_merge(struct buffer *out, struct slice earlier, struct slice later);
