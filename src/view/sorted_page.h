/* The first page of a search's matches in the order of any column of `list`. */
#pragma once
#include "query/columns.h"
#include "view/matches.h"

struct span_order {
    enum list_column column;
    bool is_falling;
};

/* Visits the first PAGE_SPANS_MAX in that order, and gives how many matches there are. Spans with no value come
 * last both ways, and equal ones in order of start. It reads every span in the range once. */
uint64_t matches_in_order(struct trace_reader *reader, const struct selection *selection,
                          struct span_order order, match_visitor *visit, void *context);
