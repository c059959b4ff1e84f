/* The filter language of `list --where`, the viewer and Python; docs/filters.md is its manual.
 *
 *     kind=copy && (bytes>1e6 || name~"pinned memory") && !unfinished
 *
 * filter_parse.c turns such a text into a tree once, and filter_match.c walks the tree for each span. A test
 * costs one pass over the span's arguments, and && and || stop at the first test that decides them. */
#pragma once
#include "query/columns.h"

#define FILTER_DEPTH_MAX 32

struct filter;

/* NULL if the text is malformed; the error then names the place. */
struct filter *filter_parse(const char *text, struct error *error);
void filter_free(struct filter *filter);

/* One that asks for both, and owns them. */
struct filter *filter_both(struct filter *first, struct filter *second);

/* Refuses a test for a value that its column never has, unless it can mean an argument of that name. In a trace
 * of more than `most_spans` that is taken to be so. */
bool filter_check(const struct filter *filter, struct trace_reader *reader, uint64_t most_spans,
                  struct error *error);

/* What one thread needs to test spans. Set the `reader` and `base_ns` of `fields`, and the rest to zero. */
struct filter_tester {
    struct span_fields fields;
    struct buffer args, text;
};

bool filter_accepts(const struct filter *filter, struct filter_tester *tester, const struct found_span *found);

/* For the index of names: whether no span of this name can pass. It never is unless the filter tests names. */
bool filter_refuses_name(const struct filter *filter, struct filter_tester *tester, uint32_t name);
bool filter_tests_names(const struct filter *filter);

/* The first of the filter's keys that no span of `kinds` in the range has, or NULL. It may read them all. */
const char *filter_find_unknown_key(const struct filter *filter, struct filter_tester *tester,
                                    struct time_range range, uint32_t kinds);

void filter_tester_free(struct filter_tester *tester);
