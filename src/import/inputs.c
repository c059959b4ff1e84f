#include "import/inputs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "codec/decode.h"
#include "codec/members.h"
#include "codec/read_ahead.h"
#include "import/ftrace/system_log.h"
#include "import/guess.h"
#include "import/importer.h"
#include "import/otf2/otf2.h"
#include "import/recording/left_pool.h"

#define WRAPPERS_MAX 6

struct reading {
    const struct inputs *inputs;
    struct sink *sink;
    size_t files_read;
    file_sets sets;
};

static bool unknown_format(struct slice head, struct error *error)
{
    if (slice_trim(head).size == 0)
        return error_set(error, ERROR_NOT_A_TRACE, "the file is empty");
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

static bool read_plain(struct reading *reading, struct stream *stream, const char *name, int fd,
                       struct error *error)
{
    struct slice head = stream_peek(stream, PROBE_BYTES);
    const struct importer *best = importer_for(head);
    struct import import = {
        reading->sink, stream,        name, best ? best->name : "", fd, reading->inputs->memory_bytes,
        NO_INDEX,      &reading->sets};
    bool read = best ? best->read(&import, error) : unknown_format(head, error);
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

static bool read_members(struct reading *reading, struct stream *members, const char *name, int wrappers,
                         struct error *error)
{
    size_t files_before = reading->files_read;
    bool ok = true;
    for (const char *member; ok && (member = members_next(members));) {
        char *path = xprintf("%s/%s", name, member);
        ok = read_stream(reading, members, path, -1, wrappers, error) ||
             tolerate_other_file(reading, path, error);
        if (!ok && stream_problem(members) && !stream_past_limit(members) &&
            reading->files_read > files_before) {
            notes_add(sink_notes(reading->sink), "damaged-input", 1, "%s", error->message);
            error->kind = ERROR_NONE;
            ok = true;
        }
        free(path);
    }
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

static bool differs_from_output(const struct inputs *inputs, int fd, const char *name, struct error *error)
{
    struct stat status;
    if (inputs->output && fstat(fd, &status) == 0 && status.st_dev == inputs->output->st_dev &&
        status.st_ino == inputs->output->st_ino)
        return error_set(error, ERROR_USAGE, "%s is both an input and the output; choose another output", name);
    return true;
}

static bool read_fd(struct reading *reading, int fd, const char *name, struct error *error)
{
    struct stat status;
    bool regular = fstat(fd, &status) == 0 && S_ISREG(status.st_mode);
    if (!differs_from_output(reading->inputs, fd, name, error))
        return false;
    struct stream *stream = stream_open_fd(fd, name);
    bool ok = read_stream(reading, stream, name, regular && lseek(fd, 0, SEEK_CUR) == 0 ? fd : -1, 0, error);
    stream_close(stream);
    return ok;
}

static bool read_file(struct reading *reading, const char *path, struct error *error)
{
    if (left_pool_is_at(path) && (reading->inputs->count > 1 || strcmp(path, reading->inputs->paths[0]) != 0))
        return true;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, ERROR_INPUT, "%s: %s", path, strerror(errno));
    bool ok = read_fd(reading, fd, path, error);
    close(fd);
    return ok;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool read_folder(struct reading *reading, const char *folder, struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return error_set(error, ERROR_INPUT, "%s: %s", folder, strerror(errno));
    bool ok = true;
    for (int i = 0; i < count; i++) {
        if (otf2_is_part(folder, entries[i]->d_name)) {
            free(entries[i]);
            continue;
        }
        char *path =
            xprintf("%s%s%s", folder, slice_ends_with(slice_of(folder), "/") ? "" : "/", entries[i]->d_name);
        struct stat status;
        /* Links to folders are not followed, as they can loop. */
        if (ok && lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
            ok = read_folder(reading, path, error);
        else if (ok && stat(path, &status) == 0 && S_ISREG(status.st_mode))
            ok = read_file(reading, path, error) || tolerate_other_file(reading, path, error);
        else if (ok)
            notes_add(sink_notes(reading->sink), "skipped-file", 1, "%s is not a regular file and was skipped",
                      path);
        free(path);
        free(entries[i]);
    }
    free(entries);
    return ok;
}

static bool read_path(struct reading *reading, const char *path, struct error *error)
{
    if (strcmp(path, "-") == 0)
        return read_fd(reading, STDIN_FILENO, "standard input", error);
    struct stat status;
    bool exists = stat(path, &status) == 0;
    if (exists && S_ISDIR(status.st_mode)) {
        size_t files_before = reading->files_read;
        return read_folder(reading, path, error) &&
               (reading->files_read > files_before ||
                error_set(error, ERROR_INPUT, "%s: the folder holds no trace", path));
    }
    /* A recorder that was killed never made its output, but left what it had. */
    char *recording = xprintf("%s" RECORDING_SUFFIX, path);
    char *system = xprintf("%s" SYSTEM_LOG_SUFFIX, path);
    bool was_killed = !exists && access(recording, R_OK) == 0;
    bool ok = read_file(reading, was_killed ? recording : path, error) &&
              (!was_killed || access(system, R_OK) != 0 || read_file(reading, system, error));
    free(recording);
    free(system);
    return ok;
}

bool inputs_import(const struct inputs *inputs, struct sink *sink, struct error *error)
{
    struct reading reading = {inputs, sink, 0};
    bool ok = true;
    for (size_t i = 0; ok && i < inputs->count && !sink_failed(sink); i++)
        ok = read_path(&reading, inputs->paths[i], error) || sink_failed(sink);
    for (size_t i = 0; i < reading.sets.count; i++) {
        ok = reading.sets.items[i].finish(reading.sets.items[i].state, error) && ok;
        free(reading.sets.items[i].key);
    }
    free(reading.sets.items);
    return ok && sink_finish(sink, error);
}

static int open_if_stored(const char *path)
{
    struct stat status;
    if (strcmp(path, "-") == 0 || stat(path, &status) != 0 || !S_ISREG(status.st_mode))
        return -1;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    char head[sizeof STORE_MAGIC];
    if (fd < 0 ||
        (file_read_at(fd, head, sizeof head, 0) && store_has_magic((struct slice){head, sizeof head})))
        return fd;
    close(fd);
    return -1;
}

struct store *temporary_store(const char *name, size_t memory_bytes,
                              bool (*fill)(void *context, struct sink *sink, struct error *error),
                              void *context, struct error *error)
{
    int fd = scratch_open(error);
    if (fd < 0)
        return NULL;
    char *place = xprintf("a temporary file in %s (TMPDIR picks another folder)", scratch_directory());
    struct sink *sink = sink_new(fd, place, memory_bytes);
    bool filled = fill(context, sink, error);
    sink_free(sink);
    free(place);
    if (!filled) {
        close(fd);
        return NULL;
    }
    struct store *store = store_open(fd, name, memory_bytes, error);
    if (store)
        store->is_temporary = true;
    return store;
}

static bool import_into(void *inputs, struct sink *sink, struct error *error)
{
    return inputs_import(inputs, sink, error);
}

struct store *inputs_open(const struct inputs *inputs, struct error *error)
{
    int fd = inputs->count == 1 ? open_if_stored(inputs->paths[0]) : -1;
    if (fd >= 0 && !differs_from_output(inputs, fd, inputs->paths[0], error)) {
        close(fd);
        return NULL;
    }
    if (fd >= 0) {
        struct store *store = store_open(fd, inputs->paths[0], inputs->memory_bytes, error);
        if (!store)
            error_prefix(error, "%s", inputs->paths[0]);
        return store;
    }
    return temporary_store(inputs->paths[0], inputs->memory_bytes, import_into, (void *)inputs, error);
}
