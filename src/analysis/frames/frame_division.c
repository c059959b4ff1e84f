/* A sweep over one frame. Everything that went on in it (the thread off its core, a wait for a fence, a job on
 * a ring) gives two edges. Between neighbouring edges nothing changes, so that stretch has one cause. For
 * example, a thread that waits 9 ms for a fence while its own job runs for 6 of them gives 6 ms to its own GPU
 * work and 3 to the fence. A frame with e events costs O(e log e). */
#include "analysis/frames/frame_division.h"

#include <assert.h>
#include <stdlib.h>

#include "analysis/frames/labels.h"
#include "analysis/why/lost_time.h"
#include "analysis/why/thresholds.h"
#include "base/decimal.h"
#include "model/roles.h"
#include "query/coverage.h"
#include "query/links.h"
#include "query/stacks.h"

/* Past this, the rest of a frame's events are not weighed. */
#define EDGES_MAX 2000000

/* What is going on, from which a cause follows. */
enum activity {
    READY,
    COMPILING,
    ALLOCATING,
    CHANGING_SWAPCHAIN,
    OFF_CORE,
    FENCED,
    HELD_BY_COPY, /* a wait only while the GPU executes, as the driver also converts data in such a call */
    EXECUTING,
    HELD_UP,
    ACTIVITY_COUNT,
};

struct edge {
    int64_t time_ns;
    int change;
    enum activity activity;
    uint32_t culprit; /* of a wait that the program chose, unlike a present, its call's name */
    int64_t culprit_pid;
};

struct frame_inquiry {
    struct trace_reader *reader;
    uint32_t track, process;
    int64_t pid;
    int64_t tid; /* of the latest frame, with its tracks */
    uint32_t thread, running, samples;
    bool has_scheduling; /* the kernel's events or samples would show that thread leave its core */
    ARRAY(uint32_t) streams;
    ARRAY(uint32_t) sides; /* of the same devices */
    ARRAY(uint32_t) queues;
    ARRAY(struct edge) edges;
    struct frame_division division;

    struct buffer storage;
};

/* Some tools give a device a process of its own, with no threads. Its work is then that of the file's program.
 */
static void find_streams(struct frame_inquiry *inquiry)
{
    const struct catalog *catalog = reader_catalog(inquiry->reader);
    bool *has_threads = xcalloc(catalog->processes.count, sizeof *has_threads);
    for (size_t i = 0; i < catalog->tracks.count; i++)
        has_threads[catalog->tracks.items[i].process] |= catalog->tracks.items[i].type == TRACK_THREAD;
    uint32_t source = catalog->processes.items[inquiry->process].source;
    for (uint32_t i = 0; i < catalog->tracks.count; i++) {
        uint32_t owner = catalog->tracks.items[i].process;
        if (owner != inquiry->process &&
            (has_threads[owner] || catalog->processes.items[owner].source != source))
            continue;
        if (catalog->tracks.items[i].type == TRACK_STREAM)
            *ARRAY_PUSH(inquiry->streams) = i;
        else if (catalog->tracks.items[i].type == TRACK_DEVICE_SIDE)
            *ARRAY_PUSH(inquiry->sides) = i;
    }
    free(has_threads);
}

struct frame_inquiry *frame_inquiry_new(struct trace_reader *reader, uint32_t track)
{
    assert(track < reader_catalog(reader)->tracks.count);
    const struct catalog *catalog = reader_catalog(reader);
    struct frame_inquiry *inquiry = xcalloc(1, sizeof *inquiry);
    uint32_t process = catalog->tracks.items[track].process;
    *inquiry = (struct frame_inquiry){.reader = reader,
                                      .track = track,
                                      .process = process,
                                      .pid = leading_number(slice_of(catalog->processes.items[process].pid)),
                                      .tid = UNKNOWN};
    for (uint32_t i = 0; i < catalog->tracks.count; i++)
        if (catalog->tracks.items[i].type == TRACK_QUEUE)
            *ARRAY_PUSH(inquiry->queues) = i;
    find_streams(inquiry);
    return inquiry;
}

