#include "import/gpu_trace.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "model/arg_lists.h"
#include "query/allocations.h"

#define TRIPLES_MAX 65536

struct gpu_trace *gpu_trace_new(struct import *import)
{
    struct sink *sink = import->sink;
    struct gpu_trace *trace = xmalloc(sizeof *trace);
    *trace = (struct gpu_trace){.sink = sink,
                                .source = import_source(import),
                                .clock = sink_add_clock(sink),
                                .rank = import_rank_in(basename(import->name)),
                                .memory_bytes = import->memory_bytes};
    trace->devices = (struct devices){.sink = sink, .source = trace->source};
    trace->launch_scope = sink_new_scope(sink);
    trace->wait_scope = sink_new_scope(sink);
    trace->correlation_key = sink_intern(sink, slice_of("correlation"));
    sink_clock(sink, trace->clock)->trusted = true;
    return trace;
}

void gpu_name(struct gpu_trace *trace, enum named_thing thing, int64_t first, int64_t second, struct slice name)
{
    const int64_t key[] = {thing, first, second};
    *dictionary_at(&trace->names, KEY_OF(key)) = (uint32_t)trace->name_texts.size;
    buffer_append(&trace->name_texts, name.data, MIN_OF(name.size, 256));
    buffer_put_char(&trace->name_texts, '\0');
}

int64_t gpu_device_in(struct gpu_trace *trace, struct dictionary *seen, struct slice text)
{
    if (text.size == 0)
        return NO_ID;
    uint32_t *number = dictionary_at(seen, text);
    if (*number == DICTIONARY_ABSENT) {
        const char *open = slice_ends_with(text, ")") ? memrchr(text.data, '(', text.size) : NULL;
        int32_t stated = open ? leading_number(slice_from(text, (size_t)(open - text.data) + 1)) : -1;
        *number = stated >= 0 ? (uint32_t)stated : (uint32_t)seen->count - 1;
        gpu_name(trace, NAME_OF_DEVICE, *number, 0,
                 slice_trim((struct slice){text.data, stated >= 0 ? (size_t)(open - text.data) : text.size}));
    }
    return *number;
}

void gpu_set_stream_flags(struct gpu_trace *trace, int64_t pid, int64_t stream, uint32_t flags)
{
    const int64_t key[] = {pid, stream};
    *dictionary_at(&trace->stream_flags, KEY_OF(key)) = flags;
}

const char *gpu_name_of(const struct gpu_trace *trace, enum named_thing thing, int64_t first, int64_t second)
{
    const int64_t key[] = {thing, first, second};
    uint32_t place = dictionary_get(&trace->names, KEY_OF(key));
    return place == DICTIONARY_ABSENT ? "" : trace->name_texts.data + place;
}

uint32_t gpu_process(struct gpu_trace *trace, int64_t pid)
{
    uint32_t *process = dictionary_at(&trace->processes, KEY_OF(pid));
    if (*process == DICTIONARY_ABSENT) {
        struct catalog *catalog = sink_catalog(trace->sink);
        char text[24] = "";
        if (pid != NO_ID)
            snprintf(text, sizeof text, "%" PRId64, pid);
        *process = catalog_add_process(catalog, trace->source, slice_of(text), NO_SLICE);
        catalog->processes.items[*process].rank = trace->rank;
    }
    return *process;
}

static uint32_t find_thread(struct gpu_trace *trace, int64_t pid, int64_t tid, enum track_type type)
{
    const int64_t key[] = {pid, tid, type};
    uint32_t track = dictionary_get(&trace->threads, KEY_OF(key));
    if (track == DICTIONARY_ABSENT) {
        char text[24] = "";
        if (tid != NO_ID)
            snprintf(text, sizeof text, "%" PRId64, tid);
        track = sink_add_track(trace->sink, trace->clock, type, gpu_process(trace, pid), NO_INDEX,
                               slice_of(text), NO_SLICE);
        *dictionary_at(&trace->threads, KEY_OF(key)) = track;
    }
    return track;
}

uint32_t gpu_thread(struct gpu_trace *trace, int64_t pid, int64_t tid, enum track_type type)
{
    struct recent_thread *recent = &trace->recent_threads[(uint64_t)tid % RECENT_TRACKS];
    if (!recent->is_set || recent->pid != pid || recent->tid != tid || recent->type != type)
        *recent = (struct recent_thread){
            .pid = pid, .tid = tid, .type = type, .track = find_thread(trace, pid, tid, type), .is_set = true};
    return recent->track;
}

