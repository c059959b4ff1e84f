/* What each operation had to wait for: its launch, its stream, events, and its engine. Links and markers give
 * some of that. The rest follows from times: an operation that stood still after all that is known to precede
 * it, and started just as another ended, was waiting for that one.
 *
 * The time from the last of these to the start is the operation's latency. A short one is the cost of that last
 * edge, such as 5 us after a launch, and is not paid if another edge comes later in a replay. A long one has a
 * reason of its own, and is always paid.
 *
 * It is one sweep over the operations by start, with a heap of those that are running. */
#include <stdlib.h>

#include "analysis/graph/builder-private.h"
#include "analysis/graph/stream_waits.h"
#include "analysis/why/thresholds.h"
#include "base/heap.h"
#include "query/coverage.h"

/* A kernel that waits for room starts as the last blocks of the one before it finish. */
#define TAIL_DIVISOR 8
#define CALLS_SEARCHED_MAX 8

enum engine {
    ENGINE_COMPUTE,
    ENGINE_COMMUNICATION,
    ENGINE_UPLOAD,
    ENGINE_DOWNLOAD,
    ENGINE_OTHER,
    ENGINE_COUNT,
};

/* Each field is an operation, or NO_INDEX. */
struct stream_state {
    uint32_t last_started, last_ended;
};

struct device_state {
    uint32_t last_started[ENGINE_COUNT], last_ended[ENGINE_COUNT];
    uint32_t first_kernel; /* since the uploads before it */
    uint32_t upload;       /* if there was one since the last kernel */
};

struct process_state {
    uint32_t last_ended, last_ended_elsewhere; /* the second is on another stream than the first */
};

struct prerequisite {
    uint32_t node;
    enum edge_type type;
};

struct sweep_state {
    struct builder *builder;
    heap running; /* by end */
    struct stream_state *streams;
    struct device_state *devices;
    struct process_state *processes;
    struct stream_waits stream_waits;

    /* Of the operation at hand: */
    ARRAY(struct prerequisite) prerequisites;
    size_t last; /* to be ready */
    int64_t ready_ns;
};

static enum engine engine_of(const struct span *span)
{
    if (span->kind == KIND_KERNEL)
        return span_exchange(span) ? ENGINE_COMMUNICATION : ENGINE_COMPUTE;
    if (span->kind == KIND_COPY && span->direction == DIRECTION_TO_DEVICE)
        return ENGINE_UPLOAD;
    return span->kind == KIND_COPY && span->direction == DIRECTION_TO_HOST ? ENGINE_DOWNLOAD : ENGINE_OTHER;
}

static struct operation *operation_at(const struct sweep_state *sweep, uint32_t index)
{
    return &sweep->builder->graph->operations.items[index];
}

static struct device_state *device_of(const struct sweep_state *sweep, const struct span *span)
{
    return &sweep->devices[sweep->builder->catalog->tracks.items[span->track].device];
}

static void retire(struct sweep_state *sweep, int64_t by_ns)
{
    struct builder *builder = sweep->builder;
    for (; sweep->running.count && (int64_t)sweep->running.items[0].key.major <= by_ns;
         heap_pop(&sweep->running)) {
        uint32_t index = (uint32_t)sweep->running.items[0].source;
        const struct span *span = span_at(builder, index);
        struct process_state *process = &sweep->processes[operation_at(sweep, index)->process];
        sweep->streams[span->track].last_ended = index;
        device_of(sweep, span)->last_ended[engine_of(span)] = index;
        if (process->last_ended != NO_INDEX && span_at(builder, process->last_ended)->track != span->track)
            process->last_ended_elsewhere = process->last_ended;
        process->last_ended = index;
        *ARRAY_PUSH(builder->graph->by_end) = index;
    }
}

static void require(struct sweep_state *sweep, uint32_t node, enum edge_type type)
{
    int64_t ready_ns = node_at(sweep->builder, node)->time.to_ns;
    if (sweep->prerequisites.count == 0 || ready_ns > sweep->ready_ns) {
        sweep->last = sweep->prerequisites.count;
        sweep->ready_ns = ready_ns;
    }
    *ARRAY_PUSH(sweep->prerequisites) = (struct prerequisite){.node = node, .type = type};
}

