#include "base/file.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define NAME_ATTEMPTS 100

/* An output, and a file of the cache. */
static const char *_Atomic unfinished_paths[2];

static void replace_unfinished(const char *before, const char *after)
{
    for (size_t i = 0; i < COUNT_OF(unfinished_paths); i++)
        if (atomic_compare_exchange_strong(&unfinished_paths[i], &(const char *){before}, after))
            return;
}

bool file_write_all(int fd, const void *data, size_t size)
{
    for (const char *at = data; size > 0;) {
        ssize_t written = write(fd, at, size);
        if (written < 0 && errno == EINTR)
            continue;
        if (written <= 0)
            return false;
        at += written;
        size -= (size_t)written;
    }
    return true;
}

bool file_read_at(int fd, void *data, size_t size, uint64_t offset)
{
    for (char *at = data; size > 0;) {
        ssize_t got = pread(fd, at, size, (off_t)offset);
        if (got < 0 && errno == EINTR)
            continue;
        if (got == 0)
            errno = EIO;
        if (got <= 0)
            return false;
        at += got;
        offset += (uint64_t)got;
        size -= (size_t)got;
    }
    return true;
}

bool file_copy(int from, uint64_t size, int to)
{
    char piece[64 * KIB];
    for (uint64_t done = 0, count; done < size; done += count) {
        count = MIN_OF(sizeof piece, size - done);
        if (!file_read_at(from, piece, count, done) || !file_write_all(to, piece, count))
            return false;
    }
    return true;
}

uint64_t file_size(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 ? (uint64_t)status.st_size : 0;
}

bool file_empty(int fd)
{
    return ftruncate(fd, 0) == 0 && lseek(fd, 0, SEEK_SET) == 0;
}

bool file_is_locked(int fd)
{
    if (flock(fd, LOCK_SH | LOCK_NB) != 0)
        return errno == EWOULDBLOCK;
    flock(fd, LOCK_UN);
    return false;
}

const char *scratch_directory(void)
{
    const char *directory = getenv("TMPDIR");
    if (directory && *directory)
        return directory;
    return access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
}

bool scratch_failed(struct error *error)
{
    const char *cause = strerror(errno);
    return error_set(error, ERROR_OUTPUT, "cannot use a temporary file in %s: %s (TMPDIR picks another folder)",
                     scratch_directory(), cause);
}

int scratch_open(struct error *error)
{
    int fd = open(scratch_directory(), O_TMPFILE | O_RDWR | O_CLOEXEC, 0600);
    if (fd >= 0)
        return fd;
    char *path = xprintf("%s/gpuline-XXXXXX", scratch_directory());
    fd = mkostemp(path, O_CLOEXEC);
    if (fd < 0)
        scratch_failed(error);
    else
        unlink(path);
    free(path);
    return fd;
}

static char *directory_of(const char *path)
{
    char *copy = xstrdup(path);
    char *directory = xstrdup(dirname(copy));
    free(copy);
    return directory;
}

/* Names the open file, or creates one if there is none, beside the final path. */
static bool take_temporary_name(struct new_file *file, unsigned mode)
{
    char *directory = directory_of(file->path);
    char link[64];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    int cause = EEXIST;
    for (int attempt = 0; attempt < NAME_ATTEMPTS && cause == EEXIST; attempt++) {
        char *path = xprintf("%s/.gpuline-%d-%d.tmp", directory, (int)getpid(), attempt);
        int result;
        if (file->fd >= 0)
            result = linkat(AT_FDCWD, link, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
        else
            result = file->fd = open(path, O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
        cause = result < 0 ? errno : 0;
        if (result < 0)
            free(path);
        else
            replace_unfinished(NULL, file->temporary_path = path);
    }
    free(directory);
    errno = cause;
    return cause == 0;
}

static bool cannot_write(const char *path, struct error *error)
{
    return error_set(error, ERROR_OUTPUT, "cannot write %s: %s", path, strerror(errno));
}

bool new_file_open(struct new_file *file, const char *path, unsigned mode, struct error *error)
{
    /* Replace what a symbolic link points to, not the link. */
    char *resolved = realpath(path, NULL);
    *file = (struct new_file){.fd = -1, .path = resolved ? resolved : xstrdup(path)};

    struct stat existing;
    bool exists = stat(path, &existing) == 0;
    if (exists && !S_ISREG(existing.st_mode)) {
        file->in_place = true;
        file->fd = open(path, O_WRONLY | O_CLOEXEC);
        return file->fd >= 0 || cannot_write(path, error);
    }
    if (exists && access(path, W_OK) != 0)
        return cannot_write(path, error);
    if (access("/proc/self/fd", X_OK) == 0) {
        char *directory = directory_of(file->path);
        file->fd = open(directory, O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
        free(directory);
    }
    if (file->fd < 0 && !take_temporary_name(file, mode))
        return cannot_write(path, error);
    if (exists)
        fchmod(file->fd, existing.st_mode & 0777);
    return true;
}

bool new_file_commit(struct new_file *file, struct error *error)
{
    if (file->in_place)
        return true;
    if (fsync(file->fd) != 0 && errno != EINVAL)
        return cannot_write(file->path, error);
    if ((!file->temporary_path && !take_temporary_name(file, 0)) ||
        rename(file->temporary_path, file->path) != 0)
        return cannot_write(file->path, error);
    replace_unfinished(file->temporary_path, NULL);
    string_replace(&file->temporary_path, NULL);
    return true;
}

void new_file_close(struct new_file *file)
{
    if (file->temporary_path) {
        unlink(file->temporary_path);
        replace_unfinished(file->temporary_path, NULL);
    }
    if (file->fd >= 0)
        close(file->fd);
    free(file->temporary_path);
    free(file->path);
    *file = (struct new_file){.fd = -1};
}

void new_file_remove_unfinished(void)
{
    for (size_t i = 0; i < COUNT_OF(unfinished_paths); i++) {
        const char *path = unfinished_paths[i];
        if (path)
            unlink(path);
    }
}