uint32_t gpu_named_track(struct gpu_trace *trace, int64_t pid, enum track_type type, struct slice name)
{
    const uint64_t key[] = {(uint64_t)pid, hash_bytes(name, type)};
    uint32_t *track = dictionary_at(&trace->threads, KEY_OF(key));
    if (*track == DICTIONARY_ABSENT)
        *track =
            sink_add_track(trace->sink, trace->clock, type, gpu_process(trace, pid), NO_INDEX, NO_SLICE, name);
    return *track;
}

uint32_t gpu_device_counter(struct gpu_trace *trace, int64_t pid, int64_t device, struct slice name)
{
    uint32_t track = gpu_named_track(trace, pid, TRACK_COUNTER, name);
    uint32_t index = devices_numbered(&trace->devices, 0, device);
    sink_catalog(trace->sink)->tracks.items[track].device = index;
    return track;
}

static uint32_t track_of_row(struct gpu_trace *trace, uint32_t index, bool for_operations)
{
    struct gpu_row *row = &trace->rows.items[index];
    uint32_t *track = for_operations ? &row->operations : &row->side;
    if (*track != NO_INDEX)
        return *track;
    struct gpu_place place = row->place;
    char number[24] = "";
    if (place.number != NO_ID)
        snprintf(number, sizeof number, "%" PRId64, place.number);
    struct stream_row made = {.clock = trace->clock,
                              .process = gpu_process(trace, place.pid),
                              .device = NO_INDEX,
                              .for_operations = for_operations,
                              .id = slice_of(number),
                              .name = slice_of(place.word)};
    if (place.device != NO_ID)
        made.device = devices_numbered(&trace->devices, place.device_owner, place.device);
    return *track = devices_add_row(&trace->devices, made);
}

static uint32_t projection_track(void *context, uint32_t row)
{
    return track_of_row(context, row, false);
}

void gpu_put_number(struct gpu_trace *trace, const char *key, int64_t value)
{
    args_put_number(&trace->args, sink_intern(trace->sink, slice_of(key)), value);
}

void gpu_put_known(struct gpu_trace *trace, enum known_key key, int64_t value)
{
    assert(key != KNOWN_NONE && key < KNOWN_COUNT);
    args_put(&trace->args,
             (struct arg){.key = sink_key(trace->sink, key), .type = known_keys[key].type, .value = value});
}

void gpu_put_triple(struct gpu_trace *trace, const char *key, int64_t x, int64_t y, int64_t z)
{
    const int64_t triple[] = {x, y, z};
    if (trace->triples.count > TRIPLES_MAX)
        dictionary_clear(&trace->triples);
    uint32_t *id = dictionary_at(&trace->triples, KEY_OF(triple));
    if (*id == DICTIONARY_ABSENT) {
        struct buffer text = {0};
        array_write(&text, triple, COUNT_OF(triple));
        *id = sink_intern(trace->sink, buffer_slice(&text));
        buffer_free(&text);
    }
    args_put(&trace->args,
             (struct arg){.key = sink_intern(trace->sink, slice_of(key)), .type = ARG_ARRAY, .value = *id});
}

void gpu_add_allocation(struct gpu_trace *trace, struct gpu_allocation allocation)
{
    struct span mark = {.start_ns = allocation.time_ns,
                        .end_ns = allocation.time_ns,
                        .name =
                            sink_intern(trace->sink, slice_of(allocation.frees ? FREE_NAME : ALLOCATE_NAME)),
                        .flags = allocation.frees ? SPAN_FREES : SPAN_ALLOCATES,
                        .kind = KIND_MARK,
                        .memory = (uint8_t)allocation.memory};
    span_set_bytes(&mark, allocation.bytes);
    gpu_put_known(trace, KNOWN_ADDRESS, allocation.address);
    if (allocation.device != NO_ID && allocation.memory != MEMORY_UNKNOWN) {
        struct gpu_place place = {
            .pid = allocation.pid, .device = allocation.device, .word = "memory", .number = NO_ID};
        gpu_add_work(trace, mark, place, allocation.correlation, 0);
        return;
    }
    if (allocation.device != NO_ID)
        gpu_put_known(trace, KNOWN_DEVICE, allocation.device);
    mark.track = gpu_named_track(trace, allocation.pid, TRACK_ASYNC, slice_of("memory"));
    gpu_add(trace, mark);
}

