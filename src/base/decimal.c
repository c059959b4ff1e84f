#include "base/decimal.h"

#include <endian.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/memory.h"

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static struct slice take_digits(struct slice *text)
{
    size_t count = 0;
    while (count < text->size && is_digit(text->data[count]))
        count++;
    struct slice digits = {text->data, count};
    *text = slice_from(*text, count);
    return digits;
}

static bool take_char(struct slice *text, char c)
{
    bool found = text->size && text->data[0] == c;
    if (found)
        *text = slice_from(*text, 1);
    return found;
}

static bool take_minus(struct slice *text)
{
    return !take_char(text, '+') && take_char(text, '-');
}

static bool take_exponent(struct slice *text, int64_t *exponent)
{
    *exponent = 0;
    if (!take_char(text, 'e') && !take_char(text, 'E'))
        return true;
    bool negative = take_minus(text);
    struct slice digits = take_digits(text);
    for (size_t i = 0; i < digits.size && *exponent < INT32_MAX; i++)
        *exponent = *exponent * 10 + (digits.data[i] - '0');
    if (negative)
        *exponent = -*exponent;
    return digits.size > 0;
}

/* The digit at `index` of the whole part followed by the fraction, with zeros on either side. */
static unsigned digit_at(struct slice whole, struct slice fraction, int64_t index)
{
    if (index < 0 || (size_t)index >= whole.size + fraction.size)
        return 0;
    size_t i = (size_t)index;
    return (unsigned)((i < whole.size ? whole.data[i] : fraction.data[i - whole.size]) - '0');
}

static enum decimal_status parse_any(struct slice text, int shift, int64_t *value)
{
    bool negative = take_minus(&text);
    struct slice whole = take_digits(&text);
    struct slice fraction = take_char(&text, '.') ? take_digits(&text) : NO_SLICE;
    int64_t exponent;
    if (!take_exponent(&text, &exponent) || text.size || whole.size + fraction.size == 0)
        return DECIMAL_INVALID;

    int64_t count = (int64_t)(whole.size + fraction.size);
    int64_t point = (int64_t)whole.size + exponent + shift;
    uint64_t magnitude = 0;
    for (int64_t i = 0; i < point && (i < count || magnitude); i++) {
        if (magnitude > (uint64_t)INT64_MAX / 10)
            return DECIMAL_OVERFLOW;
        magnitude = magnitude * 10 + digit_at(whole, fraction, i);
    }
    unsigned next = digit_at(whole, fraction, point);
    bool round_up = next > 5 || (next == 5 && magnitude % 2);
    for (int64_t i = point + 1; next == 5 && !round_up && i < count; i++)
        round_up = digit_at(whole, fraction, i) != 0;
    magnitude += round_up;
    if (magnitude > INT64_MAX)
        return DECIMAL_OVERFLOW;
    *value = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return DECIMAL_OK;
}

/* Eight digits at once, as timestamps have sixteen or more. False if any is something else. */
static inline bool parse_eight(const char *at, uint64_t *value)
{
    const uint64_t each = UINT64_C(0x0101010101010101);
    uint64_t word;
    memcpy(&word, at, sizeof word);
    word = le64toh(word) ^ '0' * each;
    if ((word | (word + 6 * each)) & 0xf0 * each)
        return false;
    /* Neighbours are joined: into pairs, into fours, and then into one. */
    word = (word * 10 + (word >> 8)) & UINT64_C(0x00ff00ff00ff00ff);
    word = (word * 100 + (word >> 16)) & UINT64_C(0x0000ffff0000ffff);
    *value = (word * 10000 + (word >> 32)) & UINT32_MAX;
    return true;
}

