#include "import/input_files.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "import/ftrace/ftrace.h"
#include "import/ftrace/system_log.h"
#include "import/nsys/nsys.h"
#include "import/otf2/otf2.h"
#include "import/recording/left_pool.h"
#include "import/recording/recording.h"
#include "import/rocprof/rocprof.h"
#include "import/xplane/derived.h"
#include "query/trace_file.h"

/* With more, neighbours share a part, as a file has room for only so many segments. */
#define PARTS_MAX 60000

struct listing {
    const struct inputs *inputs;
    struct input_files *files;
    size_t operand;
    struct dictionary places; /* by device and inode: where in `files` a file was first listed */
};

/* A compressed file is known by its name alone. */
static enum input_form form_of(const char *path, struct slice head)
{
    if (trace_has_magic(head))
        return trace_has_current_format(head) ? INPUT_STORED : INPUT_OLD_STORED;
    if (system_log_probe(head) || strstr(basename(path), SYSTEM_LOG_SUFFIX "."))
        return INPUT_SYSTEM_LOG;
    return recording_probe(head) || strstr(basename(path), RECORDING_SUFFIX ".") ? INPUT_RECORDING
                                                                                 : INPUT_OTHER;
}

static bool look_at(const char *path, enum input_form *form, struct error *error)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return error_set(error, ERROR_INPUT, "%s: %s", path, strerror(errno));
    char head[4 * TRACE_HEAD_BYTES];
    ssize_t size = pread(fd, head, sizeof head, 0);
    *form = form_of(path, (struct slice){.data = head, .size = size > 0 ? (size_t)size : 0});
    close(fd);
    return true;
}

static struct input_file *push(struct listing *listing, const char *path, bool is_in_folder,
                               enum input_form form)
{
    struct input_file *file = ARRAY_PUSH(listing->files->all);
    *file = (struct input_file){
        .path = xstrdup(path), .operand = listing->operand, .is_in_folder = is_in_folder, .form = form};
    return file;
}

/* `ranks ranks/0.json` would count a rank twice, and nothing would show it; so would a run's name with its
 * recording. A file that is named twice itself is plain to see, and is read twice. */
static bool check_listed_once(struct listing *listing, const char *path, bool is_in_folder,
                              const struct stat *status, struct error *error)
{
    const uint64_t identity[] = {status->st_dev, status->st_ino};
    uint32_t *place = dictionary_at(&listing->places, KEY_OF(identity));
    if (*place == DICTIONARY_ABSENT) {
        *place = (uint32_t)listing->files->all.count;
        return true;
    }
    const struct input_file *first = &listing->files->all.items[*place];
    char *const *operands = listing->inputs->paths;
    bool is_plain =
        strcmp(path, operands[listing->operand]) == 0 && strcmp(first->path, operands[first->operand]) == 0;
    bool is_repeated = !is_in_folder && !first->is_in_folder &&
                       strcmp(operands[first->operand], operands[listing->operand]) == 0;
    return first->operand == listing->operand || is_plain || is_repeated ||
           error_set(error, ERROR_USAGE, "%s would be read twice, through %s and through %s", path,
                     listing->inputs->paths[first->operand], listing->inputs->paths[listing->operand]);
}

static bool add_file(struct listing *listing, const char *path, bool is_in_folder, struct error *error)
{
    const struct inputs *inputs = listing->inputs;
    bool is_standard_input = !is_in_folder && strcmp(path, "-") == 0;
    /* A pool is read with its recording. */
    if (left_pool_is_at(path) && (inputs->count > 1 || strcmp(path, inputs->paths[0]) != 0))
        return true;
    struct stat status;
    if ((is_standard_input ? fstat(STDIN_FILENO, &status) : stat(path, &status)) != 0)
        return error_set(error, ERROR_INPUT, "%s: %s", path, strerror(errno));
    if (inputs->output && status.st_dev == inputs->output->st_dev && status.st_ino == inputs->output->st_ino)
        return error_set(error, ERROR_USAGE, "%s is both an input and the output; choose another output",
                         is_standard_input ? "standard input" : path);
    size_t known_files = listing->places.count;
    if (!check_listed_once(listing, path, is_in_folder, &status, error))
        return false;
    bool is_regular = !is_standard_input && S_ISREG(status.st_mode);
    /* What is taken from a pipe cannot be put back. */
    enum input_form form = INPUT_OTHER;
    if (is_regular && !look_at(path, &form, error))
        return false;
    push(listing, path, is_in_folder, form)->is_comparable =
        is_regular && (is_in_folder || listing->places.count > known_files);
    return true;
}

