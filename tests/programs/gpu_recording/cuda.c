/* A thread's calls and their work go in one buffer of CUPTI's. It is handed over, on another thread, once it is
 * full and all its work has ended, or by a periodic flush that finds all its work ended. So calls come later
 * than the regions around them, and a buffer with a long kernel is overtaken by later ones. */
#include "simulation.h"

#define BUFFER_RECORDS 512
#define FLUSH_INTERVAL_NS (40 * MS)
#define HANDOVER_NS (50 * US)
#define CALL_NS (4 * US)
#define GRAPH_ID 2

static void hand_over(struct process *process, struct held_records *held, int64_t due_ns)
{
    if (held->count && (run.has[CLOCK_OFFSET] || run.has[CLOCK_DRIFT])) {
        struct clock_record record = {
            .head = {.type = RECORD_DEVICE_CLOCK_NS, .words = sizeof record / 8, .id = process->device},
            .source = process_device_time(process, due_ns)};
        record.earliest = (uint64_t)(due_ns - random_between(15, 60));
        record.latest = (uint64_t)(due_ns + random_between(15, 60));
        struct parcel reading = {.writer = &process->collector};
        parcel_add_record(&reading, &record);
        parcel_post(&reading, due_ns);
    }
    parcel_post(&held->parcel, due_ns);
    held->count = 0;
    held->complete_ns = 0;
}

static void flush_if_due(struct process *process, struct held_records *held)
{
    int64_t flush_ns = round_up(held->complete_ns, FLUSH_INTERVAL_NS);
    if (held->count && !held->is_late && flush_ns <= process->now_ns)
        hand_over(process, held, flush_ns);
}

static void hold(struct process *process, struct held_records *held, const void *record, int64_t end_ns)
{
    flush_if_due(process, held);
    parcel_add_record(&held->parcel, record);
    held->complete_ns = MAX_OF(held->complete_ns, MAX_OF(end_ns, process->now_ns));
    if (++held->count >= BUFFER_RECORDS && !held->is_late)
        hand_over(process, held, held->complete_ns + HANDOVER_NS);
}

static void flush(struct process *process, bool all)
{
    struct held_records *buffers[] = {&process->main.held, &process->backward.held, &process->loader.held,
                                      &process->late_stream};
    for (size_t i = 0; i < COUNT_OF(buffers); i++) {
        flush_if_due(process, buffers[i]);
        if (all)
            hand_over(process, buffers[i], MAX_OF(buffers[i]->complete_ns, process->now_ns) + HANDOVER_NS);
    }
}

struct call {
    struct thread *thread;
    uint64_t correlation;
    int64_t start_ns;
    uint32_t roles;
};

static struct call begin_call(struct thread *thread)
{
    struct process *process = thread->process;
    struct call call = {.thread = thread,
                        .correlation = correlation_of(SOURCE_CUDA, ++process->correlations),
                        .start_ns = process_spend(process, 500),
                        .roles = SPAN_LAUNCHES};
    process_spend(process, CALL_NS / 2);
    return call;
}

static void write_call(const struct call *call, const char *name, const char *category, int64_t start_ns)
{
    struct process *process = call->thread->process;
    struct record record =
        span_record(KIND_API, process_string(process, name), (uint64_t)start_ns, (uint64_t)process->now_ns);
    record.span.category = process_string(process, category);
    record.span.roles = call->roles;
    record.span.place = call->thread->writer.tid;
    record.span.correlation = call->correlation;
    hold(process, &call->thread->held, &record, 0);
}

static void end_call(const struct call *call, const char *name, const char *driver_name)
{
    struct process *process = call->thread->process;
    process_spend(process, CALL_NS / 4);
    if (run.has[DRIVER_CALLS] && driver_name)
        write_call(call, driver_name, "cuda_driver", call->start_ns + CALL_NS / 8);
    process_spend(process, CALL_NS / 4);
    write_call(call, name, "cuda_runtime", call->start_ns);
    process_spend(process, 300);
}

