/* The first sort joins each operation to the call that launched it, by their correlation. The second puts those
 * launches and the ranges' edges in order of time, and one sweep adds each launch to the ranges that are open
 * then.
 *
 * For example, a range launches two kernels that run from 5 to 7 and from 9 to 12 on one stream. Its span there
 * is 5 to 12. It costs the two sorts, and for each launch the number of open ranges. */
#include "ingest/projection-private.h"

#include <stdlib.h>

/* How many of the ranges that are open at once a launch, or an end, looks through. */
#define OPEN_RANGES_SEARCHED 1024

struct projection *projection_new(struct sink *sink, size_t budget_bytes,
                                  uint32_t (*track_of)(void *context, uint32_t stream), void *context)
{
    struct projection *projection = xmalloc(sizeof *projection);
    *projection = (struct projection){.sink = sink, .track_of = track_of, .context = context};
    projection->scope = sink_new_scope(sink);
    projection->delay = sink_patience(sink) ? projection_delay_new(projection) : NULL;
    projection->by_correlation = sorter_new(budget_bytes / 2, &projection->failure);
    projection->by_time = sorter_new(budget_bytes / 2, &projection->failure);
    return projection;
}

void projection_push(struct projection *projection, uint32_t process, const struct on_host *event)
{
    sorter_push(projection->by_time,
                (struct sort_key){process, key_from_signed(event->time_ns), event->happening}, KEY_OF(*event));
}

void projection_push_call(struct projection *projection, struct host_moment moment, uint64_t correlation)
{
    sorter_push(projection->by_correlation, (struct sort_key){moment.process, correlation, 0}, KEY_OF(moment));
}

void projection_push_work(struct projection *projection, uint32_t process, uint64_t correlation,
                          const struct work *work)
{
    sorter_push(projection->by_correlation, (struct sort_key){process, correlation, 1}, KEY_OF(*work));
}

static void add_event(struct projection *projection, uint32_t process, const struct on_host *event)
{
    if (projection->delay)
        projection_delay_event(projection->delay, process, event);
    else
        projection_push(projection, process, event);
}

void projection_add_range(struct projection *projection, struct host_moment moment, uint64_t key, bool is_end,
                          uint32_t name)
{
    struct on_host event = {.time_ns = moment.time_ns,
                            .key = key,
                            .thread = moment.thread,
                            .name = name,
                            .happening = is_end ? RANGE_ENDS : RANGE_BEGINS};
    projection->has_ranges = true;
    add_event(projection, moment.process, &event);
}

void projection_add_call(struct projection *projection, struct host_moment moment, uint64_t correlation)
{
    if (projection->delay)
        projection_delay_call(projection->delay, moment, correlation);
    else
        projection_push_call(projection, moment, correlation);
}

void projection_add_work(struct projection *projection, uint32_t process, uint64_t correlation, uint32_t stream,
                         struct time_range time)
{
    struct work work = {.time = time, .stream = stream, .operations = 1};
    projection->has_work = true;
    if (projection->delay)
        projection_delay_work(projection->delay, process, correlation, &work);
    else
        projection_push_work(projection, process, correlation, &work);
}

void projection_join(struct projection *projection)
{
    struct host_moment call = {0};
    struct sort_key call_key = {UINT64_MAX, 0, 0};
    for (struct sorted_record record; sorter_next(projection->by_correlation, &record);) {
        if (record.key.minor == 0) {
            memcpy(&call, record.payload.data, sizeof call);
            call_key = record.key;
        } else if (record.key.major == call_key.major && record.key.middle == call_key.middle) {
            struct on_host event = {.time_ns = call.time_ns, .thread = call.thread, .happening = WORK_LAUNCHED};
            memcpy(&event.work, record.payload.data, sizeof event.work);
            add_event(projection, call.process, &event);
        } else if (projection->delay) {
            projection_delay_uncalled(projection->delay, (uint32_t)record.key.major, record.key.middle);
        }
    }
    sorter_clear(projection->by_correlation);
}