static int is_visible(const struct dirent *entry)
{
    return entry->d_name[0] != '.';
}

static bool add_folder(struct listing *listing, const char *folder, struct error *error);

static bool add_entry(struct listing *listing, const char *folder, const char *name, struct error *error)
{
    char *path = xprintf("%s%s%s", folder, slice_ends_with(slice_of(folder), "/") ? "" : "/", name);
    struct stat status;
    bool ok = true;
    /* Links to folders are not followed, as they can loop. */
    if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode))
        ok = add_folder(listing, path, error);
    else if (stat(path, &status) == 0 && S_ISREG(status.st_mode))
        ok = add_file(listing, path, true, error);
    else
        push(listing, path, true, INPUT_NO_FILE);
    free(path);
    return ok;
}

static bool add_folder(struct listing *listing, const char *folder, struct error *error)
{
    struct dirent **entries;
    int count = scandir(folder, &entries, is_visible, versionsort);
    if (count < 0)
        return error_set(error, ERROR_INPUT, "%s: %s", folder, strerror(errno));
    bool ok = true;
    for (int i = 0; i < count; i++) {
        ok = ok && (otf2_is_part(folder, entries[i]->d_name) ||
                    add_entry(listing, folder, entries[i]->d_name, error));
        free(entries[i]);
    }
    free(entries);
    return ok;
}

/* Ranks on other hosts write to a folder beside the recording. An earlier run may have left one too. */
static bool add_remote_ranks(struct listing *listing, const char *output, int64_t start_ns, struct error *error)
{
    struct buffer pattern = {0};
    for (const char *at = output; *at; at++)
        buffer_printf(&pattern, "%s%c", strchr("*?[\\", *at) ? "\\" : "", *at);
    buffer_put_string(&pattern, REMOTE_FOLDER_SUFFIX "[0-9]*");
    glob_t found = {0};
    glob(buffer_string(&pattern), GLOB_ONLYDIR, NULL, &found);
    bool ok = true;
    struct stat status;
    for (size_t i = 0; ok && i < found.gl_pathc; i++)
        if (stat(found.gl_pathv[i], &status) == 0 && S_ISDIR(status.st_mode) &&
            status.st_mtime >= start_ns / NS_PER_SECOND)
            ok = add_folder(listing, found.gl_pathv[i], error);
    globfree(&found);
    buffer_free(&pattern);
    return ok;
}

static int64_t modified_ns(const struct stat *status)
{
    return status->st_mtim.tv_sec * NS_PER_SECOND + status->st_mtim.tv_nsec;
}

/* A recording that was kept beside its trace began before that was written. */
static bool began_after(int recording_fd, const struct stat *trace)
{
    struct stat recording;
    int64_t written_ns = modified_ns(trace);
    return fstat(recording_fd, &recording) == 0 && modified_ns(&recording) > written_ns &&
           recording_start_since_1970(recording_fd) > written_ns;
}

