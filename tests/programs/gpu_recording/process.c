#include "simulation.h"

#include <stdlib.h>

#include "vendors/cuda.h"

#define LAUNCH_LATENCY_NS (3 * US)
#define DRIFT_TURNS_NS (3 * NS_PER_SECOND)

struct run run;

int64_t random_between(int64_t least, int64_t most)
{
    run.random = run.random * 6364136223846793005U + 1442695040888963407U;
    return least + (int64_t)((run.random >> 32) * (uint64_t)(most - least + 1) >> 32);
}

uint32_t process_string(struct process *process, const char *text)
{
    return output_intern(&process->definitions, RECORD_STRING, 0, text);
}

/* Until its own record has come, a device is known only by its number in the process. */
void process_define_device(struct process *process, bool is_known)
{
    int card = run.has[SHARED_DEVICE] ? process->rank / 2 : process->rank;
    char *text = is_known ? xprintf("GPU %d\nSimulated GPU\ncard %d", card, card)
                          : xprintf("GPU %d\n\n%d of %u", card, card, process->main.writer.tid);
    output_define(&process->definitions, RECORD_DEVICE, process->device,
                  run.has[CLOCK_OFFSET] || run.has[CLOCK_DRIFT] || run.has[OPENCL], text);
    free(text);
}

static void start_thread(struct process *process, struct thread *thread, uint32_t tid, const char *name)
{
    thread->process = process;
    thread->published.writer = &thread->writer;
    thread->held.parcel.writer = &process->collector;
    output_add_writer(&thread->writer, process->definitions.writer.process, tid);
    if (name)
        output_define(&process->definitions, RECORD_THREAD, tid, 0, name);
}

static void start_streams(struct process *process)
{
    static const char *const cuda_names[STREAM_USES] = {
        "stream 7" CUDA_DEFAULT_LABEL,       "stream 13" CUDA_NON_BLOCKING_LABEL,
        "stream 14" CUDA_NON_BLOCKING_LABEL, "stream 15" CUDA_NON_BLOCKING_LABEL,
        "stream 16" CUDA_NON_BLOCKING_LABEL, "stream 17" CUDA_NON_BLOCKING_LABEL,
        "stream 18" CUDA_NON_BLOCKING_LABEL, "stream 19" CUDA_NON_BLOCKING_LABEL,
        "stream 20" CUDA_NON_BLOCKING_LABEL};
    static const char *const opencl_names[STREAM_USES] = {"queue 1", "queue 2", "queue 3", "queue 4", "queue 5",
                                                          "queue 6", "queue 7", "queue 8", "queue 9"};
    struct definitions *definitions = &process->definitions;
    for (uint32_t use = 0; use < STREAM_USES; use++) {
        struct stream *stream = &process->streams[use];
        stream->number = use == ON_COMPUTE ? 7 : 12 + use;
        if (run.has[OPENCL]) {
            stream->id = output_new_id();
            output_define(definitions, RECORD_STREAM, stream->id, process->device, opencl_names[use]);
        } else {
            stream->id = output_promise_stream(definitions, process->device, cuda_names[use]);
        }
    }
    process->memory_row = output_promise_stream(definitions, process->device, "memory");
    process->waits_row = output_promise_stream(definitions, process->device, "device");
}

void process_start(struct process *process, int rank)
{
    uint32_t id = output_new_id(), pid = 4000 + 100 * (uint32_t)rank;
    struct definitions *definitions = &process->definitions;
    process->rank = rank;
    process->now_ns = START_NS + random_between(0, 300 * US);
    definitions->writer.holds_definitions = true;
    output_add_writer(&definitions->writer, id, pid);
    output_define(definitions, RECORD_PROCESS, pid, run.process_count > 1 ? rank : -1, "train");
    output_define(definitions, RECORD_DEVICES_USED, 0, 0, "");
    if (run.has[NVTX])
        output_define(definitions, RECORD_RANGES_USED, 0, 0, "");
    start_thread(process, &process->main, pid, "train");
    start_thread(process, &process->backward, pid + 1, run.has[BACKWARD_THREAD] ? "pt_autograd_0" : NULL);
    start_thread(process, &process->loader, pid + 2, run.has[LATE_THREAD] ? "pt_data_pin" : NULL);
    output_add_writer(&process->collector, id, pid + 3);
    process->late_stream.parcel.writer = &process->collector;
    process->late_stream.is_late = process->loader.held.is_late = true;
    process->device = output_new_id();
    process_define_device(process, !run.has[LATE_DEVICE]);
    start_streams(process);
    struct event *events[] = {&process->copied,    &process->forked,  &process->joined,
                              &process->gradients, &process->reduced, &process->old};
    for (uint32_t i = 0; i < COUNT_OF(events); i++)
        events[i]->number = i + 1;
}

