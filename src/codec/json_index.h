/* Finds JSON's tokens 64 bytes at a time, with the vector instructions that the processor has. */
#pragma once
#include "base/buffer.h"

/* The text must be followed by this many NULs. */
#define JSON_INDEX_PADDING 64

enum json_vectors {
    VECTORS_NONE,
    VECTORS_NARROW, /* AVX2 or NEON, else none */
    VECTORS_BEST,   /* AVX-512, else those */
};

/* Writes the offset of each quote, backslash, bracket, comma and colon that counts, and of the start of each
 * bare value, so that only space lies between tokens. The list ends with offsets of the first NUL. `text` must
 * start outside a string, and `offsets` have room for its size and twice the padding. Returns the number of
 * tokens. */
size_t json_index(struct slice text, enum json_vectors vectors, uint32_t *offsets);