struct track_set frame_streams(const struct frame_inquiry *inquiry)
{
    return (struct track_set){.tracks = inquiry->streams.items, .count = inquiry->streams.count};
}

struct span_cursor *frame_open_labels(const struct frame_inquiry *inquiry, struct time_range time)
{
    struct span_cursor *cursor = span_cursor_new(inquiry->reader, time, KIND_BIT(KIND_REGION));
    for (size_t i = 0; i < inquiry->sides.count; i++)
        span_cursor_add_track(cursor, inquiry->sides.items[i]);
    return cursor;
}

void frame_inquiry_free(struct frame_inquiry *inquiry)
{
    free(inquiry->sides.items);
    free(inquiry->streams.items);
    free(inquiry->queues.items);
    free(inquiry->edges.items);
    free(inquiry->division.parts.items);
    free(inquiry->division.names.items);
    free(inquiry->division.waits.items);
    buffer_free(&inquiry->storage);
    free(inquiry);
}

static void find_thread(struct frame_inquiry *inquiry, struct span_ref frame)
{
    const struct catalog *catalog = reader_catalog(inquiry->reader);
    const struct track *own = &catalog->tracks.items[inquiry->track];
    struct arg arg;
    int64_t tid = own->type == TRACK_THREAD ? leading_number(slice_of(own->tid))
                  : query_known_arg(inquiry->reader, frame, KNOWN_PID, &arg) ? arg.value
                                                                             : inquiry->pid;
    if (tid == inquiry->tid)
        return;
    inquiry->tid = tid;
    inquiry->thread = own->type == TRACK_THREAD ? inquiry->track : NO_INDEX;
    inquiry->running = NO_INDEX;
    bool has_kernel_events = false;
    for (uint32_t i = 0; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];
        if (track->process != inquiry->process || leading_number(slice_of(track->tid)) != tid)
            continue;
        inquiry->thread = track->type == TRACK_THREAD && inquiry->thread == NO_INDEX ? i : inquiry->thread;
        inquiry->running = track->type == TRACK_RUNNING ? i : inquiry->running;
        has_kernel_events |= track->type == TRACK_EVENTS;
    }
    inquiry->has_scheduling =
        inquiry->running != NO_INDEX || (has_kernel_events && query_has_tracks(inquiry->reader, TRACK_CPU));
    /* Samples are less exact, so they count only in place of the kernel's events. */
    inquiry->samples = inquiry->has_scheduling || inquiry->thread == NO_INDEX
                           ? NO_INDEX
                           : query_samples_track(inquiry->reader, inquiry->thread);
    inquiry->has_scheduling |= inquiry->samples != NO_INDEX;
}

static void claim(struct frame_inquiry *inquiry, struct time_range within, int64_t from_ns, int64_t to_ns,
                  struct edge edge)
{
    from_ns = MAX_OF(from_ns, within.from_ns);
    to_ns = MIN_OF(to_ns, within.to_ns);
    for (int change = 1; change >= -1 && from_ns < to_ns && inquiry->edges.count < EDGES_MAX; change -= 2) {
        edge.time_ns = change > 0 ? from_ns : to_ns;
        edge.change = change;
        *ARRAY_PUSH(inquiry->edges) = edge;
    }
}

static struct span_cursor *open_track(struct frame_inquiry *inquiry, uint32_t track, struct time_range time,
                                      uint32_t kinds)
{
    struct span_cursor *cursor = span_cursor_new(inquiry->reader, time, kinds);
    if (track != NO_INDEX)
        span_cursor_add_track(cursor, track);
    return cursor;
}

