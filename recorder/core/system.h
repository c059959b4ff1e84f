/* What recording needs to know of this machine and process. None of it allocates, or goes through our own hooks
 * on I/O. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/uio.h>

#define SYSTEM_NAME_BYTES 128

/* A private file, closed on exec, with a number above those that programs expect to get next; -1 on failure. */
int system_open(const char *path, int flags);

/* As pwritev. */
long system_write_at(int fd, const struct iovec *parts, int count, uint64_t offset);

/* Zeroed memory that costs nothing until it is touched; NULL on failure. */
void *system_reserve(size_t size);
void system_release(void *memory, size_t size);

bool system_trusts_cycles(void);
int64_t system_epoch_offset_ns(void);

/* Processes with the same `clock` read the same CLOCK_MONOTONIC_RAW. */
void system_name_host(char host[SYSTEM_NAME_BYTES], char clock[SYSTEM_NAME_BYTES]);

/* Whether its main thread runs. A zombie has ended too; in a container, nothing may ever reap it. */
bool system_is_running(uint32_t pid, long *thread_count);

/* From the variables of the usual launchers; -1 if there are none. */
int64_t system_rank(void);

/* The same, of MPI's launchers and srun alone. */
int64_t system_rank_count(void);
