#include "import/inputs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#include "base/file.h"
#include "base/ordered_work.h"
#include "import/recording/trace_so_far.h"
#include "import/repeats.h"
#include "import/unwrapping.h"
#include "ingest/assembly.h"

/* Each stays open, so more than this are packed into one file. */
#define FILES_IN_PLACE_MAX 256
/* An import has buffers beside its budget, and slows down if that is small. */
#define PART_BYTES (128 * MIB)
#define TWO_PARTS_BYTES (64 * MIB)
/* A file that shows so soon that it is not in order is read again with what that has taught. */
#define CHEAP_TRY_EVENTS 1000000
#define CHEAP_TRIES_MAX 4

/* What has come of importing one part. */
struct part {
    size_t first_file, file_count;
    int fd;          /* of its segments; -1 if it had no trace */
    note_list notes; /* if it had none */
    struct error *failure;
};

struct importing {
    const struct inputs *inputs;
    const struct input_files *files;
    size_t *traces_read; /* by file */
    struct part *parts;
    size_t part_bytes;
    struct assembly *assembly;
    atomic_bool has_failed;
    struct error *error;
};

bool inputs_folder_is_empty(const char *folder, struct error *error)
{
    return error_set(error, ERROR_INPUT, "%s: the folder holds no trace", folder);
}

static bool check_folders(const struct importing *importing, struct error *error)
{
    const struct inputs *inputs = importing->inputs;
    bool *is_folder = xcalloc(inputs->count, sizeof(bool)), *has_trace = xcalloc(inputs->count, sizeof(bool));
    bool any = false, ok = true;
    for (size_t i = 0; i < importing->files->all.count; i++) {
        const struct input_file *file = &importing->files->all.items[i];
        is_folder[file->operand] |= file->is_in_folder;
        has_trace[file->operand] |= importing->traces_read[i] > 0;
        any |= importing->traces_read[i] > 0;
    }
    for (size_t i = 0; ok && i < inputs->count; i++)
        ok = !is_folder[i] || has_trace[i] || inputs_folder_is_empty(inputs->paths[i], error);
    free(is_folder);
    free(has_trace);
    return ok && (any || error_set(error, ERROR_INPUT, "%s: there is no trace",
                                   inputs->count ? inputs->paths[0] : "the input"));
}

static char *scratch_name(void)
{
    return xprintf("a temporary file in %s (TMPDIR picks another folder)", scratch_directory());
}

static int open_stored(const char *path, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        error_set(error, ERROR_INPUT, "%s: %s", path, strerror(errno));
    return fd;
}

static void fill_part(struct importing *importing, struct part *part, struct error *error)
{
    char *name = scratch_name();
    size_t *traces_read = &importing->traces_read[part->first_file], traces = 0;
    struct sink *sink = sink_new(part->fd, name, importing->part_bytes);
    sink_make_part(sink, &importing->has_failed);
    bool ok = unwrap_and_import(&importing->files->all.items[part->first_file], part->file_count, sink,
                                importing->part_bytes, importing->inputs, traces_read, error);
    for (size_t i = 0; i < part->file_count; i++)
        traces += traces_read[i];
    if (ok && (traces || sink_failed(sink))) {
        sink_finish(sink, error);
    } else {
        notes_merge(&part->notes, sink_notes(sink));
        close(part->fd);
        part->fd = -1;
    }
    sink_free(sink);
    free(name);
}

static void import_part(void *context, size_t index)
{
    struct importing *importing = context;
    struct part *part = &importing->parts[index];
    const struct input_file *first = &importing->files->all.items[part->first_file];
    struct error error = {0};
    if (part->file_count == 1 && first->form == INPUT_STORED) {
        part->fd = open_stored(first->path, &error);
        importing->traces_read[part->first_file] = 1;
    } else if ((part->fd = scratch_open(&error)) >= 0) {
        fill_part(importing, part, &error);
    }
    if (error_is_set(&error))
        *(part->failure = xmalloc(sizeof error)) = error;
}

static bool collect_part(void *context, size_t index)
{
    struct importing *importing = context;
    struct part *part = &importing->parts[index];
    bool ok = !part->failure;
    if (part->failure) {
        *importing->error = *part->failure;
    } else if (part->fd >= 0) {
        ok = assembly_add(importing->assembly, part->fd, importing->files->all.items[part->first_file].path,
                          importing->error);
        part->fd = -1;
    }
    notes_merge(assembly_notes(importing->assembly), &part->notes);
    importing->has_failed = !ok;
    return ok;
}

