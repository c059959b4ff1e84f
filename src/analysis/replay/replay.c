#include "analysis/replay/replay.h"

#include <math.h>
#include <stdlib.h>

#include "analysis/why/lost_time.h"
#include "base/decimal.h"

#define EDGE_BIT(type) (UINT32_C(1) << (type))
#define EDGES_OF_WAITING                                                                                       \
    (EDGE_BIT(EDGE_GPU_WAIT) | EDGE_BIT(EDGE_COPY_WAIT) | EDGE_BIT(EDGE_HELD) | EDGE_BIT(EDGE_PEER) |          \
     EDGE_BIT(EDGE_LOCK))

enum node_flag {
    DOES_NOT_WAIT = 1 << 0,
    IGNORES_FOREIGN_EVENTS = 1 << 1,
    IS_MOVED_ASIDE = 1 << 2,
};

struct replay replay_open(const struct graph *graph)
{
    struct replay replay = {.graph = graph,
                            .length_ns = xcalloc(graph->nodes.count, sizeof(int64_t)),
                            .end_ns = xcalloc(graph->nodes.count, sizeof(int64_t)),
                            .done_ns = xcalloc(graph->operations.count, sizeof(int64_t)),
                            .copying =
                                xcalloc(reader_catalog(graph->reader)->devices.count, sizeof(struct copying)),
                            .flags = xcalloc(graph->nodes.count, sizeof(uint8_t))};
    replay_reset(&replay);
    return replay;
}

void replay_close(struct replay *replay)
{
    free(replay->length_ns);
    free(replay->end_ns);
    free(replay->done_ns);
    free(replay->copying);
    free(replay->flags);
}

void replay_reset(struct replay *replay)
{
    for (size_t i = 0; i < replay->graph->nodes.count; i++)
        replay->length_ns[i] = replay->graph->nodes.items[i].length_ns;
    memset(replay->flags, 0, replay->graph->nodes.count);
    replay->ignored_edges = 0;
}

void replay_shorten(struct replay *replay, uint32_t node, double share)
{
    if (replay->length_ns[node] > 0)
        replay->length_ns[node] -=
            llround(fmax(share * (double)replay->length_ns[node], -(double)TIME_LIMIT_NS / 2));
}

static int compare_cuts(const void *left, const void *right)
{
    const struct cut *a = left, *b = right;
    return a->group != b->group ? COMPARE(a->group, b->group) : COMPARE(a->time.from_ns, b->time.from_ns);
}

static void merge_cuts(cut_list *cuts)
{
    sort_items(cuts->items, cuts->count, sizeof *cuts->items, compare_cuts);
    size_t kept = 0;
    for (size_t i = 0; i < cuts->count; i++) {
        struct cut *last = kept ? &cuts->items[kept - 1] : NULL;
        if (last && last->group == cuts->items[i].group && cuts->items[i].time.from_ns <= last->time.to_ns)
            last->time.to_ns = MAX_OF(last->time.to_ns, cuts->items[i].time.to_ns);
        else
            cuts->items[kept++] = cuts->items[i];
    }
    cuts->count = kept;
}

struct cut_index {
    const cut_list *cuts;
    size_t *first_of_group; /* and one more for the end */
    int64_t *before_ns;     /* by cut: the length of all before it */
};

