/* Regions as a tree: one node for each path of names, over all threads and ranks, with the calls made in them
 * and the GPU's work under the call that launched it. Within a range, a span counts if any of it is inside, and
 * its time is cut to the range. */
#pragma once
#include "model/longest.h"
#include "query/trace.h"

struct tree_request {
    struct time_range range;
    size_t top_count;    /* how many nodes to show, or SIZE_MAX */
    bool skips_wrappers; /* if there are more than that */
};

/* A node's time on each of the ranks that have it: inclusive time, or GPU time for the GPU's work. */
struct rank_spread {
    uint32_t ranks; /* with 0, the rest is unknown */
    int32_t slowest_rank;
    int64_t least_ns, most_ns, sum_ns;
};

enum tree_showing {
    NODE_SHOWN,
    NODE_WRAPPER, /* a Python frame that does little but call one other thing, which is shown in its place */
    NODE_HIDDEN,  /* and so are all below it */
};

struct tree_node {
    char *name;
    uint32_t parent; /* NO_INDEX for a root */
    uint32_t level;
    uint8_t kind, role; /* of its spans */
    uint8_t showing;
    bool is_ours; /* gpuline made it up, to hold what has no node of its own */
    bool calls_unknown;
    uint64_t calls;
    int64_t inclusive_ns, exclusive_ns; /* on the host */
    int64_t gpu_ns;                     /* of all that is below it too */
    struct rank_spread spread;
    struct longest longest;
};

struct tree {
    ARRAY(struct tree_node) nodes; /* each before its children, and those by time */
    uint32_t ranks;
    bool has_gpu;
    int64_t host_ns, gpu_ns; /* of the roots */
    size_t left_out;         /* nodes that are not shown */
    note_list notes;         /* beyond those of the reader */
};

/* Call tree_free afterwards in any case. */
bool tree_compute(struct trace_reader *reader, const struct tree_request *request, struct tree *tree,
                  struct error *error);
void tree_free(struct tree *tree);

/* Whether a node is a Python frame that does little but call one other thing. */
bool tree_node_wraps(const struct tree *tree, size_t index);

static inline int64_t spread_mean_ns(const struct rank_spread *spread)
{
    return spread->sum_ns / MAX_OF(spread->ranks, 1);
}
