#include "import/recording/recording.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>

#include "base/decimal.h"
#include "base/file.h"
#include "codec/window.h"
#include "core/operator_record.h"
#include "core/pool.h"
#include "import/recording/left_pool.h"
#include "import/recording/reader.h"

#define HEADER_LOOKS_MAX 1000
#define HEADER_LOOKS_APART_NS (NS_PER_SECOND / 100)

int recording_probe(struct slice head)
{
    return slice_starts_with(head, RECORDING_MAGIC) ? 100 : 0;
}

bool recording_is_being_written(int fd)
{
    struct recording_header header;
    for (int looks = 0; file_is_locked(fd); looks++) {
        if (looks == HEADER_LOOKS_MAX || file_read_at(fd, &header, sizeof header, 0))
            return true;
        nanosleep(&(struct timespec){.tv_nsec = HEADER_LOOKS_APART_NS}, NULL);
    }
    return false;
}

/* The first frame names the host, and the second is a reading of the clock. */
int64_t recording_start_since_1970(int fd)
{
    struct recording_header header;
    struct frame_header host;
    struct clock_record reading;
    bool has_reading =
        file_read_at(fd, &header, sizeof header, 0) && file_read_at(fd, &host, sizeof host, sizeof header) &&
        file_read_at(fd, &reading, sizeof reading, sizeof header + 2 * sizeof host + host.size) &&
        reading.head.type == RECORD_TICKS && reading.earliest < (uint64_t)TIME_LIMIT_NS;
    return has_reading ? saturating_add((int64_t)reading.earliest, header.epoch_offset_ns) : 0;
}

void recording_note_newer(struct recording_reader *reader)
{
    notes_add(sink_notes(reader->sink), "newer-record", 1,
              "%s: a record or an argument is of a kind that this gpuline does not know, and was left out",
              reader->import->name);
}

static bool take_losses(struct recording_reader *reader, struct cursor cursor)
{
    struct losses_record record;
    cursor_copy(&cursor, &record, sizeof record);
    if (!cursor.failed)
        losses_take_counts(reader, record.counts);
    return !cursor.failed;
}

static bool take_record(struct recording_reader *reader, enum record_type type, struct cursor record)
{
    if (type >= RECORD_TYPE_COUNT) {
        recording_note_newer(reader);
        return true;
    }
    switch (type) {
    case RECORD_LOSSES: return take_losses(reader, record);
    case RECORD_SPAN: return recording_take_span(reader, record);
    case RECORD_BEGIN:
    case RECORD_END: return recording_take_range(reader, record);
    case RECORD_COUNTER: return recording_take_counter(reader, record);
    case RECORD_SAMPLE: return recording_take_sample(reader, record);
    case RECORD_ATTRIBUTES: return recording_take_attributes(reader, record);
    case RECORD_OPERATOR: return recording_take_operator(reader, record);
    case RECORD_OPEN_REGIONS: return recording_take_open_regions(reader, record);
    case RECORD_EVENT_USE: return recording_take_event_use(reader, record);
    case RECORD_DUE_WORK: return due_work_take(reader, record);
    case RECORD_WINDOW:
    case RECORD_TICKS:
    case RECORD_DEVICE_CLOCK_NS:
    case RECORD_DEVICE_CLOCK: return recording_take_clock(reader, record);
    case RECORD_FINISHED: return reader->finished = true;
    default: return recording_take_definition(reader, record);
    }
}

static void note_damage(struct recording_reader *reader, uint64_t offset)
{
    notes_add(sink_notes(reader->sink), "damaged-event", 1,
              "%s: byte %" PRIu64 ": a damaged record was skipped", reader->import->name, offset);
}

static void read_records(struct recording_reader *reader, struct slice records, uint64_t offset, bool whole)
{
    for (size_t at = 0; at + sizeof(struct record_head) <= records.size;) {
        struct record_head head;
        memcpy(&head, records.data + at, sizeof head);
        size_t size = (size_t)head.words * 8;
        if (size == 0 || size > records.size - at) {
            if (whole)
                note_damage(reader, offset + at);
            return;
        }
        if (!take_record(reader, head.type, cursor_over((struct slice){records.data + at, size})))
            note_damage(reader, offset + at);
        at += size;
        reader->entries_since_pace++;
    }
}