/* The length of the cuts up to a time in a group, with those of all groups before. */
static int64_t cut_until(const struct cut_index *index, uint32_t group, int64_t time_ns)
{
    size_t low = index->first_of_group[group], end = index->first_of_group[group + 1];
    for (size_t high = end; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (index->cuts->items[middle].time.to_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return index->before_ns[low] + (low < end ? MAX_OF(time_ns - index->cuts->items[low].time.from_ns, 0) : 0);
}

void replay_cut(struct replay *replay, cut_list *cuts, double share, const uint32_t *groups)
{
    const struct graph *graph = replay->graph;
    size_t group_count = reader_catalog(graph->reader)->tracks.count;
    if (cuts->count == 0)
        return;
    merge_cuts(cuts);
    struct cut_index index = {.cuts = cuts,
                              .first_of_group = xcalloc(group_count + 1, sizeof(size_t)),
                              .before_ns = xcalloc(cuts->count + 1, sizeof(int64_t))};
    for (size_t i = 0; i < cuts->count; i++) {
        index.first_of_group[cuts->items[i].group + 1]++;
        /* Far from any real sum, but the differences must not overflow. */
        index.before_ns[i + 1] =
            MIN_OF(index.before_ns[i] + range_length(range_within(cuts->items[i].time, graph->range)),
                   TIME_LIMIT_NS - 1);
        cuts->items[i].time = range_within(cuts->items[i].time, graph->range);
    }
    for (size_t group = 0; group < group_count; group++)
        index.first_of_group[group + 1] += index.first_of_group[group];
    for (uint32_t i = 0; i < graph->nodes.count; i++) {
        const struct node *node = &graph->nodes.items[i];
        uint32_t group = groups ? groups[node->track] : node->track;
        if (index.first_of_group[group] == index.first_of_group[group + 1] || range_length(node->time) == 0 ||
            node->type == NODE_UNRECORDED || (groups && graph_communicates(graph, node)))
            continue;
        int64_t ns = cut_until(&index, group, node->time.to_ns) - cut_until(&index, group, node->time.from_ns);
        if (ns > 0)
            replay_shorten(replay, i, share * (double)ns / (double)range_length(node->time));
    }
    free(index.first_of_group);
    free(index.before_ns);
}

void replay_ignore_edges(struct replay *replay, enum edge_type type)
{
    replay->ignored_edges |= EDGE_BIT(type);
}

void replay_drop_waits(struct replay *replay, uint32_t node)
{
    replay->flags[node] |= DOES_NOT_WAIT;
}

void replay_drop_foreign_events(struct replay *replay, uint32_t operation)
{
    replay->flags[replay->graph->operations.items[operation].latency] |= IGNORES_FOREIGN_EVENTS;
    replay->flags[replay->graph->operations.items[operation].start] |= IGNORES_FOREIGN_EVENTS;
}

void replay_move_copy_aside(struct replay *replay, uint32_t operation)
{
    const struct operation *copy = &replay->graph->operations.items[operation];
    bool is_download = graph_span(replay->graph, operation)->direction == DIRECTION_TO_HOST;
    if (is_download ? !copy->has_kernels_after : copy->kernels_before == NO_INDEX)
        return; /* there is nothing that it could run beside */
    replay->flags[copy->work] |= IS_MOVED_ASIDE;
    if (replay->graph->nodes.items[copy->latency].type == NODE_CALL)
        replay_shorten(replay, copy->latency, 1);
    if (copy->call != NO_INDEX &&
        graph_span(replay->graph, replay->graph->nodes.items[copy->call].span)->role != CALL_LAUNCH) {
        replay_drop_waits(replay, copy->call);
        replay_shorten(replay, copy->call, 1);
    }
}

static bool is_foreign_event(const struct replay *replay, const struct node *node, const struct edge *edge)
{
    const struct track *tracks = reader_catalog(replay->graph->reader)->tracks.items;
    return edge->type == EDGE_EVENT &&
           tracks[replay->graph->nodes.items[edge->from].track].device != tracks[node->track].device;
}

static int64_t start_ns(const struct replay *replay, uint32_t index)
{
    const struct graph *graph = replay->graph;
    const struct node *node = &graph->nodes.items[index];
    uint8_t flags = replay->flags[index];
    uint32_t ignored = replay->ignored_edges | EDGE_BIT(EDGE_ORDER) | EDGE_BIT(EDGE_DROPPED) |
                       (flags & DOES_NOT_WAIT ? EDGES_OF_WAITING : 0);
    int64_t ready_ns = INT64_MIN;
    bool is_freed = false;
    for (uint32_t i = node->first_edge; i != NO_INDEX; i = graph->edges.items[i].next) {
        const struct edge *edge = &graph->edges.items[i];
        if (flags & IGNORES_FOREIGN_EVENTS && is_foreign_event(replay, node, edge))
            is_freed = true;
        else if (!(ignored & EDGE_BIT(edge->type)))
            ready_ns = MAX_OF(ready_ns, replay->end_ns[edge->from]);
    }
    return ready_ns != INT64_MIN ? ready_ns : is_freed ? graph->range.from_ns : node->time.from_ns;
}

/* Unless a device was seen to upload and download at once, it may have one engine for both. Its copies cannot
 * then be done before all of them would be, one after another. Gives that time. */
static int64_t share_copy_engine(struct replay *replay, uint32_t index, int64_t from_ns)
{
    const struct graph *graph = replay->graph;
    uint32_t device = reader_catalog(graph->reader)->tracks.items[graph_span(graph, index)->track].device;
    struct copying *copying = &replay->copying[device];
    if (graph->copies_both_ways[device])
        return from_ns;
    copying->from_ns = MIN_OF(copying->from_ns, from_ns);
    copying->ns = saturating_add(copying->ns, replay->length_ns[graph->operations.items[index].work]);
    return saturating_add(copying->from_ns, copying->ns);
}

static void play_operation(struct replay *replay, uint32_t index, int64_t ready_ns)
{
    const struct graph *graph = replay->graph;
    const struct operation *operation = &graph->operations.items[index];
    uint32_t node = operation->work, before = operation->engine_before;
    bool is_aside = replay->flags[node] & IS_MOVED_ASIDE;
    int64_t from_ns = ready_ns;
    if (is_aside && operation->kernels_before != NO_INDEX) {
        uint32_t kernel = graph->operations.items[operation->kernels_before].work;
        from_ns = MIN_OF(ready_ns, replay->end_ns[kernel] - replay->length_ns[kernel]);
    }
    if (before != NO_INDEX &&
        (is_aside || replay->flags[graph->operations.items[before].work] & IS_MOVED_ASIDE))
        from_ns = MAX_OF(from_ns, replay->done_ns[before]);
    replay->done_ns[index] = saturating_add(from_ns, replay->length_ns[node]);
    int64_t all_copied_ns = is_aside ? share_copy_engine(replay, index, from_ns) : INT64_MIN;
    replay->done_ns[index] = MAX_OF(replay->done_ns[index], all_copied_ns);
    bool is_awaited = !is_aside || operation->kernels_before != NO_INDEX;
    replay->end_ns[node] = is_awaited ? MAX_OF(ready_ns, replay->done_ns[index]) : ready_ns;
}

void replay_run(struct replay *replay)
{
    const struct graph *graph = replay->graph;
    for (size_t device = 0; device < reader_catalog(graph->reader)->devices.count; device++)
        replay->copying[device] = (struct copying){.from_ns = INT64_MAX};
    for (size_t i = 0; i < graph->order.count; i++) {
        uint32_t index = graph->order.items[i];
        if (graph->nodes.items[index].type == NODE_WORK)
            play_operation(replay, graph->nodes.items[index].span, start_ns(replay, index));
        else
            replay->end_ns[index] = saturating_add(start_ns(replay, index), replay->length_ns[index]);
    }
}

int64_t replay_done_ns(const struct replay *replay, uint32_t node)
{
    const struct node *about = &replay->graph->nodes.items[node];
    return about->type == NODE_WORK ? MAX_OF(replay->done_ns[about->span], replay->end_ns[node])
                                    : replay->end_ns[node];
}

bool replay_is_aside(const struct replay *replay, uint32_t node)
{
    return replay->flags[node] & IS_MOVED_ASIDE;
}

void finishers_add_operations(finisher_list *finishers, const struct graph *graph, bool even_if_cut)
{
    for (size_t i = 0; i < graph->by_end.count; i++) {
        uint32_t index = graph->by_end.items[i], node = graph->operations.items[index].work;
        if (even_if_cut || graph_span(graph, index)->end_ns <= graph->range.to_ns)
            *ARRAY_PUSH(*finishers) =
                (struct finisher){.by_ns = graph->nodes.items[node].time.to_ns, .node = node};
    }
}

void finishers_add_threads(finisher_list *finishers, const struct graph *graph, bool only_those)
{
    size_t track_count = reader_catalog(graph->reader)->tracks.count;
    for (size_t track = 0; track < track_count; track++)
        only_those |= graph->threads[track].meets_ranks || graph->threads[track].leads_team;
    for (size_t track = 0; track < track_count; track++) {
        const struct thread_nodes *thread = &graph->threads[track];
        if (thread->last != NO_INDEX && (!only_those || thread->meets_ranks || thread->leads_team))
            *ARRAY_PUSH(*finishers) = (struct finisher){.by_ns = graph->range.to_ns, .node = thread->last};
    }
}

static int compare_finishers(const void *left, const void *right)
{
    const struct finisher *a = left, *b = right;
    return a->by_ns != b->by_ns ? COMPARE(a->by_ns, b->by_ns) : COMPARE(a->node, b->node);
}

void finishers_sort(finisher_list *finishers)
{
    sort_items(finishers->items, finishers->count, sizeof *finishers->items, compare_finishers);
}

void replay_finish_times(const struct replay *replay, const finisher_list *finishers, const int64_t *times_ns,
                         int64_t *finished_ns, size_t count)
{
    int64_t latest_ns = replay->graph->range.from_ns;
    for (size_t i = 0, next = 0; i < count; i++) {
        for (; next < finishers->count && finishers->items[next].by_ns <= times_ns[i]; next++)
            latest_ns = MAX_OF(latest_ns, replay_done_ns(replay, finishers->items[next].node));
        finished_ns[i] = latest_ns;
    }
}
