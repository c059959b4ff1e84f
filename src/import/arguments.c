#include "import/arguments.h"

#include <math.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "vendors/vendors.h"

/* Longer than any double that a program prints. */
#define REAL_MAX_BYTES 40

/* A whole number past 64 bits is no real: it is an address or a hash, and every digit matters. */
static bool parse_real(struct slice text, double *value)
{
    char copy[REAL_MAX_BYTES + 1];
    if (text.size > REAL_MAX_BYTES || decimal_parse(text, 0, &(int64_t){0}) == DECIMAL_INVALID)
        return false;
    memcpy(copy, text.data, text.size);
    copy[text.size] = '\0';
    *value = strtod(copy, NULL);
    return strpbrk(copy, ".eE") && isfinite(*value);
}

/* Inlined, or the argument would be written in parts and read whole, which stalls the processor. */
static inline __attribute__((always_inline)) bool parse_number(uint32_t key, struct slice text,
                                                               bool may_be_real, struct arg *arg)
{
    unsigned places;
    double real;
    int64_t digits;
    if (decimal_parse_exact(text, &digits, &places))
        *arg = (struct arg){.key = key, .type = ARG_NUMBER, .places = (uint8_t)places, .value = digits};
    else if (may_be_real && parse_real(text, &real))
        *arg = arg_of_real(key, real);
    else
        return false;
    return true;
}

/* As printf writes one: "12e345" is more likely a hash, and "007.5" a version. */
static bool looks_real(struct slice text)
{
    if (text.size < 3 || text.size > REAL_MAX_BYTES)
        return false;
    struct slice digits = slice_from(text, text.data[0] == '-');
    if (digits.data[0] < '0' || digits.data[0] > '9' ||
        (digits.data[0] == '0' && digits.data[1] >= '0' && digits.data[1] <= '9'))
        return false;
    return slice_contains(text, ".") || slice_contains_ignoring_case(text, "e-") ||
           slice_contains_ignoring_case(text, "e+");
}

void import_put_arg(struct sink *sink, struct buffer *args, struct slice key, struct slice text)
{
    uint32_t key_id = sink_intern(sink, key);
    struct arg arg;
    if (parse_number(key_id, text, looks_real(text), &arg))
        args_put(args, arg);
    else
        args_put_text(args, key_id, sink_intern(sink, text));
}

/* The text is known to be valid JSON, so its characters tell. */
static bool is_array_of_integers(struct slice array)
{
    for (size_t i = 1; i + 1 < array.size; i++) {
        char c = array.data[i];
        if ((c < '0' || c > '9') && c != ',' && c != '-' && (unsigned char)c > ' ')
            return false;
    }
    return true;
}

struct arg import_json_arg(struct sink *sink, uint32_t key, enum json_type type, struct slice text)
{
    struct arg arg;
    if (type == JSON_NUMBER && parse_number(key, text, true, &arg))
        return arg;
    return (struct arg){.key = key,
                        .type = type == JSON_STRING                                ? ARG_TEXT
                                : type == JSON_ARRAY && is_array_of_integers(text) ? ARG_ARRAY
                                                                                   : ARG_JSON,
                        .value = sink_intern(sink, text)};
}

uint32_t import_region_name(struct sink *sink, struct buffer *args, struct slice name)
{
    struct buffer plain = {0};
    struct name_details details;
    if (!vendors_split_name(name, &plain, &details))
        return sink_intern(sink, name);
    for (size_t i = 0; i < details.count; i++)
        import_put_arg(sink, args, slice_of(details.all[i].key), details.all[i].value);
    uint32_t id = sink_intern(sink, buffer_slice(&plain));
    buffer_free(&plain);
    return id;
}
