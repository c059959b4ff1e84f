/* Plays a graph again with something changed. Each node starts when the last one that it depends on ends, so a
 * wait lasts as long as it has to, whatever it took in the trace.
 *
 * For example, a thread launches a kernel of 10 ms, computes for 4 and then waits for 6. With the kernel twice
 * as fast, the wait takes 1 ms and the run gains 5. With the kernel gone it gains only 6, as the 4 remain.
 *
 * A replay is one pass over the nodes and their edges. */
#pragma once
#include "analysis/graph/graph.h"

/* The copies that were moved aside so far: when the first could start, and how long they take together. */
struct copying {
    int64_t from_ns, ns;
};

struct replay {
    const struct graph *graph;
    int64_t *length_ns;      /* by node; what a change leaves of it */
    int64_t *end_ns;         /* by node: when it lets others go on */
    int64_t *done_ns;        /* by operation; later than its node's end only for a copy that was moved aside */
    struct copying *copying; /* by device */
    uint8_t *flags;          /* by node */
    uint32_t ignored_edges;  /* a bit for each edge_type */
};

/* Time that is taken out of whatever ran in it. */
struct cut {
    uint32_t group; /* a track, unless the caller groups them */
    struct time_range time;
};

typedef ARRAY(struct cut) cut_list;

struct replay replay_open(const struct graph *graph);
void replay_close(struct replay *replay);

/* Takes back all changes. */
void replay_reset(struct replay *replay);

/* Shortens nodes by `share` of their time within the cuts, which it sorts and merges. A negative share makes
 * them longer. `groups`, if set, gives each track's group; what ranks do together is then left whole. */
void replay_cut(struct replay *replay, cut_list *cuts, double share, const uint32_t *groups);
void replay_shorten(struct replay *replay, uint32_t node, double share);

void replay_ignore_edges(struct replay *replay, enum edge_type type);

/* The node no longer waits for a device, a peer or a lock. */
void replay_drop_waits(struct replay *replay, uint32_t node);

/* The operation no longer waits for events of other devices. */
void replay_drop_foreign_events(struct replay *replay, uint32_t operation);

/* Gives a copy a stream of its own and two buffers, and frees the thread that made it. An upload then runs as
 * soon as the kernels before it have begun, and a download beside those after it; but each only when its engine
 * is free. */
void replay_move_copy_aside(struct replay *replay, uint32_t operation);

void replay_run(struct replay *replay);

/* When a node was wholly done in the last run. */
int64_t replay_done_ns(const struct replay *replay, uint32_t node);

/* Whether a node is a copy that has a stream of its own. */
bool replay_is_aside(const struct replay *replay, uint32_t node);

/* The node whose end counts as the end of a run, or of a part of it. */
struct finisher {
    int64_t by_ns; /* it counts for the parts that end at this time in the trace, or later */
    uint32_t node;
};

typedef ARRAY(struct finisher) finisher_list;

/* Each operation that ends within the graph, and with `even_if_cut` the others too. */
void finishers_add_operations(finisher_list *finishers, const struct graph *graph, bool even_if_cut);

/* The ends of the threads that meet other ranks or lead a team; unless `only_those`, of all if there are none.
 */
void finishers_add_threads(finisher_list *finishers, const struct graph *graph, bool only_those);
void finishers_sort(finisher_list *finishers);

/* For each of `count` times in the trace, in order: when all that had finished by then is done in the last run.
 */
void replay_finish_times(const struct replay *replay, const finisher_list *finishers, const int64_t *times_ns,
                         int64_t *finished_ns, size_t count);