/* The span after the frame's end says what the last absence was. */
static void claim_absences(struct frame_inquiry *inquiry, struct time_range time)
{
    struct span_cursor *cursor =
        open_track(inquiry, inquiry->running, (struct time_range){time.from_ns, INT64_MAX}, KINDS_ALL);
    int64_t left_ns = time.from_ns;
    for (const struct found_span *found; left_ns < time.to_ns && (found = span_cursor_next(cursor));
         left_ns = found->span.end_ns) {
        struct absence absence = query_absence(inquiry->reader, found, &inquiry->storage);
        if (absence.reason == ABSENCE_UNKNOWN)
            continue;
        claim(inquiry, time, left_ns, found->span.start_ns, (struct edge){.activity = OFF_CORE});
        claim(inquiry, time, absence.ready_ns, found->span.start_ns,
              (struct edge){.activity = READY,
                            .culprit = absence.reason == ABSENCE_PREEMPTED ? absence.by : 0,
                            .culprit_pid = UNKNOWN});
    }
    span_cursor_free(cursor);
}

static void claim_blocked_samples(struct frame_inquiry *inquiry, struct time_range time)
{
    struct sample_cursor cursor = query_samples(inquiry->reader, inquiry->samples, time);
    for (struct stack_sample sample; query_next_sample(&cursor, &sample);) {
        const struct span *span = &sample.found.span;
        /* It stands for more time than its span covers, as the thread was seen only now and then. */
        int64_t margin_ns = MAX_OF(span->amount - span_duration(span), 0) / 2;
        if (sample.is_blocked)
            claim(inquiry, time, span->start_ns - margin_ns, saturating_add(span->end_ns, margin_ns),
                  (struct edge){.activity = OFF_CORE});
    }
    sample_cursor_close(&cursor);
}

static void add_name(struct frame_inquiry *inquiry, const struct span *span, struct time_range time)
{
    if (inquiry->division.names.count < EDGES_MAX)
        *ARRAY_PUSH(inquiry->division.names) =
            (struct named_time){.name = span->name,
                                .sort = kind_is_operation(span->kind) ? NAME_OF_PASS
                                        : span->kind == KIND_REGION   ? NAME_OF_LABEL
                                                                      : NAME_OF_CALL,
                                .ns = range_length(span_within(span, time))};
}

/* `until_ns` is the end of the calls that were added before, which start no later. */
static void add_setup_call(struct trace_reader *reader, struct setup_calls *calls,
                           const struct found_span *call, struct time_range time, int64_t until_ns)
{
    struct time_range part = span_within(&call->span, time);
    calls->ns += MAX_OF(part.to_ns - MAX_OF(part.from_ns, until_ns), 0);
    struct arg arg;
    uint64_t count = query_known_arg(reader, call->ref, KNOWN_OBJECTS_MADE, &arg) && arg.type == ARG_NUMBER
                         ? (uint64_t)MAX_OF(arg.value, 0)
                         : 1;
    calls->pipelines += call->span.role == CALL_CREATE_PIPELINE ? count : 0;
    calls->shaders += call->span.role == CALL_COMPILE_SHADER ? count : 0;
    calls->programs += call->span.role == CALL_LINK_PROGRAM;
    calls->allocations += call->span.role == CALL_ALLOCATE;
    calls->frees += call->span.role == CALL_FREE;
    calls->swapchains += call->span.role == CALL_CHANGE_SWAPCHAIN;
    if (span_duration(&call->span) > span_duration(&calls->longest.span))
        calls->longest = *call;
}

static enum activity activity_of_call(const struct span *call)
{
    if (role_compiles(call->role))
        return COMPILING;
    if (call->role == CALL_ALLOCATE || call->role == CALL_FREE)
        return ALLOCATING;
    if (call->role == CALL_CHANGE_SWAPCHAIN)
        return CHANGING_SWAPCHAIN;
    bool waits = call->kind == KIND_SYNC || role_waits_for_gpu(call->role) ||
                 call->role == CALL_BLOCKING_COPY || call->role == CALL_PRESENT;
    return waits ? FENCED : ACTIVITY_COUNT;
}

