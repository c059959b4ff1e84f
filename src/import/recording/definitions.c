#include "import/recording/reader.h"

#include <stdio.h>
#include <stdlib.h>

#include "codec/quote.h"
#include "import/arguments.h"
#include "query/allocations.h"

/* Ids are handed out in order, so one far past those seen is damage. */
#define ID_LEAP_MAX (1 << 22)
#define TRACK_NAME_MAX_BYTES 120

static bool define_string(struct recording_reader *reader, const struct text_record *record, struct slice text)
{
    struct record_head head = record->head;
    bool is_label = head.type == RECORD_LABEL || head.type == RECORD_CALL_LABEL;
    uint64_t label = is_label ? (uint64_t)record->number : KIND_REGION;
    if (head.id > reader->strings.count + ID_LEAP_MAX || (label & 0xff) >= KIND_COUNTER ||
        kind_is_operation(label & 0xff))
        return false;
    while (reader->strings.count <= head.id)
        *ARRAY_PUSH(reader->strings) = (struct recorded_string){0};
    struct span named = {0};
    if (head.type == RECORD_KERNEL_NAME)
        sink_name_kernel(reader->sink, &named, text);
    else
        named.name = sink_intern(reader->sink, text);
    bool is_of_framework = is_label ? recording_string(reader, label >> 8).is_of_framework
                                    : slice_is(text, "cpu_op") || slice_is(text, "python_function");
    struct recorded_string *string = &reader->strings.items[head.id];
    *string = (struct recorded_string){.id = named.name,
                                       .allocation_flags = allocation_flags_of_name(text),
                                       .span_flags = named.flags,
                                       .kind = (uint8_t)label,
                                       .category = recording_string(reader, label >> 8).id,
                                       .is_of_framework = is_of_framework,
                                       .stands_in = head.type == RECORD_CALL_LABEL,
                                       .region_name = named.name,
                                       .args_offset = (uint32_t)reader->name_args.size};
    if (head.type != RECORD_KERNEL_NAME && string->kind == KIND_REGION && reader->name_args.size < INT32_MAX) {
        string->region_name = import_region_name(reader->sink, &reader->name_args, text);
        string->args_size = (uint32_t)reader->name_args.size - string->args_offset;
    }
    if (head.type == RECORD_STRING &&
        reader->short_texts.size < reader->import->memory_bytes / 64 % UINT32_MAX) {
        buffer_put_char(&reader->short_texts, '\0');
        string->text = (uint32_t)reader->short_texts.size;
        buffer_append(&reader->short_texts, text.data, MIN_OF(text.size, TRACK_NAME_MAX_BYTES));
    }
    return true;
}

static void define_process(struct recording_reader *reader, const struct text_record *record, struct slice name)
{
    struct catalog *catalog = sink_catalog(reader->sink);
    char pid[16];
    snprintf(pid, sizeof pid, "%u", record->head.id);
    struct recorded_process process = {
        .index = catalog_add_process(catalog, import_source(reader->import), slice_of(pid), name)};
    catalog->processes.items[process.index].rank =
        record->number >= 0 && record->number <= INT32_MAX ? (int32_t)record->number : NO_RANK;
    string_replace(&catalog->processes.items[process.index].host, xstrdup(reader->host ? reader->host : ""));
    process.launch_scope = sink_new_scope(reader->sink);
    process.wait_scope = sink_new_scope(reader->sink);
    process.range_scope = sink_new_scope(reader->sink);
    reader->process = (uint32_t)reader->processes.count;
    reader->frame_track = NO_INDEX;
    *ARRAY_PUSH(reader->processes) = process;
}

uint32_t recording_thread_track(struct recording_reader *reader, uint32_t tid)
{
    const uint32_t key[] = {reader->process, tid};
    uint32_t *track = dictionary_at(&reader->thread_tracks, KEY_OF(key));
    if (*track == DICTIONARY_ABSENT) {
        char name[32];
        snprintf(name, sizeof name, "thread %u", tid);
        struct slice number = slice_of(name + strlen("thread "));
        bool is_async = tid == PLACE_NO_THREAD;
        *track = sink_add_track(reader->sink, reader->host_clock, is_async ? TRACK_ASYNC : TRACK_THREAD,
                                reader->processes.items[reader->process].index, NO_INDEX,
                                is_async ? NO_SLICE : number, slice_of(is_async ? "ranges" : name));
    }
    return *track;
}