static void read_entries(struct recording_reader *reader, struct slice entries, uint64_t offset, bool whole)
{
    struct recorded_writer *writer = reader->writer;
    struct entry entry;
    size_t at = 0;
    for (size_t size; (size = entry_read(entries.data + at, entries.size - at, &entry)); at += size) {
        struct slice record = {entries.data + at + size - entry.record_size, entry.record_size};
        struct record_head head = {0};
        if (record.size)
            memcpy(&head, record.data, sizeof head);
        if (!writer->has_events && head.type != RECORD_OPEN_REGIONS)
            recording_settle_stacks(reader);
        if (!(record.size ? take_record(reader, head.type, cursor_over(record))
                          : recording_take_edge(reader, &entry)))
            note_damage(reader, offset + at);
        reader->entries_since_pace++;
    }
    writer->offset += (uint32_t)at;
    if (at < entries.size && whole)
        note_damage(reader, offset + at);
}

/* Passes over what has been read before. Times build on each other, so a chunk is of no use after a gap. */
static void read_chunk_part(struct recording_reader *reader, const struct chunk_frame_header *header,
                            struct slice entries, uint64_t offset)
{
    const uint32_t key[] = {header->frame.process,
                            header->holds_definitions ? PLACE_NO_THREAD : header->frame.tid};
    uint32_t *index = dictionary_at(&reader->writer_ids, KEY_OF(key));
    bool is_new = *index == DICTIONARY_ABSENT;
    if (is_new) {
        *index = (uint32_t)reader->writers.count;
        *ARRAY_PUSH(reader->writers) = (struct recorded_writer){0};
    }
    struct recorded_writer *writer = reader->writer = &reader->writers.items[*index];
    if (is_new || header->sequence > writer->sequence) {
        writer->sequence = header->sequence;
        writer->ticks = writer->offset = writer->restated = writer->has_events = 0;
    }
    /* A left pool may still have a chunk that the file has whole. */
    if (header->sequence < writer->sequence && !reader->reads_left_pool)
        notes_add(sink_notes(reader->sink), "late-part",
                  MAX_OF(entries_count_events(entries.data, entries.size), 1),
                  "%s: byte %" PRIu64 ": events were stored after later ones of their thread, and are left out",
                  reader->import->name, offset);
    else if (header->sequence == writer->sequence && header->offset > writer->offset)
        note_damage(reader, offset);
    else if (header->sequence == writer->sequence && writer->offset - header->offset < entries.size)
        read_entries(reader, slice_from(entries, writer->offset - header->offset), offset,
                     entries.size == header->frame.size);
    reader->writer = NULL;
}

static void read_frame(struct recording_reader *reader, const struct chunk_frame_header *header,
                       struct slice contents, uint64_t offset)
{
    uint32_t *process = dictionary_at(&reader->process_ids, KEY_OF(header->frame.process));
    reader->process = *process;
    reader->tid = header->frame.tid;
    reader->frame_track = NO_INDEX;
    if (header->frame.magic == CHUNK_FRAME_MAGIC)
        read_chunk_part(reader, header, contents, offset);
    else
        read_records(reader, contents, offset, contents.size == header->frame.size);
    *process = reader->process;
}

/* Those that start before `end`. A frame that the file ends in is left for later, unless `is_last`. */
static void read_frames(struct recording_reader *reader, uint64_t end, bool is_last)
{
    struct window *window = &reader->window;
    struct chunk_frame_header header;
    while (window_offset(window) < end && window_need(window, sizeof header.frame) &&
           !sink_failed(reader->sink)) {
        memcpy(&header.frame, window->at, sizeof header.frame);
        size_t header_size = header.frame.magic == CHUNK_FRAME_MAGIC ? sizeof header : sizeof header.frame;
        bool damaged = (header.frame.magic != FRAME_MAGIC && header.frame.magic != CHUNK_FRAME_MAGIC) ||
                       header.frame.size > CHUNK_BYTES;
        if (damaged && !reader->is_in_damage)
            note_damage(reader, window_offset(window));
        reader->is_in_damage = damaged;
        if (damaged) {
            window->at++;
            continue;
        }
        if (!window_need(window, header_size + header.frame.size) &&
            (!is_last || window_left(window) < header_size))
            return;
        memcpy(&header, window->at, header_size);
        window->at += header_size;
        struct slice contents = {window->at, MIN_OF(header.frame.size, window_left(window))};
        read_frame(reader, &header, contents, window_offset(window));
        window->at += contents.size;
        recording_pace(reader);
    }
}

