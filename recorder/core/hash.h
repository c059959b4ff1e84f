/* A quick 64-bit hash for the recorder, which can use no library: multiply to 128 bits and fold. */
#pragma once
#include <stdint.h>
#include <string.h>

static inline uint64_t hash_mix(uint64_t a, uint64_t b)
{
    __extension__ unsigned __int128 product =
        (unsigned __int128)(a ^ UINT64_C(0x9e3779b97f4a7c15)) * (b ^ UINT64_C(0xd6e8feb86659fd93));
    return (uint64_t)product ^ (uint64_t)(product >> 64);
}

static inline uint64_t hash_load(const char *at, size_t size)
{
    uint64_t value = 0;
    memcpy(&value, at, size);
    return value;
}

static inline uint64_t hash_text(const char *text, size_t size, uint64_t seed)
{
    uint64_t state = hash_mix(seed, size), a = 0, b = 0;
    const char *end = text + size;
    for (; end - text > 16; text += 16)
        state = hash_mix(hash_load(text, 8), hash_load(text + 8, 8) ^ state);
    /* The last loads overlap, which covers any length without a loop over bytes. */
    if (size >= 8) {
        a = hash_load(size >= 16 ? end - 16 : text, 8);
        b = hash_load(end - 8, 8);
    } else if (size >= 4) {
        a = hash_load(text, 4);
        b = hash_load(end - 4, 4);
    } else if (size) {
        a = hash_load(text, 1) | hash_load(text + size / 2, 1) << 8 | hash_load(end - 1, 1) << 16;
    }
    return hash_mix(hash_mix(a, b ^ state), state);
}
