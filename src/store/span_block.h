/* Up to BLOCK_SPANS_MAX spans of one lane, and their arguments, as columns of varints.
 *
 * Most spans are like an earlier one of their block in all but their times, so name, category and class are
 * stored once for each such *shape*, and a span has only its shape's number:
 *
 *   spans    gemm  relu  gemm  gemm  copy
 *   shapes   0     0     1     1     0        0 says that a new shape follows, and those count from 1 */
#pragma once
#include "store/block_input.h"
#include "store/shape_sums.h"
#include "store/sieve.h"

/* Each span's packed arguments: span i has bytes [ends[i - 1], ends[i]). */
struct packed_args {
    struct buffer bytes;
    ARRAY(uint32_t) ends;
};

static inline struct slice packed_args_of(const struct packed_args *args, size_t index)
{
    uint32_t start = index ? args->ends.items[index - 1] : 0;
    return (struct slice){buffer_slice(&args->bytes).data + start, args->ends.items[index] - start};
}

void packed_args_free(struct packed_args *args);

/* Working space, kept between blocks because fresh memory is slow. */
struct span_encoder;
struct span_encoder *span_encoder_new(void);
void span_encoder_free(struct span_encoder *encoder);

/* Writes the spans' block, and a block of arguments if there are any. The sums last until the encoder's next
 * block. */
struct shape_sums span_block_write(struct span_encoder *encoder, struct block_writer *writer, uint64_t lane,
                                   uint64_t first, const struct span *spans, const struct packed_args *args);

/* Both are false if the contents do not agree with the label. */
bool span_block_decode(struct block_input *input, struct span *spans);
bool args_block_decode(struct block_input *input, struct packed_args *args);

/* Appends only the spans that pass. False also if they are too many, or the block is of version 1. */
bool span_block_sift(struct block_input *input, const struct sieve *sieve, struct sifted_spans *sifted);
