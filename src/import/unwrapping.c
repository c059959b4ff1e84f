#include "import/unwrapping.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "codec/decode.h"
#include "codec/members.h"
#include "codec/read_ahead.h"
#include "import/dialects/named_rows.h"
#include "import/guess.h"
#include "import/importer.h"
#include "import/repeats.h"
#include "import/xplane/derived.h"

#define WRAPPERS_MAX 6
/* Each takes a descriptor. Further ones are read at once, with a note if their original follows. */
#define PUT_OFF_MAX 256

struct reading {
    struct sink *sink;
    size_t memory_bytes;
    const struct inputs *inputs;
    size_t files_read;
    uint64_t size_so_far; /* of the file at hand */
    file_sets sets;
};

static bool unknown_format(struct slice head, struct error *error)
{
    if (slice_trim(head).size == 0)
        return error_set(error, ERROR_NOT_A_TRACE, "the file is empty");
    if (guess_other_tool(head))
        return error_set(error, ERROR_NOT_A_TRACE, "this is %s", guess_other_tool(head));
    struct buffer formats = {0};
    const char *guess = guess_file_type(head);
    for (size_t i = 0; i < importer_count; i++)
        buffer_printf(&formats, "\n  - %s", importers[i].summary);
    error_set(error, ERROR_NOT_A_TRACE,
              "byte 0: it seems to be %s, not a trace in a format that gpuline reads, which are:%s", guess,
              buffer_string(&formats));
    buffer_free(&formats);
    return false;
}

/* Counts the parts of files that could not be read, and gives a note of them. */
static uint64_t count_unread(struct sink *sink, const char **message)
{
    static const char *const codes[] = {"unread-section", "unread-table", "unreadable-table",
                                        "unknown-phase",  "no-phase",     "oversized-event",
                                        "damaged-event",  "no-time"};
    const note_list *notes = sink_notes(sink);
    uint64_t count = 0;
    for (size_t i = 0; i < notes->count; i++)
        for (size_t code = 0; code < COUNT_OF(codes); code++)
            if (strcmp(notes->items[i].code, codes[code]) == 0) {
                count += notes->items[i].count;
                *message = notes->items[i].message;
            }
    return count;
}

/* An empty trace is a result. A file with contents, of which nothing was read, must not pass for one. */
static bool run_importer(const struct importer *importer, struct import *import, struct error *error)
{
    const char *message = "";
    uint64_t events = sink_event_count(import->sink), unread = count_unread(import->sink, &message);
    if (!importer->read(import, error))
        return false;
    named_rows_report(import->named_rows, import);
    bool may_have_more = import->sets->count || strcmp(importer->name, "gpuline") == 0;
    if (may_have_more || sink_event_count(import->sink) > events ||
        count_unread(import->sink, &message) == unread)
        return true;
    struct slice cause = slice_of(message);
    if (slice_starts_with(cause, import->name))
        slice_skip_past(&cause, import->name);
    return error_set(error, ERROR_NOT_A_TRACE, "no event in it could be read%s%.*s",
                     slice_starts_with(cause, ":") ? "" : ": ", SLICE_ARGS(cause));
}

static bool read_plain(struct reading *reading, struct stream *stream, const char *name, int fd,
                       struct error *error)
{
    struct slice head = stream_peek(stream, PROBE_BYTES);
    const struct importer *best = importer_for(head);
    struct named_rows named_rows;
    struct import import = {.sink = reading->sink,
                            .stream = stream,
                            .name = name,
                            .format = best ? best->name : "",
                            .fd = fd,
                            .size_so_far = reading->size_so_far,
                            .memory_bytes = reading->memory_bytes,
                            .takes_profiles = reading->inputs->takes_profiles,
                            .named_rows = &named_rows,
                            .source = NO_INDEX,
                            .sets = &reading->sets};
    bool read = named_rows_open(&named_rows, reading->inputs->rows, error) &&
                (best ? run_importer(best, &import, error) : unknown_format(head, error));
    named_rows_free(&named_rows);
    const char *problem = stream_problem(stream);
    if (!read && problem && error->kind != ERROR_OUTPUT)
        error_set(error, ERROR_INPUT, "%s, before any event", problem);
    if (read && problem)
        notes_add(sink_notes(reading->sink), "damaged-input", 1, "%s: %s; what came before was read", name,
                  problem);
    reading->files_read += read;
    return read || error_prefix(error, "%s", name);
}

