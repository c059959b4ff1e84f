/* A stream runs its operations in the order of their launches. So the last one that was launched before an
 * annotation ended is found by a search along the lane, and no other's link needs to be read:
 *
 *   annotation   [      ]
 *   launches      a b c d   e f
 *   stream         [a][b][c][d][e][f]      from the operation that runs as it ends, c, on to d
 *
 * A heap holds the lanes by their next launch, so a step costs nothing on a stream that it did not use. A ring
 * is shared by several processes in no such order, so its jobs are read one by one. */
#include "analysis/steps/step_work.h"

#include <stdlib.h>

#include "base/heap.h"
#include "query/coverage.h"
#include "query/links.h"

/* Work that outlasts so many later steps, with all their work, is no part of the loop. */
#define OVERTAKING_STEPS 8

/* An operation, and the call that launched it. */
struct launch {
    const struct lane *lane;
    uint64_t index;
    struct span call;
};

struct work {
    struct trace_reader *reader;
    uint32_t process;
    ARRAY(struct launch) lanes; /* the process's streams, each at its first operation that has a launcher */
};

static struct span operation_of(struct trace_reader *reader, const struct launch *launch)
{
    struct span operation = {0};
    reader_span(reader, (struct span_ref){launch->lane->key, launch->index}, &operation);
    return operation;
}

static uint32_t process_of(const struct trace_reader *reader, uint32_t track)
{
    return reader_catalog(reader)->tracks.items[track].process;
}

/* The first operation from `index` on and before `end` that has a launcher. */
static bool find_launch(struct trace_reader *reader, const struct lane *lane, uint64_t index, uint64_t end,
                        struct launch *launch)
{
    for (struct found_span call; index < end; index++)
        if (query_launcher(reader, (struct span_ref){lane->key, index}, &call)) {
            *launch = (struct launch){.lane = lane, .index = index, .call = call.span};
            return true;
        }
    return false;
}

static struct work work_open(struct trace_reader *reader, const struct steps *steps)
{
    const struct catalog *catalog = reader_catalog(reader);
    struct work work = {.reader = reader, .process = process_of(reader, steps->track)};
    struct lane_list lanes = reader_lanes(reader);
    for (size_t i = 0; i < lanes.count; i++) {
        const struct track *track = &catalog->tracks.items[lane_track(lanes.items[i].key)];
        struct launch first;
        if (track->type == TRACK_STREAM && !catalog->devices.items[track->device].unplaced &&
            find_launch(reader, &lanes.items[i], 0, lanes.items[i].count, &first) &&
            process_of(reader, first.call.track) == work.process)
            *ARRAY_PUSH(work.lanes) = first;
    }
    return work;
}

/* Moves `last`, which was launched before `time_ns`, on to the last that was. Its strides double until one goes
 * too far, and then halve. */
static void move_to_last_before(struct trace_reader *reader, struct launch *last, int64_t time_ns)
{
    uint64_t end = last->lane->count, stride = 1;
    for (bool overshot = false; last->index + 1 < end; stride *= overshot ? 1 : 2) {
        uint64_t index =
            overshot ? last->index + (end - last->index) / 2 : MIN_OF(last->index + stride, end - 1);
        struct launch probe;
        if (find_launch(reader, last->lane, index, end, &probe) && probe.call.start_ns < time_ns) {
            *last = probe;
        } else {
            end = index;
            overshot = true;
        }
    }
}

/* Moves `next` to the first operation that was launched at `time_ns` or later. False if there is none. */
static bool move_to_first_from(struct trace_reader *reader, struct launch *next, int64_t time_ns)
{
    if (next->call.start_ns >= time_ns)
        return true;
    move_to_last_before(reader, next, time_ns);
    return find_launch(reader, next->lane, next->index + 1, next->lane->count, next);
}

/* Of a step's work. */
struct work_end {
    int64_t without_last_lane_ns; /* the step's end, but for the lane on which it ends last; or 0 */
    bool exists;
};

static void extend_step(struct step *step, struct work_end *work, int64_t end_ns)
{
    work->without_last_lane_ns = MAX_OF(work->without_last_lane_ns, MIN_OF(step->time.to_ns, end_ns));
    step->time.to_ns = MAX_OF(step->time.to_ns, end_ns);
}

/* Extends the step to its work on one lane, and moves `next` past that work. False at the lane's end. */
static bool take_from_lane(struct trace_reader *reader, struct launch *next, struct step *step,
                           struct work_end *work)
{
    work->exists = true;
    /* What was done before the annotation ended cannot extend it. */
    uint64_t running = reader_lane_seek(reader, next->lane, step->host.to_ns);
    if (running > next->index && !find_launch(reader, next->lane, running, next->lane->count, next))
        return false;
    if (next->call.start_ns >= step->host.to_ns)
        return true;
    move_to_last_before(reader, next, step->host.to_ns);
    if (next->call.start_ns >= step->host.from_ns)
        extend_step(step, work, operation_of(reader, next).end_ns);
    return find_launch(reader, next->lane, next->index + 1, next->lane->count, next);
}

