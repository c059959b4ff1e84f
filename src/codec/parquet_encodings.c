#include "codec/parquet_encodings.h"

#include "base/memory.h"

#define PACKED_GROUP 8
#define DELTA_BLOCK 256
#define DELTA_MINIBLOCK 64

void parquet_put_bits(struct buffer *out, const int64_t *values, size_t count, unsigned width)
{
    size_t size = (count * width + 7) / 8;
    char *at = buffer_reserve(out, size + sizeof(uint64_t));
    uint64_t word = 0;
    unsigned used = 0;
    for (size_t i = 0; width && i < count; i++) {
        word |= (uint64_t)values[i] << used;
        used += width;
        if (used >= 64) {
            memcpy(at, &word, sizeof word);
            at += sizeof word;
            used -= 64;
            word = used ? (uint64_t)values[i] >> (width - used) : 0;
        }
    }
    memcpy(at, &word, sizeof word);
    out->size += size;
}

static size_t run_length(const int64_t *values, size_t most)
{
    size_t length = 1;
    while (length < most && values[length] == values[0])
        length++;
    return length;
}

void parquet_put_runs(struct buffer *out, const int64_t *values, size_t count, unsigned width)
{
    for (size_t taken; count; values += taken, count -= taken) {
        taken = 0;
        while (count - taken >= PACKED_GROUP && run_length(values + taken, PACKED_GROUP) < PACKED_GROUP)
            taken += PACKED_GROUP;
        if (taken) {
            buffer_put_varint(out, taken / PACKED_GROUP * 2 + 1);
            parquet_put_bits(out, values, taken, width);
        } else {
            taken = run_length(values, count);
            buffer_put_varint(out, taken * 2);
            buffer_append(out, values, (width + 7) / 8);
        }
    }
}

/* `values[-1]` is the one before the block. Differences wrap around, as the format says. */
static void put_delta_block(struct buffer *out, const int64_t *values, size_t count)
{
    int64_t deltas[DELTA_BLOCK] = {0}, least = INT64_MAX;
    uint64_t bits[DELTA_BLOCK / DELTA_MINIBLOCK] = {0};
    for (size_t i = 0; i < count; i++) {
        deltas[i] = (int64_t)((uint64_t)values[i] - (uint64_t)(values - 1)[i]);
        least = MIN_OF(least, deltas[i]);
    }
    for (size_t i = 0; i < count; i++) {
        deltas[i] = (int64_t)((uint64_t)deltas[i] - (uint64_t)least);
        bits[i / DELTA_MINIBLOCK] |= (uint64_t)deltas[i];
    }
    buffer_put_signed(out, least);
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        buffer_put_char(out, (char)bit_width(bits[i]));
    for (size_t i = 0; i < COUNT_OF(bits); i++)
        parquet_put_bits(out, deltas + i * DELTA_MINIBLOCK, DELTA_MINIBLOCK, bit_width(bits[i]));
}

void parquet_put_deltas(struct buffer *out, const int64_t *values, size_t count)
{
    buffer_put_varint(out, DELTA_BLOCK);
    buffer_put_varint(out, DELTA_BLOCK / DELTA_MINIBLOCK);
    buffer_put_varint(out, count);
    buffer_put_signed(out, count ? values[0] : 0);
    for (size_t i = 1; i < count; i += DELTA_BLOCK)
        put_delta_block(out, values + i, MIN_OF(count - i, DELTA_BLOCK));
}

/* No struct of ours skips more than 15 numbers. */
static void put_field(struct thrift *thrift, unsigned field, enum thrift_type type)
{
    buffer_put_char(thrift->out, (char)((field - thrift->last_field) << 4 | type));
    thrift->last_field = field;
}

void thrift_put_number(struct thrift *thrift, unsigned field, enum thrift_type type, int64_t value)
{
    put_field(thrift, field, type);
    buffer_put_signed(thrift->out, value);
}

void thrift_put_bytes(struct thrift *thrift, unsigned field, struct slice bytes)
{
    put_field(thrift, field, THRIFT_BYTES);
    buffer_put_sized(thrift->out, bytes);
}

void thrift_put_list(struct thrift *thrift, unsigned field, enum thrift_type type, size_t count)
{
    put_field(thrift, field, THRIFT_LIST);
    buffer_put_char(thrift->out, (char)(MIN_OF(count, 15) << 4 | type));
    if (count >= 15)
        buffer_put_varint(thrift->out, count);
}

struct thrift thrift_begin(struct thrift *thrift, unsigned field)
{
    put_field(thrift, field, THRIFT_STRUCT);
    return (struct thrift){thrift->out, 0};
}

void thrift_end(struct thrift *thrift)
{
    buffer_put_char(thrift->out, 0);
}
