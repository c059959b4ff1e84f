/* Finished commands are found by asking, not by event callbacks: those would run on the runtime's own threads,
 * between one kernel and the next. */
#include "opencl/layer.h"

#include <errno.h>
#include <sched.h>
#include <stdlib.h>

#include "core/capture.h"
#include "core/handle_map.h"
#include "core/poller.h"

#define POLL_INTERVAL_MS 20
#define WAIT_LIST_MAX 128
/* A program's thread looks past this many unfinished commands of an out-of-order queue; the timer looks at all.
 */
#define UNFINISHED_LOOKAHEAD 64
#define COLLECTOR_WAIT_NS 50000000
/* The most that a device's clock is taken to run faster than the host's: 1 part in this many. */
#define DRIFT_DIVISOR 2000

struct pending {
    struct pending *next;
    cl_event event;
    uint64_t call_start, call_end;
    bool blocking;
    uint64_t record[]; /* the operation, lacking its times */
};

static _Atomic uint64_t last_correlation;
static struct handle_map event_correlations;
static struct queue *active_queues; /* those that may have pending commands */
static void poll_all(bool last);
static struct poller poller = {.poll = poll_all, .interval_ms = POLL_INTERVAL_MS};

uint64_t commands_new_correlation(void)
{
    return correlation_of(SOURCE_OPENCL,
                          atomic_fetch_add_explicit(&last_correlation, 1, memory_order_relaxed) + 1);
}

void commands_remember_event(cl_event event, uint64_t correlation)
{
    pthread_mutex_lock(&opencl_lock);
    handle_map_put(&event_correlations, (uintptr_t)event, correlation);
    pthread_mutex_unlock(&opencl_lock);
}

void commands_draft_waits(struct draft *draft, cl_uint wait_count, const cl_event *wait_list)
{
    if (wait_count == 0 || !wait_list)
        return;
    if (wait_count > WAIT_LIST_MAX) {
        DRAFT_INTEGER(draft, "waits not listed", wait_count - WAIT_LIST_MAX);
        wait_count = WAIT_LIST_MAX;
    }
    uint64_t *ids = draft_values(draft, LITERAL("waits for"), RECORD_ARG_WAITS, wait_count);
    pthread_mutex_lock(&opencl_lock);
    for (cl_uint i = 0; ids && i < wait_count; i++)
        ids[i] = handle_map_get(&event_correlations, (uintptr_t)wait_list[i]);
    pthread_mutex_unlock(&opencl_lock);
}

void command_begin(struct command *command, cl_command_queue queue, cl_uint wait_count,
                   const cl_event *wait_list, cl_event *event)
{
    command->is_captured = capture_is_on();
    command->queue = command->is_captured ? queue_find(queue) : NULL;
    command->event = event || !command->queue ? event : &command->own_event;
    command->own_event = NULL;
    command->blocking = false;
    draft_span(&command->operation, KIND_SYNC, 0, 0, 0);
    /* Now, as the new event may be written over one in the list. */
    if (command->queue)
        commands_draft_waits(&command->operation, wait_count, wait_list);
    command->call_start = recorder_ticks();
}

bool command_accepted(struct command *command, uint32_t call_name, cl_int result)
{
    if (result != CL_SUCCESS || !command->queue || !*command->event) {
        /* Capture may have begun during the call, too late for its work. */
        if (command->is_captured)
            call_record(call_name, command->call_start, result);
        if (result == CL_SUCCESS && command->event)
            commands_remember_event(*command->event, 0);
        if (result == CL_SUCCESS && command->is_captured && !command->queue)
            recorder_note("unknown-queue", 1,
                          "a command went to a queue made by an extension, so only its call is recorded");
        return false;
    }
    struct draft call;
    call_draft(&call, call_name, command->call_start);
    call.span.roles |= SPAN_LAUNCHES | SPAN_EXPECTS_WORK;
    call.span.correlation = commands_new_correlation();
    draft_write(&call);
    command->call_end = call.span.end;

    struct span_record *operation = &command->operation.span;
    operation->roles = SPAN_ON_STREAM | SPAN_LAUNCHED | SPAN_DELIVERS_WORK;
    operation->place = command->queue->stream;
    operation->correlation = call.span.correlation;
    return true;
}