/* The moment just before a call's return at which its process's streams ran dry, or else the call's start. */
static int64_t drained_ns(struct frame_inquiry *inquiry, const struct span *call)
{
    int64_t last_ns = call->start_ns;
    if (span_duration(call) <= 2 * LATENCY_MAX_NS)
        return last_ns;
    struct span_cursor *cursor = span_cursor_new(
        inquiry->reader, (struct time_range){call->end_ns - LATENCY_MAX_NS, call->end_ns}, KINDS_OPERATIONS);
    for (size_t i = 0; i < inquiry->streams.count; i++)
        span_cursor_add_track(cursor, inquiry->streams.items[i]);
    for (const struct found_span *found; (found = span_cursor_next(cursor));)
        last_ns = MAX_OF(last_ns, found->span.end_ns);
    span_cursor_free(cursor);
    return last_ns - SKEW_NS <= call->end_ns ? last_ns : call->start_ns;
}

/* Until when a call that copies or maps was held by the GPU. Its name does not tell, so its work must: a copy
 * that was done by the return had to wait for all before it, and a download was itself waited for. */
static int64_t held_until_ns(struct frame_inquiry *inquiry, const struct found_span *call)
{
    const struct span *span = &call->span;
    if (span->role != CALL_COPY || span_duration(span) <= HELD_MIN_NS)
        return span->start_ns;
    struct launched launched = query_launched(inquiry->reader, call->ref);
    struct found_span copy;
    if (!query_next_launched(&launched, &copy))
        return drained_ns(inquiry, span);
    if (copy.span.end_ns - SKEW_NS > span->end_ns)
        return span->start_ns;
    return copy.span.direction == DIRECTION_TO_HOST ? copy.span.end_ns : copy.span.start_ns;
}

static void claim_calls(struct frame_inquiry *inquiry, struct time_range time)
{
    struct frame_division *division = &inquiry->division;
    struct setup_calls *const setups[ACTIVITY_COUNT] = {[COMPILING] = &division->compiling,
                                                        [ALLOCATING] = &division->allocating,
                                                        [CHANGING_SWAPCHAIN] = &division->swapchain};
    struct span_cursor *cursor = open_track(inquiry, inquiry->thread, time, KINDS_CALLS | KIND_BIT(KIND_SYNC));
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        enum activity activity = activity_of_call(&found->span);
        if (activity == ACTIVITY_COUNT) {
            add_name(inquiry, &found->span, time);
            claim(inquiry, time, found->span.start_ns,
                  MIN_OF(held_until_ns(inquiry, found), found->span.end_ns),
                  (struct edge){.activity = HELD_BY_COPY, .culprit = found->span.name});
            continue;
        }
        bool is_chosen = found->span.api != API_UNKNOWN && found->span.role != CALL_PRESENT;
        claim(inquiry, time, found->span.start_ns, found->span.end_ns,
              (struct edge){.activity = activity, .culprit = is_chosen ? found->span.name : 0});
        if (setups[activity])
            add_setup_call(inquiry->reader, setups[activity], found, time, time.from_ns);
    }
    span_cursor_free(cursor);
}

/* The kernel's jobs are the better witness of when the GPU ran, but only a stream's spans name the passes. */
static void claim_stream(struct frame_inquiry *inquiry, uint32_t stream, struct time_range time, bool has_jobs)
{
    struct span_cursor *cursor = open_track(inquiry, stream, time, KINDS_OPERATIONS);
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        add_name(inquiry, &found->span, time);
        if (!has_jobs)
            claim(inquiry, time, found->span.start_ns, found->span.end_ns,
                  (struct edge){.activity = EXECUTING});
    }
    span_cursor_free(cursor);
}

static void add_labels(struct frame_inquiry *inquiry, struct time_range time)
{
    struct span_cursor *cursor = frame_open_labels(inquiry, time);
    for (const struct found_span *found; (found = span_cursor_next(cursor));)
        if (span_is_gpu_label(inquiry->reader, &found->span))
            add_name(inquiry, &found->span, time);
    span_cursor_free(cursor);
}

static bool is_own(const struct frame_inquiry *inquiry, const struct job_stages *job)
{
    return job->pid == inquiry->tid || job_owner(job) == inquiry->pid;
}

/* Gives whether the process has jobs on this ring. Its waits come first, and are then matched to the others'
 * runs. */
