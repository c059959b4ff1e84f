/* The first sort joins each operation to the call that launched it, by their correlation. The second puts those
 * launches and the ranges' edges in order of time, and one sweep adds each launch to the ranges that are open
 * then.
 *
 * For example, a range launches two kernels that run from 5 to 7 and from 9 to 12 on one stream. Its span there
 * is 5 to 12. It costs the two sorts, and for each launch the number of open ranges. */
#include "ingest/projection.h"

#include <stdlib.h>

#include "base/dictionary.h"
#include "base/sorter.h"

/* How many of the ranges that are open at once a launch, or an end, looks through. */
#define OPEN_RANGES_SEARCHED 1024

/* In the order in which they count at one instant. */
enum happening {
    RANGE_BEGINS,
    WORK_LAUNCHED,
    RANGE_ENDS
};

struct work {
    struct time_range time;
    uint32_t stream;
    uint32_t operations;
};

struct on_host {
    uint64_t key;
    struct work work;
    uint32_t thread, name;
};

struct open_range {
    uint64_t key;
    uint32_t thread, name;
    ARRAY(struct work) streams;
};

struct projection {
    struct sink *sink;
    uint32_t (*track_of)(void *context, uint32_t stream);
    void *context;
    struct error failure;
    struct sorter *by_correlation, *by_time;
    uint64_t work_count;
    ARRAY(struct open_range) open;
    struct buffer args;
};

struct projection *projection_new(struct sink *sink, size_t budget_bytes,
                                  uint32_t (*track_of)(void *context, uint32_t stream), void *context)
{
    struct projection *projection = xmalloc(sizeof *projection);
    *projection = (struct projection){.sink = sink, .track_of = track_of, .context = context};
    projection->by_correlation = sorter_new(budget_bytes / 2, &projection->failure);
    projection->by_time = sorter_new(budget_bytes / 2, &projection->failure);
    return projection;
}

static void push_by_time(struct projection *projection, struct host_moment moment, enum happening happening,
                         struct on_host event)
{
    event.thread = moment.thread;
    sorter_push(projection->by_time,
                (struct sort_key){moment.process, key_from_signed(moment.time_ns), happening}, KEY_OF(event));
}

void projection_add_range(struct projection *projection, struct host_moment moment, uint64_t key, bool is_end,
                          uint32_t name)
{
    push_by_time(projection, moment, is_end ? RANGE_ENDS : RANGE_BEGINS,
                 (struct on_host){.key = key, .name = name});
}

void projection_add_call(struct projection *projection, struct host_moment moment, uint64_t correlation)
{
    sorter_push(projection->by_correlation, (struct sort_key){moment.process, correlation, 0}, KEY_OF(moment));
}

void projection_add_work(struct projection *projection, uint32_t process, uint64_t correlation, uint32_t stream,
                         struct time_range time)
{
    struct work work = {.time = time, .stream = stream, .operations = 1};
    sorter_push(projection->by_correlation, (struct sort_key){process, correlation, 1}, KEY_OF(work));
    projection->work_count++;
}

static void join_work_to_calls(struct projection *projection)
{
    struct host_moment call = {0};
    struct sort_key call_key = {UINT64_MAX, 0, 0};
    for (struct sorted_record record; sorter_next(projection->by_correlation, &record);) {
        struct on_host event = {0};
        if (record.key.minor == 0) {
            memcpy(&call, record.payload.data, sizeof call);
            call_key = record.key;
        } else if (record.key.major == call_key.major && record.key.middle == call_key.middle) {
            memcpy(&event.work, record.payload.data, sizeof event.work);
            push_by_time(projection, call, WORK_LAUNCHED, event);
        }
    }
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

static void close_range(struct projection *projection, size_t index)
{
    struct open_range *range = &projection->open.items[index];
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
        sink_add(projection->sink, &(struct sink_event){.span = span, .args = buffer_slice(&projection->args)});
    }
    free(range->streams.items);
    memmove(range, range + 1, (--projection->open.count - index) * sizeof *range);
}

static void take(struct projection *projection, enum happening happening, const struct on_host *event)
{
    if (happening == RANGE_BEGINS) {
        *ARRAY_PUSH(projection->open) =
            (struct open_range){.key = event->key, .thread = event->thread, .name = event->name};
        return;
    }
    size_t count = projection->open.count, oldest = count - MIN_OF(count, OPEN_RANGES_SEARCHED);
    for (size_t i = count; i-- > oldest;) {
        struct open_range *range = &projection->open.items[i];
        if (happening == RANGE_ENDS && range->key == event->key) {
            close_range(projection, i);
            return;
        }
        if (happening == WORK_LAUNCHED && (range->thread == event->thread || range->thread == EVERY_THREAD))
            widen(range, event->work);
    }
    if (oldest)
        notes_add(sink_notes(projection->sink), "too-many-ranges", 1,
                  "over %d ranges were open at once, so the oldest are not projected rightly onto the device",
                  OPEN_RANGES_SEARCHED);
}

static void sweep(struct projection *projection)
{
    struct sorted_record record;
    for (uint64_t process = 0;; process = record.key.major) {
        bool more = sorter_next(projection->by_time, &record);
        while (projection->open.count && (!more || record.key.major != process))
            close_range(projection, projection->open.count - 1);
        if (!more)
            return;
        struct on_host event;
        memcpy(&event, record.payload.data, sizeof event);
        take(projection, (enum happening)record.key.minor, &event);
    }
}

bool projection_finish(struct projection *projection, struct error *error)
{
    if (projection->work_count && sorter_count(projection->by_time)) {
        join_work_to_calls(projection);
        sweep(projection);
    }
    bool ok = !error_is_set(&projection->failure);
    if (!ok)
        *error = projection->failure;
    sorter_free(projection->by_correlation);
    sorter_free(projection->by_time);
    free(projection->open.items);
    buffer_free(&projection->args);
    free(projection);
    return ok;
}
