#include "query/conditions.h"

#include <stdlib.h>

#include "base/decimal.h"

void query_put_arg(struct buffer *out, struct store *store, const struct span *span, struct arg arg)
{
    if (arg.type == ARG_NUMBER)
        decimal_write(out, arg.value, arg.places);
    else if (arg.type == ARG_TIME)
        integer_write(out, saturating_add(span->start_ns, arg.value));
    else
        buffer_put_slice(out, store_string(store, (uint32_t)arg.value));
}

/* False unless both are numbers. A long double holds any 64-bit integer. */
static bool compare_numbers(struct buffer *value, struct slice wanted, int *order)
{
    char *value_end, *wanted_end;
    long double a = strtold(buffer_string(value), &value_end), b = strtold(wanted.data, &wanted_end);
    *order = COMPARE(a, b);
    return value->size && !*value_end && wanted.size && wanted_end == wanted.data + wanted.size;
}

static bool test_value(struct buffer *value, struct slice test)
{
    if (test.size == 0)
        return true;
    char sign = test.data[0];
    bool or_equal = test.size > 1 && test.data[1] == '=';
    struct slice wanted = slice_trim(slice_from(test, 1 + (size_t)or_equal));
    int order;
    if (sign == '~')
        return memmem(buffer_string(value), value->size, wanted.data, wanted.size);
    if (sign == '=' || sign == '!')
        return (wanted.size == 0 || slice_equals(buffer_slice(value), wanted)) == (sign == '=');
    return compare_numbers(value, wanted, &order) && (order ? (order < 0) == (sign == '<') : or_equal);
}

static bool holds(struct store *store, const struct span *span, struct cursor args, struct slice condition,
                  struct buffer *value)
{
    size_t size = 0;
    while (size < condition.size && !strchr("=!<>~", condition.data[size]))
        size++;
    struct slice key = slice_trim((struct slice){condition.data, size});
    for (struct arg arg; args_next(&args, &arg);) {
        if (!slice_equals(store_string(store, arg.key), key))
            continue;
        value->size = 0;
        query_put_arg(value, store, span, arg);
        return test_value(value, slice_from(condition, size));
    }
    return false;
}

bool conditions_hold(struct store *store, const struct found_span *found, const char *conditions,
                     struct condition_scratch *scratch)
{
    struct cursor args = query_args(store, found->ref, &scratch->args);
    for (const char *end;; conditions = end + strlen("&&")) {
        end = strstr(conditions, "&&");
        struct slice condition = {conditions, end ? (size_t)(end - conditions) : strlen(conditions)};
        if (!holds(store, &found->span, args, condition, &scratch->text))
            return false;
        if (!end)
            return true;
    }
}
