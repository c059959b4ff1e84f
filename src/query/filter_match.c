/* Tests a span against a parsed filter. Every value is first made the text that `list` prints for it, so a
 * column and an argument compare alike, and a number that the user copies from the output is equal to itself.
 */
#include "query/filter-private.h"

#include "base/decimal.h"
#include "query/scheduled.h"

/* What a key stands for in one span. Its text is in the tester. */
enum value_type {
    VALUE_ABSENT,
    VALUE_TEXT,
    VALUE_NUMBER,
    VALUE_JSON,  /* compact; in an older trace, also a number with an exponent */
    VALUE_FALSE, /* the text "false", which a bare key does not pass */
};

static enum value_type read_argument(struct filter_tester *tester, const char *key)
{
    const struct span_fields *fields = &tester->fields;
    struct arg arg;
    if (!query_arg(fields->reader, fields->found.ref, key, &tester->args, &arg))
        return VALUE_ABSENT;
    tester->text.size = 0;
    argument_put_text(&tester->text, fields->reader, &fields->found.span, arg, fields->base_ns);
    if (!arg_is_json(arg))
        return arg.type == ARG_TEXT ? VALUE_TEXT : VALUE_NUMBER;
    tester->text.size = filter_compact_json(tester->text.data, tester->text.size);
    return VALUE_JSON;
}

static enum value_type take_field(struct filter_tester *tester, struct field field)
{
    tester->text.size = 0;
    field_put_text(&tester->text, field);
    switch (field.type) {
    case FIELD_NULL: return VALUE_ABSENT;
    case FIELD_INTEGER:
    case FIELD_REAL: return VALUE_NUMBER;
    case FIELD_ID: return integer_parse(field.text, &(int64_t){0}) ? VALUE_NUMBER : VALUE_TEXT;
    case FIELD_BOOLEAN: return field.integer ? VALUE_TEXT : VALUE_FALSE;
    default: return VALUE_TEXT;
    }
}

/* Among the kernel's events, `pid=25` asks for those whose field says 25, not for all else of that process too.
 */
static bool may_mean_column(const struct filter_tester *tester, const struct filter_test *test)
{
    if (test->column == LIST_PID && strcmp(test->key, list_column_names[LIST_PID]) == 0)
        return !query_has_tracks(tester->fields.reader, TRACK_EVENTS) &&
               !query_has_tracks(tester->fields.reader, TRACK_RING);
    return test->column != NO_COLUMN;
}

/* An argument goes before a column of its name. */
static enum value_type read_value(struct filter_tester *tester, const struct filter_test *test)
{
    enum value_type type = read_argument(tester, test->key);
    if (type == VALUE_ABSENT && test->argument)
        return read_argument(tester, test->argument);
    /* But `device="GPU 0"` cannot mean an argument `device` that is a number. */
    bool cannot_be_meant = type == VALUE_NUMBER && test->comparison != IS_PRESENT && !test->is_number;
    if (!may_mean_column(tester, test) || (type != VALUE_ABSENT && !cannot_be_meant))
        return type;
    struct field field = span_fields_get(&tester->fields, (enum list_column)test->column);
    return type == VALUE_ABSENT || field.type == FIELD_TEXT ? take_field(tester, field) : type;
}

static const char *wanted_text(const struct filter_test *test, enum value_type type)
{
    return type == VALUE_JSON ? test->compact_text : test->text;
}

static bool is_equal(const struct filter_test *test, enum value_type type, struct buffer *text)
{
    long double number;
    if (type != VALUE_TEXT && test->is_number && filter_read_number(buffer_string(text), &number))
        return number == test->number;
    return slice_is(buffer_slice(text), wanted_text(test, type));
}