void span_set_bytes(struct span *span, int64_t bytes)
{
    span->amount = MAX_OF(bytes, 0);
    span->flags |= bytes >= 0 ? SPAN_HAS_BYTES : 0;
}

static void add_linked(struct gpu_trace *trace, struct span span, int64_t correlation,
                       const struct link_end *links, size_t count)
{
    if (correlation)
        args_put_number(&trace->args, trace->correlation_key, correlation);
    sink_add(trace->sink,
             &(struct sink_event){
                 .span = span, .args = buffer_slice(&trace->args), .links = links, .link_count = count});
    trace->args.size = 0;
}

void gpu_add(struct gpu_trace *trace, struct span span)
{
    add_linked(trace, span, 0, NULL, 0);
}

static uint32_t process_of_track(const struct gpu_trace *trace, uint32_t track)
{
    return sink_catalog(trace->sink)->tracks.items[track].process;
}

void gpu_add_range(struct gpu_trace *trace, struct span span)
{
    if (!trace->projection)
        trace->projection = projection_new(trace->sink, trace->memory_bytes / 8, projection_track, trace);
    bool is_threads = sink_catalog(trace->sink)->tracks.items[span.track].type == TRACK_THREAD;
    struct host_moment moment = {.process = process_of_track(trace, span.track),
                                 .thread = is_threads ? span.track : EVERY_THREAD,
                                 .time_ns = span.start_ns};
    if (time_is_valid(span.start_ns) && time_is_valid(span.end_ns) && span.end_ns > span.start_ns) {
        projection_add_range(trace->projection, moment, ++trace->ranges, false, span.name);
        moment.time_ns = span.end_ns;
        projection_add_range(trace->projection, moment, trace->ranges, true, span.name);
    }
    gpu_add(trace, span);
}

/* A process's ids are kept apart from the others' by its pid in the high bits. */
static uint64_t link_id(const struct gpu_trace *trace, int64_t pid, int64_t correlation)
{
    return (trace->ids_span_processes ? 0 : (uint64_t)pid << 40) ^ (uint64_t)correlation;
}

void gpu_add_call(struct gpu_trace *trace, struct span span, int64_t pid, int64_t correlation,
                  bool records_event)
{
    struct link_end links[] = {{.scope = trace->launch_scope,
                                .id = link_id(trace, pid, correlation),
                                .type = LINK_LAUNCH,
                                .role = ROLE_SOURCE},
                               {.scope = trace->wait_scope,
                                .id = link_id(trace, pid, correlation),
                                .type = LINK_WAIT,
                                .role = ROLE_SOURCE}};
    if (trace->projection && correlation && time_is_valid(span.start_ns))
        projection_add_call(trace->projection,
                            (struct host_moment){.process = process_of_track(trace, span.track),
                                                 .thread = span.track,
                                                 .time_ns = span.start_ns},
                            (uint64_t)correlation);
    add_linked(trace, span, correlation, links, correlation ? 1 + (size_t)records_event : 0);
}

static uint32_t find_row(struct gpu_trace *trace, struct gpu_place place)
{
    const uint64_t key[] = {(uint64_t)place.pid, (uint64_t)place.device, hash_bytes(slice_of(place.word), 0),
                            (uint64_t)place.number, (uint64_t)place.device_owner};
    uint32_t *row = dictionary_at(&trace->row_places, KEY_OF(key));
    if (*row == DICTIONARY_ABSENT) {
        *row = (uint32_t)trace->rows.count;
        *ARRAY_PUSH(trace->rows) = (struct gpu_row){.place = place, .operations = NO_INDEX, .side = NO_INDEX};
    }
    return *row;
}

static uint32_t row_at(struct gpu_trace *trace, const struct gpu_place *place)
{
    uint32_t *guess =
        &trace->recent_rows[((uint64_t)place->number + 17 * (uint64_t)place->device) % RECENT_TRACKS];
    const struct gpu_place *known = *guess < trace->rows.count ? &trace->rows.items[*guess].place : NULL;
    if (!known || known->pid != place->pid || known->device != place->device || known->word != place->word ||
        known->number != place->number || known->device_owner != place->device_owner)
        *guess = find_row(trace, *place);
    return *guess;
}