static bool write_in_parts(struct importing *importing, int fd, const char *name, struct error *error)
{
    const struct input_files *files = importing->files;
    size_t memory_bytes = importing->inputs->memory_bytes;
    /* A part's budget must not depend on the cores, since under a tight one a text can get several ids. */
    size_t at_once =
        memory_bytes < TWO_PARTS_BYTES ? 1 : MIN_OF(MAX_OF(memory_bytes / PART_BYTES, 2), files->part_count);
    importing->part_bytes = memory_bytes / at_once;
    importing->parts = xcalloc(files->part_count, sizeof *importing->parts);
    for (size_t i = files->all.count; i-- > 0;) {
        struct part *part = &importing->parts[files->all.items[i].part];
        *part = (struct part){.first_file = i, .file_count = part->file_count + 1, .fd = -1};
    }
    importing->assembly = assembly_new(fd, name, memory_bytes);
    bool ok = ordered_work_run(&(struct ordered_work){.task_count = files->part_count,
                                                      .most_threads = at_once,
                                                      .context = importing,
                                                      .work = import_part,
                                                      .collect = collect_part}) &&
              check_folders(importing, error) && assembly_finish(importing->assembly, error);
    for (struct part *part = importing->parts; part < importing->parts + files->part_count; part++) {
        if (part->fd >= 0)
            close(part->fd);
        notes_free(&part->notes);
        free(part->failure);
    }
    assembly_free(importing->assembly);
    free(importing->parts);
    return ok;
}

static bool write_as_one(struct importing *importing, int fd, const char *name, struct error *error)
{
    size_t memory_bytes = importing->inputs->memory_bytes;
    const struct input_files *files = importing->files;
    struct order_lessons lessons = {.has_no_order = files->all.count != 1 ||
                                                    !files->all.items[0].is_comparable ||
                                                    getenv(SORT_ALL_VARIABLE)};
    bool ok = false, reads_again = true;
    for (int tries = 1; reads_again; tries++) {
        struct sink *sink = sink_new(fd, name, memory_bytes);
        sink_give_lessons(sink, &lessons);
        ok = unwrap_and_import(files->all.items, files->all.count, sink, memory_bytes, importing->inputs,
                               importing->traces_read, error) &&
             (sink_failed(sink) || check_folders(importing, error)) && sink_finish(sink, error);
        reads_again = sink_is_out_of_order(sink);
        /* So no more than one whole reading is ever lost. */
        lessons.has_no_order |= tries == CHEAP_TRIES_MAX || sink_event_count(sink) > CHEAP_TRY_EVENTS;
        sink_free(sink);
        if (reads_again) {
            *error = (struct error){0};
            reads_again =
                file_empty(fd) || error_set(error, ERROR_OUTPUT, "cannot write %s: %s", name, strerror(errno));
        }
    }
    free(lessons.late_tracks.items);
    return ok;
}

/* A run that is still going has a process that has imported most of it. */
static bool may_ask_maker(const struct inputs *inputs, const struct input_files *files)
{
    return files->all.count == 1 && files->all.items[0].form == INPUT_RECORDING &&
           !row_patterns_given(inputs->rows) && !getenv(SORT_ALL_VARIABLE);
}

static bool write_files(const struct inputs *inputs, const struct input_files *files, int fd, const char *name,
                        struct error *error)
{
    bool asks = may_ask_maker(inputs, files);
    if (asks && trace_so_far_ask(files->all.items[0].path, fd))
        return true;
    if (asks && !file_empty(fd))
        return error_set(error, ERROR_OUTPUT, "cannot write %s: %s", name, strerror(errno));
    struct importing importing = {.inputs = inputs,
                                  .files = files,
                                  .traces_read = xcalloc(files->all.count, sizeof(size_t)),
                                  .error = error};
    bool is_one_sink =
        files->part_count == 0 ||
        (files->part_count == 1 && (files->all.count > 1 || files->all.items[0].form != INPUT_STORED));
    bool ok =
        is_one_sink ? write_as_one(&importing, fd, name, error) : write_in_parts(&importing, fd, name, error);
    free(importing.traces_read);
    return ok;
}

