#include "codec/json_index.h"

#if defined(__x86_64__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

#include "codec/json.h"

#define BLOCK_BYTES 64
#define END_MARKS 8
#define ALWAYS_INLINE static inline __attribute__((always_inline))

/* A bit for each byte of a block. */
struct classes {
    uint64_t quotes, backslashes, spaces, signs;
};

/* What a block leaves to the next. */
struct carry {
    uint64_t escaped, in_string, in_bare;
};

ALWAYS_INLINE struct classes classify_bytes(const char *block)
{
    struct classes found = {0};
    for (unsigned i = 0; i < BLOCK_BYTES; i++) {
        char c = block[i];
        found.quotes |= (uint64_t)(c == '"') << i;
        found.backslashes |= (uint64_t)(c == '\\') << i;
        found.spaces |= (uint64_t)json_is_space(c) << i;
        found.signs |= (uint64_t)(c == ',' || c == ':' || (c | 0x20) == '{' || (c | 0x20) == '}') << i;
    }
    return found;
}

ALWAYS_INLINE uint64_t escaped_bytes(uint64_t backslashes, struct carry *carry)
{
    uint64_t escaped = carry->escaped;
    carry->escaped = 0;
    for (uint64_t left = backslashes & ~escaped; left;) {
        uint64_t first = left & -left;
        escaped |= first << 1;
        carry->escaped = first >> 63;
        left &= ~(first | first << 1);
    }
    return escaped;
}

ALWAYS_INLINE uint64_t tokens_of(struct classes found, struct carry *carry)
{
    uint64_t quotes = found.quotes & ~escaped_bytes(found.backslashes, carry), in_string = quotes;
#pragma GCC unroll 6
    for (unsigned shift = 1; shift < BLOCK_BYTES; shift *= 2)
        in_string ^= in_string << shift;
    in_string ^= carry->in_string;
    carry->in_string = 0 - (in_string >> 63);
    uint64_t bare = ~(in_string | quotes | found.spaces | found.signs);
    uint64_t bare_starts = bare & ~(bare << 1 | carry->in_bare);
    carry->in_bare = bare >> 63;
    return quotes | found.backslashes | (found.signs & ~in_string) | bare_starts;
}

/* It writes in eights, past the last token, so that the loop's end is seldom mispredicted. */
ALWAYS_INLINE uint32_t *put_offsets(uint32_t *out, uint64_t tokens, uint32_t base)
{
    uint32_t *end = out + __builtin_popcountll(tokens);
    do {
#pragma GCC unroll 8
        for (unsigned i = 0; i < 8; i++, tokens &= tokens - 1)
            *out++ = base + (uint32_t)__builtin_ctzll(tokens | UINT64_C(1) << 63);
    } while (tokens);
    return end;
}

ALWAYS_INLINE uint32_t *index_with(struct classes (*classify)(const char *),
                                   uint32_t *(*put)(uint32_t *, uint64_t, uint32_t), struct slice text,
                                   uint32_t *out)
{
    struct carry carry = {0};
    for (size_t at = 0; at < text.size; at += BLOCK_BYTES) {
        uint64_t tokens = tokens_of(classify(text.data + at), &carry);
        if (text.size - at < BLOCK_BYTES)
            tokens &= (UINT64_C(1) << (text.size - at)) - 1;
        out = put(out, tokens, (uint32_t)at);
    }
    return out;
}

#if defined(__x86_64__)
#define AVX2 __attribute__((target("avx2,bmi,popcnt")))

AVX2 ALWAYS_INLINE __m256i equal(__m256i bytes, char c)
{
    return _mm256_cmpeq_epi8(bytes, _mm256_set1_epi8(c));
}

AVX2 ALWAYS_INLINE uint64_t bits(__m256i matches, unsigned shift)
{
    return (uint64_t)(uint32_t)_mm256_movemask_epi8(matches) << shift;
}

AVX2 ALWAYS_INLINE struct classes classify_vectors(const char *block)
{
    struct classes found = {0};
#pragma GCC unroll 2
    for (unsigned at = 0; at < BLOCK_BYTES; at += 32) {
        __m256i bytes = _mm256_loadu_si256((const __m256i *)(block + at)),
                folded = bytes | _mm256_set1_epi8(0x20);
        found.quotes |= bits(equal(bytes, '"'), at);
        found.backslashes |= bits(equal(bytes, '\\'), at);
        found.spaces |=
            bits(equal(bytes, ' ') | equal(bytes, '\n') | equal(bytes, '\r') | equal(bytes, '\t'), at);
        found.signs |=
            bits(equal(bytes, ',') | equal(bytes, ':') | equal(folded, '{') | equal(folded, '}'), at);
    }
    return found;
}

AVX2 static uint32_t *index_by_vectors(struct slice text, uint32_t *out)
{
    return index_with(classify_vectors, put_offsets, text, out);
}

#define HAS_VECTORS (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("bmi"))