/* Folders and archives hold other files beside the traces. */
static bool tolerate_other_file(struct reading *reading, const char *name, struct error *error)
{
    if (error->kind != ERROR_NOT_A_TRACE)
        return false;
    notes_add(sink_notes(reading->sink), "skipped-file", 1, "%s is not a trace and was skipped", name);
    error->kind = ERROR_NONE;
    return true;
}

static bool read_stream(struct reading *reading, struct stream *stream, const char *name, int fd, int wrappers,
                        struct error *error);

static void note_derived(struct reading *reading, const char *path)
{
    notes_add(sink_notes(reading->sink), "same-run", 1, "%s repeats the XPlane file beside it and was skipped",
              path);
}

/* A member that waits in a temporary file, since the XPlane file that it was made from may yet follow. */
struct put_off {
    char *path;
    int fd;
};

struct archive_reading {
    int wrappers;
    struct dictionary originals;
    struct dictionary runs; /* by name: whether what was read of it is a set of files */
    ARRAY(struct put_off) put_off;
};

/* An archive is read once, front to back, so its members cannot be compared as a folder's are. */
static bool read_member(struct reading *reading, struct archive_reading *archive, struct stream *stream,
                        const char *path, struct error *error)
{
    if (xplane_is_derived(&archive->originals, path)) {
        note_derived(reading, path);
        return true;
    }
    uint64_t events = sink_event_count(reading->sink);
    if (!read_stream(reading, stream, path, -1, archive->wrappers, error))
        return tolerate_other_file(reading, path, error);
    xplane_see_original(&archive->originals, path);
    if (sink_event_count(reading->sink) == events)
        return true;
    bool is_of_set = input_set_key(path, &(struct slice){0});
    uint32_t *was_of_set = dictionary_at(&archive->runs, run_name(path));
    notes_add(sink_notes(reading->sink), "maybe-repeated",
              *was_of_set != DICTIONARY_ABSENT && !(*was_of_set && is_of_set),
              "%s is named like another trace in the archive, and both were read, so a run may count twice; "
              "unpack the archive and name the folder",
              path);
    *was_of_set = is_of_set;
    return true;
}

static bool take_member(struct reading *reading, struct archive_reading *archive, struct stream *members,
                        const char *path, struct error *error)
{
    if (!xplane_may_be_derived(path) || xplane_is_derived(&archive->originals, path) ||
        archive->put_off.count == PUT_OFF_MAX)
        return read_member(reading, archive, members, path, error);
    struct import copy = {.sink = reading->sink, .stream = members, .name = path, .fd = -1};
    int fd = import_open_seekable(&copy, &(uint64_t){0}, error);
    if (fd >= 0)
        *ARRAY_PUSH(archive->put_off) = (struct put_off){.path = xstrdup(path), .fd = fd};
    return fd >= 0;
}

/* Reads the members that were put off, if all is `ok` so far. */
static bool finish_archive(struct reading *reading, struct archive_reading *archive, bool ok,
                           struct error *error)
{
    for (size_t i = 0; i < archive->put_off.count; i++) {
        struct put_off member = archive->put_off.items[i];
        lseek(member.fd, 0, SEEK_SET);
        struct stream *stream = stream_open_fd(member.fd, member.path);
        ok = ok && read_member(reading, archive, stream, member.path, error);
        stream_close(stream);
        close(member.fd);
        free(member.path);
    }
    free(archive->put_off.items);
    dictionary_free(&archive->originals);
    dictionary_free(&archive->runs);
    return ok;
}