void gpu_add_work(struct gpu_trace *trace, struct span span, struct gpu_place place, int64_t correlation,
                  int64_t awaited)
{
    assert(place.word);
    if ((span.start_ns == 0 && span.end_ns == 0) || (span.end_ns == 0 && span.start_ns > 0) ||
        (span.start_ns == 0 && span.end_ns > NS_PER_DAY)) {
        notes_add(sink_notes(trace->sink), "untimed", 1,
                  "%s: the tool failed to time some device work; it is left out of every figure",
                  sink_catalog(trace->sink)->sources.items[trace->source].name);
        trace->args.size = 0;
        return;
    }
    uint32_t row = row_at(trace, &place);
    span.track = track_of_row(trace, row, kind_is_operation(span.kind));
    if (span.kind == KIND_KERNEL)
        devices_note_kernel(&trace->devices, sink_catalog(trace->sink)->tracks.items[span.track].device);
    if (trace->projection && correlation && kind_is_operation(span.kind) && time_is_valid(span.start_ns) &&
        time_is_valid(span.end_ns))
        projection_add_work(trace->projection, process_of_track(trace, span.track), (uint64_t)correlation, row,
                            (struct time_range){span.start_ns, span.end_ns});
    struct link_end links[] = {{.scope = trace->launch_scope,
                                .id = link_id(trace, place.pid, correlation),
                                .type = LINK_LAUNCH,
                                .role = ROLE_TARGET},
                               {.scope = trace->wait_scope,
                                .id = link_id(trace, place.pid, awaited),
                                .type = LINK_WAIT,
                                .role = ROLE_TARGET}};
    add_linked(trace, span, correlation, links + !correlation, (size_t)(correlation != 0) + (awaited != 0));
}

static void name_row(struct gpu_trace *trace, struct gpu_place place, uint32_t track)
{
    if (track == NO_INDEX)
        return;
    if (place.device != NO_ID)
        devices_set_model(&trace->devices, devices_numbered(&trace->devices, place.device_owner, place.device),
                          slice_of(gpu_name_of(trace, NAME_OF_DEVICE, place.device, 0)));
    const int64_t key[] = {place.pid, place.number};
    uint32_t flags = dictionary_get(&trace->stream_flags, KEY_OF(key));
    if (place.number != NO_ID)
        devices_name_row(&trace->devices, track, place.word, flags == DICTIONARY_ABSENT ? 0 : flags);
}

static int64_t id_in(const char *text)
{
    return text[0] ? strtoll(text, NULL, 10) : NO_ID;
}

static void name_threads(struct gpu_trace *trace)
{
    struct catalog *catalog = sink_catalog(trace->sink);
    for (uint32_t i = 0; i < catalog->tracks.count; i++) {
        struct track *track = &catalog->tracks.items[i];
        struct process *process = &catalog->processes.items[track->process];
        int64_t pid = id_in(process->pid);
        if (process->source != trace->source)
            continue;
        if (!process->name[0])
            string_replace(&process->name, xstrdup(gpu_name_of(trace, NAME_OF_PROCESS, pid, 0)));
        if (trace->host && !process->host[0])
            string_replace(&process->host, xstrdup(trace->host));
        const char *name = gpu_name_of(trace, NAME_OF_THREAD, pid, id_in(track->tid));
        const char *suffix = track->type == TRACK_RUNNING   ? " on CPU"
                             : track->type == TRACK_SAMPLES ? " samples"
                                                            : "";
        if (track->name[0])
            continue;
        string_replace(&track->name,
                       track->type == TRACK_ASYNC ? xstrdup("ranges")
                       : name[0] && strcmp(name, process->name) != 0
                           ? xprintf("%s (%s)%s", name, track->tid, suffix)
                           : xprintf("thread%s%s%s", track->tid[0] ? " " : "", track->tid, suffix));
    }
}

bool gpu_trace_finish(struct gpu_trace *trace, struct error *error)
{
    bool ok = !trace->projection || projection_finish(trace->projection, error);
    for (size_t i = 0; i < trace->rows.count; i++) {
        const struct gpu_row *row = &trace->rows.items[i];
        name_row(trace, row->place, row->operations);
        name_row(trace, row->place, row->side);
    }
    devices_finish(&trace->devices);
    name_threads(trace);
    struct dictionary *all[] = {&trace->processes,  &trace->threads, &trace->stream_flags,
                                &trace->row_places, &trace->names,   &trace->triples};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        dictionary_free(all[i]);
    buffer_free(&trace->args);
    buffer_free(&trace->name_texts);
    free(trace->rows.items);
    free(trace->host);
    free(trace);
    return ok;
}
