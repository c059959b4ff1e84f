/* Sifts blocks of a store (sieve.h), on two threads if they are many. It goes past the cache. */
#pragma once
#include "store/sieve.h"
#include "store/store.h"

/* Working space. All zeros is ready for use. */
struct sifter {
    struct sifted_spans sifted, second_half;
    struct block_reader readers[2];
};

void sifter_free(struct sifter *sifter);

/* Fills sifter->sifted from these entries of the directory, and gives the number of them that it holds. It
 * stops at a block that needs the cache: one that is damaged or of another version, or has too many spans that
 * pass. */
size_t sift_blocks(struct sifter *sifter, const struct store *store, const size_t *entries, size_t count,
                   const struct sieve *sieve);
