#include "core/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "core/pool.h"

#define HIGH_DESCRIPTOR 200
/* In /proc/PID/stat, counting from the state. */
#define THREAD_COUNT_FIELD 17

int system_open(const char *path, int flags)
{
    int fd = (int)syscall(SYS_openat, AT_FDCWD, path, flags | O_CLOEXEC | O_NOCTTY, 0600);
    int high = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, HIGH_DESCRIPTOR);
    if (high < 0)
        return fd;
    syscall(SYS_close, fd);
    return high;
}

long system_write_at(int fd, const struct iovec *parts, int count, uint64_t offset)
{
    return syscall(SYS_pwritev, fd, parts, count, offset, 0);
}

void *system_reserve(size_t size)
{
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void system_release(void *memory, size_t size)
{
    if (memory)
        munmap(memory, size);
}

/* Its first line, or an empty one. */
static void read_line(const char *path, char *line, size_t size)
{
    int fd = system_open(path, O_RDONLY);
    long got = fd < 0 ? 0 : syscall(SYS_read, fd, line, size - 1);
    line[got > 0 ? got : 0] = '\0';
    line[strcspn(line, "\n")] = '\0';
    if (fd >= 0)
        syscall(SYS_close, fd);
}

bool system_trusts_cycles(void)
{
    char name[32];
    read_line("/sys/devices/system/clocksource/clocksource0/current_clocksource", name, sizeof name);
    return strcmp(name, CYCLE_CLOCK_SOURCE) == 0;
}

int64_t system_epoch_offset_ns(void)
{
    struct timespec now;
    uint64_t raw_ns = clock_now_ns();
    clock_gettime(CLOCK_REALTIME, &now);
    return (int64_t)now.tv_sec * 1000000000 + now.tv_nsec - (int64_t)raw_ns;
}

void system_name_host(char host[SYSTEM_NAME_BYTES], char clock[SYSTEM_NAME_BYTES])
{
    char boot[48], time_space[48] = "";
    memset(host, 0, SYSTEM_NAME_BYTES);
    gethostname(host, SYSTEM_NAME_BYTES - 1);
    read_line("/proc/sys/kernel/random/boot_id", boot, sizeof boot);
    if (readlink("/proc/self/ns/time", time_space, sizeof time_space - 1) < 0)
        time_space[0] = '\0';
    snprintf(clock, SYSTEM_NAME_BYTES, "%s%s", boot, boot[0] ? time_space : "");
}

bool system_is_running(uint32_t pid, long *thread_count)
{
    char path[32], line[512];
    snprintf(path, sizeof path, "/proc/%u/stat", pid);
    read_line(path, line, sizeof line);
    const char *name_end = strrchr(line, ')'), *field = name_end && name_end[1] ? name_end + 1 : NULL;
    bool runs = field && field[1] != 'Z';
    for (int i = 0; field && i < THREAD_COUNT_FIELD; i++)
        field = strchr(field + 1, ' ');
    if (thread_count)
        *thread_count = field ? strtol(field, NULL, 10) : 0;
    return runs;
}

static int64_t first_number_in(const char *const *variables)
{
    for (; *variables; variables++) {
        const char *value = getenv(*variables);
        if (value && *value >= '0' && *value <= '9')
            return strtol(value, NULL, 10);
    }
    return -1;
}

int64_t system_rank(void)
{
    return first_number_in(
        (const char *[]){"RANK", "OMPI_COMM_WORLD_RANK", "PMIX_RANK", "PMI_RANK", "SLURM_PROCID", NULL});
}

int64_t system_rank_count(void)
{
    return first_number_in((const char *[]){"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS", NULL});
}
