/* Where threads waited for a device. A link says what a call waited for; without one, it is the operation of
 * its process that ended nearest to its return.
 *
 * Threads also wait in ways that no such call shows, and each of these is only believed if it ends just as an
 * operation does: a run of polls, a stretch with no call at all, a sleep, and a call that the runtime holds.
 *
 * Each wait costs a binary search among the operations of its process, by end. */
#include <stdlib.h>

#include "analysis/graph/builder-private.h"
#include "analysis/why/thresholds.h"
#include "query/coverage.h"

#define OPERATIONS_SEARCHED_MAX 64
/* With this many operations queued, a slow launch is taken to wait for room. */
#define FULL_QUEUE_MIN 256
/* A host that a change makes faster is taken to get no further ahead than this, as queues are not endless. */
#define QUEUE_OPERATIONS 1024
#define SILENT_WAIT_MIN_NS 1000000
#define RETURN_MAX_NS 10000
#define SPIN_DIVISOR 100
#define UNRECORDED_WAIT_DIVISOR 10

struct ended {
    uint32_t operation;
    int64_t end_ns;
    int64_t first_issued_ns; /* of this and all that end later */
};

typedef ARRAY(struct ended) ended_list;

struct waiting {
    struct builder *builder;
    uint32_t track;
    const ended_list *ended; /* of its process */
    size_t drained;          /* how many of those it has waited for, all together */
    uint32_t *stream_stamps; /* by track: the last wait that has an edge from it */
    const uint32_t *issued;  /* by node: the first operation that a call issued */
    const uint32_t *places;  /* by operation: its place in `ended` */
};

static const struct operation *operation_at(const struct waiting *waiting, uint32_t index)
{
    return &waiting->builder->graph->operations.items[index];
}

