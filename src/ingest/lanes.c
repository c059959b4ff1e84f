#include "ingest/lanes.h"

#include <stdlib.h>

void lane_layout_free(struct lane_layout *layout)
{
    free(layout->earliest_end);
    free(layout->counts.items);
    free(layout->open.items);
    free(layout->parents.items);
    *layout = (struct lane_layout){0};
}

static void widen(struct lane_layout *layout)
{
    size_t width = layout->width ? 2 * layout->width : 2;
    int64_t *tree = xcalloc(2 * width, sizeof *tree);
    if (layout->width)
        memcpy(tree + width, layout->earliest_end + layout->width, layout->width * sizeof *tree);
    for (size_t node = width - 1; node > 0; node--)
        tree[node] = MIN_OF(tree[2 * node], tree[2 * node + 1]);
    free(layout->earliest_end);
    layout->earliest_end = tree;
    layout->width = width;
}

/* The last lane is always unused, so there is one to find. */
static size_t first_free(const struct lane_layout *layout, size_t from, int64_t start_ns)
{
    const int64_t *tree = layout->earliest_end;
    size_t node = layout->width + from;
    while (tree[node] > start_ns) {
        while (node & 1)
            node /= 2;
        node++;
    }
    while (node < layout->width)
        node = tree[2 * node] <= start_ns ? 2 * node : 2 * node + 1;
    return node - layout->width;
}

static void occupy(struct lane_layout *layout, size_t lane, int64_t end_ns)
{
    int64_t *tree = layout->earliest_end;
    tree[layout->width + lane] = end_ns;
    for (size_t node = (layout->width + lane) / 2; node > 0; node /= 2) {
        int64_t earliest = MIN_OF(tree[2 * node], tree[2 * node + 1]);
        if (tree[node] == earliest)
            break;
        tree[node] = earliest;
    }
}

/* The parent is the latest span that lasts at least as long. One that ends sooner can be no later span's parent
 * either, since this one would then come first; so each is passed over only once. */
static size_t depth_below_parent(struct lane_layout *layout, const struct span *span)
{
    for (; layout->parents.count; layout->parents.count--) {
        const struct possible_parent *latest = &layout->parents.items[layout->parents.count - 1];
        if (latest->end_ns >= span->end_ns && latest->end_ns > span->start_ns)
            return latest->depth + 1;
    }
    return 0;
}

/* Spans that ended under a later one that crosses them are not popped, so sweep them out now and then. */
static void sweep_ended(struct lane_layout *layout, int64_t time_ns)
{
    size_t kept = 0;
    for (size_t i = 0; i < layout->open.count; i++)
        if (layout->open.items[i].end_ns > time_ns)
            layout->open.items[kept++] = layout->open.items[i];
    layout->open.count = kept;
}

struct placed_span lane_layout_place(struct lane_layout *layout, const struct span *span, bool nests)
{
    while (layout->open.count && layout->open.items[layout->open.count - 1].end_ns <= span->start_ns)
        layout->open.count--;
    if (layout->open.count > 2 * layout->counts.count)
        sweep_ended(layout, span->start_ns);
    if (layout->counts.count >= layout->width)
        widen(layout);

    size_t depth = first_free(layout, nests ? depth_below_parent(layout, span) : 0, span->start_ns);
    if (depth == layout->counts.count)
        *ARRAY_PUSH(layout->counts) = 0;
    occupy(layout, depth, span->end_ns);
    struct placed_span placed = {.start_ns = span->start_ns,
                                 .end_ns = span->end_ns,
                                 .index = layout->counts.items[depth]++,
                                 .depth = (uint32_t)depth,
                                 .kind = span->kind,
                                 .role = span->role};
    if (!layout->binds_no_points)
        *ARRAY_PUSH(layout->open) = placed;
    if (nests)
        *ARRAY_PUSH(layout->parents) = (struct possible_parent){.end_ns = span->end_ns, .depth = placed.depth};
    return placed;
}

void lane_layout_end(struct lane_layout *layout, struct placed_span *placed, const struct span *span)
{
    for (size_t i = 0; i < layout->parents.count; i++)
        if (layout->parents.items[i].depth == placed->depth &&
            layout->parents.items[i].end_ns == placed->end_ns)
            layout->parents.items[i].end_ns = span->end_ns;
    for (size_t i = 0; i < layout->open.count; i++)
        if (layout->open.items[i].depth == placed->depth && layout->open.items[i].index == placed->index)
            layout->open.items[i].end_ns = span->end_ns;
    occupy(layout, placed->depth, span->end_ns);
    placed->end_ns = span->end_ns;
    placed->kind = span->kind;
    placed->role = span->role;
}

const struct placed_span *lane_layout_innermost(struct lane_layout *layout, int64_t time_ns)
{
    while (layout->open.count && layout->open.items[layout->open.count - 1].end_ns < time_ns)
        layout->open.count--;
    return layout->open.count ? &layout->open.items[layout->open.count - 1] : NULL;
}
