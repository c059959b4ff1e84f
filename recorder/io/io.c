/* These have libc's names and no version of their own, as only that stands in for a versioned function. */
#undef _FORTIFY_SOURCE
#include "io/io.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/hash.h"
#include "core/regions.h"

#define KNOWN_FILES 1024

/* libc's own. They are looked up when we are loaded, unless another library's constructor calls one before
 * that. */
#define DECLARE_REAL(name)                                                                                     \
    static void *_Atomic real_##name;                                                                          \
    __attribute__((constructor)) static void find_##name(void)                                                 \
    {                                                                                                          \
        int saved_errno = errno;                                                                               \
        real_##name = dlsym(RTLD_NEXT, #name);                                                                 \
        errno = saved_errno;                                                                                   \
    }
#define REAL(name) ((__typeof__(&name))(real_##name ? real_##name : (find_##name(), real_##name)))

static bool is_on;

/* By descriptor: half a hash of which file it is, and the id of its path. Descriptors are reused in many ways
 * that we do not see, so the file is checked at each call. */
static _Atomic uint64_t known_files[KNOWN_FILES];
static _Atomic uint64_t opens; /* part of the hash, since a new file can get a deleted one's inode */

void io_start(void)
{
    is_on = recorder_attach(SOURCE_IO);
}

/* 0 for what is not worth recording, such as sockets and event descriptors. */
static uint32_t path_of(int fd)
{
    struct stat file;
    if (fstat(fd, &file) != 0 || S_ISSOCK(file.st_mode) || !(file.st_mode & S_IFMT))
        return 0;
    uint64_t which = hash_mix(hash_mix(file.st_dev, file.st_ino), atomic_load(&opens)) << 32,
             known = known_files[fd % KNOWN_FILES];
    if ((known ^ which) >> 32 == 0 && (uint32_t)known)
        return (uint32_t)known;
    char link[32], path[PATH_MAX];
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    ssize_t size = readlink(link, path, sizeof path - 1);
    path[size > 0 ? size : 0] = '\0';
    uint32_t id = recorder_string(size > 0 ? path : link);
    known_files[fd % KNOWN_FILES] = which | id;
    return id;
}

/* The path is written first, so that a call that never returns has it. */
static bool begin_call(uint32_t label, int fd, const char *path)
{
    int saved_errno = errno;
    if (path)
        opens++;
    uint32_t path_id = path ? recorder_string(path) : path_of(fd);
    errno = saved_errno;
    if (!path_id)
        return false;
    struct draft draft;
    draft_attributes(&draft, STACK_CALLS);
    DRAFT_STRING(&draft, "path", path_id);
    region_begin(STACK_CALLS, label);
    region_write_attributes(&draft);
    return true;
}

static void end_call(ssize_t result, bool moves_bytes)
{
    uint64_t now = recorder_ticks();
    struct draft draft;
    draft_attributes(&draft, STACK_CALLS);
    if (result < 0)
        DRAFT_INTEGER(&draft, "errno", errno);
    else if (moves_bytes)
        draft_region_bytes(&draft, (uint64_t)result);
    if (draft_has_attributes(&draft))
        region_write_attributes(&draft);
    region_end_at(STACK_CALLS, now);
}

#define RECORDED_CALL(name, label, fd, path, moves_bytes, arguments)                                           \
    if (!is_on || !begin_call(ONCE(recorder_label(KIND_IO, 0, label)), fd, path))                              \
        return REAL(name) arguments;                                                                           \
    ssize_t result = REAL(name) arguments;                                                                     \
    end_call(result, moves_bytes);                                                                             \
    return result

#define FILE_HOOK(type, name, label, moves_bytes, parameters, arguments)                                       \
    EXPORTED type name parameters;                                                                             \
    DECLARE_REAL(name)                                                                                         \
    type name parameters                                                                                       \
    {                                                                                                          \
        RECORDED_CALL(name, label, fd, NULL, moves_bytes, arguments);                                          \
    }

/* NOLINTBEGIN(bugprone-reserved-identifier,readability-redundant-declaration): the names are libc's */
FILE_HOOK(ssize_t, read, "read", true, (int fd, void *data, size_t size), (fd, data, size))
FILE_HOOK(ssize_t, __read_chk, "read", true, (int fd, void *data, size_t size, size_t room),
          (fd, data, size, room))
FILE_HOOK(ssize_t, write, "write", true, (int fd, const void *data, size_t size), (fd, data, size))
FILE_HOOK(ssize_t, pread, "pread", true, (int fd, void *data, size_t size, off_t at), (fd, data, size, at))
FILE_HOOK(ssize_t, pread64, "pread", true, (int fd, void *data, size_t size, off64_t at), (fd, data, size, at))
FILE_HOOK(ssize_t, __pread_chk, "pread", true, (int fd, void *data, size_t size, off_t at, size_t room),
          (fd, data, size, at, room))
FILE_HOOK(ssize_t, __pread64_chk, "pread", true, (int fd, void *data, size_t size, off64_t at, size_t room),
          (fd, data, size, at, room))
FILE_HOOK(ssize_t, pwrite, "pwrite", true, (int fd, const void *data, size_t size, off_t at),
          (fd, data, size, at))
FILE_HOOK(ssize_t, pwrite64, "pwrite", true, (int fd, const void *data, size_t size, off64_t at),
          (fd, data, size, at))
FILE_HOOK(ssize_t, readv, "readv", true, (int fd, const struct iovec *parts, int count), (fd, parts, count))
FILE_HOOK(ssize_t, writev, "writev", true, (int fd, const struct iovec *parts, int count), (fd, parts, count))
FILE_HOOK(ssize_t, preadv, "preadv", true, (int fd, const struct iovec *parts, int count, off_t at),
          (fd, parts, count, at))
FILE_HOOK(ssize_t, preadv64, "preadv", true, (int fd, const struct iovec *parts, int count, off64_t at),
          (fd, parts, count, at))
FILE_HOOK(ssize_t, pwritev, "pwritev", true, (int fd, const struct iovec *parts, int count, off_t at),
          (fd, parts, count, at))
FILE_HOOK(ssize_t, pwritev64, "pwritev", true, (int fd, const struct iovec *parts, int count, off64_t at),
          (fd, parts, count, at))
FILE_HOOK(int, fsync, "fsync", false, (int fd), (fd))
FILE_HOOK(int, fdatasync, "fdatasync", false, (int fd), (fd))
FILE_HOOK(int, close, "close", false, (int fd), (fd))

/* The mode is there only for some flags. */
#define OPEN_HOOK(name, parameters, arguments)                                                                 \
    EXPORTED int name parameters;                                                                              \
    DECLARE_REAL(name)                                                                                         \
    int name parameters                                                                                        \
    {                                                                                                          \
        va_list rest;                                                                                          \
        va_start(rest, flags);                                                                                 \
        mode_t mode = flags & O_CREAT || (flags & O_TMPFILE) == O_TMPFILE ? va_arg(rest, mode_t) : 0;          \
        va_end(rest);                                                                                          \
        RECORDED_CALL(name, "open", -1, path, false, arguments);                                               \
    }

OPEN_HOOK(open, (const char *path, int flags, ...), (path, flags, mode))
OPEN_HOOK(open64, (const char *path, int flags, ...), (path, flags, mode))
OPEN_HOOK(openat, (int folder, const char *path, int flags, ...), (folder, path, flags, mode))
OPEN_HOOK(openat64, (int folder, const char *path, int flags, ...), (folder, path, flags, mode))
/* NOLINTEND(bugprone-reserved-identifier,readability-redundant-declaration) */