static bool claim_ring(struct frame_inquiry *inquiry, uint32_t queue, struct time_range time)
{
    ARRAY(struct time_range) waits = {0};
    bool has_jobs = false;
    for (int others = 0; others <= (waits.count > 0); others++) {
        struct span_cursor *cursor = open_track(inquiry, queue, time, KINDS_ALL);
        for (const struct found_span *found; (found = span_cursor_next(cursor));) {
            struct job_stages job = query_job(inquiry->reader, found, &inquiry->storage);
            if (job.start_ns == UNKNOWN || is_own(inquiry, &job) == others)
                continue;
            for (size_t i = 0; others && i < waits.count; i++)
                claim(inquiry, time, MAX_OF(job.start_ns, waits.items[i].from_ns),
                      MIN_OF(job.end_ns, waits.items[i].to_ns),
                      (struct edge){
                          .activity = HELD_UP, .culprit = found->span.name, .culprit_pid = job_owner(&job)});
            if (others)
                continue;
            has_jobs = true;
            claim(inquiry, time, job.start_ns, job.end_ns, (struct edge){.activity = EXECUTING});
            struct time_range *last = waits.count ? &waits.items[waits.count - 1] : NULL;
            if (last && found->span.start_ns <= last->to_ns)
                last->to_ns = MAX_OF(last->to_ns, job.start_ns);
            else
                *ARRAY_PUSH(waits) = (struct time_range){found->span.start_ns, job.start_ns};
        }
        span_cursor_free(cursor);
    }
    free(waits.items);
    return has_jobs;
}

static int compare_edges(const void *left, const void *right)
{
    const struct edge *a = left, *b = right;
    return a->time_ns != b->time_ns ? COMPARE(a->time_ns, b->time_ns) : COMPARE(a->change, b->change);
}

/* A thread that spins inside a wait is waiting, not working. */
static enum frame_cause cause_of(const int *counts, bool has_scheduling)
{
    if (counts[READY])
        return FRAME_PREEMPTED;
    if (counts[COMPILING])
        return FRAME_COMPILING;
    if (counts[ALLOCATING])
        return FRAME_ALLOCATING;
    if (counts[CHANGING_SWAPCHAIN])
        return FRAME_SWAPCHAIN;
    if (!counts[OFF_CORE] && !counts[FENCED] && !(counts[HELD_BY_COPY] && counts[EXECUTING]))
        return has_scheduling ? FRAME_OWN_CPU : FRAME_UNKNOWN;
    return counts[EXECUTING] ? FRAME_OWN_GPU
           : counts[HELD_UP] ? FRAME_OTHER_PROCESS
           : counts[FENCED]  ? FRAME_FENCE
                             : FRAME_ASLEEP;
}

static void add_part(struct frame_division *division, struct frame_part part)
{
    division->ns[part.cause] += part.ns;
    for (size_t i = 0; i < division->parts.count; i++) {
        struct frame_part *known = &division->parts.items[i];
        if (known->cause == part.cause && known->culprit == part.culprit &&
            known->culprit_pid == part.culprit_pid) {
            known->ns += part.ns;
            return;
        }
    }
    *ARRAY_PUSH(division->parts) = part;
}

static void gather_edges(struct frame_inquiry *inquiry, struct time_range time)
{
    inquiry->edges.count = 0;
    claim_absences(inquiry, time);
    claim_blocked_samples(inquiry, time);
    claim_calls(inquiry, time);
    bool has_jobs = false;
    for (size_t i = 0; i < inquiry->queues.count; i++)
        has_jobs |= claim_ring(inquiry, inquiry->queues.items[i], time);
    for (size_t i = 0; i < inquiry->streams.count; i++)
        claim_stream(inquiry, inquiry->streams.items[i], time, has_jobs);
    *ARRAY_PUSH(inquiry->edges) = (struct edge){.time_ns = time.to_ns};
    sort_items(inquiry->edges.items, inquiry->edges.count, sizeof(struct edge), compare_edges);
}

