/* Reads the operations and calls of a graph's range, and gives each a node. */
#include "analysis/graph/builder-private.h"

#define KINDS_OF_THREADS (KINDS_CALLS | KIND_BIT(KIND_SYNC) | KIND_BIT(KIND_OMP) | KIND_BIT(KIND_MARK))

static uint32_t keep_span(struct builder *builder, const struct found_span *found)
{
    *ARRAY_PUSH(builder->graph->spans) = *found;
    return (uint32_t)builder->graph->spans.count - 1;
}

static void add_operation(struct builder *builder, const struct found_span *found)
{
    struct graph *graph = builder->graph;
    const struct span *span = &found->span;
    uint32_t index = keep_span(builder, found);
    struct time_range start = {span->start_ns, span->start_ns};
    struct operation operation = {.latency = add_node(builder, NODE_LATENCY, span->track, index, start),
                                  .work = add_node(builder, NODE_WORK, span->track, index, span_time(span)),
                                  .call = NO_INDEX,
                                  .thread = NO_INDEX,
                                  .process = NO_INDEX,
                                  .engine_before = NO_INDEX,
                                  .kernels_before = NO_INDEX};
    operation.start = operation.work;
    if (span_exchange(span)) {
        operation.start = add_node(builder, NODE_POINT, span->track, NO_INDEX, start);
        add_edge(builder, operation.start, operation.work, EDGE_PROGRAM);
        *ARRAY_PUSH(builder->exchanges) = index;
    }
    *ARRAY_PUSH(graph->operations) = operation;
    *dictionary_at(&graph->operations_by_ref, KEY_OF(found->ref)) = index;
}

static void gather_operations(struct builder *builder, int64_t pid)
{
    struct buffer storage = {0};
    bool of_streams = pid == UNKNOWN && query_has_tracks(builder->reader, TRACK_STREAM);
    struct span_cursor *work =
        query_tracks_of_type(builder->reader, of_streams ? TRACK_STREAM : TRACK_RING, builder->graph->range);
    for (const struct found_span *found; (found = span_cursor_next(work));) {
        if (!span_is_work(&found->span) || found->span.flags & SPAN_UNPLACED)
            continue;
        struct job_stages job =
            pid == UNKNOWN ? (struct job_stages){0} : query_job(builder->reader, found, &storage);
        if (pid == UNKNOWN || job_is_of(&job, pid))
            add_operation(builder, found);
    }
    span_cursor_free(work);
    buffer_free(&storage);
}

static uint32_t add_call(struct builder *builder, const struct found_span *found)
{
    const struct span *span = &found->span;
    uint32_t index = keep_span(builder, found);
    uint32_t node = add_node(builder, NODE_CALL, span->track, index, span_time(span));
    *ARRAY_PUSH(builder->threads[span->track].calls) =
        (struct stop){.time = node_at(builder, node)->time, .node = node};
    return index;
}

/* A thread at a barrier runs the team's tasks, and only waits once the last of them is done. */
static void run_task_in_barrier(struct builder *builder, struct stop *call, const struct span *task)
{
    struct node *node = node_at(builder, call->node);
    if (span_at(builder, node->span)->role != CALL_BARRIER || task->start_ns < call->time.from_ns)
        return;
    *ARRAY_PUSH(builder->tasks) = (struct task){.barrier = call->node,
                                                .idle = {call->time.from_ns, task->start_ns},
                                                .time = span_within(task, call->time)};
    call->time.from_ns = MIN_OF(MAX_OF(task->end_ns, call->time.from_ns), call->time.to_ns);
    node->time = call->time;
    node->length_ns = range_length(call->time);
}

static void gather_thread(struct builder *builder, uint32_t track)
{
    stop_list *calls = &builder->threads[track].calls;
    struct span_cursor *cursor = span_cursor_new(builder->reader, builder->graph->range, KINDS_OF_THREADS);
    span_cursor_add_track(cursor, track);
    int64_t in_call_until_ns = 0, in_team_until_ns = 0;
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        const struct span *span = &found->span;
        bool is_inner = span->start_ns < in_call_until_ns;
        bool is_call = span_is_call(span) || span->role == CALL_BARRIER || span->role == CALL_LOCK_WAIT;
        uint32_t index = NO_INDEX;
        if (is_call && !is_inner && span_duration(span) > 0) {
            index = add_call(builder, found);
            in_call_until_ns = span->end_ns;
            if (span->role == CALL_BARRIER)
                *ARRAY_PUSH(builder->barriers) = index;
            else if (span->role == CALL_LOCK_WAIT)
                *ARRAY_PUSH(builder->lock_waits) = index;
        } else if (span->role == REGION_TEAM_PART && span->start_ns >= in_team_until_ns) {
            *ARRAY_PUSH(builder->team_parts) = keep_span(builder, found);
            in_team_until_ns = span->end_ns;
        } else if (span->role == REGION_LOCK_HELD) {
            *ARRAY_PUSH(builder->locks_held) = keep_span(builder, found);
        } else if (span->kind == KIND_OMP && is_inner && !is_call) {
            run_task_in_barrier(builder, &calls->items[calls->count - 1], span);
        }
        if (span_exchange(span))
            *ARRAY_PUSH(builder->exchanges) = index == NO_INDEX ? keep_span(builder, found) : index;
    }
    span_cursor_free(cursor);
}

void gather_spans(struct builder *builder, int64_t pid)
{
    gather_operations(builder, pid);
    for (uint32_t track = 0; track < builder->catalog->tracks.count; track++) {
        if (builder->catalog->tracks.items[track].type != TRACK_THREAD)
            continue;
        builder->threads[track].time =
            range_within(host_thread_time(builder->host, track), builder->graph->range);
        if (range_length(builder->threads[track].time) > 0)
            gather_thread(builder, track);
    }
}
