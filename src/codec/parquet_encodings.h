/* Parquet's ways to pack numbers, and Thrift's compact protocol, in which it describes a file. */
#pragma once
#include "base/buffer.h"

/* RLE, the hybrid of runs and packed bits, without a length before it. Values fit in `width` bits. */
void parquet_put_runs(struct buffer *out, const int64_t *values, size_t count, unsigned width);

/* DELTA_BINARY_PACKED. */
void parquet_put_deltas(struct buffer *out, const int64_t *values, size_t count);

/* Padded with zeros to a whole byte. */
void parquet_put_bits(struct buffer *out, const int64_t *values, size_t count, unsigned width);

static inline unsigned bit_width(uint64_t value)
{
    return value ? 64 - (unsigned)__builtin_clzll(value) : 0;
}

enum thrift_type {
    THRIFT_I32 = 5,
    THRIFT_I64,
    THRIFT_BYTES = 8,
    THRIFT_LIST,
    THRIFT_STRUCT = 12,
};

/* One open struct. Its fields come in the order of their numbers. */
struct thrift {
    struct buffer *out;
    unsigned last_field;
};

void thrift_put_number(struct thrift *thrift, unsigned field, enum thrift_type type, int64_t value);
void thrift_put_bytes(struct thrift *thrift, unsigned field, struct slice bytes);

/* Its items follow, with no field numbers. */
void thrift_put_list(struct thrift *thrift, unsigned field, enum thrift_type type, size_t count);
struct thrift thrift_begin(struct thrift *thrift, unsigned field);
void thrift_end(struct thrift *thrift);