const struct frame_division *frame_divide(struct frame_inquiry *inquiry, struct span_ref frame,
                                          struct time_range time)
{
    if (query_track_hole(inquiry->reader, inquiry->track, time))
        return NULL;
    struct frame_division *division = &inquiry->division;
    *division =
        (struct frame_division){.parts = division->parts, .names = division->names, .waits = division->waits};
    division->parts.count = division->names.count = division->waits.count = 0;
    find_thread(inquiry, frame);
    gather_edges(inquiry, time);
    add_labels(inquiry, time);

    int counts[ACTIVITY_COUNT] = {0};
    struct edge latest[ACTIVITY_COUNT] = {0};
    int64_t now_ns = time.from_ns;
    for (const struct edge *edge = inquiry->edges.items; edge < inquiry->edges.items + inquiry->edges.count;
         edge++) {
        enum frame_cause cause = cause_of(counts, inquiry->has_scheduling);
        const struct edge *blamed = cause == FRAME_PREEMPTED       ? &latest[READY]
                                    : cause == FRAME_OTHER_PROCESS ? &latest[HELD_UP]
                                                                   : NULL;
        add_part(division, (struct frame_part){.cause = cause,
                                               .ns = edge->time_ns - now_ns,
                                               .culprit = blamed ? blamed->culprit : 0,
                                               .culprit_pid = blamed ? blamed->culprit_pid : UNKNOWN});
        enum activity wait = counts[FENCED] ? FENCED : HELD_BY_COPY;
        if (cause == FRAME_OWN_GPU && counts[wait] && latest[wait].culprit)
            *ARRAY_PUSH(division->waits) =
                (struct named_time){.name = latest[wait].culprit, .ns = edge->time_ns - now_ns};
        division->gpu_busy_ns += counts[EXECUTING] ? edge->time_ns - now_ns : 0;
        now_ns = edge->time_ns;
        counts[edge->activity] += edge->change;
        if (edge->change > 0)
            latest[edge->activity] = *edge;
    }
    return division;
}

struct setup_calls frame_compiled_elsewhere(struct frame_inquiry *inquiry, struct time_range time)
{
    const struct catalog *catalog = reader_catalog(inquiry->reader);
    struct span_cursor *cursor = span_cursor_new(inquiry->reader, time, KIND_BIT(KIND_API));
    for (uint32_t i = 0; i < catalog->tracks.count; i++) {
        const struct track *track = &catalog->tracks.items[i];
        if (track->type == TRACK_THREAD && track->process == inquiry->process && i != inquiry->thread)
            span_cursor_add_track(cursor, i);
    }
    struct setup_calls calls = {0};
    int64_t until_ns = time.from_ns;
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        if (!role_compiles(found->span.role))
            continue;
        add_setup_call(inquiry->reader, &calls, found, time, until_ns);
        until_ns = MAX_OF(until_ns, found->span.end_ns);
    }
    span_cursor_free(cursor);
    return calls;
}

bool frame_longest_call(struct frame_inquiry *inquiry, struct time_range time, uint32_t name,
                        struct found_span *call, uint32_t *region)
{
    struct trace_reader *reader = inquiry->reader;
    *call = (struct found_span){0};
    *region = 0;
    struct span_cursor *cursor = open_track(inquiry, inquiry->thread, time, KINDS_CALLS);
    for (const struct found_span *found; (found = span_cursor_next(cursor));)
        if (found->span.name == name && span_duration(&found->span) > span_duration(&call->span))
            *call = *found;
    span_cursor_free(cursor);
    if (span_duration(&call->span) == 0)
        return false;
    int64_t shortest_ns = range_length(time); /* so the frame itself is none */
    cursor = open_track(inquiry, inquiry->thread, span_time(&call->span), KIND_BIT(KIND_REGION));
    for (const struct found_span *found; (found = span_cursor_next(cursor));) {
        const struct span *span = &found->span;
        if (span->start_ns <= call->span.start_ns && span->end_ns >= call->span.end_ns &&
            span_duration(span) < shortest_ns) {
            shortest_ns = span_duration(span);
            *region = place_name(reader, span);
        }
    }
    span_cursor_free(cursor);
    return true;
}