static size_t count_ended_by(const struct waiting *waiting, int64_t time_ns)
{
    size_t low = 0;
    for (size_t high = waiting->ended->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (waiting->ended->items[middle].end_ns <= time_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static bool was_issued_before(const struct waiting *waiting, const struct ended *ended, struct time_range wait)
{
    return operation_at(waiting, ended->operation)->issued_ns <= wait.from_ns &&
           span_at(waiting->builder, ended->operation)->start_ns < wait.to_ns;
}

/* Clocks disagree a little, so that may be one that seems to end after the wait. NULL if there is none. */
static const struct ended *nearest_ended(const struct waiting *waiting, struct time_range wait)
{
    const struct ended *all = waiting->ended->items, *nearest = NULL;
    size_t count = count_ended_by(waiting, wait.to_ns);
    for (size_t i = count; i-- > 0 && count - i <= OPERATIONS_SEARCHED_MAX;) {
        if (!was_issued_before(waiting, &all[i], wait))
            continue;
        if (nearest && (wait.to_ns - all[i].end_ns > LAUNCHING_MAX_NS || all[i].end_ns < wait.from_ns))
            break;
        /* Where threads have streams of their own, each waits for its own. */
        bool is_own = operation_at(waiting, all[i].operation)->thread == waiting->track;
        nearest = !nearest || is_own ? &all[i] : nearest;
        if (is_own)
            break;
    }
    int64_t since_ns = wait.to_ns - MAX_OF(nearest ? nearest->end_ns : 0, wait.from_ns);
    if (count < waiting->ended->count && was_issued_before(waiting, &all[count], wait) &&
        all[count].end_ns - wait.to_ns < MIN_OF(since_ns, LATENCY_MAX_NS))
        return &all[count];
    return nearest;
}

/* The operation that ended within `wait` and left the device with nothing to do, or NULL. */
static const struct ended *drained_in(const struct waiting *waiting, struct time_range wait)
{
    size_t count = count_ended_by(waiting, wait.to_ns);
    const struct ended *all = waiting->ended->items;
    bool has_drained = count && all[count - 1].end_ns > wait.from_ns &&
                       was_issued_before(waiting, &all[count - 1], wait) &&
                       (count == waiting->ended->count || all[count].first_issued_ns > wait.from_ns);
    return has_drained ? &all[count - 1] : NULL;
}

static bool wait_for_operation(struct waiting *waiting, uint32_t node, uint32_t operation, enum edge_type type)
{
    return wait_for(waiting->builder, node, operation_at(waiting, operation)->work, type);
}

static bool wait_for_linked(struct waiting *waiting, const struct stop *call, enum edge_type type,
                            bool *has_waited)
{
    struct graph *graph = waiting->builder->graph;
    struct link_cursor links =
        reader_links(graph->reader, graph->spans.items[graph->nodes.items[call->node].span].ref, LINK_TO);
    bool has_any = false;
    for (struct link link; reader_next_link(&links, &link);) {
        uint32_t operation = link.type == LINK_WAIT ? graph_operation(graph, link.ends[LINK_FROM]) : NO_INDEX;
        if (operation == NO_INDEX || graph_span(graph, operation)->start_ns >= call->time.to_ns ||
            graph->nodes.items[operation_at(waiting, operation)->work].time.to_ns >
                call->time.to_ns + LATENCY_MAX_NS)
            continue;
        *has_waited |= wait_for_operation(waiting, call->node, operation, type);
        has_any = true;
    }
    return has_any;
}

/* The last operation of each stream of that device, among those that no earlier such wait covers. */
static void wait_for_device(struct waiting *waiting, const struct stop *call, const struct ended *last)
{
    const struct builder *builder = waiting->builder;
    const struct track *tracks = builder->catalog->tracks.items;
    uint32_t device = tracks[span_at(builder, last->operation)->track].device;
    size_t end = (size_t)(last - waiting->ended->items);
    for (size_t i = end; i-- > waiting->drained;) {
        const struct ended *ended = &waiting->ended->items[i];
        uint32_t stream = span_at(builder, ended->operation)->track;
        if (tracks[stream].device != device || waiting->stream_stamps[stream] == call->node ||
            !was_issued_before(waiting, ended, call->time))
            continue;
        waiting->stream_stamps[stream] = call->node;
        wait_for_operation(waiting, call->node, ended->operation, EDGE_GPU_WAIT);
    }
    waiting->drained = MAX_OF(waiting->drained, end);
}

/* Then the rest of it may have been a wait for work that the trace lacks. */
static bool ends_in_hole(const struct waiting *waiting, const struct stop *call, const struct ended *awaited)
{
    const struct builder *builder = waiting->builder;
    struct time_range rest = node_at(builder, call->node)->time, missing;
    uint32_t device = builder->catalog->tracks.items[span_at(builder, awaited->operation)->track].device;
    return range_length(rest) > LATENCY_MAX_NS &&
           query_next_unrecorded(builder->reader, device, &rest, &missing);
}

/* If the scheduler shows that the thread was woken in time, the rest of the call was no waiting for the device.
 */
static bool was_awake_for_the_rest(const struct waiting *waiting, const struct stop *call)
{
    struct time_range tail = node_at(waiting->builder, call->node)->time, rest = call->time, away;
    int64_t asleep_ns = 0;
    bool has_slept = false;
    for (struct absence absence;
         range_length(tail) > LATENCY_MAX_NS &&
         host_first_absence(waiting->builder->host, waiting->track, rest, &away, &absence);
         rest.from_ns = away.to_ns) {
        has_slept = true;
        if (absence.reason != ABSENCE_PREEMPTED)
            asleep_ns += range_length(range_within((struct time_range){away.from_ns, absence.ready_ns}, tail));
    }
    return has_slept && asleep_ns < range_length(tail) / 2;
}

static void add_explicit_wait(struct waiting *waiting, const struct stop *call, unsigned role)
{
    bool has_waited = false;
    bool is_linked = wait_for_linked(waiting, call, EDGE_GPU_WAIT, &has_waited);
    const struct ended *nearest = nearest_ended(waiting, call->time);
    /* A link may name only a part of what a call waited for. */
    if (nearest && (!is_linked || node_at(waiting->builder, call->node)->length_ns > LATENCY_MAX_NS))
        has_waited |= wait_for_operation(waiting, call->node, nearest->operation, EDGE_GPU_WAIT);
    if (nearest && role == CALL_DEVICE_WAIT)
        wait_for_device(waiting, call, nearest);
    if (has_waited && role != CALL_BLOCKING_COPY && !(nearest && ends_in_hole(waiting, call, nearest)) &&
        !was_awake_for_the_rest(waiting, call))
        node_at(waiting->builder, call->node)->type = NODE_RETURN;
}

/* A copy holds its caller if it was told to block, or if its memory is pageable. */
static bool add_wait_for_own_copy(struct waiting *waiting, const struct stop *call, unsigned role)
{
    uint32_t index = waiting->issued[call->node];
    if (index == NO_INDEX)
        return false;
    const struct span *copy = span_at(waiting->builder, index);
    const struct operation *operation = operation_at(waiting, index);
    bool has_ended = node_at(waiting->builder, operation->work)->time.to_ns <= call->time.to_ns + SKEW_NS;
    if (copy->start_ns >= call->time.to_ns ||
        (role != CALL_BLOCKING_COPY &&
         (range_length(call->time) <= HELD_MIN_NS || (!has_ended && copy->memory != MEMORY_PAGEABLE))))
        return role == CALL_BLOCKING_COPY;
    wait_for(waiting->builder, call->node, has_ended ? operation->work : operation->latency, EDGE_COPY_WAIT);
    return true;
}

static void add_held_call(struct waiting *waiting, const struct stop *call, unsigned role)
{
    uint32_t own = waiting->issued[call->node];
    if (own != NO_INDEX && waiting->places[own] >= QUEUE_OPERATIONS) {
        const struct ended *oldest = &waiting->ended->items[waiting->places[own] - QUEUE_OPERATIONS];
        if (oldest->end_ns <= call->time.from_ns)
            wait_for_operation(waiting, call->node, oldest->operation, EDGE_HELD);
    }
    if (range_length(call->time) <= TURNAROUND_MAX_NS)
        return;
    size_t count = count_ended_by(waiting, call->time.to_ns);
    if (own != NO_INDEX && count && waiting->places[own] >= count + FULL_QUEUE_MIN) {
        const struct ended *last = &waiting->ended->items[count - 1];
        if (last->end_ns > call->time.from_ns && call->time.to_ns - last->end_ns <= LATENCY_MAX_NS)
            wait_for_operation(waiting, call->node, last->operation, EDGE_HELD);
        return;
    }
    /* Allocating takes long by itself, and drains nothing. */
    const struct ended *last = range_length(call->time) > LATENCY_MAX_NS && role != CALL_ALLOCATE
                                   ? drained_in(waiting, call->time)
                                   : NULL;
    if (last && (role == CALL_FREE ||
                 call->time.to_ns - last->end_ns <=
                     MIN_OF(LATENCY_MAX_NS, MAX_OF(range_length(call->time) / SPIN_DIVISOR, RETURN_MAX_NS))))
        wait_for_operation(waiting, call->node, last->operation, EDGE_HELD);
}

/* `first` to `last` are polls in a row. They were a wait if they stopped as soon as an operation had ended. */
static void add_spin(struct waiting *waiting, const struct stop *first, const struct stop *last)
{
    struct time_range time = {first->time.from_ns, last->time.to_ns};
    const struct ended *nearest = nearest_ended(waiting, time);
    if (!nearest || nearest->end_ns < last[-1].time.from_ns - LAUNCHING_MAX_NS ||
        nearest->end_ns <= time.from_ns)
        return;
    uint32_t node = add_inferred_wait(waiting->builder, NODE_RETURN, waiting->track,
                                      node_at(waiting->builder, last->node)->span, time);
    wait_for_operation(waiting, node, nearest->operation, EDGE_GPU_WAIT);
}

static bool is_in_no_region(const struct waiting *waiting, struct time_range code)
{
    struct found_span region;
    return !host_region(waiting->builder->host, waiting->track, code, &region) ||
           region.span.role == REGION_STEP;
}

static const struct ended *drained_in_silence(const struct waiting *waiting, struct time_range code)
{
    return range_length(code) >= SILENT_WAIT_MIN_NS ? drained_in(waiting, code) : NULL;
}

static bool ends_just_after(struct time_range code, const struct ended *last)
{
    return code.to_ns - last->end_ns <= MIN_OF(LAUNCHING_MAX_NS, range_length(code) / SPIN_DIVISOR);
}

/* A thread may spin on a flag in memory, or wait in a call that is not recorded. But one in a hundred stretches
 * of plain code also ends just as the device's work does. So it must be most of them, or in no region. Less
 * still is asked of a thread that shows no wait at all, since it must wait somewhere. */
static void add_silent_waits(struct waiting *waiting, const struct thread_stops *thread)
{
    size_t drained = 0, just_after = 0;
    bool shows_waits = false;
    for (size_t i = 0; i < thread->calls.count; i++) {
        unsigned role =
            span_at(waiting->builder, node_at(waiting->builder, thread->calls.items[i].node)->span)->role;
        const struct ended *last = drained_in_silence(waiting, code_before(thread, i));
        shows_waits |= role_waits_for_gpu(role) || role == CALL_BLOCKING_COPY || role == CALL_POLL;
        drained += last != NULL;
        just_after += last && ends_just_after(code_before(thread, i), last);
    }
    bool is_habit = just_after > 1 && just_after > drained / 2;
    for (size_t i = 0; drained && i < thread->calls.count; i++) {
        struct time_range code = code_before(thread, i);
        const struct ended *last = drained_in_silence(waiting, code);
        if (!last)
            continue;
        bool is_near =
            ends_just_after(code, last) ||
            (!shows_waits && code.to_ns - last->end_ns <= range_length(code) / UNRECORDED_WAIT_DIVISOR);
        if ((is_habit && ends_just_after(code, last)) || (is_near && is_in_no_region(waiting, code)))
            wait_for_operation(waiting,
                               add_inferred_wait(waiting->builder, NODE_CODE, waiting->track, NO_INDEX, code),
                               last->operation, EDGE_GPU_WAIT);
    }
}

/* For a thread that the trace knows only from the scheduler. */
static void add_sleeps(struct waiting *waiting)
{
    struct builder *builder = waiting->builder;
    struct time_range rest = builder->graph->range, away;
    for (struct absence absence; host_first_absence(builder->host, waiting->track, rest, &away, &absence);
         rest.from_ns = away.to_ns) {
        struct time_range asleep = {away.from_ns, MIN_OF(MAX_OF(absence.ready_ns, away.from_ns), away.to_ns)};
        const struct ended *nearest =
            absence.reason == ABSENCE_PREEMPTED ? NULL : nearest_ended(waiting, asleep);
        if (nearest && nearest->end_ns > asleep.from_ns && asleep.to_ns - nearest->end_ns <= LATENCY_MAX_NS)
            wait_for_operation(waiting, add_inferred_wait(builder, NODE_CODE, waiting->track, NO_INDEX, asleep),
                               nearest->operation, EDGE_GPU_WAIT);
    }
}

static const struct span *span_of_call(const struct waiting *waiting, const struct stop *call)
{
    return span_at(waiting->builder, node_at(waiting->builder, call->node)->span);
}

static void add_wait_of_call(struct waiting *waiting, const struct stop *call, const struct span *span)
{
    unsigned role = span->role;
    if ((role == CALL_COPY || role == CALL_BLOCKING_COPY) && add_wait_for_own_copy(waiting, call, role))
        return;
    /* What is left of it is the work of presenting. */
    if (role == CALL_PRESENT && wait_for_linked(waiting, call, EDGE_PRESENT, &(bool){false}))
        return;
    if (role_waits_for_gpu(role) || role == CALL_BLOCKING_COPY)
        add_explicit_wait(waiting, call, role);
    else if (span->kind == KIND_API || span->kind == KIND_SYNC)
        add_held_call(waiting, call, role);
}

static void add_waits_of_thread(struct waiting *waiting)
{
    const struct thread_stops *thread = &waiting->builder->threads[waiting->track];
    const struct stop *calls = thread->calls.items;
    if (thread->issues_work)
        add_silent_waits(waiting, thread);
    if (thread->issues_work && span_at(waiting->builder, 0)->kind == KIND_JOB)
        add_sleeps(waiting);
    for (size_t i = 0; i < thread->calls.count; i++) {
        const struct span *span = span_of_call(waiting, &calls[i]);
        if (span->role == CALL_POLL) {
            size_t first = i;
            while (i + 1 < thread->calls.count && span_of_call(waiting, &calls[i + 1])->role == CALL_POLL)
                i++;
            if (i > first)
                add_spin(waiting, &calls[first], &calls[i]);
        } else {
            add_wait_of_call(waiting, &calls[i], span);
        }
    }
}

/* An operation with no known call may have been issued at any time before it started. */
static ended_list *list_by_process(const struct builder *builder, uint32_t *places)
{
    const struct graph *graph = builder->graph;
    ended_list *lists = xcalloc(builder->catalog->processes.count, sizeof *lists);
    for (size_t i = 0; i < graph->by_end.count; i++) {
        uint32_t index = graph->by_end.items[i];
        const struct operation *operation = &graph->operations.items[index];
        places[index] = (uint32_t)lists[operation->process].count;
        *ARRAY_PUSH(lists[operation->process]) =
            (struct ended){.operation = index,
                           .end_ns = node_at(builder, operation->work)->time.to_ns,
                           .first_issued_ns = operation->thread == NO_INDEX ? graph_span(graph, index)->start_ns
                                                                            : operation->issued_ns};
    }
    for (size_t process = 0; process < builder->catalog->processes.count; process++)
        for (size_t i = lists[process].count; i-- > 1;) {
            struct ended *ended = &lists[process].items[i];
            ended[-1].first_issued_ns = MIN_OF(ended[-1].first_issued_ns, ended->first_issued_ns);
        }
    return lists;
}

void add_gpu_waits(struct builder *builder)
{
    const struct graph *graph = builder->graph;
    uint32_t *places = xcalloc(graph->operations.count, sizeof *places);
    uint32_t *issued = array_of_no_index(graph->nodes.count, sizeof *issued);
    uint32_t *stream_stamps = array_of_no_index(builder->catalog->tracks.count, sizeof *stream_stamps);
    ended_list *lists = list_by_process(builder, places);
    for (uint32_t i = (uint32_t)graph->operations.count; i-- > 0;)
        if (graph->operations.items[i].call != NO_INDEX)
            issued[graph->operations.items[i].call] = i;
    for (uint32_t track = 0; track < builder->catalog->tracks.count; track++) {
        struct waiting waiting = {.builder = builder,
                                  .track = track,
                                  .ended = &lists[process_of(builder, track)],
                                  .stream_stamps = stream_stamps,
                                  .issued = issued,
                                  .places = places};
        if (waiting.ended->count)
            add_waits_of_thread(&waiting);
    }
    for (size_t process = 0; process < builder->catalog->processes.count; process++)
        free(lists[process].items);
    free(lists);
    free(places);
    free(issued);
    free(stream_stamps);
}