static void require_operation(struct sweep_state *sweep, uint32_t other, enum edge_type type)
{
    if (other != NO_INDEX)
        require(sweep, operation_at(sweep, other)->work, type);
}

/* For an operation that began in the tail of another: its own part starts where that ends. */
static void follow_on(struct sweep_state *sweep, uint32_t index, uint32_t other, enum edge_type type)
{
    struct node *work = node_at(sweep->builder, operation_at(sweep, index)->work);
    work->time.from_ns =
        MAX_OF(work->time.from_ns, node_at(sweep->builder, operation_at(sweep, other)->work)->time.to_ns);
    work->length_ns = range_length(work->time);
    require_operation(sweep, other, type);
}

static bool follows_a_stream_wait(const struct builder *builder, uint32_t thread, const struct stop *launch)
{
    const struct stop *first = builder->threads[thread].calls.items;
    for (const struct stop *call = launch; call > first && launch - call < CALLS_SEARCHED_MAX;) {
        unsigned role = span_at(builder, node_at(builder, (--call)->node)->span)->role;
        if (role == CALL_STREAM_WAIT || role_issues_work(role))
            return role == CALL_STREAM_WAIT;
    }
    return false;
}

/* With no link, an operation that ends a gap was issued by the first launch in that, as the causes have it. */
static bool guess_launch(struct sweep_state *sweep, uint32_t index, struct found_span *call)
{
    const struct builder *builder = sweep->builder;
    const struct span *span = span_at(builder, index);
    uint32_t device = builder->catalog->tracks.items[span->track].device, thread = NO_INDEX;
    struct time_range gap = {builder->graph->range.from_ns, span->start_ns};
    for (size_t engine = 0; engine < ENGINE_COUNT; engine++) {
        uint32_t before = sweep->devices[device].last_started[engine];
        gap.from_ns = before == NO_INDEX ? gap.from_ns : MAX_OF(gap.from_ns, span_at(builder, before)->end_ns);
    }
    return span->kind != KIND_JOB && gap.from_ns < gap.to_ns &&
           !query_device_hole(builder->reader, device, gap) &&
           host_guess_issuer(builder->host, device, gap, &thread, call);
}

/* Gives the call, if the graph has it. */
static const struct stop *require_launch(struct sweep_state *sweep, uint32_t index)
{
    struct builder *builder = sweep->builder;
    struct operation *operation = operation_at(sweep, index);
    struct found_span issuer;
    if ((!host_issuer(builder->host, &builder->graph->spans.items[index], &issuer) &&
         !guess_launch(sweep, index, &issuer)) ||
        issuer.span.track == NO_INDEX)
        return NULL;
    const struct span *call = &issuer.span;
    operation->thread = call->track;
    operation->process = process_of(builder, call->track);
    operation->issued_ns = call->start_ns;
    builder->threads[call->track].issues_work = true;
    if (call->end_ns <= builder->graph->range.from_ns || call->start_ns >= builder->graph->range.to_ns)
        return NULL;
    const struct stop *stop = call_around(builder, call);
    operation->call = stop ? stop->node : NO_INDEX;
    int64_t flushed_ns;
    if (host_flushed_later(builder->host, &builder->graph->spans.items[index], call, &flushed_ns) &&
        flushed_ns < builder->graph->range.to_ns) {
        require(sweep, add_point(builder, call->track, flushed_ns), EDGE_LAUNCH);
        return stop;
    }
    /* A call that is still running has issued the operation as it began. */
    bool had_returned = call->end_ns <= span_at(builder, index)->start_ns;
    require(sweep,
            had_returned && stop && stop->time.to_ns == call->end_ns
                ? stop->node
                : add_point(builder, call->track, had_returned ? call->end_ns : call->start_ns),
            EDGE_LAUNCH);
    return stop;
}