static bool list_without_repeats(const struct inputs *inputs, struct input_files *files, struct error *error)
{
    if (!input_files_list(inputs, files, error))
        return false;
    repeats_mark(files, inputs->memory_bytes);
    return true;
}

bool inputs_write(const struct inputs *inputs, int fd, const char *name, struct error *error)
{
    struct input_files files;
    bool ok = list_without_repeats(inputs, &files, error) && write_files(inputs, &files, fd, name, error);
    input_files_free(&files);
    return ok;
}

static bool can_stay_in_place(const struct input_files *files)
{
    for (size_t i = 0; i < files->all.count; i++)
        if (files->all.items[i].form != INPUT_STORED && files->all.items[i].form != INPUT_OLD_STORED)
            return false;
    /* Two traces may be open, and the program needs some descriptors of its own. */
    struct rlimit descriptors = {0};
    getrlimit(RLIMIT_NOFILE, &descriptors);
    return files->all.count == 1 ||
           (files->all.count > 1 && files->all.count <= MIN_OF(FILES_IN_PLACE_MAX, descriptors.rlim_cur / 4));
}

static struct trace_reader *open_one(const struct inputs *inputs, const char *path, struct error *error)
{
    int fd = open_stored(path, error);
    if (fd < 0)
        return NULL;
    struct trace_reader *reader = trace_open_as(fd, path, inputs->paths[0], inputs->memory_bytes, error);
    if (!reader)
        error_prefix(error, "%s", path);
    return reader;
}

static struct trace_reader *open_together(const struct inputs *inputs, const struct input_files *files,
                                          int join_fd, struct error *error)
{
    struct stored_file stored[FILES_IN_PLACE_MAX];
    for (size_t i = 0; i < files->all.count; i++) {
        const char *path = files->all.items[i].path;
        stored[i] = (struct stored_file){.fd = open_stored(path, error), .name = path};
        if (stored[i].fd >= 0)
            continue;
        while (i-- > 0)
            close(stored[i].fd);
        if (join_fd >= 0)
            close(join_fd);
        return NULL;
    }
    return assembly_open(stored, files->all.count, join_fd, inputs->paths[0], inputs->memory_bytes, error);
}

static struct trace_reader *open_imported(const struct inputs *inputs, const struct input_files *files,
                                          struct error *error)
{
    int fd = scratch_open(error);
    if (fd < 0)
        return NULL;
    char *name = scratch_name();
    bool ok = write_files(inputs, files, fd, name, error);
    free(name);
    if (ok)
        return trace_open(fd, inputs->paths[0], inputs->memory_bytes, error);
    close(fd);
    return NULL;
}

struct trace_reader *inputs_open(const struct inputs *inputs, struct error *error)
{
    struct input_files files;
    struct trace_reader *reader = NULL;
    if (list_without_repeats(inputs, &files, error))
        reader = !can_stay_in_place(&files) ? open_imported(inputs, &files, error)
                 : files.all.count == 1     ? open_one(inputs, files.all.items[0].path, error)
                                            : open_together(inputs, &files, -1, error);
    if (reader && can_stay_in_place(&files))
        notes_add(reader_notes(reader), "no-such-row", row_patterns_given(inputs->rows),
                  "%s: the rows of a stored trace are settled; convert its source again", inputs->paths[0]);
    input_files_free(&files);
    return reader;
}

struct trace_reader *inputs_reopen(const struct inputs *inputs, int fd)
{
    struct input_files files;
    struct error ignored = {0};
    struct trace_reader *reader = NULL;
    if (!input_files_list(inputs, &files, &ignored))
        close(fd);
    else if (can_stay_in_place(&files) && !repeats_mark(&files, inputs->memory_bytes))
        reader = open_together(inputs, &files, fd, &ignored);
    else
        reader = trace_open_as(fd, "gpuline's cache", inputs->paths[0], inputs->memory_bytes, &ignored);
    input_files_free(&files);
    return reader;
}

bool inputs_are_one_trace(const struct inputs *inputs)
{
    struct input_files files;
    bool is_one = input_files_list(inputs, &files, &(struct error){0}) && files.all.count == 1 &&
                  can_stay_in_place(&files);
    input_files_free(&files);
    return is_one;
}