uint32_t recording_named_track(struct recording_reader *reader, enum track_type type, uint32_t name)
{
    const uint32_t key[] = {reader->process, type, recording_string(reader, name).id};
    uint32_t *track = dictionary_at(&reader->thread_tracks, KEY_OF(key));
    if (*track == DICTIONARY_ABSENT) {
        uint32_t text = recording_string(reader, name).text;
        const char *start = text ? buffer_string(&reader->short_texts) + text : "";
        char *label = xprintf("%s%s", start,
                              type == TRACK_COUNTER ? (*start ? "" : "counter")
                              : *start              ? " frames"
                                                    : "frames");
        *track =
            sink_add_track(reader->sink, reader->host_clock, type,
                           reader->processes.items[reader->process].index, NO_INDEX, NO_SLICE, slice_of(label));
        free(label);
    }
    return *track;
}

static void define_host(struct recording_reader *reader, struct slice text)
{
    string_replace(&reader->host, slice_dup(slice_split(&text, '\n')));
    string_replace(&sink_clock(reader->sink, reader->host_clock)->domain, text.size ? slice_dup(text) : NULL);
}

static bool define_rank(struct recording_reader *reader, const struct text_record *record)
{
    if (record->number < 0 || record->number > INT32_MAX)
        return false;
    sink_catalog(reader->sink)->processes.items[reader->processes.items[reader->process].index].rank =
        (int32_t)record->number;
    char size[16];
    snprintf(size, sizeof size, "%u", record->head.id);
    if (record->head.id != reader->job_size)
        catalog_add_property(sink_catalog(reader->sink), import_source(reader->import),
                             slice_of(PROPERTY_JOB_SIZE), slice_of(size));
    reader->job_size = record->head.id;
    return true;
}

/* A name that the program chose wins over the kernel's, and one that only repeats the program's says nothing.
 */
static void name_thread(struct recording_reader *reader, const struct text_record *record, struct slice name)
{
    uint32_t index = recording_thread_track(reader, record->head.id);
    struct catalog *catalog = sink_catalog(reader->sink);
    struct track *track = &catalog->tracks.items[index];
    uint32_t *chosen = dictionary_at(&reader->named_threads, KEY_OF(index));
    bool is_programs = strncmp(catalog->processes.items[track->process].name, name.data, name.size) == 0;
    if (record->number || (*chosen == DICTIONARY_ABSENT && !is_programs))
        string_replace(&track->name, xprintf("%.*s (%u)", SLICE_ARGS(name), record->head.id));
    *chosen = record->number ? 1 : *chosen;
}

static void define_device(struct recording_reader *reader, const struct text_record *record, struct slice text)
{
    struct catalog *catalog = sink_catalog(reader->sink);
    struct slice name = slice_split(&text, '\n'), model = slice_split(&text, '\n');
    uint32_t *place = dictionary_at(&reader->device_ids, KEY_OF(record->head.id));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)reader->devices.count;
        uint32_t index = catalog_add_device(catalog, import_source(reader->import), name, NO_SLICE);
        uint32_t clock = record->number ? sink_add_clock(reader->sink) : reader->host_clock;
        *ARRAY_PUSH(reader->devices) = (struct recorded_device){
            .index = index, .clock = clock, .process = reader->processes.items[reader->process].index};
    }
    struct recorded_device *device = &reader->devices.items[*place];
    string_replace(&device->identity, slice_dup(text));
    string_replace(&catalog->devices.items[device->index].model, slice_dup(model));
    catalog->devices.items[device->index].rank = catalog->processes.items[device->process].rank;
    if (device->clock != reader->host_clock) {
        struct sink_clock *clock = sink_clock(reader->sink, device->clock);
        string_replace(&clock->name,
                       xprintf("%.*s%s%.*s", SLICE_ARGS(name), model.size ? ": " : "", SLICE_ARGS(model)));
        clock->epoch_offset_ns = reader->epoch_offset_ns;
        const char *domain = sink_clock(reader->sink, reader->host_clock)->domain;
        string_replace(&clock->domain, domain ? xstrdup(domain) : NULL);
    }
}

static bool place_device(struct recording_reader *reader, const struct text_record *record, struct slice text)
{
    uint32_t index = dictionary_get(&reader->device_ids, KEY_OF(record->head.id));
    if (index != DICTIONARY_ABSENT)
        string_replace(&reader->devices.items[index].place, slice_dup(text));
    return index != DICTIONARY_ABSENT;
}

