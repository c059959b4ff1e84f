#include "import/recording/tail.h"

#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/decimal.h"
#include "base/dictionary.h"
#include "base/file.h"
#include "core/pool.h"
#include "core/records.h"
#include "import/input_files.h"
#include "import/recording/recording.h"
#include "query/spans.h"

#define MARKS_APART_NS (NS_PER_SECOND / 10)
/* The readings of the clock before the cut serve only the starts of long regions. */
#define OLD_READINGS_APART_NS NS_PER_SECOND
/* The run's first event is looked for in this much of its events. */
#define ORIGIN_BYTES (4 * MIB)
/* What can be imported and analysed in a fraction of a second. */
#define QUICK_EVENTS 300000
#define QUICK_MAX_BYTES (24 * MIB)
#define SAMPLE_BYTES (256 * KIB)
#define QUICK_MIN_NS (NS_PER_SECOND / 4)

struct frame {
    struct chunk_frame_header header;
    uint64_t offset, size; /* with the header */
    unsigned type;         /* of a plain frame's first record, else 0 */
    int64_t reading_ns;    /* if that is a reading of the clock, else 0 */
};

/* Every event that ended after `time_ns` lies after `offset`. */
struct mark {
    uint64_t offset;
    int64_t time_ns;
};

struct extent {
    uint64_t offset, size;
};

/* What lies before the cut of a thread's latest chunk. Most chunks are overtaken before they are needed, so
 * their frames are only listed at first. */
struct current_chunk {
    uint64_t sequence;
    struct buffer frames;
    ARRAY(struct extent) unread;
};

struct run_tail {
    char *name, *path;
    int fd;
    size_t memory_bytes;

    uint64_t size, first_event_offset; /* of the whole frames that have been seen */
    int64_t end_ns, origin_ns;
    bool has_snapshots, has_streams;
    ARRAY(struct mark) marks;

    size_t passed_marks;
    struct mark cut;
    struct buffer definitions; /* the file's header, and all before the cut that is no event */
    int64_t old_reading_ns;
    struct extent losses; /* the latest counts before the cut */
    struct dictionary threads;
    ARRAY(struct current_chunk) chunks;
};

static int open_if_being_written(const char *path)
{
    char head[sizeof(struct recording_header)];
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0 || (recording_is_being_written(fd) && file_read_at(fd, head, sizeof head, 0) &&
                   recording_probe(KEY_OF(head))))
        return fd;
    close(fd);
    return -1;
}

struct run_tail *run_tail_open(const char *path, size_t memory_bytes)
{
    char *recording =
        xprintf("%s%s", path, slice_ends_with(slice_of(path), RECORDING_SUFFIX) ? "" : RECORDING_SUFFIX);
    int fd = open_if_being_written(recording);
    if (fd < 0) {
        free(recording);
        return NULL;
    }
    struct run_tail *tail = xmalloc(sizeof *tail);
    *tail = (struct run_tail){.name = xstrdup(path),
                              .path = recording,
                              .fd = fd,
                              .memory_bytes = memory_bytes,
                              .size = sizeof(struct recording_header)};
    return tail;
}

void run_tail_close(struct run_tail *tail)
{
    if (!tail)
        return;
    for (size_t i = 0; i < tail->chunks.count; i++) {
        buffer_free(&tail->chunks.items[i].frames);
        free(tail->chunks.items[i].unread.items);
    }
    close(tail->fd);
    dictionary_free(&tail->threads);
    buffer_free(&tail->definitions);
    free(tail->chunks.items);
    free(tail->marks.items);
    free(tail->name);
    free(tail->path);
    free(tail);
}

bool run_tail_is_going(const struct run_tail *tail)
{
    return file_is_locked(tail->fd);
}

uint64_t run_tail_size(const struct run_tail *tail)
{
    return file_size(tail->fd);
}

char *run_tail_whole_path(const struct run_tail *tail)
{
    return slice_dup((struct slice){tail->path, strlen(tail->path) - strlen(RECORDING_SUFFIX)});
}

