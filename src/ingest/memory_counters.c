#include "ingest/sink-private.h"

#include <stdlib.h>

#include "ingest/packed_event.h"

#define KEY_MAX_BYTES 16

static const char *const series_names[] = {"allocated", "allocated, at least", "reserved"};

struct counting {
    struct sink *sink;
    struct dictionary existing; /* the counters of bytes that the sources brought, by process and name */
    struct buffer args;

    /* Of one process: */
    uint32_t process;
    struct live_memory live;
    int64_t whole_until_ns; /* before it, every allocation is in the trace */
    struct dictionary places;
    ARRAY(struct span) samples; /* the latest of each counter; its track is NO_INDEX if a source brought it */
};

void memory_counters_learn(struct memory_counters *counters, uint32_t id, struct slice text)
{
    /* Each wait has a new text, the array of what it waits for. */
    if (text.size == 0 || text.size > KEY_MAX_BYTES || text.data[0] == '[')
        return;
    enum known_key key = known_key_named(text);
    key = key == KNOWN_NONE ? vendors_known_key(text) : key;
    if (key >= KNOWN_ADDRESS && key <= KNOWN_RESERVED)
        *dictionary_at(&counters->keys, KEY_OF(id)) = key;
}

static struct allocation allocation_of_event(const struct sink *sink, const struct sink_event *event)
{
    struct allocation allocation = allocation_of_span(&event->span);
    struct cursor args = cursor_over(event->args);
    for (struct arg arg; args_next(&args, &arg);) {
        uint32_t key = dictionary_get(&sink->memory.keys, KEY_OF(arg.key));
        if (key != DICTIONARY_ABSENT)
            allocation_take_arg(&allocation, (enum known_key)key, arg);
    }
    return allocation;
}

bool memory_counters_take(struct sink *sink, const struct sink_event *event)
{
    if (sink->memory.stated && is_frameworks_allocation(&event->span)) {
        struct allocation allocation = allocation_of_event(sink, event);
        if (stated_memory_add(sink->memory.stated, &event->span, &allocation))
            return false;
    }
    if (!sink->memory.held)
        sink->memory.held = sorter_new(sink_share(sink, SHARE_ALLOCATIONS), &sink->failure);
    sink->scratch.size = 0;
    buffer_put_varint(&sink->scratch, event->span.track);
    event_pack(&sink->scratch, event);
    sorter_push(sink->memory.held,
                (struct sort_key){.major = sink->catalog.tracks.items[event->span.track].process,
                                  .middle = key_from_signed(event->span.start_ns)},
                buffer_slice(&sink->scratch));
    return true;
}

static bool has_whole_run(const struct sink *sink, uint32_t track, uint32_t source)
{
    const struct catalog *catalog = &sink->catalog;
    if (sink_extent_of_track(sink, track) != EXTENT_WHOLE_RUN)
        return false;
    for (size_t i = 0; i < catalog->properties.count; i++)
        if (catalog->properties.items[i].source == source &&
            strcmp(catalog->properties.items[i].key, PROPERTY_DELAY) == 0)
            return false;
    /* A runtime does not say when it dropped its records. */
    for (size_t i = 0; i < catalog->notes.count; i++)
        if (strcmp(catalog->notes.items[i].code, "vendor-dropped") == 0)
            return false;
    return true;
}

static int64_t fitted(const struct clock_state *state, int64_t time_ns)
{
    return time_is_valid(time_ns) ? clock_fit_map(&state->clock.fit, time_ns) : time_ns;
}

static void begin_process(struct counting *counting, uint32_t track)
{
    struct sink *sink = counting->sink;
    const struct catalog *catalog = &sink->catalog;
    counting->process = catalog->tracks.items[track].process;
    uint32_t source = catalog->processes.items[counting->process].source;
    live_memory_free(&counting->live);
    counting->live =
        (struct live_memory){.catalog = catalog, .budget_bytes = sink_share(sink, SHARE_LINK_ENDS)};
    dictionary_clear(&counting->places);
    counting->samples.count = 0;
    counting->whole_until_ns = has_whole_run(sink, track, source) ? INT64_MAX : INT64_MIN;
    for (size_t i = 0; i < catalog->holes.count; i++) {
        const struct hole *hole = &catalog->holes.items[i];
        const struct clock_state *clock = &sink->clocks.all.items[sink->hole_clocks.items[i]];
        if (!hole_hides_allocations(hole, source))
            continue;
        struct time_range time = {fitted(clock, hole->time.from_ns), fitted(clock, hole->time.to_ns)};
        *ARRAY_PUSH(counting->live.holes) = time;
        counting->whole_until_ns = MIN_OF(counting->whole_until_ns, time.from_ns);
    }
}

static uint64_t counter_key(uint32_t process, struct slice name)
{
    return hash_bytes(name, process);
}