/* Processes number their devices for themselves, so two different ones can both be "GPU 0". */
static void make_name_distinct(struct dictionary *labels, struct device *device, const char *pid)
{
    char *label = xprintf("%d %s %s", device->rank, device->name, device->model);
    uint32_t *taken = dictionary_at(labels, slice_of(label));
    if (*taken != DICTIONARY_ABSENT)
        string_replace(&device->name, xprintf("%s of pid %s", device->name, pid));
    *taken = 1;
    free(label);
}

void recording_join_devices(struct recording_reader *reader)
{
    struct catalog *catalog = sink_catalog(reader->sink);
    struct dictionary identities = {0}, labels = {0};
    for (size_t i = 0; i < reader->streams.count; i++) {
        const struct recorded_stream *stream = &reader->streams.items[i];
        const struct recorded_device *device = &reader->devices.items[stream->device];
        const uint32_t tracks[] = {stream->operations, stream->side};
        for (size_t k = 0; k < COUNT_OF(tracks); k++) {
            if (tracks[k] == NO_INDEX)
                continue;
            uint32_t *first = dictionary_at(&identities, slice_of(device->identity));
            if (*first == DICTIONARY_ABSENT) {
                *first = device->index;
                make_name_distinct(&labels, &catalog->devices.items[*first],
                                   catalog->processes.items[device->process].pid);
            }
            /* A device that several ranks share is none of theirs. */
            if (catalog->devices.items[*first].rank != catalog->devices.items[device->index].rank)
                catalog->devices.items[*first].rank = NO_RANK;
            catalog->tracks.items[tracks[k]].device = *first;
        }
    }
    dictionary_free(&identities);
    dictionary_free(&labels);
}

static void name_stream_tracks(struct recording_reader *reader, const struct recorded_stream *stream)
{
    struct track *tracks = sink_catalog(reader->sink)->tracks.items;
    if (stream->operations != NO_INDEX)
        string_replace(&tracks[stream->operations].name, xstrdup(stream->name));
    if (stream->side != NO_INDEX)
        string_replace(&tracks[stream->side].name, xprintf("%s markers", stream->name));
}

static bool define_stream(struct recording_reader *reader, const struct text_record *record, struct slice name)
{
    uint32_t device_id = (uint32_t)record->number,
             device = dictionary_get(&reader->device_ids, KEY_OF(device_id));
    if (device == DICTIONARY_ABSENT)
        return false;
    uint32_t *index = dictionary_at(&reader->stream_ids, KEY_OF(record->head.id));
    if (*index == DICTIONARY_ABSENT) {
        *index = (uint32_t)reader->streams.count;
        *ARRAY_PUSH(reader->streams) = (struct recorded_stream){.process = reader->process,
                                                                .device = device,
                                                                .operations = NO_INDEX,
                                                                .side = NO_INDEX,
                                                                .id = record->head.id};
    }
    string_replace(&reader->streams.items[*index].name, slice_dup(name));
    name_stream_tracks(reader, &reader->streams.items[*index]);
    return true;
}

uint32_t recording_stream_track(struct recording_reader *reader, uint32_t id, bool for_operations,
                                bool on_host_clock)
{
    uint32_t index = dictionary_get(&reader->stream_ids, KEY_OF(id));
    if (index == DICTIONARY_ABSENT)
        return NO_INDEX;
    struct recorded_stream *stream = &reader->streams.items[index];
    uint32_t *track = for_operations ? &stream->operations : &stream->side;
    if (*track == NO_INDEX) {
        struct recorded_device device = reader->devices.items[stream->device];
        *track =
            sink_add_track(reader->sink, on_host_clock ? reader->host_clock : device.clock,
                           for_operations ? TRACK_STREAM : TRACK_DEVICE_SIDE,
                           reader->processes.items[stream->process].index, device.index, NO_SLICE, NO_SLICE);
        name_stream_tracks(reader, stream);
    }
    return *track;
}

static void add_note(note_list *notes, const struct text_record *record, struct slice text)
{
    char *code = slice_dup(slice_split(&text, '\n'));
    notes_add(notes, code, (uint64_t)record->number, "%.*s", SLICE_ARGS(text));
    free(code);
}