static void require_stream(struct sweep_state *sweep, uint32_t index)
{
    const struct span *span = span_at(sweep->builder, index);
    const struct stream_state *stream = &sweep->streams[span->track];
    const struct span *before =
        stream->last_started == NO_INDEX ? NULL : span_at(sweep->builder, stream->last_started);
    if (before && before->end_ns > span->start_ns && before->end_ns <= span->end_ns && !span_exchange(span) &&
        before->end_ns - span->start_ns < span_duration(before) / 2)
        follow_on(sweep, index, stream->last_started, EDGE_STREAM);
    else
        require_operation(sweep, stream->last_ended, EDGE_STREAM);
}

/* Operations that took turns on an engine still do in a replay, unless their streams were seen side by side. */
static void require_engine(struct sweep_state *sweep, uint32_t index)
{
    const struct span *span = span_at(sweep->builder, index);
    uint32_t other = device_of(sweep, span)->last_ended[engine_of(span)];
    uint32_t own_before = sweep->streams[span->track].last_ended;
    if (other == NO_INDEX || engine_of(span) == ENGINE_OTHER)
        return;
    if (own_before != other && own_before != NO_INDEX) {
        const struct span *own = span_at(sweep->builder, own_before), *rival = span_at(sweep->builder, other);
        if (engine_of(own) == engine_of(span) &&
            own->end_ns - rival->start_ns > span_duration(rival) / TAIL_DIVISOR)
            return;
    }
    operation_at(sweep, index)->engine_before = other;
    if (other != own_before)
        require_operation(sweep, other, EDGE_ENGINE);
}

/* False if the times contradict it. */
static bool require_event(struct sweep_state *sweep, uint32_t index, uint32_t other)
{
    if (other >= index ||
        span_at(sweep->builder, other)->end_ns > span_at(sweep->builder, index)->start_ns + SKEW_NS)
        return false;
    require_operation(sweep, other, EDGE_EVENT);
    return true;
}

static bool require_linked_events(struct sweep_state *sweep, uint32_t index)
{
    struct graph *graph = sweep->builder->graph;
    struct link_cursor links = reader_links(graph->reader, graph->spans.items[index].ref, LINK_TO);
    bool has_any = false;
    for (struct link link; reader_next_link(&links, &link);)
        if (link.type == LINK_WAIT)
            has_any |= require_event(sweep, index, graph_operation(graph, link.ends[LINK_FROM]));
    return has_any;
}

/* True if it was also told to wait for something that the trace does not name. With no markers, a call that
 * makes a stream wait is taken to be about the next launch. */
static bool require_stream_waits(struct sweep_state *sweep, uint32_t index, const struct stop *call)
{
    const struct builder *builder = sweep->builder;
    const struct operation *operation = operation_at(sweep, index);
    if (!sweep->stream_waits.of_operations || !sweep->stream_waits.has_markers[operation->process])
        return call && follows_a_stream_wait(builder, operation->thread, call);
    const struct awaited *awaited = &sweep->stream_waits.of_operations[index];
    for (size_t i = 0; i < awaited->count; i++)
        if (span_at(builder, awaited->operations[i])->track != span_at(builder, index)->track)
            require_event(sweep, index, awaited->operations[i]);
    return awaited->has_unknown;
}

static bool ends_the_stall(const struct sweep_state *sweep, const struct span *span, const struct span *other)
{
    int64_t ready_ns = sweep->prerequisites.count ? sweep->ready_ns : sweep->builder->graph->range.from_ns;
    int64_t stall_ns = span->start_ns - ready_ns;
    return (stall_ns > TURNAROUND_MAX_NS || !sweep->prerequisites.count) && other->end_ns > ready_ns &&
           span->start_ns - other->end_ns <= MAX_OF(LATENCY_MAX_NS, stall_ns / TAIL_DIVISOR);
}