static struct record device_record(const struct call *call, enum span_kind kind, uint32_t name, uint32_t place,
                                   struct time_range time)
{
    const struct process *process = call->thread->process;
    struct record record = span_record(kind, name, process_device_time(process, time.from_ns),
                                       process_device_time(process, time.to_ns));
    record.span.roles = SPAN_ON_STREAM | SPAN_LAUNCHED;
    record.span.place = place;
    record.span.correlation = call->correlation;
    return record;
}

static uint32_t work_name(struct process *process, const struct work *work)
{
    if (work->kind == KIND_KERNEL)
        return output_intern(&process->definitions, RECORD_KERNEL_NAME, 0, work->name);
    return process_string(process, work->kind == KIND_MEMSET                ? "Memset"
                                   : work->direction == DIRECTION_TO_DEVICE ? "Memcpy HtoD (Pinned -> Device)"
                                                                            : "Memcpy DtoH (Device -> Pinned)");
}

/* `node` counts from 1 in a graph, and is 0 outside one. */
static void write_work(const struct call *call, const struct work *work, size_t node)
{
    struct process *process = call->thread->process;
    struct time_range time = process_enqueue(process, work);
    if (process->lost_works > 0) {
        process->lost_works--;
        return;
    }
    struct record record =
        device_record(call, work->kind, work_name(process, work), process->streams[work->stream].id, time);
    if (work->kind == KIND_KERNEL) {
        add_triple(process, &record, "grid", 64 + strlen(work->name));
        add_triple(process, &record, "block", 256);
        add_integer(process, &record, "registers per thread", 32);
        add_integer(process, &record, "shared memory", 0);
    } else {
        record.span.flags = SPAN_HAS_BYTES;
        record.span.bytes = work->bytes;
        record.span.direction = (uint8_t)work->direction;
        record.span.memory = work->kind == KIND_COPY ? MEMORY_PINNED : MEMORY_DEVICE;
    }
    if (work->kind == KIND_COPY)
        add_integer(process, &record, "async", 1);
    if (node) {
        add_integer(process, &record, "graph", GRAPH_ID);
        add_integer(process, &record, "graph node", ((int64_t)GRAPH_ID << 32) + (int64_t)node);
    }
    hold(process, work->stream == ON_LATE ? &process->late_stream : &call->thread->held, &record, time.to_ns);
}

static void launch(struct thread *thread, struct work work)
{
    struct process *process = thread->process;
    struct call call = begin_call(thread);
    process->now_ns = process_room_ns(process, work.stream);
    write_work(&call, &work, 0);
    if (process->lost_launches > 0)
        process->lost_launches--;
    else if (work.kind == KIND_KERNEL)
        end_call(&call, "cudaLaunchKernel", "cuLaunchKernel");
    else if (work.kind == KIND_COPY)
        end_call(&call, "cudaMemcpyAsync", "cuMemcpyAsync");
    else
        end_call(&call, "cudaMemsetAsync", "cuMemsetD8Async");
}

static void launch_graph(struct thread *thread, const struct work *nodes, size_t count)
{
    struct call call = begin_call(thread);
    thread->process->now_ns = process_room_ns(thread->process, nodes->stream);
    for (size_t i = 0; i < count; i++)
        write_work(&call, &nodes[i], i + 1);
    process_spend(thread->process, (int64_t)count * 200);
    end_call(&call, "cudaGraphLaunch", "cuGraphLaunch");
}

static void call_only(struct thread *thread, const char *name, const char *driver_name)
{
    struct call call = begin_call(thread);
    end_call(&call, name, driver_name);
}

static void capture_graph(struct thread *thread, size_t count)
{
    call_only(thread, "cudaStreamBeginCapture", "cuStreamBeginCapture");
    for (size_t i = 0; i < count; i++)
        call_only(thread, "cudaLaunchKernel", "cuLaunchKernel");
    call_only(thread, "cudaStreamEndCapture", "cuStreamEndCapture");
    call_only(thread, "cudaGraphInstantiate", NULL);
}

static struct event_use_record use_of(const struct call *call, const struct event *event)
{
    return (struct event_use_record){
        .head = {.type = RECORD_EVENT_USE, .words = sizeof(struct event_use_record) / 8, .id = event->number},
        .generation = run.has[SYNC_IDS] ? event->generation : 0,
        .correlation = call->correlation};
}