/* Every process of a run says the same things; the first is kept. */
static void add_property(struct recording_reader *reader, struct slice text)
{
    struct slice key = slice_split(&text, '\n');
    uint32_t *seen = dictionary_at(&reader->properties, key);
    if (*seen != DICTIONARY_ABSENT)
        return;
    *seen = 1;
    reader->text.size = 0;
    quote_json(&reader->text, text);
    catalog_add_property(sink_catalog(reader->sink), import_source(reader->import), key,
                         buffer_slice(&reader->text));
}

static uint32_t projection_track(void *reader, uint32_t stream)
{
    return recording_stream_track(reader, stream, false, false);
}

void recording_start_projection(struct recording_reader *reader)
{
    if (!reader->projection)
        reader->projection =
            projection_new(reader->sink, reader->import->memory_bytes / 8, projection_track, reader);
}

bool recording_take_definition(struct recording_reader *reader, struct cursor cursor)
{
    struct text_record record;
    cursor_copy(&cursor, &record, sizeof record);
    struct slice text = cursor_bytes(&cursor, record.size);
    bool of_process = record.head.type == RECORD_THREAD || record.head.type == RECORD_DEVICE ||
                      record.head.type == RECORD_STREAM || record.head.type == RECORD_RANK;
    if (cursor.failed || (of_process && reader->process == NO_INDEX))
        return false;
    switch (record.head.type) {
    case RECORD_STRING:
    case RECORD_LABEL:
    case RECORD_CALL_LABEL:
    case RECORD_KERNEL_NAME: return define_string(reader, &record, text);
    case RECORD_STACK_NAME:
    case RECORD_MODULE:
    case RECORD_STACK: return recording_define_for_stacks(reader, &record, text);
    case RECORD_STREAM: return define_stream(reader, &record, text);
    case RECORD_PROCESS: define_process(reader, &record, text); return true;
    case RECORD_THREAD: name_thread(reader, &record, text); return true;
    case RECORD_DEVICE: define_device(reader, &record, text); return true;
    case RECORD_NOTE:
        reader->dropped += slice_starts_with(text, "dropped\n") ? (uint64_t)record.number : 0;
        add_note(slice_starts_with(text, "killed\n")             ? &reader->device_notes
                 : slice_starts_with(text, "pytorch-not-seen\n") ? &reader->pytorch_notes
                                                                 : sink_notes(reader->sink),
                 &record, text);
        return true;
    case RECORD_HINT: add_note(&reader->hints, &record, text); return true;
    case RECORD_CAPTURE: losses_take_capture_edge(reader, (uint64_t)record.number, record.head.id); return true;
    case RECORD_PAUSE: losses_take_pause(reader, record.number, record.head.id); return true;
    case RECORD_DEVICE_PLACE: return place_device(reader, &record, text);
    case RECORD_GPU_COUNTER: return gpu_counters_define(reader, record.head.id, text);
    case RECORD_HOST: define_host(reader, text); return true;
    case RECORD_RANK: return define_rank(reader, &record);
    case RECORD_RANGES_USED: recording_start_projection(reader); return true;
    case RECORD_DEVICES_USED: sink_expect_late_records(reader->sink); return reader->uses_devices = true;
    case RECORD_PROPERTY: add_property(reader, text); return true;
    default: return false;
    }
}

void recording_free_definitions(struct recording_reader *reader)
{
    for (size_t i = 0; i < reader->streams.count; i++)
        free(reader->streams.items[i].name);
    for (size_t i = 0; i < reader->devices.count; i++) {
        free(reader->devices.items[i].identity);
        free(reader->devices.items[i].place);
    }
    notes_free(&reader->hints);
    notes_free(&reader->pytorch_notes);
    operator_speller_free(&reader->operators);
    notes_free(&reader->device_notes);
    free(reader->host);
    buffer_free(&reader->short_texts);
    buffer_free(&reader->name_args);
    free(reader->strings.items);
    free(reader->processes.items);
    free(reader->devices.items);
    free(reader->streams.items);
    struct dictionary *all[] = {&reader->writer_ids, &reader->process_ids,   &reader->device_ids,
                                &reader->stream_ids, &reader->thread_tracks, &reader->named_threads,
                                &reader->properties};
    for (size_t i = 0; i < COUNT_OF(all); i++)
        dictionary_free(all[i]);
}
