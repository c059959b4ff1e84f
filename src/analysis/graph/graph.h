/* What depended on what, in a stretch of a trace. Savings, what-ifs, the critical path and the blame among
 * ranks all read this one graph.
 *
 * A node is a stretch of time on a thread or a stream, and starts when the last node that it depends on ends.
 * Waiting has no node. A call that waited from 10 to 52 for a kernel that ended at 50 is a node from 50 to 52,
 * with edges from the code before the call and from the kernel:
 *
 *   thread   [launch][code] . . . . . . . . .[return][code]
 *                   \                        /
 *   stream           [latency][   kernel    ]
 *
 * A graph is held in memory, so a long trace is cut into stretches (graph/stretches.h). Building one costs
 * O(n log n) for n calls and operations. */
#pragma once
#include "analysis/why/host_activity.h"
#include "base/dictionary.h"

enum node_type {
    NODE_POINT,      /* a moment that others depend on */
    NODE_CODE,       /* a thread between calls */
    NODE_CALL,       /* what a call did itself, apart from waiting */
    NODE_RETURN,     /* waking from a wait; it takes as long as such returns usually do */
    NODE_LATENCY,    /* an operation was ready, but had not started */
    NODE_UNRECORDED, /* the same, while the trace does not show what the device did */
    NODE_WORK,       /* an operation */
};

enum edge_type {
    EDGE_PROGRAM, /* from the stretch before, of the same thread or operation */
    EDGE_LAUNCH,
    EDGE_STREAM,
    EDGE_EVENT,
    EDGE_ENGINE,    /* two operations took turns on one of a device's engines */
    EDGE_GPU_WAIT,  /* the thread chose to wait for an operation, or spun until it was done */
    EDGE_COPY_WAIT, /* a copy held its caller */
    EDGE_HELD,      /* the runtime held a call: its queue was full, or it had to drain it */
    EDGE_PRESENT,   /* the driver drew the frame before it returned from a present, which no fix changes */
    EDGE_HANDOVER,  /* one thread passed the work to another, or forked a team */
    EDGE_PEER,      /* a message, a collective or a barrier */
    EDGE_LOCK,
    EDGE_ORDER,   /* no dependency; a replay only needs the one node's times before the other's */
    EDGE_DROPPED, /* it closed a circle, as clocks that disagree can */
};

struct node {
    struct time_range time; /* in the trace */
    int64_t length_ns;      /* in a replay; below 0 if its clock runs behind that of what it follows */
    uint32_t span;          /* an index of `spans`, or NO_INDEX */
    uint32_t track;
    uint32_t first_edge; /* or NO_INDEX; then it starts when it did in the trace */
    uint8_t type;
};

/* One of the list of edges that lead to a node. */
struct edge {
    uint32_t from, next;
    uint8_t type;
};

/* A kernel, a copy or a job. It has the index of its span. Any index but its own nodes' may be NO_INDEX. */
struct operation {
    uint32_t latency, start, work; /* nodes; only a collective's start is not its work */
    uint32_t call;                 /* the node of the call that issued it */
    uint32_t thread, process;      /* that issued it */
    int64_t issued_ns;             /* when that call began; 0 if unknown */
    uint32_t engine_before;        /* the operation that had its engine before it */
    uint32_t kernels_before;       /* of a copy: the first kernel since the uploads before */
    bool has_kernels_after;
};

enum meeting_type {
    MEETING_MESSAGE,
    MEETING_COLLECTIVE,
    MEETING_FORK,
    MEETING_BARRIER,
    MEETING_LOCK,
};

struct member {
    uint32_t track, span;
    int64_t arrived_ns;
    struct time_range wait; /* for the last to arrive; empty if it did not wait */
};

/* Ranks or threads that had to be at one place together. */
struct meeting {
    enum meeting_type type;
    uint64_t channel; /* the same for each meeting of these ranks or threads */
    int64_t time_ns;  /* of the last arrival */
    uint32_t first_member, member_count, last_member;
    bool has_tasks; /* threads ran some while they were at the barrier */
};

/* A moment on a thread, whose time in a replay is wanted. */
struct probe {
    uint32_t track;
    int64_t time_ns;
    uint32_t node; /* set by graph_build */
};

struct thread_nodes {
    uint32_t first_code, code_count; /* its NODE_CODEs lie among these nodes, in order */
    uint32_t last;                   /* NO_INDEX if it has none */
    bool meets_ranks, leads_team;
};

typedef ARRAY(uint32_t) index_list;

struct graph {
    struct trace_reader *reader;
    struct time_range range;
    ARRAY(struct found_span) spans;
    ARRAY(struct node) nodes;
    ARRAY(struct edge) edges;
    ARRAY(struct operation) operations; /* in order of start */
    index_list by_end;                  /* the operations again */
    ARRAY(struct meeting) meetings;     /* in order of time */
    ARRAY(struct member) members;
    struct thread_nodes *threads; /* by track */
    bool *copies_both_ways;       /* by device: an upload ran beside a download */
    index_list order;             /* the nodes, each after all that it depends on */
    struct dictionary operations_by_ref;
};

struct graph_request {
    struct time_range range;
    int64_t pid; /* whose kernel jobs are the operations; with UNKNOWN, those of the streams, or all jobs */
    struct probe *probes;
    size_t probe_count;
};

void graph_build(struct graph *graph, struct trace_reader *reader, struct host *host,
                 const struct graph_request *request);
void graph_free(struct graph *graph);

/* NO_INDEX if it is not in the graph. */
static inline uint32_t graph_operation(const struct graph *graph, struct span_ref ref)
{
    return dictionary_get(&graph->operations_by_ref, KEY_OF(ref));
}

static inline const struct span *graph_span(const struct graph *graph, uint32_t index)
{
    return &graph->spans.items[index].span;
}

/* The stretch of a thread's own code that holds a moment, or NULL. */
const struct node *graph_code_at(const struct graph *graph, uint32_t track, int64_t time_ns);

/* The edge from whatever was last ready for a node in the trace, or NULL. */
const struct edge *graph_last_ready(const struct graph *graph, const struct node *node);

/* Whether a node moves data between ranks. */
bool graph_communicates(const struct graph *graph, const struct node *node);

static inline bool span_is_work(const struct span *span)
{
    return kind_is_operation(span->kind) || span->kind == KIND_JOB;
}