static bool read_members(struct reading *reading, struct stream *members, const char *name, int wrappers,
                         struct error *error)
{
    struct archive_reading archive = {.wrappers = wrappers};
    size_t files_before = reading->files_read;
    bool ok = true;
    for (const char *member; ok && (member = members_next(members));) {
        char *path = xprintf("%s/%s", name, member);
        ok = take_member(reading, &archive, members, path, error);
        if (!ok && stream_problem(members) && !stream_past_limit(members) &&
            (reading->files_read > files_before || archive.put_off.count)) {
            notes_add(sink_notes(reading->sink), "damaged-input", 1, "%s", error->message);
            error->kind = ERROR_NONE;
            ok = true;
        }
        free(path);
    }
    ok = finish_archive(reading, &archive, ok, error);
    const char *problem = stream_problem(members);
    if (ok && reading->files_read == files_before)
        return error_set(error, problem ? ERROR_INPUT : ERROR_NOT_A_TRACE, "%s: %s", name,
                         problem ? problem : "the archive holds no trace");
    if (ok && problem)
        notes_add(sink_notes(reading->sink), "damaged-input", 1, "%s: %s; what came before was read", name,
                  problem);
    return ok;
}

static bool read_stream(struct reading *reading, struct stream *stream, const char *name, int fd, int wrappers,
                        struct error *error)
{
    if (wrappers > WRAPPERS_MAX)
        return error_set(error, ERROR_INPUT,
                         "%s: compressed or archived more than %d times over, which is the limit", name,
                         WRAPPERS_MAX);
    struct stream *decoded = decode_open(stream), *members = decoded ? NULL : members_open(stream);
    struct stream *ahead = decoded ? read_ahead_open(decoded) : NULL;
    bool ok = decoded   ? read_stream(reading, ahead, name, -1, wrappers + 1, error)
              : members ? read_members(reading, members, name, wrappers + 1, error)
                        : read_plain(reading, stream, name, fd, error);
    const struct stream *wrapper = decoded ? ahead : members;
    if (stream_past_limit(wrapper))
        ok = error_set(error, ERROR_INPUT, "%s: %s", name, stream_problem(wrapper));
    stream_close(ahead);
    stream_close(decoded);
    stream_close(members);
    return ok;
}

static bool read_fd(struct reading *reading, int fd, const char *name, struct error *error)
{
    struct stat status;
    bool regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    struct stream *stream = stream_open_fd(fd, name);
    bool ok = read_stream(reading, stream, name, regular && lseek(fd, 0, SEEK_CUR) == 0 ? fd : -1, 0, error);
    stream_close(stream);
    return ok;
}

static bool read_file(struct reading *reading, const struct input_file *file, struct error *error)
{
    if (file->form == INPUT_NO_FILE) {
        notes_add(sink_notes(reading->sink), "skipped-file", 1, "%s is not a regular file and was skipped",
                  file->path);
        return true;
    }
    if (file->form == INPUT_DERIVED) {
        note_derived(reading, file->path);
        return true;
    }
    if (file->form == INPUT_REPEAT) {
        notes_add(sink_notes(reading->sink), "repeated-run", 1, "%s repeats %s, and was left out", file->path,
                  file->repeated);
        return true;
    }
    if (strcmp(file->path, "-") == 0)
        return read_fd(reading, STDIN_FILENO, "standard input", error);
    int fd = open(file->path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, ERROR_INPUT, "%s: %s", file->path, strerror(errno));
    bool ok = read_fd(reading, fd, file->path, error);
    close(fd);
    return ok || (file->is_in_folder && tolerate_other_file(reading, file->path, error));
}

bool unwrap_and_import(const struct input_file *files, size_t count, struct sink *sink, size_t memory_bytes,
                       const struct inputs *inputs, size_t *traces_read, struct error *error)
{
    struct reading reading = {.sink = sink, .memory_bytes = memory_bytes, .inputs = inputs};
    bool ok = true;
    for (size_t i = 0; ok && i < count && !sink_failed(sink); i++) {
        reading.files_read = 0;
        reading.size_so_far = files[i].size_so_far;
        /* The sink's failure is the cause, and finishing it says so. */
        ok = read_file(&reading, &files[i], error) || sink_failed(sink);
        traces_read[i] = reading.files_read;
    }
    for (size_t i = 0; i < reading.sets.count; i++) {
        ok = reading.sets.items[i].finish(reading.sets.items[i].state, error) && ok;
        free(reading.sets.items[i].key);
    }
    free(reading.sets.items);
    return ok;
}