static void append(struct queue *queue, struct pending *pending)
{
    pthread_mutex_lock(&opencl_lock);
    *(queue->last ? &queue->last->next : &queue->first) = pending;
    queue->last = pending;
    if (!queue->is_active) {
        queue->is_active = true;
        queue->next_active = active_queues;
        active_queues = queue;
    }
    pthread_mutex_unlock(&opencl_lock);
}

void command_submit(struct command *command)
{
    int saved_errno = errno;
    struct draft *draft = &command->operation;
    cl_event event = *command->event;
    if (command->event != &command->own_event) {
        next.clRetainEvent(event);
        draft->span.roles |= SPAN_AWAITABLE;
        commands_remember_event(event, draft->span.correlation);
    }
    size_t size = (size_t)draft->head.words * 8;
    struct pending *pending = malloc(sizeof *pending + size);
    if (pending) {
        *pending = (struct pending){NULL, event, command->call_start, command->call_end, command->blocking};
        memcpy(pending->record, draft, size);
        append(command->queue, pending);
    } else {
        next.clReleaseEvent(event);
    }
    errno = saved_errno;
    if (command->blocking)
        commands_collect();
}

static cl_ulong profiled_time(cl_event event, cl_profiling_info stage)
{
    cl_ulong time = 0;
    return next.clGetEventProfilingInfo(event, stage, sizeof time, &time, NULL) == CL_SUCCESS ? time : 0;
}

/* A command is queued during the call that enqueues it, and a blocking one has also ended by the return. */
static void record_clock(const struct queue *queue, const struct pending *pending, cl_ulong queued,
                         cl_ulong end)
{
    struct clock_record record = {{RECORD_DEVICE_CLOCK, sizeof record / 8, queue->device},
                                  queued,
                                  pending->call_start,
                                  pending->call_end,
                                  0};
    if (queued == 0 || queued > end) {
        record.source = end;
        record.latest = pending->blocking ? pending->call_end : recorder_ticks();
    } else if (pending->blocking) {
        record.latest_offset_ns = -(int64_t)((end - queued) - (end - queued) / DRIFT_DIVISOR);
    }
    recorder_write(&record, sizeof record);
}

static void record_finished(const struct queue *queue, const struct pending *pending, cl_int status)
{
    struct draft draft;
    memcpy(&draft, pending->record, sizeof draft.head);
    memcpy(&draft, pending->record, (size_t)draft.head.words * 8);
    draft.span.start = status == CL_COMPLETE ? profiled_time(pending->event, CL_PROFILING_COMMAND_START) : 0;
    draft.span.end = status == CL_COMPLETE ? profiled_time(pending->event, CL_PROFILING_COMMAND_END) : 0;
    if (draft.span.start && draft.span.end) {
        cl_ulong queued = profiled_time(pending->event, CL_PROFILING_COMMAND_QUEUED);
        cl_ulong submitted = profiled_time(pending->event, CL_PROFILING_COMMAND_SUBMIT);
        if (queued)
            draft_value(&draft, LITERAL(ARG_KEY_QUEUED), RECORD_ARG_TIME, queued);
        if (submitted)
            draft_value(&draft, LITERAL(ARG_KEY_SUBMITTED), RECORD_ARG_TIME, submitted);
        record_clock(queue, pending, queued, draft.span.end);
    }
    draft_write(&draft);
}

/* Takes the queue's list, so that no lock is held while the runtime is asked, and puts back what is unfinished.
 */
