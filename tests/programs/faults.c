/* Preloaded, it makes one call fail. FAULT is "alloc:N" or "write:N" for the Nth, or "full:N" for every write
 * to a file from the Nth on. FAULT_IN limits it to the program of that name. It says "fault" on descriptor 2 if
 * it struck. */
#include <dlfcn.h>
#include <errno.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* NOLINTBEGIN(bugprone-reserved-identifier): glibc's own names for its allocator */
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *memory, size_t size);
/* NOLINTEND(bugprone-reserved-identifier) */

static long target;
static _Atomic long calls;

/* Not a constructor, as the recorder's runs before ours would. */
static char fault_kind(void)
{
    static bool is_known;
    static char kind;
    if (is_known || !environ)
        return kind;
    const char *fault = getenv("FAULT"), *program = getenv("FAULT_IN");
    if (fault && strchr(fault, ':') && (!program || strcmp(program, program_invocation_short_name) == 0)) {
        target = strtol(strchr(fault, ':') + 1, NULL, 10);
        kind = fault[0];
    }
    is_known = true;
    return kind;
}

static bool strikes(int cause)
{
    long number = ++calls;
    if (number == target)
        syscall(SYS_write, STDERR_FILENO, "fault\n", strlen("fault\n"));
    if (number != target && (fault_kind() != 'f' || number < target))
        return false;
    errno = cause;
    return true;
}

void *malloc(size_t size)
{
    return fault_kind() == 'a' && strikes(ENOMEM) ? NULL : __libc_malloc(size);
}

void *calloc(size_t count, size_t size)
{
    return fault_kind() == 'a' && strikes(ENOMEM) ? NULL : __libc_calloc(count, size);
}

void *realloc(void *memory, size_t size)
{
    return fault_kind() == 'a' && strikes(ENOMEM) ? NULL : __libc_realloc(memory, size);
}

static bool write_fails(int fd)
{
    struct stat status;
    return (fault_kind() == 'w' || fault_kind() == 'f') && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) &&
           strikes(fault_kind() == 'f' ? ENOSPC : EIO);
}

ssize_t write(int fd, const void *data, size_t size)
{
    return write_fails(fd) ? -1 : syscall(SYS_write, fd, data, size);
}

ssize_t pwrite(int fd, const void *data, size_t size, off_t offset)
{
    return write_fails(fd) ? -1 : syscall(SYS_pwrite64, fd, data, size, offset);
}

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t offset)
{
    return pwrite(fd, data, size, offset);
}

int fsync(int fd)
{
    return write_fails(fd) ? -1 : (int)syscall(SYS_fsync, fd);
}

/* The recorder takes its memory by mmap, and writes by syscall. */
void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
    return fault_kind() == 'a' && strikes(ENOMEM) ? MAP_FAILED
                                                  : mmap64(address, size, protection, flags, fd, offset);
}

long syscall(long number, ...)
{
    static long (*next)(long, ...);
    long words[6];
    va_list arguments;
    va_start(arguments, number);
    for (int i = 0; i < 6; i++)
        words[i] = va_arg(arguments, long);
    va_end(arguments);
    next = next ? next : (long (*)(long, ...))dlsym(RTLD_NEXT, "syscall");
    if (number == SYS_pwritev && write_fails((int)words[0]))
        return -1;
    return next(number, words[0], words[1], words[2], words[3], words[4], words[5]);
}
