#include "import/ftrace/system_log.h"

#include <inttypes.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "import/ftrace/buffers.h"
#include "import/ftrace/ftrace.h"
#include "import/inputs.h"

struct log_reader {
    struct buffers buffers;
    struct system_log_header header;
    uint32_t clock;
    struct buffer contents;
    bool finished;
};

int system_log_probe(struct slice head)
{
    return slice_starts_with(head, SYSTEM_LOG_MAGIC) ? 100 : 0;
}

static void start(struct log_reader *reader, struct slice text)
{
    struct import *import = reader->buffers.import;
    struct catalog *catalog = sink_catalog(import->sink);
    struct slice host = slice_split(&text, '\n');
    /* With the program's recording beside it, the two are one source. */
    const char *before = catalog->sources.count ? catalog->sources.items[catalog->sources.count - 1].name : "";
    size_t stem = strlen(import->name) - strlen(SYSTEM_LOG_SUFFIX);
    if (slice_ends_with(slice_of(import->name), SYSTEM_LOG_SUFFIX) &&
        strncmp(before, import->name, stem) == 0 && strcmp(before + stem, RECORDING_SUFFIX) == 0)
        import->source = (uint32_t)catalog->sources.count - 1;
    sink_clock(import->sink, reader->clock)->domain = text.size ? slice_dup(text) : NULL;
    reader->buffers.ftrace = ftrace_new(import, reader->clock);
    string_replace(&catalog->processes.items[catalog->processes.count - 1].host, slice_dup(host));
}

static void add_pages(struct log_reader *reader, uint32_t cpu, struct extent extent)
{
    struct buffers *buffers = &reader->buffers;
    while (buffers->cores.count <= cpu) {
        struct core_pages core = {
            .cpu = (uint32_t)buffers->cores.count, .instance = 0, .page_bytes = reader->header.page_bytes};
        *ARRAY_PUSH(buffers->cores) = core;
    }
    *ARRAY_PUSH(buffers->cores.items[cpu].extents) = extent;
}

static void take_entry(struct log_reader *reader, enum system_entry_type type, struct slice contents)
{
    struct buffers *buffers = &reader->buffers;
    if (!buffers->ftrace)
        start(reader, type == SYSTEM_HOST ? contents : NO_SLICE);
    if (type == SYSTEM_PAGE_HEADER) {
        buffers_read_page_header(buffers, contents);
    } else if (type == SYSTEM_SAME_PIDS) {
        ftrace_adopt_threads(buffers->ftrace);
    } else if (type == SYSTEM_FORMAT) {
        formats_add(buffers, contents);
    } else if (type == SYSTEM_NAMES || type == SYSTEM_GROUPS) {
        buffers_read_threads(buffers, contents, type == SYSTEM_GROUPS);
    } else if (type == SYSTEM_WINDOW && contents.size == sizeof buffers->from_ns) {
        buffers_merge(buffers);
        ftrace_skip_ahead(buffers->ftrace);
        for (size_t i = 0; i < buffers->cores.count; i++)
            buffers->cores.items[i].extents.count = 0;
        memcpy(&buffers->from_ns, contents.data, contents.size);
        ftrace_add_hole(buffers->ftrace, HOLE_NOT_RECORDED,
                        (struct time_range){ftrace_last_time(buffers->ftrace), buffers->from_ns});
    } else if (type == SYSTEM_NOTE) {
        char *code = slice_dup(slice_split(&contents, '\n'));
        notes_add(sink_notes(buffers->import->sink), code, 1, "%.*s", SLICE_ARGS(contents));
        free(code);
    }
    reader->finished |= type == SYSTEM_FINISHED;
}

static void read_entries(struct log_reader *reader)
{
    struct buffers *buffers = &reader->buffers;
    struct system_entry entry;
    for (uint64_t offset = sizeof reader->header; file_read_at(buffers->fd, &entry, sizeof entry, offset);
         offset += entry.size) {
        offset += sizeof entry;
        if (entry.size > MIN_OF(buffers->file_size - offset, PAGE_MAX_BYTES) || entry.cpu >= CPUS_MAX)
            return;
        if (entry.type == SYSTEM_PAGES && buffers->ftrace)
            add_pages(reader, entry.cpu, (struct extent){.offset = offset, .size = entry.size});
        else if (file_read_at(buffers->fd, buffer_reserve(&reader->contents, entry.size), entry.size, offset))
            take_entry(reader, entry.type, (struct slice){reader->contents.data, entry.size});
    }
}

bool system_log_read(struct import *import, struct error *error)
{
    struct log_reader reader = {.buffers = {.import = import, .long_bytes = 8, .from_ns = INT64_MIN}};
    struct system_log_header *header = &reader.header;
    int fd = reader.buffers.fd = import_open_seekable(import, &reader.buffers.file_size, error);
    if (fd < 0)
        return false;
    if (!file_read_at(fd, header, sizeof *header, 0) || header->page_bytes < 64 ||
        header->page_bytes > PAGE_MAX_BYTES) {
        error_set(error, ERROR_INPUT, "byte 0: the header is cut off or damaged");
    } else if (header->version > SYSTEM_LOG_VERSION) {
        error_set(error, ERROR_INPUT,
                  "it is of version %u, and this gpuline reads up to %d: use a newer gpuline", header->version,
                  SYSTEM_LOG_VERSION);
    } else {
        reader.clock = sink_add_clock(import->sink);
        sink_clock(import->sink, reader.clock)->epoch_offset_ns =
            time_is_valid(header->epoch_offset_ns) ? header->epoch_offset_ns : 0;
        read_entries(&reader);
        notes_add(sink_notes(import->sink), "truncated",
                  !reader.finished && !(import->fd >= 0 && file_is_locked(import->fd)),
                  "%s: byte %" PRIu64
                  ": the kernel's events stop early, as when gpuline is killed or the disk fills",
                  import->name, reader.buffers.file_size);
    }
    if (reader.buffers.ftrace) {
        buffers_merge(&reader.buffers);
        ftrace_finish(reader.buffers.ftrace, error);
    }
    buffers_free(&reader.buffers);
    buffer_free(&reader.contents);
    close(fd);
    return !error_is_set(error);
}