/* Reads "digits[.digits]" of at most 19 digits, which cannot overflow 64 bits. */
static inline bool parse_plain(struct slice text, uint64_t *digits, unsigned *places)
{
    const char *at = text.data, *end = at + text.size;
    uint64_t sum = 0;
    for (uint64_t eight; end - at >= 8 && parse_eight(at, &eight); at += 8)
        sum = sum * 100000000 + eight;
    for (; at < end && is_digit(*at); at++)
        sum = sum * 10 + (uint64_t)(*at - '0');
    size_t whole_size = (size_t)(at - text.data);
    *places = 0;
    if (end - at > 1 && *at == '.') {
        *places = (unsigned)(end - ++at);
        for (; at < end && is_digit(*at); at++)
            sum = sum * 10 + (uint64_t)(*at - '0');
    }
    *digits = sum;
    return at == end && whole_size > 0 && whole_size + *places <= 19;
}

enum decimal_status decimal_parse(struct slice text, int shift, int64_t *value)
{
    static const int64_t powers[] = {1, 10, 100, 1000};
    uint64_t digits;
    unsigned places;
    if (shift >= 0 && shift <= 3 && parse_plain(text, &digits, &places) && places <= (unsigned)shift)
        return __builtin_mul_overflow(digits, powers[(unsigned)shift - places], value) ? DECIMAL_OVERFLOW
                                                                                       : DECIMAL_OK;
    return parse_any(text, shift, value);
}

bool decimal_parse_exact(struct slice text, int64_t *digits, unsigned *places)
{
    bool negative = take_char(&text, '-');
    uint64_t magnitude;
    if (!parse_plain(text, &magnitude, places) || magnitude > INT64_MAX || (negative && magnitude == 0))
        return false;
    *digits = negative ? -(int64_t)magnitude : (int64_t)magnitude;
    return !(text.data[0] == '0' && text.size > 1 && text.data[1] != '.');
}

bool integer_parse(struct slice text, int64_t *value)
{
    uint64_t digits;
    unsigned places;
    if (parse_plain(text, &digits, &places) && places == 0 && digits <= INT64_MAX) {
        *value = (int64_t)digits;
        return true;
    }
    struct slice rest = text;
    take_minus(&rest);
    return take_digits(&rest).size && rest.size == 0 && decimal_parse(text, 0, value) == DECIMAL_OK;
}

bool hex_parse(struct slice text, uint64_t *value)
{
    if (slice_starts_with(text, "0x") || slice_starts_with(text, "0X"))
        text = slice_from(text, 2);
    *value = 0;
    for (size_t i = 0; i < text.size; i++) {
        int lower = text.data[i] | 0x20;
        if (is_digit(text.data[i]))
            *value = *value << 4 | (uint64_t)(text.data[i] - '0');
        else if (lower >= 'a' && lower <= 'f')
            *value = *value << 4 | (uint64_t)(lower - 'a' + 10);
        else
            return false;
    }
    return text.size > 0 && text.size <= 16;
}

struct slice without_zero_fraction(struct slice text)
{
    size_t size = text.size;
    while (size && text.data[size - 1] == '0')
        size--;
    bool has_one = size > 1 && size < text.size && text.data[size - 1] == '.' && is_digit(text.data[size - 2]);
    return has_one ? (struct slice){text.data, size - 1} : text;
}

int32_t leading_number(struct slice text)
{
    int64_t value;
    return integer_parse(take_digits(&text), &value) && value <= INT32_MAX ? (int32_t)value : -1;
}

void decimal_write(struct buffer *out, int64_t digits, unsigned places)
{
    char text[DECIMAL_MAX_PLACES + 8];
    char *at = text + sizeof text;
    uint64_t magnitude = digits < 0 ? 0 - (uint64_t)digits : (uint64_t)digits;
    places = MIN_OF(places, DECIMAL_MAX_PLACES);
    for (unsigned written = 0; magnitude || written <= places; written++) {
        if (places && written == places)
            *--at = '.';
        *--at = (char)('0' + magnitude % 10);
        magnitude /= 10;
    }
    if (digits < 0)
        *--at = '-';
    buffer_append(out, at, (size_t)(text + sizeof text - at));
}

void real_write(struct buffer *out, double value)
{
    char text[32];
    for (int precision = 15; precision <= 17; precision++) {
        snprintf(text, sizeof text, "%.*g", precision, value);
        if (strtod(text, NULL) == value)
            break;
    }
    buffer_put_string(out, text);
}
