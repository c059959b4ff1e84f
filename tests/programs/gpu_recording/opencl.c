/* A call is written at once by its thread. Its command comes with the first poll after it has ended, behind a
 * reading of the device's clock. An event is that of a command, and a command lists those that it waits for. */
#include "simulation.h"

#define POLL_INTERVAL_NS (20 * MS)

/* What the next poll will find in each queue. */
static struct parcel finished[PROCESSES_MAX][STREAM_USES];

static struct record call_record(struct process *process, const char *name, int64_t start_ns)
{
    struct record call =
        span_record(KIND_API, process_string(process, name), ticks_at(start_ns), ticks_at(process->now_ns));
    call.span.roles = SPAN_IN_TICKS;
    return call;
}

static struct parcel *parcel_for(struct process *process, enum stream_use stream, int64_t end_ns)
{
    struct held_records *late = stream == ON_LATE     ? &process->late_stream
                                : stream == ON_LOADER ? &process->loader.held
                                                      : NULL;
    if (late) {
        late->complete_ns = end_ns;
        return &late->parcel;
    }
    struct parcel *parcel = &finished[process->rank][stream];
    if (end_ns >= parcel->due_ns) {
        parcel_post(parcel, parcel->due_ns);
        *parcel = (struct parcel){.writer = &process->collector, .due_ns = round_up(end_ns, POLL_INTERVAL_NS)};
    }
    return parcel;
}

static struct record command_record(struct process *process, const struct work *work, struct time_range time)
{
    struct stream *stream = &process->streams[work->stream];
    const char *name = work->kind == KIND_KERNEL                ? work->name
                       : work->kind == KIND_MEMSET              ? "fill buffer"
                       : work->direction == DIRECTION_TO_DEVICE ? "write buffer"
                                                                : "read buffer";
    struct record record =
        span_record(work->kind, process_string(process, name), process_device_time(process, time.from_ns),
                    process_device_time(process, time.to_ns));
    record.span.roles = SPAN_ON_STREAM | SPAN_LAUNCHED | SPAN_DELIVERS_WORK | SPAN_AWAITABLE;
    record.span.place = stream->id;
    record.span.correlation = stream->last_correlation;
    if (stream->awaited_correlation)
        add_arg(process, &record, ARG_KEY_AWAITED, RECORD_ARG_WAITS, stream->awaited_correlation);
    if (work->kind == KIND_KERNEL) {
        add_triple(process, &record, "global size", 65536);
    } else {
        record.span.flags = SPAN_HAS_BYTES;
        record.span.bytes = work->bytes;
        record.span.direction = (uint8_t)work->direction;
    }
    return record;
}

static void launch(struct thread *thread, struct work work)
{
    struct process *process = thread->process;
    struct stream *stream = &process->streams[work.stream];
    int64_t start_ns = process_spend(process, 500);
    process->now_ns = process_room_ns(process, work.stream);
    uint64_t queued = process_device_time(process, process_spend(process, US));
    struct time_range time = process_enqueue(process, &work);
    process_spend(process, 2 * US);
    struct record call = call_record(process,
                                     work.kind == KIND_KERNEL                ? "clEnqueueNDRangeKernel"
                                     : work.kind == KIND_MEMSET              ? "clEnqueueFillBuffer"
                                     : work.direction == DIRECTION_TO_DEVICE ? "clEnqueueWriteBuffer"
                                                                             : "clEnqueueReadBuffer",
                                     start_ns);
    call.span.roles |= SPAN_LAUNCHES | SPAN_EXPECTS_WORK;
    call.span.correlation = stream->last_correlation = correlation_of(SOURCE_OPENCL, ++process->correlations);
    if (process->lost_launches > 0)
        process->lost_launches--;
    else
        thread_write(thread, &call);
    process_spend(process, 300);

    struct record command = command_record(process, &work, time);
    stream->awaited_correlation = 0;
    add_arg(process, &command, ARG_KEY_QUEUED, RECORD_ARG_TIME, queued);
    add_arg(process, &command, ARG_KEY_SUBMITTED, RECORD_ARG_TIME, queued + US);
    struct clock_record reading = {
        .head = {.type = RECORD_DEVICE_CLOCK, .words = sizeof reading / 8, .id = process->device},
        .source = queued,
        .earliest = call.span.start,
        .latest = call.span.end};
    if (process->lost_works > 0) {
        process->lost_works--;
        return;
    }
    struct parcel *parcel = parcel_for(process, work.stream, time.to_ns);
    parcel_add_record(parcel, &reading);
    parcel_add_record(parcel, &command);
}

static void record_event(struct thread *thread, enum stream_use use, struct event *event)
{
    event->correlation = thread->process->streams[use].last_correlation;
    event->done_ns = thread->process->streams[use].free_ns;
}

static void wait_for_event(struct thread *thread, enum stream_use use, const struct event *event)
{
    struct stream *stream = &thread->process->streams[use];
    stream->awaited_correlation = event->correlation;
    stream->free_ns = MAX_OF(stream->free_ns, event->done_ns);
}

static void synchronize(struct thread *thread, enum stream_use use)
{
    struct process *process = thread->process;
    int64_t start_ns = process_spend(process, 500);
    process->now_ns = MAX_OF(start_ns, process->streams[use].free_ns) + 2 * US;
    struct record call = call_record(process, "clFinish", start_ns);
    thread_write(thread, &call);
    process_spend(process, 300);
}

static void flush(struct process *process, bool all)
{
    for (struct parcel *parcel = finished[process->rank]; parcel < finished[process->rank] + STREAM_USES;
         parcel++)
        parcel_post(parcel, parcel->due_ns);
    struct held_records *late[] = {&process->loader.held, &process->late_stream};
    for (size_t i = 0; all && i < COUNT_OF(late); i++)
        parcel_post(&late[i]->parcel, MAX_OF(late[i]->complete_ns, process->now_ns));
}

const struct runtime opencl_runtime = {.launch = launch,
                                       .record_event = record_event,
                                       .wait_for_event = wait_for_event,
                                       .synchronize = synchronize,
                                       .flush = flush};
