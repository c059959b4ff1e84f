/* Projects ranges while a recording is read. Calls, work and the ranges' edges wait here, and each step passes
 * on what must be complete by now:
 *
 *   joined   the calls and work up to the latest work that had come some steps ago
 *   swept    up to the time that had come then, but not past a call that is still waiting
 *
 * Whatever comes after its turn and would have changed a span fails the sink. */
#include "ingest/projection-private.h"

#include <stdlib.h>

#include "ingest/running/lag.h"

/* A process that keeps this many times the sink's patience waiting is taken to have no work on its way. */
#define WAITING_FACTOR 2
#define WAITING_MIN 131072
#define UNCALLED_MAX 262144
/* A range that has been open for fewer is likely to end before it needs a place kept for it. */
#define OLD_RANGE_SWEEPS 2

#define NUMBER_MASK ((UINT64_C(1) << ID_SERIES_SHIFT) - 1)

/* The correlations that have the same highest bits. */
struct numbering {
    uint64_t prefix;
    int64_t latest_work, latest_call, joined;
    struct lag work_lag, call_lag;
};

struct waiting_call {
    uint64_t correlation;
    struct host_moment moment;
};

struct waiting_work {
    uint64_t correlation;
    struct work work;
};

struct waiting_process {
    ARRAY(struct numbering) numberings;
    ARRAY(struct waiting_call) calls;
    ARRAY(struct waiting_work) work;
    ARRAY(struct on_host) events;
    int64_t latest_ns, swept_ns;
    struct lag time_lag;
};

/* The earliest start of a stream's work that has not been swept. */
struct unswept {
    uint32_t stream;
    int64_t start_ns;
};

#define RECENT_STREAMS 64

struct projection_delay {
    struct projection *projection;
    ARRAY(struct waiting_process) processes;
    struct dictionary uncalled;
    struct dictionary stream_places;
    ARRAY(struct unswept) unswept;
    uint32_t recent_places[RECENT_STREAMS];
};

struct projection_delay *projection_delay_new(struct projection *projection)
{
    struct projection_delay *delay = xmalloc(sizeof *delay);
    *delay = (struct projection_delay){.projection = projection};
    return delay;
}

void projection_delay_free(struct projection_delay *delay)
{
    if (!delay)
        return;
    for (size_t i = 0; i < delay->processes.count; i++) {
        struct waiting_process *process = &delay->processes.items[i];
        free(process->numberings.items);
        free(process->calls.items);
        free(process->work.items);
        free(process->events.items);
    }
    free(delay->processes.items);
    free(delay->unswept.items);
    dictionary_free(&delay->uncalled);
    dictionary_free(&delay->stream_places);
    free(delay);
}

static struct waiting_process *process_at(struct projection_delay *delay, uint32_t index)
{
    while (delay->processes.count <= index)
        *ARRAY_PUSH(delay->processes) = (struct waiting_process){.latest_ns = INT64_MIN, .swept_ns = INT64_MIN};
    return &delay->processes.items[index];
}

static struct numbering *numbering_of(struct waiting_process *process, uint64_t correlation)
{
    uint64_t prefix = correlation >> ID_SERIES_SHIFT;
    for (size_t i = 0; i < process->numberings.count; i++)
        if (process->numberings.items[i].prefix == prefix)
            return &process->numberings.items[i];
    struct numbering *numbering = ARRAY_PUSH(process->numberings);
    *numbering = (struct numbering){.prefix = prefix, .latest_work = -1, .latest_call = -1, .joined = -1};
    return numbering;
}

static int64_t number_of(uint64_t correlation)
{
    return (int64_t)(correlation & NUMBER_MASK);
}

static bool is_joined(struct waiting_process *process, uint64_t correlation)
{
    return number_of(correlation) <= numbering_of(process, correlation)->joined;
}

