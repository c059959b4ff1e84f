/* Protocol Buffers' wire format. */
#pragma once
#include "base/buffer.h"
#include "base/cursor.h"

enum wire_type {
    WIRE_VARINT = 0,
    WIRE_FIXED64 = 1,
    WIRE_BYTES = 2,
    WIRE_FIXED32 = 5,
};

struct proto_field {
    uint32_t number;
    enum wire_type type;
    uint64_t value;     /* unless it is bytes */
    struct slice bytes; /* else empty */
};

/* False at the message's end, or on damage, which fails the cursor. */
bool proto_next(struct cursor *message, struct proto_field *field);

/* A loop over a message's fields, each as `field`. */
#define FOR_EACH_FIELD(field, message)                                                                         \
    for (struct cursor field##_rest = cursor_over(message); field##_rest.at; field##_rest.at = NULL)           \
        for (struct proto_field field; proto_next(&field##_rest, &field);)

/* The last field with this number; if there is none, its number is 0, and it is empty. */
struct proto_field proto_find(struct slice message, uint32_t number);

double proto_double(struct proto_field field);

void proto_put_varint(struct buffer *out, uint32_t number, uint64_t value);
void proto_put_fixed64(struct buffer *out, uint32_t number, uint64_t value);
void proto_put_bytes(struct buffer *out, uint32_t number, struct slice bytes);

/* A nested message: what is appended between the two. */
size_t proto_begin(struct buffer *out, uint32_t number);
void proto_end(struct buffer *out, size_t begun);