/* The file may have grown since its end was met. */
static void look_past_end(struct recording_reader *reader)
{
    if (!stream_problem(reader->import->stream))
        reader->window.ended = reader->import->stream->ended = false;
}

bool recording_read_more(struct recording_reader *reader, size_t bytes)
{
    uint64_t end = window_offset(&reader->window) + bytes;
    look_past_end(reader);
    read_frames(reader, end, false);
    return window_offset(&reader->window) >= end;
}

static void recover(struct recording_reader *reader)
{
    struct left_pool pool;
    if (!left_pool_open(&pool, reader->import->name))
        return;
    clock_fit_add_knot(&reader->ticks,
                       (struct clock_knot){(int64_t)pool.reading.ticks, (int64_t)pool.reading.ns});
    reader->recent_ticks = (struct clock_piece){0};
    reader->last_ns = MAX_OF(reader->last_ns, (int64_t)pool.reading.ns);
    if (pool.window.to_ns)
        snapshots_begin(reader, pool.window);
    notes_add(sink_notes(reader->sink), "window-cut", pool.window_is_cut, WINDOW_CUT_MESSAGE);
    reader->reads_left_pool = true;
    struct chunk_frame_header header;
    for (struct slice entries; left_pool_next(&pool, &header, &entries);)
        read_frame(reader, &header, entries, 0);
    notes_add(sink_notes(reader->sink), "recovered", 1,
              "%s: the process was killed, left by _exit or exec, or is still running; its last events were "
              "read from the " POOL_SUFFIX " file beside it",
              reader->import->name);
    pool.losses[LOSS_BUFFER_FULL] -= MIN_OF(reader->dropped, pool.losses[LOSS_BUFFER_FULL]);
    losses_take_counts(reader, pool.losses);
    reader->finished = !pool.is_cut;
    left_pool_close(&pool);
}

static void note_outcome(struct recording_reader *reader, uint64_t size)
{
    note_list *notes = sink_notes(reader->sink);
    notes_add(notes, "truncated", !reader->finished && !reader->part.is_going,
              "%s: byte %" PRIu64 ": the recording stops early, as when gpuline is killed or the disk fills; "
              "every whole event was read",
              reader->import->name, size);
    notes_add(notes, "run-not-over", reader->part.is_going,
              "the run is still going, so this is what it has recorded so far");
    /* The work of a window's last calls is overwritten, if the program goes on. */
    if (reader->work_expected > reader->work_delivered && reader->snapshots.window_count <= 1 &&
        !reader->part.is_going && !reader->part.from_ns)
        notes_add(
            notes, "never-finished", reader->work_expected - reader->work_delivered,
            "a command had not been seen to finish when the program ended, so only its call is in the trace");
    for (size_t i = 0; i < reader->device_notes.count; i++)
        reader->device_notes.items[i].is_aside = !reader->uses_devices && reader->devices.count == 0;
    notes_merge(notes, &reader->device_notes);
    if (dictionary_get(&reader->properties, slice_of(PROPERTY_PYTORCH)) == DICTIONARY_ABSENT)
        notes_merge(notes, &reader->pytorch_notes);
    if (reader->part.is_going || reader->part.from_ns || reader->operations ||
        (reader->host_events && reader->streams.count == 0))
        return;
    /* The work may be in another file, or may all have been in a pause. */
    if (dictionary_get(&reader->properties, slice_of(PROPERTY_WORK_ELSEWHERE)) != DICTIONARY_ABSENT ||
        (reader->losses.is_paused && reader->losses.paused_ns == INT64_MIN))
        return;
    for (size_t i = 0; i < notes->count; i++)
        if (strcmp(notes->items[i].code, "never-captured") == 0)
            return;
    if (reader->snapshots.number && reader->streams.count) {
        notes_add(notes, "no-device-work", 1, "no kernel, copy or memset ended in the time that --last keeps");
        return;
    }
    for (size_t i = 0; i < reader->hints.count; i++)
        reader->hints.items[i].is_aside = true;
    /* A program that has a stream found its interface, and has no use for word of the others. */
    if (reader->streams.count == 0)
        notes_merge(notes, &reader->hints);
    notes_add(notes, "no-device-work", 1, "%s; gpuline doctor says what can be recorded here",
              reader->processes.count ? "no kernel, copy or memset was recorded"
                                      : "the program used no GPU interface that gpuline could reach (for an "
                                        "OpenCL loader of its own, try --preload)");
}