bool run_tail_is_alone(const struct run_tail *tail)
{
    char *output = run_tail_whole_path(tail);
    struct input_files files;
    bool is_alone =
        input_files_list(&(struct inputs){.paths = &output, .count = 1}, &files, &(struct error){0}) &&
        files.all.count == 1;
    input_files_free(&files);
    free(output);
    return is_alone;
}

static bool was_cut(const struct run_tail *tail)
{
    return tail->first_event_offset && tail->first_event_offset < tail->cut.offset;
}

/* False unless a whole frame lies between `offset` and `end`. */
static bool read_frame(const struct run_tail *tail, uint64_t offset, uint64_t end, struct frame *frame)
{
    struct {
        struct frame_header header;
        struct clock_record record;
    } start = {0};
    if (offset >= end || !file_read_at(tail->fd, &start, MIN_OF(sizeof start, end - offset), offset))
        return false;
    bool is_plain = start.header.magic == FRAME_MAGIC;
    *frame = (struct frame){.offset = offset,
                            .size = start.header.size + (is_plain ? sizeof start.header : sizeof frame->header),
                            .type = is_plain ? start.record.head.type : 0};
    memcpy(&frame->header, &start, sizeof frame->header);
    if (frame->type == RECORD_TICKS && start.record.earliest < (uint64_t)TIME_LIMIT_NS)
        frame->reading_ns = (int64_t)start.record.earliest;
    return (is_plain || start.header.magic == CHUNK_FRAME_MAGIC) && start.header.size <= CHUNK_BYTES &&
           frame->size <= end - offset;
}

static bool has_events(const struct frame *frame)
{
    return frame->header.frame.magic == CHUNK_FRAME_MAGIC ? !frame->header.holds_definitions
                                                          : record_is_event(frame->type);
}

static void look_for_more(struct run_tail *tail)
{
    uint64_t end = run_tail_size(tail);
    for (struct frame frame; read_frame(tail, tail->size, end, &frame); tail->size += frame.size) {
        int64_t marked_ns = tail->marks.count ? tail->marks.items[tail->marks.count - 1].time_ns : 0;
        if (frame.reading_ns - marked_ns >= MARKS_APART_NS)
            *ARRAY_PUSH(tail->marks) = (struct mark){.offset = frame.offset, .time_ns = frame.reading_ns};
        if (!tail->first_event_offset && has_events(&frame))
            tail->first_event_offset = frame.offset;
        tail->end_ns = MAX_OF(tail->end_ns, frame.reading_ns);
        tail->has_snapshots |= frame.type == RECORD_WINDOW;
    }
}

static void append_extent(const struct run_tail *tail, struct buffer *to, struct extent extent)
{
    if (file_read_at(tail->fd, buffer_reserve(to, extent.size), extent.size, extent.offset))
        to->size += extent.size;
}

static struct current_chunk *chunk_of(struct run_tail *tail, const struct chunk_frame_header *header)
{
    const uint32_t key[] = {header->frame.process, header->frame.tid};
    uint32_t *index = dictionary_at(&tail->threads, KEY_OF(key));
    if (*index == DICTIONARY_ABSENT) {
        *index = (uint32_t)tail->chunks.count;
        *ARRAY_PUSH(tail->chunks) = (struct current_chunk){0};
    }
    struct current_chunk *chunk = &tail->chunks.items[*index];
    if (chunk->sequence != header->sequence)
        chunk->frames.size = chunk->unread.count = 0;
    chunk->sequence = header->sequence;
    return chunk;
}

static void pass_frame(struct run_tail *tail, const struct frame *frame)
{
    struct extent extent = {.offset = frame->offset, .size = frame->size};
    if (has_events(frame)) {
        struct current_chunk *chunk = frame->type ? NULL : chunk_of(tail, &frame->header);
        if (chunk)
            *ARRAY_PUSH(chunk->unread) = extent;
    } else if (frame->type == RECORD_LOSSES) {
        tail->losses = extent;
    } else if (frame->type != RECORD_TICKS) {
        append_extent(tail, &tail->definitions, extent);
    } else if (frame->reading_ns - tail->old_reading_ns >= OLD_READINGS_APART_NS) {
        append_extent(tail, &tail->definitions, extent);
        tail->old_reading_ns = frame->reading_ns;
    }
}