static void record_event(struct thread *thread, enum stream_use stream, struct event *event)
{
    struct process *process = thread->process;
    struct call call = begin_call(thread);
    call.roles |= SPAN_AWAITABLE;
    event->generation = ++process->generations;
    event->done_ns = MAX_OF(process->streams[stream].free_ns, process->now_ns);
    struct event_use_record use = use_of(&call, event);
    use.stream = process->streams[stream].number;
    hold(process, &thread->held, &use, 0);
    end_call(&call, "cudaEventRecord", "cuEventRecord");
}

/* Its times are those of the host's call. */
static struct record sync_record(const struct call *call, const char *name, uint32_t place)
{
    struct process *process = call->thread->process;
    return device_record(call, KIND_SYNC, process_string(process, name), place,
                         (struct time_range){call->start_ns + CALL_NS / 4, process->now_ns});
}

static void write_event_wait(const struct call *call, const struct event *event, const char *name,
                             uint32_t place)
{
    struct process *process = call->thread->process;
    struct {
        struct event_use_record use;
        struct record span;
    } wait = {.use = use_of(call, event), .span = sync_record(call, name, place)};
    add_integer(process, &wait.span, "event", event->number);
    wait.use.stream_key = process_string(process, "waits on stream");
    wait.use.awaited_key = process_string(process, ARG_KEY_AWAITED);
    wait.use.head.words += wait.span.head.words;
    hold(process, &call->thread->held, &wait, 0);
}

static void wait_for_event(struct thread *thread, enum stream_use use, const struct event *event)
{
    struct stream *stream = &thread->process->streams[use];
    struct call call = begin_call(thread);
    stream->free_ns = MAX_OF(stream->free_ns, event->done_ns);
    write_event_wait(&call, event, "Stream Wait Event", stream->id);
    end_call(&call, "cudaStreamWaitEvent", "cuStreamWaitEvent");
}

static void synchronize_event(struct thread *thread, const struct event *event)
{
    struct process *process = thread->process;
    struct call call = begin_call(thread);
    process->now_ns = MAX_OF(process->now_ns, event->done_ns + 2 * US);
    write_event_wait(&call, event, "Event Sync", process->waits_row);
    end_call(&call, "cudaEventSynchronize", "cuEventSynchronize");
}

static void synchronize(struct thread *thread, enum stream_use use)
{
    struct process *process = thread->process;
    struct call call = begin_call(thread);
    process->now_ns = MAX_OF(process->now_ns, process->streams[use].free_ns + 2 * US);
    struct record record = sync_record(&call, "Stream Sync", process->streams[use].id);
    hold(process, &thread->held, &record, 0);
    end_call(&call, "cudaStreamSynchronize", "cuStreamSynchronize");
}

static void allocate(struct thread *thread, uint64_t address, int64_t bytes, bool frees)
{
    struct process *process = thread->process;
    struct call call = begin_call(thread);
    int64_t time_ns = process_spend(process, 10 * US);
    struct record record = device_record(&call, KIND_MARK, process_string(process, frees ? "Free" : "Allocate"),
                                         process->memory_row, (struct time_range){time_ns, time_ns});
    record.span.flags = SPAN_HAS_BYTES;
    record.span.bytes = bytes;
    record.span.memory = MEMORY_DEVICE;
    add_integer(process, &record, "address", (int64_t)address);
    hold(process, &thread->held, &record, 0);
    end_call(&call, frees ? "cudaFreeAsync" : "cudaMallocAsync", frees ? "cuMemFreeAsync" : "cuMemAllocAsync");
}

const struct runtime cuda_runtime = {.launch = launch,
                                     .record_event = record_event,
                                     .wait_for_event = wait_for_event,
                                     .synchronize = synchronize,
                                     .flush = flush,
                                     .synchronize_event = synchronize_event,
                                     .launch_graph = launch_graph,
                                     .capture_graph = capture_graph,
                                     .allocate = allocate};
