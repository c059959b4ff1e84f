#include "cli/record_files.h"

#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/decimal.h"
#include "cli/console.h"
#include "core/schedule.h"
#include "core/system.h"
#include "import/ftrace/system_log.h"
#include "import/inputs.h"
#include "import/recording/recording.h"
#include "import/stored/stored.h"

#define DEFAULT_NAMES_MAX 100000
#define FRESH_SECONDS 15
#define EXTENSION ".gpuline"

static bool create_raw_file(struct record_files *files, char *output_path)
{
    string_replace(&files->output_path, output_path);
    string_replace(&files->raw_path, xprintf("%s" RECORDING_SUFFIX, output_path));
    files->raw_fd = open(files->raw_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    return files->raw_fd >= 0;
}

/* PROGRAM.gpuline, or PROGRAM-2.gpuline and so on: a name that nobody chose never replaces a file. */
static bool create_under_free_name(struct record_files *files, const char *program)
{
    errno = EEXIST;
    for (int number = 1; number < DEFAULT_NAMES_MAX && errno == EEXIST; number++) {
        char *path = number == 1 ? xprintf("%s.gpuline", basename(program))
                                 : xprintf("%s-%d.gpuline", basename(program), number);
        if (access(path, F_OK) != 0) {
            if (create_raw_file(files, path))
                return true;
        } else {
            free(path);
            errno = EEXIST;
        }
    }
    return false;
}

/* The raw file of a run that was killed is that run's only trace, so it is moved aside, not replaced. */
static bool set_aside_earlier(const char *raw_path)
{
    int fd = open(raw_path, O_RDONLY | O_CLOEXEC);
    struct stat status;
    /* Another rank may have made it just now, and have yet to lock it or be on another host. */
    bool is_fresh = fd >= 0 && system_rank_count() > 1 && fstat(fd, &status) == 0 &&
                    time(NULL) - status.st_mtime < FRESH_SECONDS;
    bool in_use = fd < 0 || is_fresh || (flock(fd, LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK),
         moved = false;
    for (int number = 1; !in_use && !moved && number < DEFAULT_NAMES_MAX; number++) {
        char *aside = xprintf("%s.%d", raw_path, number);
        if (access(aside, F_OK) != 0) {
            moved = rename(raw_path, aside) == 0;
            in_use = !moved;
        }
        if (moved)
            console_say("kept the recording of an earlier run as %s", aside);
        free(aside);
    }
    if (fd >= 0)
        close(fd);
    errno = EEXIST;
    return moved;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_used_by_program(const struct stat *output, char *const *argv)
{
    struct stat other;
    for (char *const *word = argv; word && *word; word++)
        if (stat(*word, &other) == 0 && is_same_file(output, &other))
            return true;
    for (int fd = STDIN_FILENO; argv && fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &other) == 0 && is_same_file(output, &other))
            return true;
    return false;
}

static bool is_a_trace_of_ours(const char *path)
{
    char head[64];
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    ssize_t size = fd < 0 ? -1 : read(fd, head, sizeof head);
    if (fd >= 0)
        close(fd);
    return size > 0 && (stored_probe((struct slice){head, (size_t)size}) ||
                        recording_probe((struct slice){head, (size_t)size}));
}

bool record_files_may_replace(const char *path, char *const *argv, struct error *error)
{
    struct stat status;
    if (stat(path, &status) != 0)
        return true;
    if (!S_ISREG(status.st_mode))
        return error_set(error, ERROR_OUTPUT, "cannot write %s: it must be a regular file", path);
    if (is_used_by_program(&status, argv))
        return error_set(error, ERROR_USAGE, "-o %s would replace a file that the program uses", path);
    /* A link's own name says nothing of the file that would be replaced. */
    char *target = realpath(path, NULL);
    bool is_named_as_one = target && slice_ends_with(slice_of(target), EXTENSION);
    free(target);
    return status.st_size == 0 || is_named_as_one || is_a_trace_of_ours(path) ||
           error_set(error, argv ? ERROR_USAGE : ERROR_OUTPUT, "-o %s would replace a file that is not a trace",
                     path);
}

static bool open_files(struct record_files *files, const char *name, bool is_chosen, struct error *error)
{
    if (is_chosen && (slice_ends_with(slice_of(name), ".json") || slice_ends_with(slice_of(name), ".csv") ||
                      slice_ends_with(slice_of(name), ".gz")))
        return error_set(error, ERROR_USAGE,
                         "record writes .gpuline files; gpuline convert makes other formats of them");
    if (is_chosen && !new_file_open(&files->output, name, 0600, error))
        return false;
    bool created = is_chosen ? create_raw_file(files, xstrdup(name)) : create_under_free_name(files, name);
    if (!created && is_chosen && errno == EEXIST && set_aside_earlier(files->raw_path))
        created = create_raw_file(files, xstrdup(name));
    if (!created)
        return error_set(error, ERROR_OUTPUT, "cannot write %s: %s", files->raw_path,
                         errno == EEXIST ? "another gpuline record is using it; choose another -o"
                                         : strerror(errno));
    flock(files->raw_fd, LOCK_EX); /* a reader may have it for an instant */
    return is_chosen || new_file_open(&files->output, files->output_path, 0600, error);
}

static bool mentions_number(const char *text, int64_t number)
{
    for (; *(text += strcspn(text, "0123456789")); text += strspn(text, "0123456789"))
        if (leading_number(slice_of(text)) == number)
            return true;
    return false;
}

/* Under mpirun each rank is given the same name, unless a script put the rank in it. Rank 0 keeps the name. */
static char *name_for_rank(const char *name, bool always)
{
    int64_t rank = system_rank();
    if (system_rank_count() <= 1 || (!always && (rank <= 0 || mentions_number(name, rank))))
        return xstrdup(name);
    size_t stem = strlen(name) - (slice_ends_with(slice_of(name), EXTENSION) ? strlen(EXTENSION) : 0);
    return xprintf("%.*s-rank%lld%s", (int)stem, name, (long long)rank, name + stem);
}

static void name_files_for_other_hosts(struct record_files *files)
{
    char *here = files->output_path[0] == '/' ? NULL : getcwd(NULL, 0);
    char *whole = xprintf("%s%s%s", here ? here : "", here ? "/" : "", files->output_path);
    /* A folder that an earlier run left is not this run's. */
    files->remote_folder = xprintf("%s" REMOTE_FOLDER_SUFFIX "%d", whole, (int)getpid());
    files->control_path = xprintf("%s" CONTROL_SUFFIX, whole);
    free(whole);
    free(here);
}

bool record_files_open(struct record_files *files, const char *output, char *const *argv, struct error *error)
{
    const char *program = argv[0] ? argv[0] : "system";
    char *name = name_for_rank(output ? output : basename(program), !output && system_rank() > 0);
    errno = 0;
    bool opened =
        (!output || record_files_may_replace(name, argv, error)) && open_files(files, name, output, error);
    /* The number in the name was no rank, and another has taken it. */
    if (!opened && output && errno == EEXIST && system_rank_count() > 1) {
        string_replace(&name, name_for_rank(output, true));
        new_file_close(&files->output);
        *error = (struct error){0};
        opened = record_files_may_replace(name, argv, error) && open_files(files, name, true, error);
    }
    if (opened)
        name_files_for_other_hosts(files);
    free(name);
    return opened;
}

bool record_files_open_system(struct record_files *files, struct error *error)
{
    files->system_path = xprintf("%s" SYSTEM_LOG_SUFFIX, files->output_path);
    if (access(files->system_path, F_OK) == 0)
        set_aside_earlier(files->system_path);
    files->system_fd = open(files->system_path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
    if (files->system_fd >= 0)
        flock(files->system_fd, LOCK_EX);
    return files->system_fd >= 0 ||
           error_set(error, ERROR_OUTPUT, "cannot write %s: %s", files->system_path, strerror(errno));
}

static void restore_file(int fd, char **path)
{
    struct stat ours, found;
    if (fd < 0 || fstat(fd, &ours) != 0 || (stat(*path, &found) == 0 && is_same_file(&ours, &found)))
        return;
    char *folder = xstrdup(*path), *link = xprintf("/proc/self/fd/%d", fd);
    char *slash = strrchr(folder, '/');
    if (slash) {
        *slash = '\0';
        mkdir(folder, 0777);
    }
    char *moved_to = ours.st_nlink ? realpath(link, NULL) : NULL;
    int copy = moved_to ? -1 : open(*path, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, 0600);
    if (moved_to) {
        string_replace(path, moved_to);
    } else if (copy < 0 || !file_copy(fd, (uint64_t)ours.st_size, copy)) {
        console_say("%s was deleted while the program ran, and cannot be put back: %s", *path, strerror(errno));
        if (copy >= 0)
            unlink(*path);
    }
    if (copy >= 0)
        close(copy);
    free(link);
    free(folder);
}

void record_files_restore(struct record_files *files)
{
    restore_file(files->raw_fd, &files->raw_path);
    restore_file(files->system_fd, &files->system_path);
}

void record_files_unlock(const struct record_files *files)
{
    flock(files->raw_fd, LOCK_UN);
    if (files->system_fd >= 0)
        flock(files->system_fd, LOCK_UN);
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
    (void)status, (void)type, (void)place;
    remove(path);
    return 0;
}

void record_files_remove_raw(const struct record_files *files)
{
    unlink(files->raw_path);
    if (files->system_fd >= 0)
        unlink(files->system_path);
    if (files->remote_folder)
        nftw(files->remote_folder, remove_entry, 1, FTW_DEPTH | FTW_PHYS);
}

void record_files_close(struct record_files *files)
{
    if (files->raw_fd >= 0)
        close(files->raw_fd);
    if (files->system_fd >= 0)
        close(files->system_fd);
    new_file_close(&files->output);
    free(files->system_path);
    free(files->output_path);
    free(files->raw_path);
    free(files->remote_folder);
    free(files->control_path);
}