static void move_cut(struct run_tail *tail, int64_t latest_ns)
{
    uint64_t offset = tail->cut.offset;
    /* A flight recorder's file has only its windows. */
    while (!tail->has_snapshots && tail->passed_marks < tail->marks.count &&
           tail->marks.items[tail->passed_marks].time_ns <= latest_ns)
        tail->cut = tail->marks.items[tail->passed_marks++];
    if (offset == 0 && tail->cut.offset) {
        offset = sizeof(struct recording_header);
        append_extent(tail, &tail->definitions, (struct extent){.size = offset});
    }
    for (struct frame frame; read_frame(tail, offset, tail->cut.offset, &frame); offset += frame.size)
        pass_frame(tail, &frame);
}

/* Bytes from memory, and then a stretch of the file. */
struct excerpt {
    struct stream stream;
    struct slice head;
    int fd;
    struct extent rest;
};

static size_t produce(struct stream *stream, char *out, size_t size)
{
    struct excerpt *excerpt = (struct excerpt *)stream;
    if (excerpt->head.size) {
        size = MIN_OF(size, excerpt->head.size);
        memcpy(out, excerpt->head.data, size);
        excerpt->head = slice_from(excerpt->head, size);
        return size;
    }
    size = MIN_OF(size, excerpt->rest.size);
    if (!file_read_at(excerpt->fd, out, size, excerpt->rest.offset))
        return 0;
    excerpt->rest = (struct extent){.offset = excerpt->rest.offset + size, .size = excerpt->rest.size - size};
    return size;
}

static struct trace_reader *import_excerpt(const struct run_tail *tail, struct slice head, struct extent rest,
                                           struct recording_part part, struct error *error)
{
    int fd = scratch_open(error);
    if (fd < 0)
        return NULL;
    struct excerpt excerpt = {.stream.produce = produce, .head = head, .fd = tail->fd, .rest = rest};
    struct import import = {.sink = sink_new(fd, "a temporary file", tail->memory_bytes),
                            .stream = &excerpt.stream,
                            .name = tail->path,
                            .format = "recording",
                            .fd = -1,
                            .memory_bytes = tail->memory_bytes,
                            .source = NO_INDEX};
    bool ok = recording_read_part(&import, part, error) && sink_finish(import.sink, error);
    sink_free(import.sink);
    if (ok)
        return trace_open(fd, tail->name, tail->memory_bytes, error);
    close(fd);
    return NULL;
}

static void find_origin(struct run_tail *tail)
{
    struct extent start = {.size = MIN_OF(tail->size, tail->first_event_offset + ORIGIN_BYTES)};
    struct trace_reader *reader =
        import_excerpt(tail, NO_SLICE, start, (struct recording_part){.is_going = true}, &(struct error){0});
    tail->origin_ns = reader ? reader_catalog(reader)->origin_ns : 0;
    reader_close(reader);
}

static void gather_head(struct run_tail *tail, struct buffer *head)
{
    buffer_put_slice(head, buffer_slice(&tail->definitions));
    append_extent(tail, head, tail->losses);
    /* The reading at the cut comes early too, so that the times of the old chunks lie between readings. */
    struct frame reading;
    if (tail->cut.offset && read_frame(tail, tail->cut.offset, tail->size, &reading))
        append_extent(tail, head, (struct extent){.offset = reading.offset, .size = reading.size});
    for (size_t i = 0; i < tail->chunks.count; i++) {
        struct current_chunk *chunk = &tail->chunks.items[i];
        for (size_t k = 0; k < chunk->unread.count; k++)
            append_extent(tail, &chunk->frames, chunk->unread.items[k]);
        chunk->unread.count = 0;
        buffer_put_slice(head, buffer_slice(&chunk->frames));
    }
}

/* *range gets the time from the cut on. */
static struct trace_reader *read_from_cut(struct run_tail *tail, struct time_range *range, struct error *error)
{
    bool lacks_events = was_cut(tail);
    if (lacks_events && !tail->origin_ns)
        find_origin(tail);