bool recording_read(struct import *import, struct error *error)
{
    /* A program may write faster than this reads. */
    uint64_t size = import->size_so_far;
    if (size == 0 && import->fd >= 0 && file_is_locked(import->fd))
        size = file_size(import->fd);
    return recording_read_part(import, (struct recording_part){.is_going = size > 0, .size = size}, error);
}

static bool read_header(struct stream *stream, struct recording_header *header, struct error *error)
{
    if (stream_read(stream, (char *)header, sizeof *header) < sizeof *header)
        return error_set(error, ERROR_INPUT, "byte 0: the recording is cut off within its header");
    return header->version <= RECORDING_VERSION ||
           error_set(error, ERROR_INPUT,
                     "it is a recording of version %u, and this gpuline reads up to %d: use a newer gpuline",
                     header->version, RECORDING_VERSION);
}

struct recording_reader *recording_open(struct import *import, struct recording_part part, struct error *error)
{
    struct recording_header header;
    if (!read_header(import->stream, &header, error))
        return NULL;
    struct recording_reader *reader = xmalloc(sizeof *reader);
    *reader = (struct recording_reader){.import = import,
                                        .part = part,
                                        .unwritten = header.unwritten,
                                        .sink = import->sink,
                                        .host_clock = sink_add_clock(import->sink),
                                        .window_from_ns = part.from_ns};
    if (part.from_ns)
        holes_add(&reader->holes, HOLE_NOT_RECORDED, (struct time_range){INT64_MIN, part.from_ns});
    if (part.origin_ns)
        sink_start_by(reader->sink, reader->host_clock, part.origin_ns);
    reader->epoch_offset_ns = time_is_valid(header.epoch_offset_ns) ? header.epoch_offset_ns : 0;
    sink_clock(reader->sink, reader->host_clock)->epoch_offset_ns = reader->epoch_offset_ns;
    reader->correlation_key = sink_intern(reader->sink, slice_of("correlation"));
    import_source(import);
    if (part.from_ns)
        sink_expect_order(reader->sink);
    else
        sink_expect_running_order(reader->sink, reader->host_clock);
    sink_ask_for_open_spans(reader->sink, recording_list_open_spans, reader);
    window_open(&reader->window, import->stream);
    reader->window.storage_offset = sizeof header;
    return reader;
}

void recording_stop_at(struct recording_reader *reader, uint64_t size)
{
    reader->part.is_going = true;
    reader->part.size = size;
}

bool recording_finish(struct recording_reader *reader, struct error *error)
{
    struct import *import = reader->import;
    if (reader->part.grows)
        look_past_end(reader);
    read_frames(reader, reader->part.size ? reader->part.size : UINT64_MAX, true);
    reader->part.is_going &= !reader->finished;
    if (reader->part.is_going)
        sink_set_going(reader->sink);
    else if (!reader->finished && import->fd >= 0)
        recover(reader);
    snapshots_finish(reader);
    losses_finish(reader);
    recording_finish_regions(reader);
    due_work_finish(reader);
    recording_finish_stacks(reader);
    bool ok = recording_join_event_waits(reader, error);
    notes_add(sink_notes(reader->sink), "write-failed", reader->unwritten,
              "%s: the recording could not be written in full, as when the disk is full, and events were lost",
              import->name);
    note_outcome(reader, window_offset(&reader->window));
    ok = (!reader->projection || projection_finish(reader->projection, error)) && ok;
    recording_join_devices(reader);
    gpu_counters_finish(reader);

    window_close(&reader->window);
    recording_free_definitions(reader);
    clock_fit_free(&reader->ticks);
    buffer_free(&reader->args);
    buffer_free(&reader->text);
    free(reader->links.items);
    free(reader);
    return ok;
}

bool recording_read_part(struct import *import, struct recording_part part, struct error *error)
{
    struct recording_reader *reader = recording_open(import, part, error);
    return reader && recording_finish(reader, error);
}
