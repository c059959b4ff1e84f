#include "ingest/running/stated_memory.h"

#include <stdlib.h>

#include "ingest/in_order.h"
#include "ingest/running/lag.h"
#include "ingest/sink-private.h"

#define GPU_NUMBER_MAX 1023

struct stated_sample {
    int64_t time_ns, bytes;
    uint32_t counter;
};

struct stated_memory {
    struct sink *sink;
    struct dictionary places;
    ARRAY(struct span) counters; /* the latest sample of each */
    ARRAY(struct stated_sample) waiting;
    struct sorter *ripe;
    int64_t latest_ns;
    struct lag lag;
};

struct stated_memory *stated_memory_new(struct sink *sink)
{
    struct stated_memory *memory = xmalloc(sizeof *memory);
    *memory = (struct stated_memory){.sink = sink,
                                     .ripe = sorter_new(sink_share(sink, SHARE_ALLOCATIONS), &sink->failure),
                                     .latest_ns = INT64_MIN};
    return memory;
}

void stated_memory_free(struct stated_memory *memory)
{
    if (!memory)
        return;
    dictionary_free(&memory->places);
    free(memory->counters.items);
    free(memory->waiting.items);
    sorter_free(memory->ripe);
    free(memory);
}

static void make_ripe(struct stated_memory *memory, struct stated_sample sample)
{
    sorter_push(memory->ripe,
                (struct sort_key){.major = sample.counter, .middle = key_from_signed(sample.time_ns)},
                KEY_OF(sample.bytes));
}

static void add_sample(struct stated_memory *memory, const struct span *mark, int64_t number,
                       enum memory_series series, int64_t bytes)
{
    struct sink *sink = memory->sink;
    const int64_t key[] = {sink->catalog.tracks.items[mark->track].process, number, series};
    uint32_t *place = dictionary_at(&memory->places, KEY_OF(key));
    if (*place == DICTIONARY_ABSENT) {
        struct pool_name pool = {.number = number, .device = NO_INDEX, .is_frameworks = true};
        *place = (uint32_t)memory->counters.count;
        *ARRAY_PUSH(memory->counters) = memory_counter_new(sink, pool, series, mark->track, NULL);
    }
    struct stated_sample sample = {.time_ns = mark->start_ns, .bytes = bytes, .counter = *place};
    if (sink->running)
        *ARRAY_PUSH(memory->waiting) = sample;
    else
        make_ripe(memory, sample);
}

bool stated_memory_add(struct stated_memory *memory, const struct span *mark,
                       const struct allocation *allocation)
{
    int64_t number = allocation->device_number;
    bool is_on_gpu = (allocation->memory == MEMORY_UNKNOWN || allocation->memory == MEMORY_DEVICE) &&
                     number >= 0 && number <= GPU_NUMBER_MAX &&
                     memory->sink->catalog.tracks.items[mark->track].device == NO_INDEX;
    if (!is_on_gpu || allocation->allocated_bytes == NOT_GIVEN)
        return false;
    add_sample(memory, mark, number, SERIES_ALLOCATED, allocation->allocated_bytes);
    /* An allocator that keeps no reserve states one of 0. */
    if (allocation->reserved_bytes >= allocation->allocated_bytes)
        add_sample(memory, mark, number, SERIES_RESERVED, allocation->reserved_bytes);
    memory->latest_ns = MAX_OF(memory->latest_ns, mark->start_ns);
    return true;
}

static void pass_on_until(struct stated_memory *memory, int64_t until_ns)
{
    struct sink *sink = memory->sink;
    size_t kept = 0;
    for (size_t i = 0; i < memory->waiting.count; i++) {
        if (memory->waiting.items[i].time_ns <= until_ns)
            make_ripe(memory, memory->waiting.items[i]);
        else
            memory->waiting.items[kept++] = memory->waiting.items[i];
    }
    memory->waiting.count = kept;
    for (struct sorted_record record; sorter_next(memory->ripe, &record);) {
        struct span *latest = &memory->counters.items[record.key.major];
        int64_t bytes_before = latest->amount, time_ns = key_to_signed(record.key.middle);
        if (bytes_before != NOT_GIVEN && time_ns < latest->start_ns)
            sink_note_too_late(sink);
        memcpy(&latest->amount, record.payload.data, sizeof latest->amount);
        latest->start_ns = latest->end_ns = time_ns;
        struct sink_event event = {.span = *latest, .args = NO_SLICE};
        if (latest->amount != bytes_before && (!sink->running || !in_order_add(sink->order, &event, NULL)))
            sink_push_span(sink, sink->spans, &event);
    }
    sorter_clear(memory->ripe);
}

void stated_memory_advance(struct stated_memory *memory, size_t lag_steps)
{
    pass_on_until(memory, lag_step(&memory->lag, memory->latest_ns, lag_steps));
}

void stated_memory_finish(struct stated_memory *memory)
{
    pass_on_until(memory, INT64_MAX);
}