static void see_unswept(struct projection_delay *delay, const struct work *work)
{
    uint32_t *recent = &delay->recent_places[work->stream % RECENT_STREAMS];
    if (*recent >= delay->unswept.count || delay->unswept.items[*recent].stream != work->stream) {
        uint32_t *place = dictionary_at(&delay->stream_places, KEY_OF(work->stream));
        if (*place == DICTIONARY_ABSENT) {
            *place = (uint32_t)delay->unswept.count;
            *ARRAY_PUSH(delay->unswept) = (struct unswept){.stream = work->stream, .start_ns = INT64_MAX};
        }
        *recent = *place;
    }
    int64_t *start_ns = &delay->unswept.items[*recent].start_ns;
    *start_ns = MIN_OF(*start_ns, work->time.from_ns);
}

void projection_delay_event(struct projection_delay *delay, uint32_t index, const struct on_host *event)
{
    struct waiting_process *process = process_at(delay, index);
    if (event->time_ns <= process->swept_ns)
        sink_note_too_late(delay->projection->sink);
    process->latest_ns = MAX_OF(process->latest_ns, event->time_ns);
    *ARRAY_PUSH(process->events) = *event;
}

void projection_delay_call(struct projection_delay *delay, struct host_moment moment, uint64_t correlation)
{
    struct waiting_process *process = process_at(delay, moment.process);
    struct numbering *numbering = numbering_of(process, correlation);
    /* A call that blocks comes when it returns. That matters only if it has work. */
    if (number_of(correlation) <= numbering->joined) {
        const uint64_t key[] = {moment.process, correlation};
        if (delay->uncalled.count == UNCALLED_MAX ||
            dictionary_get(&delay->uncalled, KEY_OF(key)) != DICTIONARY_ABSENT)
            sink_note_too_late(delay->projection->sink);
        return;
    }
    numbering->latest_call = MAX_OF(numbering->latest_call, number_of(correlation));
    process->latest_ns = MAX_OF(process->latest_ns, moment.time_ns);
    *ARRAY_PUSH(process->calls) = (struct waiting_call){.correlation = correlation, .moment = moment};
}

void projection_delay_work(struct projection_delay *delay, uint32_t index, uint64_t correlation,
                           const struct work *work)
{
    struct waiting_process *process = process_at(delay, index);
    struct numbering *numbering = numbering_of(process, correlation);
    if (number_of(correlation) <= numbering->joined)
        sink_note_too_late(delay->projection->sink);
    numbering->latest_work = MAX_OF(numbering->latest_work, number_of(correlation));
    *ARRAY_PUSH(process->work) = (struct waiting_work){.correlation = correlation, .work = *work};
    see_unswept(delay, work);
}

void projection_delay_uncalled(struct projection_delay *delay, uint32_t process, uint64_t correlation)
{
    const uint64_t key[] = {process, correlation};
    if (delay->uncalled.count < UNCALLED_MAX)
        *dictionary_at(&delay->uncalled, KEY_OF(key)) = 1;
}

/* Moves each numbering's `joined` on, and gives the time up to which the process may be swept. */
static int64_t ripen(struct projection_delay *delay, struct waiting_process *process, size_t lag_steps)
{
    size_t waiting = process->calls.count + process->events.count;
    bool is_crowded = waiting > MAX_OF(WAITING_FACTOR * sink_patience(delay->projection->sink), WAITING_MIN);
    bool has_had_work = false;
    for (size_t i = 0; i < process->numberings.count; i++) {
        struct numbering *numbering = &process->numberings.items[i];
        int64_t work = lag_step(&numbering->work_lag, numbering->latest_work, lag_steps);
        int64_t call = lag_step(&numbering->call_lag, numbering->latest_call, lag_steps);
        numbering->joined = MAX_OF(numbering->joined, is_crowded ? MAX_OF(work, call) : work);
        has_had_work |= work >= 0;
    }
    int64_t time_ns = lag_step(&process->time_lag, process->latest_ns, lag_steps);
    return has_had_work || is_crowded ? time_ns : INT64_MIN;
}