    struct buffer head = {0};
    gather_head(tail, &head);
    struct trace_reader *reader = import_excerpt(
        tail, buffer_slice(&head),
        (struct extent){.offset = tail->cut.offset, .size = tail->size - tail->cut.offset},
        (struct recording_part){
            .is_going = true, .from_ns = lacks_events ? tail->cut.time_ns : 0, .origin_ns = tail->origin_ns},
        error);
    buffer_free(&head);
    int64_t origin_ns = reader ? reader_catalog(reader)->origin_ns : 0;
    int64_t end_ns = origin_ns ? MAX_OF(tail->end_ns - origin_ns, 1) : 1;
    int64_t cut_ns = lacks_events && origin_ns ? MAX_OF(tail->cut.time_ns - origin_ns, 0) : 0;
    *range = (struct time_range){MIN_OF(cut_ns, end_ns - 1), end_ns};
    if (reader)
        notes_add(reader_notes(reader), "only-the-end", lacks_events,
                  "only the end of the run was read, so ranges and allocations from before it may be missing");
    return reader;
}

struct trace_reader *run_tail_read(struct run_tail *tail, int64_t length_ns, struct time_range *range,
                                   struct error *error)
{
    look_for_more(tail);
    move_cut(tail, tail->end_ns - MIN_OF(length_ns, tail->end_ns) - TAIL_MARGIN_NS);
    struct trace_reader *reader = read_from_cut(tail, range, error);
    range->from_ns = range->to_ns - MIN_OF(length_ns, range->to_ns);
    return reader;
}

/* The latest that has over `bytes` after it, or else the cut. */
static struct mark mark_before_last(const struct run_tail *tail, uint64_t bytes)
{
    size_t after = tail->passed_marks;
    while (after < tail->marks.count && tail->size - tail->marks.items[after].offset > bytes)
        after++;
    return after ? tail->marks.items[after - 1] : tail->cut;
}

/* A region takes a few bytes, and a kernel a hundred, so this goes by a sample of the latest events. */
static uint64_t quick_bytes(const struct run_tail *tail)
{
    uint64_t offset = MAX_OF(mark_before_last(tail, SAMPLE_BYTES).offset, sizeof(struct recording_header));
    uint64_t bytes = 0, events = 0;
    struct buffer entries = {0};
    for (struct frame frame; bytes < SAMPLE_BYTES && read_frame(tail, offset, tail->size, &frame);
         offset += frame.size) {
        if (frame.header.frame.magic != CHUNK_FRAME_MAGIC || !has_events(&frame))
            continue;
        entries.size = 0;
        append_extent(tail, &entries,
                      (struct extent){.offset = offset + sizeof frame.header, .size = frame.header.frame.size});
        bytes += entries.size;
        events += entries_count_events(entries.data, entries.size);
    }
    buffer_free(&entries);
    return events ? MIN_OF(bytes * QUICK_EVENTS / events, QUICK_MAX_BYTES) : QUICK_MAX_BYTES;
}

struct trace_reader *run_tail_read_quickly(struct run_tail *tail, int64_t least_ns, int64_t most_ns,
                                           struct time_range *range, struct error *error)
{
    look_for_more(tail);
    int64_t length_ns = tail->end_ns - mark_before_last(tail, quick_bytes(tail)).time_ns;
    least_ns = MAX_OF(least_ns, QUICK_MIN_NS) + (tail->has_streams ? 2 * DEVICE_LAG_NS : 0);
    length_ns = MIN_OF(MAX_OF(length_ns, least_ns), saturating_add(most_ns, TAIL_MARGIN_NS));
    move_cut(tail, tail->end_ns - MIN_OF(length_ns, tail->end_ns));

    struct trace_reader *reader = read_from_cut(tail, range, error);
    tail->has_streams |= reader && query_extent(reader, 1U << TRACK_STREAM).to_ns > 0;
    if (range->from_ns && tail->has_streams)
        range->from_ns += MIN_OF(DEVICE_LAG_NS, (range->to_ns - range->from_ns) / 3);
    range->from_ns = MAX_OF(range->from_ns, range->to_ns - most_ns);
    return reader;
}