/* Compares the value that is in the tester. */
static bool passes(struct filter_tester *tester, const struct filter_test *test, enum value_type type)
{
    if (type == VALUE_ABSENT)
        return false;
    struct buffer *text = &tester->text;
    long double number = 0;
    if (test->comparison >= IS_LESS && !filter_read_number(buffer_string(text), &number))
        return false;
    switch (test->comparison) {
    case IS_PRESENT: return type != VALUE_FALSE;
    case IS_EQUAL: return is_equal(test, type, text);
    case IS_UNEQUAL: return !is_equal(test, type, text);
    case CONTAINS: return !*test->text || slice_contains(buffer_slice(text), wanted_text(test, type));
    case IS_LESS: return number < test->number;
    case IS_AT_MOST: return number <= test->number;
    case IS_GREATER: return number > test->number;
    case IS_AT_LEAST: return number >= test->number;
    }
    return false;
}

static bool holds(const struct filter *filter, struct filter_tester *tester)
{
    if (filter->type == FILTER_TEST)
        return passes(tester, &filter->test, read_value(tester, &filter->test));
    if (filter->type == FILTER_NOT)
        return !holds(filter->operands, tester);
    bool deciding = filter->type == FILTER_ANY;
    for (const struct filter *operand = filter->operands; operand; operand = operand->next)
        if (holds(operand, tester) == deciding)
            return deciding;
    return !deciding;
}

bool filter_accepts(const struct filter *filter, struct filter_tester *tester, const struct found_span *found)
{
    span_fields_move_to(&tester->fields, found);
    return holds(filter, tester);
}

/* An argument goes before the column, so a name alone decides only where there can be no such argument. */
static bool is_of_name_alone(const struct filter_test *test, struct trace_reader *reader)
{
    return test->column == LIST_NAME && !reader_may_have_key(reader, test->key);
}

/* Whether a name alone makes the filter come out as `outcome`, whatever else a span has. */
static bool name_decides(const struct filter *filter, struct filter_tester *tester, struct slice name,
                         bool outcome)
{
    if (filter->type == FILTER_TEST)
        return is_of_name_alone(&filter->test, tester->fields.reader) &&
               passes(tester, &filter->test,
                      take_field(tester, (struct field){.type = FIELD_TEXT, .text = name})) == outcome;
    if (filter->type == FILTER_NOT)
        return name_decides(filter->operands, tester, name, !outcome);
    bool one_is_enough = outcome == (filter->type == FILTER_ANY);
    for (const struct filter *operand = filter->operands; operand; operand = operand->next)
        if (name_decides(operand, tester, name, outcome) == one_is_enough)
            return one_is_enough;
    return !one_is_enough;
}

bool filter_refuses_name(const struct filter *filter, struct filter_tester *tester, uint32_t name)
{
    return name_decides(filter, tester, reader_string(tester->fields.reader, name), false);
}

bool filter_tests_names(const struct filter *filter)
{
    if (filter->type == FILTER_TEST)
        return filter->test.column == LIST_NAME;
    for (const struct filter *operand = filter->operands; operand; operand = operand->next)
        if (filter_tests_names(operand))
            return true;
    return false;
}

static bool any_span_has_key(const struct filter_test *test, struct filter_tester *tester,
                             struct time_range range, uint32_t kinds)
{
    struct span_cursor *cursor = span_cursor_new(tester->fields.reader, range, kinds);
    span_cursor_add_all(cursor);
    bool has_key = false;
    for (const struct found_span *found; !has_key && (found = span_cursor_next(cursor));) {
        span_fields_move_to(&tester->fields, found);
        has_key = read_value(tester, test) != VALUE_ABSENT;
    }
    span_cursor_free(cursor);
    return has_key;
}

const char *filter_find_unknown_key(const struct filter *filter, struct filter_tester *tester,
                                    struct time_range range, uint32_t kinds)
{
    if (filter->type == FILTER_TEST)
        return any_span_has_key(&filter->test, tester, range, kinds) ? NULL : filter->test.key;
    const char *key = NULL;
    for (const struct filter *operand = filter->operands; operand && !key; operand = operand->next)
        key = filter_find_unknown_key(operand, tester, range, kinds);
    return key;
}

void filter_tester_free(struct filter_tester *tester)
{
    span_fields_free(&tester->fields);
    buffer_free(&tester->args);
    buffer_free(&tester->text);
}