static struct heap_entry entry_of(const struct launch *lanes, size_t lane)
{
    return (struct heap_entry){.key.major = key_from_signed(lanes[lane].call.start_ns), .source = lane};
}

/* Else one long job on a stream of its own would leave no length to any step that runs beside it. */
static void leave_out_background_work(struct steps *steps, const struct work_end *ends)
{
    int64_t later_ends_ns[OVERTAKING_STEPS] = {0};
    size_t later_count = 0;
    /* Work that outlasts the loop may be what the run waits for. */
    int64_t loop_end_ns = steps->all.items[steps->all.count - 1].host.to_ns;
    for (size_t i = steps->all.count; i-- > 0;) {
        struct step *step = &steps->all.items[i];
        if (!ends[i].exists)
            continue;
        int64_t overtaken_ns = later_count < OVERTAKING_STEPS ? INT64_MAX : 0;
        for (size_t k = 0; k < OVERTAKING_STEPS; k++)
            overtaken_ns = MAX_OF(overtaken_ns, later_ends_ns[k]);
        /* With all its work. Else a backlog whose last part is not recorded would all be left out in turn. */
        later_ends_ns[later_count++ % OVERTAKING_STEPS] = step->time.to_ns;
        int64_t rest_ns = ends[i].without_last_lane_ns <= overtaken_ns ? ends[i].without_last_lane_ns : 0;
        if (step->time.to_ns > overtaken_ns && step->time.to_ns <= loop_end_ns)
            step->time.to_ns = MAX_OF(step->host.to_ns, rest_ns);
    }
}

static void take_from_streams(struct work *work, struct steps *steps)
{
    heap waiting = {0};
    struct work_end *ends = xcalloc(steps->all.count, sizeof *ends);
    for (size_t i = 0; i < work->lanes.count; i++)
        heap_push(&waiting, entry_of(work->lanes.items, i));
    for (struct step *step = steps->all.items; step < steps->all.items + steps->all.count; step++)
        while (waiting.count && key_to_signed(waiting.items[0].key.major) < step->host.to_ns) {
            size_t lane = waiting.items[0].source;
            if (take_from_lane(work->reader, &work->lanes.items[lane], step, &ends[step - steps->all.items]))
                heap_replace_top(&waiting, entry_of(work->lanes.items, lane));
            else
                heap_pop(&waiting);
        }
    leave_out_background_work(steps, ends);
    free(ends);
    free(waiting.items);
}

/* The step that owns an operation or a job, or SIZE_MAX. */
static size_t owner_of(struct trace_reader *reader, const struct steps *steps,
                       const struct found_span *operation)
{
    struct found_span call = *operation;
    if (!steps->by_kernels && (!query_launcher(reader, operation->ref, &call) ||
                               process_of(reader, call.span.track) != process_of(reader, steps->track)))
        return SIZE_MAX;
    for (size_t low = 0, high = steps->all.count; low < high;) {
        size_t middle = low + (high - low) / 2;
        const struct step *step = &steps->all.items[middle];
        struct time_range owned = steps->by_kernels ? step->time : step->host;
        if (call.span.start_ns < owned.from_ns)
            high = middle;
        else if (call.span.start_ns >= owned.to_ns)
            low = middle + 1;
        else
            return middle;
    }
    return SIZE_MAX;
}

/* Where the process has streams, its jobs are the same work once more. */
static void add_rings(const struct work *work, struct span_cursor *cursor)
{
    const struct catalog *catalog = reader_catalog(work->reader);
    for (uint32_t track = 0; work->lanes.count == 0 && track < catalog->tracks.count; track++)
        if (catalog->tracks.items[track].type == TRACK_RING)
            span_cursor_add_track(cursor, track);
}

static void take_from_rings(const struct work *work, struct steps *steps)
{
    struct span_cursor *jobs = span_cursor_new(work->reader, ALL_TIME, KIND_BIT(KIND_JOB));
    add_rings(work, jobs);
    for (const struct found_span *job; (job = span_cursor_next(jobs));) {
        size_t owner = job->span.flags & SPAN_UNFINISHED ? SIZE_MAX : owner_of(work->reader, steps, job);
        if (owner != SIZE_MAX)
            steps->all.items[owner].time.to_ns = MAX_OF(steps->all.items[owner].time.to_ns, job->span.end_ns);
    }
    span_cursor_free(jobs);
}

