#include "analysis/tree/layout.h"

#include <stdlib.h>

#include "model/roles.h"

/* A wrapper's one child has this much of its time. */
#define WRAPPED_PERCENT 90

struct unplaced_node {
    struct tree_node node; /* its parent is a path */
    uint32_t path;
    uint32_t size; /* it, and all below it */
};

static struct tree_node node_of(struct paths *paths, const struct path *path)
{
    const struct path_figures *figures = &path->figures;
    struct tree_node node = {.name = slice_dup(paths_name(paths, path->key)),
                             .parent = path->key.parent,
                             .level = path->depth - 1,
                             .kind = (uint8_t)path->key.kind,
                             .role = (uint8_t)path->key.role,
                             .is_ours = path->key.origin != PATH_NAMED,
                             .calls_unknown = figures->calls_unknown,
                             .calls = figures->calls,
                             .spread = figures->spread,
                             .longest = figures->longest};
    if (kind_is_operation(node.kind)) {
        node.gpu_ns = figures->ns;
        return node;
    }
    node.inclusive_ns = figures->ns;
    /* A profile rounds its figures, so the children's can add up to a little more. */
    node.exclusive_ns = node.is_ours ? figures->ns : MAX_OF(figures->ns - figures->covered_ns, 0);
    return node;
}

static int compare_siblings(const void *left, const void *right)
{
    const struct tree_node *a = &((const struct unplaced_node *)left)->node,
                           *b = &((const struct unplaced_node *)right)->node;
    int by_name = strcmp(a->name, b->name);
    return a->parent != b->parent               ? COMPARE(a->parent, b->parent)
           : a->inclusive_ns != b->inclusive_ns ? COMPARE(b->inclusive_ns, a->inclusive_ns)
           : a->gpu_ns != b->gpu_ns             ? COMPARE(b->gpu_ns, a->gpu_ns)
           : by_name                            ? by_name
                                                : COMPARE(a->kind, b->kind);
}

/* A path comes after its parent, so sums go up in one pass backwards. Sorted by parent, each node then finds
 * its parent placed already, and takes the next `size` places under it. */
void tree_lay_out(struct paths *paths, struct tree *tree)
{
    size_t count = paths->all.count;
    struct unplaced_node *all = xcalloc(count, sizeof *all);
    for (uint32_t i = PATH_ROOT + 1; i < count; i++)
        all[i] = (struct unplaced_node){.node = node_of(paths, &paths->all.items[i]), .path = i, .size = 1};
    for (size_t i = count; i-- > PATH_ROOT + 1;) {
        const struct tree_node *node = &all[i].node;
        all[node->parent].size += all[i].size;
        add_ns(&all[node->parent].node.gpu_ns, node->gpu_ns);
        add_ns(&tree->host_ns, node->parent == PATH_ROOT ? node->inclusive_ns : 0);
        tree->has_gpu |= kind_is_operation(node->kind);
        tree->ranks = MAX_OF(tree->ranks, node->spread.ranks);
    }
    tree->gpu_ns = all[PATH_ROOT].node.gpu_ns;
    sort_items(all + 1, count - 1, sizeof *all, compare_siblings);

    struct {
        uint32_t own, next_child;
    } *places = xcalloc(count, sizeof *places);
    places[PATH_ROOT].own = NO_INDEX;
    tree->nodes.count = tree->nodes.capacity = count - 1;
    tree->nodes.items = xcalloc(count, sizeof *tree->nodes.items);
    for (const struct unplaced_node *next = all + 1; next < all + count; next++) {
        uint32_t place = places[next->path].own = places[next->node.parent].next_child;
        places[next->path].next_child = place + 1;
        places[next->node.parent].next_child += next->size;
        tree->nodes.items[place] = next->node;
        tree->nodes.items[place].parent = places[next->node.parent].own;
    }
    free(places);
    free(all);
}

struct candidate {
    double weight;
    uint32_t node;
};

/* Of equals, a parent comes first. */
static int compare_candidates(const void *left, const void *right)
{
    const struct candidate *a = left, *b = right;
    return a->weight != b->weight ? COMPARE(b->weight, a->weight) : COMPARE(a->node, b->node);
}

/* No node weighs more than its parent. */
static struct candidate *weigh(const struct tree *tree)
{
    struct candidate *all = xcalloc(tree->nodes.count, sizeof *all);
    for (size_t i = tree->nodes.count; i-- > 0;) {
        const struct tree_node *node = &tree->nodes.items[i];
        double share = MAX_OF((double)node->inclusive_ns / (double)MAX_OF(tree->host_ns, 1),
                              (double)node->gpu_ns / (double)MAX_OF(tree->gpu_ns, 1));
        all[i] = (struct candidate){.weight = MAX_OF(all[i].weight, share), .node = (uint32_t)i};
        if (node->parent != NO_INDEX)
            all[node->parent].weight = MAX_OF(all[node->parent].weight, all[i].weight);
    }
    return all;
}

/* A node's longest child follows it. */
bool tree_node_wraps(const struct tree *tree, size_t index)
{
    const struct tree_node *node = &tree->nodes.items[index], *child = node + 1;
    return node->role == REGION_PYTHON_FRAME && index + 1 < tree->nodes.count && child->parent == index &&
           child->inclusive_ns >= scale_by(node->inclusive_ns, WRAPPED_PERCENT, 100) &&
           child->gpu_ns >= scale_by(node->gpu_ns, WRAPPED_PERCENT, 100);
}

void tree_choose_shown(struct tree *tree, const struct tree_request *request)
{
    size_t count = tree->nodes.count, shown = 0;
    if (count <= request->top_count)
        return;
    struct candidate *candidates = weigh(tree);
    sort_items(candidates, count, sizeof *candidates, compare_candidates);
    for (size_t i = 0; i < count; i++) {
        struct tree_node *node = &tree->nodes.items[candidates[i].node];
        node->showing = shown == request->top_count                                            ? NODE_HIDDEN
                        : request->skips_wrappers && tree_node_wraps(tree, candidates[i].node) ? NODE_WRAPPER
                                                                                               : NODE_SHOWN;
        shown += node->showing == NODE_SHOWN;
    }
    tree->left_out = count - shown;
    free(candidates);
}
