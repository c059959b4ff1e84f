/* Up to two pages of candidates are kept. When they are full, the better page stays, and its last is the bar
 * that later matches must pass. */
#include "view/sorted_page.h"

#include <stdlib.h>

#include "query/abandon.h"

struct candidate {
    struct found_span found;
    struct field value; /* owns its text, once it is kept */
    int sign;
    uint64_t place; /* in order of start */
};

static bool has_text(struct field field)
{
    return field.type == FIELD_TEXT || field.type == FIELD_ID;
}

static int compare_values(struct field a, struct field b)
{
    if (has_text(a)) {
        int order = memcmp(a.text.data, b.text.data, MIN_OF(a.text.size, b.text.size));
        return order ? COMPARE(order, 0) : COMPARE(a.text.size, b.text.size);
    }
    if (a.type != FIELD_REAL && b.type != FIELD_REAL)
        return COMPARE(a.integer, b.integer);
    return COMPARE(a.type == FIELD_REAL ? a.real : (double)a.integer,
                   b.type == FIELD_REAL ? b.real : (double)b.integer);
}

static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    bool a_is_null = a->value.type == FIELD_NULL, b_is_null = b->value.type == FIELD_NULL;
    int order = a_is_null || b_is_null ? a_is_null - b_is_null : a->sign * compare_values(a->value, b->value);
    return order ? order : COMPARE(a->place, b->place);
}

static struct field copy_of(struct field field)
{
    if (has_text(field))
        field.text.data = slice_dup(field.text);
    return field;
}

/* Gives how many are left. */
static size_t keep_first(struct candidate *all, size_t count, size_t most)
{
    sort_items(all, count, sizeof *all, compare_candidates);
    for (size_t i = most; i < count; i++)
        if (has_text(all[i].value))
            free((char *)all[i].value.text.data);
    return MIN_OF(count, most);
}

uint64_t matches_in_order(struct trace_reader *reader, const struct selection *selection,
                          struct span_order order, match_visitor *visit, void *context)
{
    const size_t room = 2 * (size_t)PAGE_SPANS_MAX;
    struct candidate *kept = xcalloc(room, sizeof *kept);
    struct span_cursor *cursor = span_cursor_new(reader, selection->range, selection->kinds);
    struct matcher *search = matcher_new(reader, selection);
    struct span_fields fields = {.reader = reader};
    span_cursor_add_all(cursor);
    size_t count = 0;
    uint64_t matches = 0;
    bool has_bar = false;
    for (const struct found_span *found; (found = span_cursor_next_wanted(cursor));) {
        if (!matcher_accepts(search, found))
            continue;
        span_fields_move_to(&fields, found);
        struct candidate candidate = {.found = *found,
                                      .value = span_fields_get(&fields, order.column),
                                      .sign = order.is_falling ? -1 : 1,
                                      .place = matches++};
        if (has_bar && compare_candidates(&candidate, &kept[PAGE_SPANS_MAX - 1]) > 0)
            continue;
        candidate.value = copy_of(candidate.value);
        kept[count++] = candidate;
        if (count == room) {
            count = keep_first(kept, count, PAGE_SPANS_MAX);
            has_bar = true;
        }
    }
    count = keep_first(kept, count, PAGE_SPANS_MAX);
    for (size_t i = 0; i < count && visit(context, &kept[i].found); i++)
        continue;
    keep_first(kept, count, 0);
    span_fields_free(&fields);
    matcher_free(search);
    span_cursor_free(cursor);
    free(kept);
    return matches;
}