static uint32_t device_of(const struct trace_reader *reader, const struct lane *lane)
{
    return reader_catalog(reader)->tracks.items[lane_track(lane->key)].device;
}

/* A trace that starts in mid-run lacks the step before its first. That one ended with the operation ahead of
 * the first step's own, on its busiest stream; or if such work is not recorded, with the hole that stands for
 * it. */
static int64_t earlier_work_end(const struct work *work, const struct step *step)
{
    struct launch busiest = {0};
    for (size_t i = 0; i < work->lanes.count; i++) {
        struct launch first = work->lanes.items[i];
        if (move_to_first_from(work->reader, &first, step->host.from_ns) &&
            first.call.start_ns < step->host.to_ns &&
            (!busiest.lane || first.lane->count > busiest.lane->count))
            busiest = first;
    }
    if (!busiest.lane)
        return 0;
    int64_t end_ns = busiest.index-- ? operation_of(work->reader, &busiest).end_ns : 0;
    for (size_t i = 0; i < work->lanes.count; i++) {
        const struct lane *lane = work->lanes.items[i].lane;
        const struct hole *hole =
            query_device_hole(work->reader, device_of(work->reader, lane), (struct time_range){0, 1});
        if (hole && hole->scope == HOLE_IN_DEVICE && hole->cause == HOLE_NOT_RECORDED &&
            work->lanes.items[i].call.start_ns < step->host.to_ns)
            end_ns = MAX_OF(end_ns, hole->time.to_ns);
    }
    return end_ns;
}

void steps_take_their_work(struct trace_reader *reader, struct steps *steps, bool *uses_device)
{
    struct work work = work_open(reader, steps);
    struct step *all = steps->all.items;
    for (size_t i = 0; i < work.lanes.count; i++)
        uses_device[device_of(reader, work.lanes.items[i].lane)] = true;
    int64_t earlier_end_ns = earlier_work_end(&work, &all[0]);
    take_from_rings(&work, steps);
    take_from_streams(&work, steps);
    all[0].behind_ns = MAX_OF(MIN_OF(earlier_end_ns, all[0].time.to_ns) - all[0].time.from_ns, 0);
    for (size_t i = 1; i < steps->all.count; i++)
        all[i].time =
            (struct time_range){all[i - 1].time.to_ns, MAX_OF(all[i].time.to_ns, all[i - 1].time.to_ns)};
    free(work.lanes.items);
}

static struct span_cursor *open_owned(struct trace_reader *reader, const struct steps *steps,
                                      struct time_range range)
{
    struct span_cursor *cursor = span_cursor_new(reader, range, KINDS_OPERATIONS | KIND_BIT(KIND_JOB));
    if (steps->by_kernels) {
        span_cursor_add_streams(cursor, steps->device);
        return cursor;
    }
    struct work work = work_open(reader, steps);
    for (size_t i = 0; i < work.lanes.count; i++)
        span_cursor_add_lane(cursor, work.lanes.items[i].lane);
    add_rings(&work, cursor);
    free(work.lanes.items);
    return cursor;
}

size_t steps_measure_busy(struct trace_reader *reader, const struct steps *steps, size_t first, size_t count,
                          uint64_t most_operations, int64_t *busy_ns)
{
    const struct step *all = steps->all.items + first;
    /* Clocks that disagree can put work before its launch, so this looks back by a step. */
    int64_t from_ns = steps->by_kernels ? all[0].time.from_ns : first ? all[-1].host.from_ns : 0;
    struct span_cursor *cursor =
        open_owned(reader, steps, (struct time_range){from_ns, all[count - 1].time.to_ns});
    int64_t *until_ns = xcalloc(count, sizeof *until_ns);
    for (size_t i = 0; i < count; i++)
        busy_ns[i] = BUSY_UNKNOWN;
    size_t done = 0;
    uint64_t operations = 0;
    for (const struct found_span *found; (found = span_cursor_next(cursor)); operations++) {
        const struct span *span = &found->span;
        while (done < count && all[done].time.to_ns < span->start_ns) {
            done++;
            count = operations >= most_operations ? done : count;
        }
        if (done == count)
            break;
        size_t owner = owner_of(reader, steps, found);
        if (owner < first || owner - first >= count)
            continue;
        owner -= first;
        busy_ns[owner] =
            MAX_OF(busy_ns[owner], 0) + MAX_OF(span->end_ns - MAX_OF(span->start_ns, until_ns[owner]), 0);
        until_ns[owner] = MAX_OF(until_ns[owner], span->end_ns);
    }
    free(until_ns);
    span_cursor_free(cursor);
    return count;
}
