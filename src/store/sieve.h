/* A search for a rare name wants a few spans of each block that it reads. *Sifting* decodes only those. */
#pragma once
#include "model/span.h"

#define SIEVE_BITS (1 << 17)
#define SIFTED_SPANS_MAX 512

/* Names that are wanted. It may let others through too. All zeros lets none through. */
struct sieve {
    uint8_t bits[SIEVE_BITS / 8];
};

static inline void sieve_add(struct sieve *sieve, uint32_t name)
{
    sieve->bits[name % SIEVE_BITS / 8] |= (uint8_t)(1 << name % 8);
}

static inline bool sieve_passes(const struct sieve *sieve, uint32_t name)
{
    return sieve->bits[name % SIEVE_BITS / 8] >> name % 8 & 1;
}

struct sifted_spans {
    size_t count;
    struct span spans[SIFTED_SPANS_MAX];
    uint64_t indexes[SIFTED_SPANS_MAX]; /* in their lane */
};