static void collect_queue(struct queue *queue, size_t lookahead)
{
    pthread_mutex_lock(&opencl_lock);
    struct pending *first = queue->first, *last = queue->last, *last_kept = NULL;
    queue->first = queue->last = NULL;
    pthread_mutex_unlock(&opencl_lock);

    struct pending **link = &first;
    for (size_t unfinished = 0; *link && unfinished < (queue->out_of_order ? lookahead : 1);) {
        struct pending *pending = *link;
        cl_int status = CL_INVALID_EVENT;
        next.clGetEventInfo(pending->event, CL_EVENT_COMMAND_EXECUTION_STATUS, sizeof status, &status, NULL);
        if (status > CL_COMPLETE) {
            unfinished++;
            last_kept = pending;
            link = &pending->next;
            continue;
        }
        record_finished(queue, pending, status);
        next.clReleaseEvent(pending->event);
        *link = pending->next;
        free(pending);
    }
    if (!first)
        return;
    last = *link ? last : last_kept;
    pthread_mutex_lock(&opencl_lock);
    last->next = queue->first;
    queue->first = first;
    queue->last = queue->last ? queue->last : last;
    pthread_mutex_unlock(&opencl_lock);
}

/* Another thread may be halfway through the queue. Wait for it: the program may exit the moment that we return.
 */
static bool take_turn(struct queue *queue)
{
    for (uint64_t deadline = 0;
         atomic_exchange_explicit(&queue->being_collected, true, memory_order_acquire);) {
        deadline = deadline ? deadline : clock_now_ns() + COLLECTOR_WAIT_NS;
        if (clock_now_ns() > deadline)
            return false;
        sched_yield();
    }
    return true;
}

/* A queue keeps its `next_active` when it leaves the list, so a thread that stands on it can walk on. */
static void collect(size_t lookahead)
{
    static _Thread_local bool collecting; /* releasing an event can run the program's callbacks */
    if (collecting)
        return;
    int saved_errno = errno;
    collecting = true;
    pthread_mutex_lock(&opencl_lock);
    for (struct queue *queue = active_queues; queue; queue = queue->next_active) {
        if (!queue->first && !queue->being_collected)
            continue;
        pthread_mutex_unlock(&opencl_lock);
        if (take_turn(queue)) {
            collect_queue(queue, lookahead);
            atomic_store_explicit(&queue->being_collected, false, memory_order_release);
        }
        pthread_mutex_lock(&opencl_lock);
    }
    pthread_mutex_unlock(&opencl_lock);
    collecting = false;
    errno = saved_errno;
}

void commands_collect(void)
{
    collect(UNFINISHED_LOOKAHEAD);
}

/* A marker runs nothing, and in order nothing runs behind it. What it waits for is another queue's to report.
 */
static void watch_oldest_work(struct queue *queue)
{
    for (const struct pending *pending = queue->first; pending;
         pending = queue->out_of_order ? pending->next : NULL) {
        struct span_record operation;
        memcpy(&operation, pending->record, sizeof operation);
        if (kind_is_operation(operation.kind)) {
            due_watch_look(&queue->due, queue->stream, operation.correlation, pending->call_start);
            return;
        }
    }
    due_watch_look(&queue->due, queue->stream, 0, 0);
}

static void poll_all(bool last)
{
    (void)last;
    collect(SIZE_MAX);
    pthread_mutex_lock(&opencl_lock);
    for (struct queue **link = &active_queues; *link;) {
        struct queue *queue = *link;
        bool is_taken = queue->being_collected;
        if (!is_taken)
            watch_oldest_work(queue);
        queue->is_active = queue->first || is_taken;
        if (queue->is_active)
            link = &queue->next_active;
        else
            *link = queue->next_active;
    }
    pthread_mutex_unlock(&opencl_lock);
}

static void stop_timer(void)
{
    poller_stop(&poller);
}

void commands_start_timer(void)
{
    /* Registered after the runtime was loaded, so it runs before the runtime's own destructors. */
    static _Atomic bool registered;
    if (!atomic_exchange(&registered, true))
        atexit(stop_timer);
    poller_start(&poller);
}

/* The parent's commands are the parent's to record. */
void commands_forget_after_fork(void)
{
    for (struct queue *queue = active_queues; queue; queue = queue->next_active) {
        queue->first = queue->last = NULL;
        queue->is_active = false;
        queue->being_collected = false;
        queue->due = (struct due_watch){0};
    }
    active_queues = NULL;
}