#define AVX512 __attribute__((target("avx512bw,avx512vbmi2,bmi,bmi2,popcnt")))

AVX512 ALWAYS_INLINE uint64_t equal_bits(__m512i bytes, char c)
{
    return _mm512_cmpeq_epi8_mask(bytes, _mm512_set1_epi8(c));
}

AVX512 ALWAYS_INLINE struct classes classify_wide(const char *block)
{
    __m512i bytes = _mm512_loadu_si512(block), folded = bytes | _mm512_set1_epi8(0x20);
    return (struct classes){.quotes = equal_bits(bytes, '"'),
                            .backslashes = equal_bits(bytes, '\\'),
                            .spaces = equal_bits(bytes, ' ') | equal_bits(bytes, '\n') |
                                      equal_bits(bytes, '\r') | equal_bits(bytes, '\t'),
                            .signs = equal_bits(bytes, ',') | equal_bits(bytes, ':') | equal_bits(folded, '{') |
                                     equal_bits(folded, '}')};
}

/* One instruction gathers the tokens' places out of the bytes 0 to 63. They are then widened in sixteens. */
AVX512 ALWAYS_INLINE uint32_t *put_offsets_wide(uint32_t *out, uint64_t tokens, uint32_t base)
{
    const int64_t first = 0x0706050403020100, step = 0x0808080808080808;
    __m512i places = _mm512_maskz_compress_epi8(tokens, first + step * (__m512i){0, 1, 2, 3, 4, 5, 6, 7});
    uint32_t *end = out + __builtin_popcountll(tokens);
    do {
        for (unsigned i = 0; i < 2; i++, out += 16, places = _mm512_alignr_epi32(places, places, 4))
            _mm512_storeu_si512(out, _mm512_add_epi32(_mm512_cvtepu8_epi32(_mm512_castsi512_si128(places)),
                                                      _mm512_set1_epi32((int)base)));
    } while (out < end);
    return end;
}

AVX512 static uint32_t *index_by_wide_vectors(struct slice text, uint32_t *out)
{
    return index_with(classify_wide, put_offsets_wide, text, out);
}

#define HAS_WIDE_VECTORS                                                                                       \
    (__builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512vbmi2") &&                            \
     __builtin_cpu_supports("bmi2"))

#elif defined(__aarch64__)

ALWAYS_INLINE uint8x16_t equal(uint8x16_t bytes, char c)
{
    return vceqq_u8(bytes, vdupq_n_u8((uint8_t)c));
}

ALWAYS_INLINE uint64_t bits(const uint8x16_t matches[4])
{
    const uint8x16_t weights = {1, 2, 4, 8, 16, 32, 64, 128, 1, 2, 4, 8, 16, 32, 64, 128};
    uint8x16_t sums = vpaddq_u8(vpaddq_u8(matches[0] & weights, matches[1] & weights),
                                vpaddq_u8(matches[2] & weights, matches[3] & weights));
    return vgetq_lane_u64(vreinterpretq_u64_u8(vpaddq_u8(sums, sums)), 0);
}

ALWAYS_INLINE struct classes classify_vectors(const char *block)
{
    uint8x16_t quotes[4], backslashes[4], spaces[4], signs[4];
#pragma GCC unroll 4
    for (unsigned i = 0; i < 4; i++) {
        uint8x16_t bytes = vld1q_u8((const uint8_t *)block + 16 * i), folded = bytes | vdupq_n_u8(0x20);
        quotes[i] = equal(bytes, '"');
        backslashes[i] = equal(bytes, '\\');
        spaces[i] = equal(bytes, ' ') | equal(bytes, '\n') | equal(bytes, '\r') | equal(bytes, '\t');
        signs[i] = equal(bytes, ',') | equal(bytes, ':') | equal(folded, '{') | equal(folded, '}');
    }
    return (struct classes){bits(quotes), bits(backslashes), bits(spaces), bits(signs)};
}

static uint32_t *index_by_vectors(struct slice text, uint32_t *out)
{
    return index_with(classify_vectors, put_offsets, text, out);
}

#define HAS_VECTORS true

#else
#define index_by_vectors(text, out) NULL
#define HAS_VECTORS false
#endif

#ifndef HAS_WIDE_VECTORS
#define index_by_wide_vectors(text, out) NULL
#define HAS_WIDE_VECTORS false
#endif

size_t json_index(struct slice text, enum json_vectors vectors, uint32_t *offsets)
{
    uint32_t *end = vectors == VECTORS_BEST && HAS_WIDE_VECTORS ? index_by_wide_vectors(text, offsets)
                    : vectors != VECTORS_NONE && HAS_VECTORS
                        ? index_by_vectors(text, offsets)
                        : index_with(classify_bytes, put_offsets, text, offsets);
    for (size_t i = 0; i < END_MARKS; i++)
        end[i] = (uint32_t)text.size;
    return (size_t)(end - offsets);
}