static bool add_operand(struct listing *listing, const char *path, struct error *error)
{
    struct stat status;
    bool is_standard_input = strcmp(path, "-") == 0, exists = is_standard_input || stat(path, &status) == 0;
    if (exists && !is_standard_input && S_ISDIR(status.st_mode)) {
        size_t before = listing->files->all.count;
        return add_folder(listing, path, error) &&
               (listing->files->all.count > before || inputs_folder_is_empty(path, error));
    }
    /* A recorder that is still running, or was killed, has not made its output. What is there is an earlier
     * run's. */
    char *recording = xprintf("%s" RECORDING_SUFFIX, path);
    char *system = xprintf("%s" SYSTEM_LOG_SUFFIX, path);
    int fd = is_standard_input ? -1 : open(recording, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    bool is_unmade = fd >= 0 && (recording_is_being_written(fd) || !exists || began_after(fd, &status));
    int64_t start_ns = is_unmade ? recording_start_since_1970(fd) : 0;
    if (fd >= 0)
        close(fd);
    bool ok = add_file(listing, is_unmade ? recording : path, false, error) &&
              (!is_unmade || access(system, R_OK) != 0 || add_file(listing, system, false, error)) &&
              (!start_ns || add_remote_ranks(listing, path, start_ns, error));
    free(recording);
    free(system);
    return ok;
}

bool input_set_key(const char *path, struct slice *key)
{
    return rocprof_set_key(path, key) || nsys_stats_set_key(path, key);
}

/* Files with one key share a part. False for a file that is read on its own. */
static bool set_key(const struct input_file *file, bool has_system_log, struct slice *key)
{
    /* Standard input, named twice, cannot be read by two threads. */
    *key = slice_of(file->path);
    if (slice_is(*key, "-"))
        return true;
    /* The kernel's events go to the threads of the recordings. */
    *key = slice_of(SYSTEM_LOG_SUFFIX);
    if (has_system_log && (file->form == INPUT_RECORDING || file->form == INPUT_SYSTEM_LOG))
        return true;
    return file->form == INPUT_OTHER && input_set_key(file->path, key);
}

/* Until they are sorted, the files lie in the order given. */
static int compare_parts(const void *left, const void *right, void *all)
{
    const struct input_file *files = all;
    size_t a = *(const size_t *)left, b = *(const size_t *)right;
    return files[a].part != files[b].part ? COMPARE(files[a].part, files[b].part) : COMPARE(a, b);
}

static void sort_by_part(struct input_files *files)
{
    size_t count = files->all.count, *order = xcalloc(count, sizeof *order);
    for (size_t i = 0; i < count; i++)
        order[i] = i;
    qsort_r(order, count, sizeof *order, compare_parts, files->all.items);
    struct input_file *sorted = xcalloc(count, sizeof *sorted);
    for (size_t i = 0; i < count; i++)
        sorted[i] = files->all.items[order[i]];
    free(files->all.items);
    free(order);
    files->all.items = sorted;
    files->all.capacity = count;
}

static void find_parts(struct input_files *files)
{
    struct input_file *all = files->all.items;
    bool has_system_log = false;
    for (size_t i = 0; i < files->all.count; i++)
        has_system_log |= all[i].form == INPUT_SYSTEM_LOG;
    struct dictionary sets = {0};
    size_t count = 0;
    for (size_t i = 0; i < files->all.count; i++) {
        struct slice key;
        uint32_t *set = set_key(&all[i], has_system_log, &key) ? dictionary_at(&sets, key) : NULL;
        if (set && *set == DICTIONARY_ABSENT)
            *set = (uint32_t)count++;
        all[i].part = set ? *set : count++;
    }
    dictionary_free(&sets);
    size_t per_part = count / PARTS_MAX + 1;
    for (size_t i = 0; i < files->all.count; i++)
        all[i].part /= per_part;
    files->part_count = (count + per_part - 1) / per_part;
    sort_by_part(files);
}

static void mark_derived(struct input_files *files)
{
    struct input_file *all = files->all.items;
    struct dictionary originals = {0};
    for (size_t i = 0; i < files->all.count; i++)
        if (all[i].form == INPUT_OTHER)
            xplane_see_original(&originals, all[i].path);
    for (size_t i = 0; i < files->all.count; i++)
        if (xplane_is_derived(&originals, all[i].path))
            all[i].form = INPUT_DERIVED;
    dictionary_free(&originals);
}

/* Ranks that are read one after another must all end at one moment, or the last would seem the busiest. */
static void measure_going_recordings(struct input_files *files)
{
    for (struct input_file *file = files->all.items; file < files->all.items + files->all.count; file++) {
        int fd = file->form == INPUT_RECORDING ? open(file->path, O_RDONLY | O_CLOEXEC) : -1;
        if (fd < 0)
            continue;
        file->size_so_far = file_is_locked(fd) ? file_size(fd) : 0;
        close(fd);
    }
}

bool input_files_list(const struct inputs *inputs, struct input_files *files, struct error *error)
{
    *files = (struct input_files){0};
    struct listing listing = {.inputs = inputs, .files = files};
    bool ok = true;
    for (; ok && listing.operand < inputs->count; listing.operand++)
        ok = add_operand(&listing, inputs->paths[listing.operand], error);
    dictionary_free(&listing.places);
    mark_derived(files);
    if (files->all.count > 1)
        measure_going_recordings(files);
    if (ok)
        find_parts(files);
    return ok;
}

void input_files_free(struct input_files *files)
{
    for (size_t i = 0; i < files->all.count; i++)
        free(files->all.items[i].path);
    free(files->all.items);
}