int64_t process_spend(struct process *process, int64_t about_ns)
{
    return process->now_ns += random_between(about_ns * 3 / 4, about_ns * 5 / 4);
}

int64_t process_room_ns(const struct process *process, enum stream_use stream)
{
    int64_t oldest_end_ns = stream == ON_COMPUTE ? process->queue_ends_ns[process->queued % QUEUE_DEPTH] : 0;
    return MAX_OF(process->now_ns, oldest_end_ns);
}

struct time_range process_enqueue(struct process *process, const struct work *work)
{
    struct stream *stream = &process->streams[work->stream];
    int64_t gap_ns = random_between(700, 1300);
    int64_t start_ns = MAX_OF(process->now_ns + LAUNCH_LATENCY_NS, stream->free_ns + gap_ns);
    int64_t end_ns = start_ns + random_between(work->duration_ns * 19 / 20, work->duration_ns * 21 / 20);
    stream->free_ns = MAX_OF(end_ns, work->until_ns);
    if (work->stream == ON_COMPUTE)
        process->queue_ends_ns[process->queued++ % QUEUE_DEPTH] = stream->free_ns;
    return (struct time_range){start_ns, stream->free_ns};
}

/* A drifting clock gains 30 and 10 parts in a million by turns, as one that is being steered does. */
uint64_t process_device_time(const struct process *process, int64_t time_ns)
{
    if (!run.has[CLOCK_OFFSET] && !run.has[CLOCK_DRIFT] && !run.has[OPENCL])
        return (uint64_t)time_ns;
    int64_t elapsed_ns = time_ns - START_NS;
    int64_t steered_ns = DRIFT_TURNS_NS - llabs(elapsed_ns % (2 * DRIFT_TURNS_NS) - DRIFT_TURNS_NS);
    int64_t drift_ns = run.has[CLOCK_DRIFT] ? (2 * elapsed_ns + steered_ns) / 100000 : 0;
    return (uint64_t)(time_ns + (1700000000 + process->rank) * NS_PER_SECOND + drift_ns);
}

void thread_publish(struct thread *thread)
{
    parcel_post(&thread->published, thread->published.due_ns);
}

/* What a thread writes between two passes is one parcel. */
static struct parcel *present_parcel(struct thread *thread)
{
    if (thread->process->now_ns >= thread->published.due_ns) {
        thread_publish(thread);
        thread->published.due_ns = round_up(thread->process->now_ns, PASS_NS);
    }
    return &thread->published;
}

void thread_write(struct thread *thread, const void *record)
{
    parcel_add_record(present_parcel(thread), record);
}

void thread_begin(struct thread *thread, enum region_stack stack, uint32_t name)
{
    int64_t time_ns = process_spend(thread->process, 200);
    parcel_add_edge(present_parcel(thread), ENTRY_BEGIN + stack, time_ns, name);
}

void thread_end(struct thread *thread, enum region_stack stack)
{
    parcel_add_edge(present_parcel(thread), ENTRY_END + stack, thread->process->now_ns, 0);
    process_spend(thread->process, 200);
}

struct record span_record(enum span_kind kind, uint32_t name, uint64_t start, uint64_t end)
{
    struct record record;
    record.span =
        (struct span_record){.head = {.type = RECORD_SPAN, .words = sizeof record.span / 8, .id = name},
                             .kind = (uint8_t)kind,
                             .start = start,
                             .end = end};
    return record;
}

void add_arg(struct process *process, struct record *record, const char *key, enum record_arg_type type,
             uint64_t value)
{
    record_add_arg(record, process_string(process, key), type, 1, &value);
}

void add_integer(struct process *process, struct record *record, const char *key, int64_t value)
{
    add_arg(process, record, key, RECORD_ARG_INTEGER, (uint64_t)value);
}

void add_triple(struct process *process, struct record *record, const char *key, uint64_t first)
{
    record_add_arg(record, process_string(process, key), RECORD_ARG_INTEGER, 3, (uint64_t[]){first, 1, 1});
}