static void widen(struct open_range *range, struct work work)
{
    for (size_t i = 0; i < range->streams.count; i++) {
        struct work *sum = &range->streams.items[i];
        if (sum->stream == work.stream) {
            sum->time = (struct time_range){MIN_OF(sum->time.from_ns, work.time.from_ns),
                                            MAX_OF(sum->time.to_ns, work.time.to_ns)};
            sum->operations++;
            return;
        }
    }
    *ARRAY_PUSH(range->streams) = work;
}

/* Of ranges with the same work, the one that ends later is the outer one. */
static void close_range(struct projection *projection, struct swept_process *process, size_t index)
{
    struct open_range *range = &process->open.items[index];
    uint64_t turn = UINT64_MAX - process->closed_count++;
    for (size_t i = 0; i < range->streams.count; i++) {
        const struct work *work = &range->streams.items[i];
        projection->args.size = 0;
        args_put(&projection->args, (struct arg){.key = sink_intern(projection->sink, slice_of("operations")),
                                                 .type = ARG_NUMBER,
                                                 .value = work->operations});
        struct span span = {.start_ns = work->time.from_ns,
                            .end_ns = work->time.to_ns,
                            .name = range->name,
                            .category = sink_intern(projection->sink, slice_of("projected")),
                            .track = projection->track_of(projection->context, work->stream),
                            .kind = KIND_REGION};
        sink_add_in_turn(projection->sink, projection->scope, turn,
                         &(struct sink_event){.span = span, .args = buffer_slice(&projection->args)});
    }
    free(range->streams.items);
    memmove(range, range + 1, (--process->open.count - index) * sizeof *range);
}

static void take(struct projection *projection, struct swept_process *process, const struct on_host *event)
{
    if (event->happening == RANGE_BEGINS) {
        *ARRAY_PUSH(process->open) = (struct open_range){
            .key = event->key, .thread = event->thread, .name = event->name, .first_sweep = projection->sweeps};
        return;
    }
    size_t count = process->open.count, oldest = count - MIN_OF(count, OPEN_RANGES_SEARCHED);
    for (size_t i = count; i-- > oldest;) {
        struct open_range *range = &process->open.items[i];
        if (event->happening == RANGE_ENDS && range->key == event->key) {
            close_range(projection, process, i);
            return;
        }
        if (event->happening == WORK_LAUNCHED &&
            (range->thread == event->thread || range->thread == EVERY_THREAD))
            widen(range, event->work);
    }
    projection->crowded_count += oldest > 0;
}

void projection_sweep(struct projection *projection)
{
    for (struct sorted_record record; sorter_next(projection->by_time, &record);) {
        struct on_host event;
        memcpy(&event, record.payload.data, sizeof event);
        while (projection->processes.count <= record.key.major)
            *ARRAY_PUSH(projection->processes) = (struct swept_process){0};
        take(projection, &projection->processes.items[record.key.major], &event);
    }
    sorter_clear(projection->by_time);
    projection->sweeps++;
}

bool projection_finish(struct projection *projection, struct error *error)
{
    bool is_needed = projection->has_work && projection->has_ranges;
    if (is_needed && projection->delay) {
        projection_delay_finish(projection->delay);
    } else if (is_needed) {
        projection_join(projection);
        projection_sweep(projection);
    }
    for (size_t i = 0; i < projection->processes.count; i++) {
        struct swept_process *process = &projection->processes.items[i];
        while (process->open.count)
            close_range(projection, process, process->open.count - 1);
        free(process->open.items);
    }
    notes_add(sink_notes(projection->sink), "too-many-ranges", is_needed ? projection->crowded_count : 0,
              "over %d ranges were open at once, so the oldest are not projected rightly onto the device",
              OPEN_RANGES_SEARCHED);
    bool ok = !error_is_set(&projection->failure);
    if (!ok)
        *error = projection->failure;
    projection_delay_free(projection->delay);
    sorter_free(projection->by_correlation);
    sorter_free(projection->by_time);
    free(projection->processes.items);
    buffer_free(&projection->args);
    free(projection);
    return ok;
}