struct span memory_counter_new(struct sink *sink, struct pool_name pool, enum memory_series series,
                               uint32_t beside, const struct dictionary *existing)
{
    uint32_t process = sink->catalog.tracks.items[beside].process;
    struct buffer name = {0};
    pool_put_name(&name, &sink->catalog, pool);
    buffer_printf(&name, " %s %s", pool.is_frameworks ? "tensors" : "memory", series_names[series]);
    uint64_t key = counter_key(process, buffer_slice(&name));
    struct span sample = {.kind = KIND_COUNTER, .track = NO_INDEX, .amount = NOT_GIVEN};
    /* A trace that gpuline exported has its counters already. */
    if (!existing || dictionary_get(existing, KEY_OF(key)) == DICTIONARY_ABSENT) {
        sample.name = sink_intern(sink, buffer_slice(&name));
        sample.track = sink_add_track(sink, sink->clocks.of_tracks.items[beside], TRACK_COUNTER, process,
                                      pool.device, NO_SLICE, buffer_slice(&name));
        sink->catalog.tracks.items[sample.track].unit = xstrdup("bytes");
    }
    buffer_free(&name);
    return sample;
}

static void add_sample(struct counting *counting, uint32_t pool, enum memory_series series,
                       const struct span *mark, int64_t bytes)
{
    const uint32_t key[] = {pool, series};
    uint32_t *place = dictionary_at(&counting->places, KEY_OF(key));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)counting->samples.count;
        *ARRAY_PUSH(counting->samples) = memory_counter_new(
            counting->sink, counting->live.pools.items[pool].name, series, mark->track, &counting->existing);
    }
    struct span *sample = &counting->samples.items[*place];
    if (sample->track == NO_INDEX || sample->amount == bytes)
        return;
    sample->start_ns = sample->end_ns = mark->start_ns;
    sample->amount = bytes;
    sink_push_span(counting->sink, counting->sink->spans,
                   &(struct sink_event){.span = *sample, .args = NO_SLICE});
}

/* Some runtimes report a free by its address alone. */
static void complete_free(struct sink *sink, struct span *mark, const struct memory_change *change,
                          struct pool_name pool)
{
    if (mark->flags & SPAN_HAS_BYTES || pool.is_frameworks || change->bytes == NOT_GIVEN || change->bytes > 0)
        return;
    mark->flags |= SPAN_HAS_BYTES;
    mark->amount = -change->bytes;
    mark->memory = pool.place == POOL_ON_HOST   ? MEMORY_PINNED
                   : pool.place == POOL_MANAGED ? MEMORY_MANAGED
                   : pool.device != NO_INDEX    ? MEMORY_DEVICE
                                                : MEMORY_UNKNOWN;
    if (sink->catalog.tracks.items[change->track].type != TRACK_THREAD)
        mark->track = change->track;
}

static void count(struct counting *counting, struct sink_event *event)
{
    struct sink *sink = counting->sink;
    struct live_memory *live = &counting->live;
    struct allocation allocation = allocation_of_event(sink, event);
    struct found_span found = {.span = event->span, .ref = {.lane = lane_key(event->span.track, 0)}};
    found.span.start_ns = fitted(clock_of_track(&sink->clocks, found.span.track), found.span.start_ns);
    struct memory_change change;
    if (!live_memory_enter(live, &found, &allocation, &change))
        return;
    const struct memory_pool *pool = &live->pools.items[change.pool];
    complete_free(sink, &event->span, &change, pool->name);
    bool is_whole = !pool->is_stated && !pool->name.is_frameworks &&
                    found.span.start_ns < counting->whole_until_ns && !live->has_unseen && !live->was_too_big;
    if (is_whole) {
        counting->args.size = 0;
        buffer_put_slice(&counting->args, event->args);
        args_put(&counting->args, (struct arg){.key = sink_key(sink, KNOWN_ALLOCATED),
                                               .type = ARG_NUMBER,
                                               .value = pool->allocated_bytes});
        event->args = buffer_slice(&counting->args);
    }
    add_sample(counting, change.pool, pool->is_stated || is_whole ? SERIES_ALLOCATED : SERIES_AT_LEAST,
               &event->span, pool->allocated_bytes);
    if (pool->reserved_bytes != NOT_GIVEN)
        add_sample(counting, change.pool, SERIES_RESERVED, &event->span, pool->reserved_bytes);
}

void memory_counters_finish(struct sink *sink)
{
    if (!sink->memory.held)
        return;
    struct counting counting = {.sink = sink, .process = NO_INDEX};
    for (size_t i = 0; i < sink->catalog.tracks.count; i++) {
        const struct track *track = &sink->catalog.tracks.items[i];
        uint64_t key = counter_key(track->process, slice_of(track->name));
        if (track->type == TRACK_COUNTER)
            *dictionary_at(&counting.existing, KEY_OF(key)) = 1;
    }
    link_end_list links = {0};
    for (struct sorted_record record; sorter_next(sink->memory.held, &record);) {
        struct cursor cursor = cursor_over(record.payload);
        uint32_t track = (uint32_t)cursor_varint(&cursor);
        struct sink_event event = event_unpack(&cursor, track, key_to_signed(record.key.middle), &links);
        if (record.key.major != counting.process)
            begin_process(&counting, track);
        count(&counting, &event);
        sink_push_span(sink, sink->spans, &event);
    }
    free(links.items);
    free(counting.samples.items);
    live_memory_free(&counting.live);
    dictionary_free(&counting.existing);
    dictionary_free(&counting.places);
    buffer_free(&counting.args);
    memory_counters_free(&sink->memory);
}

void memory_counters_free(struct memory_counters *counters)
{
    sorter_free(counters->held);
    stated_memory_free(counters->stated);
    dictionary_free(&counters->keys);
    *counters = (struct memory_counters){0};
}
