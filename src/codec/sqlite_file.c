#include "codec/sqlite_file.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/memory.h"

#define VFS_NAME "gpuline-descriptor"

struct file {
    sqlite3_file base;
    int fd;
    bool writable;
};

static sqlite3_vfs vfs, *usual;

static int close_file(sqlite3_file *file)
{
    (void)file;
    return SQLITE_OK;
}

static int read_file(sqlite3_file *file, void *to, int size, sqlite3_int64 offset)
{
    ssize_t got = pread(((struct file *)file)->fd, to, (size_t)size, offset);
    if (got < 0)
        return SQLITE_IOERR_READ;
    memset((char *)to + got, 0, (size_t)(size - got));
    return got == size ? SQLITE_OK : SQLITE_IOERR_SHORT_READ;
}

static int write_file(sqlite3_file *file, const void *from, int size, sqlite3_int64 offset)
{
    ssize_t written = pwrite(((struct file *)file)->fd, from, (size_t)size, offset);
    return written == size ? SQLITE_OK : written >= 0 || errno == ENOSPC ? SQLITE_FULL : SQLITE_IOERR_WRITE;
}

static int truncate_file(sqlite3_file *file, sqlite3_int64 size)
{
    return ftruncate(((struct file *)file)->fd, size) == 0 ? SQLITE_OK : SQLITE_IOERR_TRUNCATE;
}

static int tell_size(sqlite3_file *file, sqlite3_int64 *size)
{
    struct stat status = {0};
    int result = fstat(((struct file *)file)->fd, &status) == 0 ? SQLITE_OK : SQLITE_IOERR_FSTAT;
    *size = status.st_size;
    return result;
}

static int do_nothing(sqlite3_file *file, int level)
{
    (void)level;
    return close_file(file);
}

static int control(sqlite3_file *file, int operation, void *argument)
{
    (void)file, (void)operation, (void)argument;
    return SQLITE_NOTFOUND;
}

static int characteristics(sqlite3_file *file)
{
    return ((struct file *)file)->writable ? 0 : SQLITE_IOCAP_IMMUTABLE;
}

/* SQLite's own temporary files, for sorting, have no name. */
static int open_file(sqlite3_vfs *self, const char *name, sqlite3_file *file, int flags, int *granted)
{
    static const sqlite3_io_methods methods = {1,
                                               .xClose = close_file,
                                               .xRead = read_file,
                                               .xWrite = write_file,
                                               .xTruncate = truncate_file,
                                               .xSync = do_nothing,
                                               .xFileSize = tell_size,
                                               .xLock = do_nothing,
                                               .xUnlock = do_nothing,
                                               .xFileControl = control,
                                               .xDeviceCharacteristics = characteristics};
    (void)self;
    if (!name)
        return usual->xOpen(usual, name, file, flags, granted);
    if (!(flags & SQLITE_OPEN_MAIN_DB))
        return SQLITE_CANTOPEN;
    *(struct file *)file =
        (struct file){{&methods}, (int)strtol(name, NULL, 10), flags & SQLITE_OPEN_READWRITE};
    if (granted)
        *granted = flags;
    return SQLITE_OK;
}

static int keep_name(sqlite3_vfs *self, const char *name, int size, char *full)
{
    (void)self;
    snprintf(full, (size_t)size, "%s", name);
    return SQLITE_OK;
}

static int find_nothing(sqlite3_vfs *self, const char *name, int flags, int *exists)
{
    (void)self, (void)name, (void)flags;
    *exists = 0;
    return SQLITE_OK;
}

static int delete_nothing(sqlite3_vfs *self, const char *name, int sync)
{
    return find_nothing(self, name, 0, &sync);
}

static void register_vfs(void)
{
    if (sqlite3_initialize() != SQLITE_OK)
        memory_exhausted();
    usual = sqlite3_vfs_find(NULL);
    vfs = *usual;
    vfs.zName = VFS_NAME;
    vfs.szOsFile += (int)sizeof(struct file);
    vfs.xOpen = open_file;
    vfs.xAccess = find_nothing;
    vfs.xDelete = delete_nothing;
    vfs.xFullPathname = keep_name;
    sqlite3_vfs_register(&vfs, 0);
}

int sqlite_file_open(int fd, bool writable, sqlite3 **connection)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, register_vfs);
    char name[16];
    snprintf(name, sizeof name, "%d", fd);
    return sqlite3_open_v2(name, connection,
                           (writable ? SQLITE_OPEN_READWRITE : SQLITE_OPEN_READONLY) | SQLITE_OPEN_NOMUTEX,
                           VFS_NAME);
}
