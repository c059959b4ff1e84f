/* A block's spans, added up by their name, category and class while they are encoded. Totals and the index of
 * names are made from these few sums, so a span is looked up only once. */
#pragma once
#include "model/span.h"

struct shape_sum {
    uint32_t first_span, count;
    int64_t ns, least_ns, most_ns;
    int64_t bytes;
};

/* In the order of their first spans. One shape may have several sums. */
struct shape_sums {
    const struct span *spans;
    const struct shape_sum *items;
    size_t count;
};

/* A span of a shape some way after `sum`. With many names, its place in a table is worth fetching early. */
static inline const struct span *shape_ahead(struct shape_sums sums, const struct shape_sum *sum)
{
    const ptrdiff_t distance = 12;
    return &sums.spans[sum[sums.items + sums.count - sum > distance ? distance : 0].first_span];
}