static void require_unlinked_event(struct sweep_state *sweep, uint32_t index, bool was_told_to_wait)
{
    struct builder *builder = sweep->builder;
    const struct span *span = span_at(builder, index);
    const struct process_state *process = &sweep->processes[operation_at(sweep, index)->process];
    uint32_t other = process->last_ended;
    if (other != NO_INDEX && span_at(builder, other)->track == span->track)
        other = process->last_ended_elsewhere;
    if (other != NO_INDEX &&
        ((was_told_to_wait && operation_at(sweep, other)->issued_ns <= operation_at(sweep, index)->issued_ns) ||
         ends_the_stall(sweep, span, span_at(builder, other))))
        require_operation(sweep, other, EDGE_EVENT);
    if (!sweep->prerequisites.count || span->start_ns - sweep->ready_ns <= TURNAROUND_MAX_NS ||
        !sweep->running.count || span_exchange(span))
        return;
    uint32_t ending = (uint32_t)sweep->running.items[0].source;
    const struct span *tail = span_at(builder, ending);
    if (device_of(sweep, tail) == device_of(sweep, span) && tail->start_ns < span->start_ns &&
        tail->end_ns - span->start_ns <= span_duration(span) / TAIL_DIVISOR)
        follow_on(sweep, index, ending, EDGE_ENGINE);
}

static void place_latency(struct sweep_state *sweep, uint32_t index, const struct stop *call)
{
    struct builder *builder = sweep->builder;
    const struct operation *operation = operation_at(sweep, index);
    struct node *latency = node_at(builder, operation->latency);
    int64_t start_ns = node_at(builder, operation->work)->time.from_ns;
    int64_t ready_ns = sweep->prerequisites.count ? sweep->ready_ns : start_ns;
    latency->time = (struct time_range){MIN_OF(ready_ns, start_ns), start_ns};
    latency->length_ns = start_ns - ready_ns;
    bool is_long = latency->length_ns > LATENCY_MAX_NS;
    const struct hole *hole =
        is_long ? query_device_hole(builder->reader, builder->catalog->tracks.items[latency->track].device,
                                    latency->time)
                : NULL;
    if (hole && range_length(range_within(hole->time, latency->time)) >= latency->length_ns / 2) {
        latency->type = NODE_UNRECORDED;
    } else if (call && call->time.to_ns >= start_ns && latency->length_ns > 0 &&
               (sweep->prerequisites.items[sweep->last].type == EDGE_LAUNCH ||
                latency->length_ns > TURNAROUND_MAX_NS)) {
        /* The call was still at work: loading the kernel, or staging the data. */
        latency->type = NODE_CALL;
        latency->span = node_at(builder, call->node)->span;
        latency->track = operation->thread;
    }
    /* Work from before the trace ends when it does, however soon this operation is ready. */
    bool is_pinned = hole && latency->type == NODE_UNRECORDED && hole->cause != HOLE_EARLIER_CALLS &&
                     hole->time.from_ns <= builder->graph->range.from_ns;
    for (size_t i = 0; i < sweep->prerequisites.count; i++) {
        bool pays_latency = !is_pinned && (is_long || i == sweep->last);
        add_edge(builder, sweep->prerequisites.items[i].node,
                 pays_latency ? operation->latency : operation->start, sweep->prerequisites.items[i].type);
    }
    add_edge(builder, operation->latency, operation->start, EDGE_PROGRAM);
}

/* With two buffers, an upload could run beside the kernels that use the one before it. */
static void note_kernels_before(struct sweep_state *sweep, uint32_t index)
{
    const struct span *span = span_at(sweep->builder, index);
    struct device_state *device = device_of(sweep, span);
    if (span->kind == KIND_KERNEL) {
        if (device->upload != NO_INDEX || device->first_kernel == NO_INDEX)
            device->first_kernel = index;
        device->upload = NO_INDEX;
    } else if (span->kind == KIND_COPY && span->direction != DIRECTION_TO_HOST &&
               span->direction != DIRECTION_ON_DEVICE) {
        device->upload = index;
        operation_at(sweep, index)->kernels_before = device->first_kernel;
        if (device->first_kernel != NO_INDEX)
            add_edge(sweep->builder, operation_at(sweep, device->first_kernel)->work,
                     operation_at(sweep, index)->work, EDGE_ORDER);
    }
}