/* Gives the time of the earliest call that is left. */
static int64_t push_for_joining(struct projection_delay *delay, uint32_t index)
{
    struct waiting_process *process = &delay->processes.items[index];
    int64_t earliest_ns = INT64_MAX;
    size_t kept = 0;
    for (size_t i = 0; i < process->calls.count; i++) {
        const struct waiting_call *call = &process->calls.items[i];
        if (is_joined(process, call->correlation)) {
            projection_push_call(delay->projection, call->moment, call->correlation);
        } else {
            earliest_ns = MIN_OF(earliest_ns, call->moment.time_ns);
            process->calls.items[kept++] = *call;
        }
    }
    process->calls.count = kept;
    kept = 0;
    for (size_t i = 0; i < process->work.count; i++) {
        const struct waiting_work *work = &process->work.items[i];
        if (is_joined(process, work->correlation)) {
            projection_push_work(delay->projection, index, work->correlation, &work->work);
        } else {
            see_unswept(delay, &work->work);
            process->work.items[kept++] = *work;
        }
    }
    process->work.count = kept;
    return earliest_ns;
}

static void push_for_sweeping(struct projection_delay *delay, uint32_t index, int64_t until_ns)
{
    struct waiting_process *process = &delay->processes.items[index];
    size_t kept = 0;
    process->swept_ns = MAX_OF(process->swept_ns, until_ns);
    for (size_t i = 0; i < process->events.count; i++) {
        const struct on_host *event = &process->events.items[i];
        if (event->time_ns <= process->swept_ns) {
            projection_push(delay->projection, index, event);
            continue;
        }
        if (event->happening == WORK_LAUNCHED)
            see_unswept(delay, &event->work);
        process->events.items[kept++] = *event;
    }
    process->events.count = kept;
}

void projection_advance(struct projection *projection, size_t lag_steps)
{
    struct projection_delay *delay = projection->delay;
    for (size_t i = 0; i < delay->unswept.count; i++)
        delay->unswept.items[i].start_ns = INT64_MAX;
    for (uint32_t index = 0; index < delay->processes.count; index++) {
        int64_t ripe_ns = ripen(delay, &delay->processes.items[index], lag_steps);
        int64_t waiting_call_ns = push_for_joining(delay, index);
        projection_join(projection);
        push_for_sweeping(delay, index, ripe_ns < waiting_call_ns ? ripe_ns : waiting_call_ns - 1);
    }
    projection_sweep(projection);
}

void projection_delay_finish(struct projection_delay *delay)
{
    for (uint32_t index = 0; index < delay->processes.count; index++) {
        struct waiting_process *process = &delay->processes.items[index];
        for (size_t i = 0; i < process->numberings.count; i++)
            process->numberings.items[i].joined = INT64_MAX;
        push_for_joining(delay, index);
        projection_join(delay->projection);
        push_for_sweeping(delay, index, INT64_MAX);
    }
    projection_sweep(delay->projection);
}

static void list_range(const struct projection *projection, const struct open_range *range,
                       uint32_t (*track_of)(void *context, uint32_t stream), span_list *open)
{
    for (const struct work *work = range->streams.items;
         work && work < range->streams.items + range->streams.count; work++)
        *ARRAY_PUSH(*open) =
            (struct coming_span){.track = track_of(projection->context, work->stream),
                                 .start_ns = work->time.from_ns,
                                 .least_end_ns = work->time.to_ns,
                                 .is_unsure = projection->sweeps - range->first_sweep <= OLD_RANGE_SWEEPS};
}

void projection_list_open(const struct projection *projection,
                          uint32_t (*track_of)(void *context, uint32_t stream), span_list *open)
{
    const struct projection_delay *delay = projection->delay;
    for (size_t i = 0; i < projection->processes.count; i++)
        for (size_t k = 0; k < projection->processes.items[i].open.count; k++)
            list_range(projection, &projection->processes.items[i].open.items[k], track_of, open);
    for (size_t i = 0; delay && i < delay->unswept.count; i++)
        *ARRAY_PUSH(*open) =
            (struct coming_span){.track = track_of(projection->context, delay->unswept.items[i].stream),
                                 .start_ns = delay->unswept.items[i].start_ns,
                                 .is_unsure = true};
}