static void note_engine_use(struct sweep_state *sweep, uint32_t index)
{
    struct builder *builder = sweep->builder;
    const struct span *span = span_at(builder, index);
    enum engine engine = engine_of(span);
    uint32_t *last_started = device_of(sweep, span)->last_started;
    uint32_t opposite = engine == ENGINE_UPLOAD     ? last_started[ENGINE_DOWNLOAD]
                        : engine == ENGINE_DOWNLOAD ? last_started[ENGINE_UPLOAD]
                                                    : NO_INDEX;
    if (opposite != NO_INDEX && span_at(builder, opposite)->end_ns - span->start_ns > span_duration(span) / 2)
        builder->graph->copies_both_ways[builder->catalog->tracks.items[span->track].device] = true;
    last_started[engine] = index;
}

static void note_kernels_after(struct sweep_state *sweep)
{
    for (uint32_t index = 0; index < sweep->builder->graph->operations.count; index++) {
        uint32_t last = device_of(sweep, span_at(sweep->builder, index))->last_ended[ENGINE_COMPUTE];
        operation_at(sweep, index)->has_kernels_after = last != NO_INDEX && last > index;
    }
}

/* Some sources put a device's streams in a process of their own. Its host is then the first that calls an API.
 */
static uint32_t *hosts_of_processes(const struct builder *builder)
{
    const struct catalog *catalog = builder->catalog;
    uint32_t *hosts = array_of_no_index(catalog->processes.count, sizeof *hosts);
    uint32_t *of_sources = array_of_no_index(catalog->sources.count, sizeof *of_sources);
    for (uint32_t track = (uint32_t)catalog->tracks.count; track-- > 0;) {
        uint32_t process = process_of(builder, track);
        if (builder->threads[track].calls.count)
            hosts[process] = of_sources[catalog->processes.items[process].source] = process;
    }
    for (uint32_t process = 0; process < catalog->processes.count; process++) {
        uint32_t near = of_sources[catalog->processes.items[process].source];
        hosts[process] = hosts[process] != NO_INDEX || near == NO_INDEX ? process : near;
    }
    free(of_sources);
    return hosts;
}

void add_device_edges(struct builder *builder)
{
    const struct catalog *catalog = builder->catalog;
    struct sweep_state sweep = {.builder = builder,
                                .streams = array_of_no_index(catalog->tracks.count, sizeof *sweep.streams),
                                .devices = array_of_no_index(catalog->devices.count, sizeof *sweep.devices),
                                .processes =
                                    array_of_no_index(catalog->processes.count, sizeof *sweep.processes)};
    sweep.stream_waits = find_stream_waits(builder);
    uint32_t *hosts = hosts_of_processes(builder);
    for (uint32_t index = 0; index < builder->graph->operations.count; index++) {
        const struct span *span = span_at(builder, index);
        struct operation *operation = operation_at(&sweep, index);
        struct stream_state *stream = &sweep.streams[span->track];
        retire(&sweep, span->start_ns);
        sweep.prerequisites.count = 0;
        const struct stop *call = require_launch(&sweep, index);
        if (operation->process == NO_INDEX)
            operation->process = stream->last_started == NO_INDEX
                                     ? hosts[process_of(builder, span->track)]
                                     : operation_at(&sweep, stream->last_started)->process;
        require_stream(&sweep, index);
        require_engine(&sweep, index);
        bool is_linked = require_linked_events(&sweep, index);
        bool awaits_more = require_stream_waits(&sweep, index, call);
        require_unlinked_event(&sweep, index, awaits_more && !is_linked);
        place_latency(&sweep, index, call);
        note_kernels_before(&sweep, index);
        note_engine_use(&sweep, index);
        stream->last_started = index;
        heap_push(&sweep.running,
                  (struct heap_entry){.key = {.major = (uint64_t)span->end_ns}, .source = index});
    }
    retire(&sweep, INT64_MAX);
    note_kernels_after(&sweep);
    free(hosts);
    free(sweep.stream_waits.of_operations);
    free(sweep.stream_waits.has_markers);
    free(sweep.running.items);
    free(sweep.streams);
    free(sweep.devices);
    free(sweep.processes);
    free(sweep.prerequisites.items);
}
