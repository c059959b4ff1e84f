/* The shared memory that programs record into. It outlives them: `gpuline record` owns it, and with no launcher
 * it is a file beside the recording.
 *
 *   struct pool | group | group | ...          a group is struct chunk[64], and then those chunks' bytes
 *
 * A thread claims a free chunk, appends records, and publishes `used` after each. The drain copies out what
 * is published, and frees a chunk once its thread has left it. No lock is shared, so a process may die at any
 * point.
 *
 * The user's --buffer bounds the chunks that wait for the drain. Those that are being written come on top of
 * it, so that no number of idle threads can starve a busy one. Writers take the lowest free chunk, so only the
 * start of a pool is ever touched, and only that part need be mapped or have room on disk. */
#pragma once
#include <fcntl.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#include "core/records.h"

/* "/proc/PID/fd/N:KEY": the launcher's descriptor of the pool, and the pool's key in hexadecimal. */
#define POOL_VARIABLE "GPULINE_POOL"
/* The abstract socket at which the launcher with that PID hands the pool to those who cannot open the path. */
#define POOL_SOCKET_FORMAT "gpuline-pool-%u"
/* Where to look for CUPTI if the program brings none: paths, separated by colons. */
#define CUPTI_VARIABLE "GPULINE_CUPTI"
/* The roctracer to use if the program brings none. */
#define ROCTRACER_VARIABLE "GPULINE_ROCTRACER"
/* Asks for call stacks, and for this many samples in each second of a thread's CPU time. */
#define STACKS_VARIABLE "GPULINE_STACKS"
#define SAMPLE_RATE_MAX 10000
#define POOL_MAGIC UINT64_C(0x334c4f4f504c5047) /* changes with the layout */
#define CHUNK_BYTES ((size_t)32 << 10)
#define GROUP_CHUNKS 64
/* For the threads and processes that record at one time. */
#define CHUNKS_FOR_WRITERS 65536
#define CAPTURE_NAME_MAX 256
#define PATTERNS_MAX_BYTES 1024
/* Added to the name of a recording, for its pool. */
#define POOL_SUFFIX ".pool"
#define WINDOW_CUT_MESSAGE "the buffer could not hold all of the time before a snapshot; raise its size"

enum chunk_state {
    CHUNK_FREE,
    CHUNK_CLAIMED, /* its other fields are being filled in */
    CHUNK_OPEN,
    CHUNK_LEFT,
};

/* One cache line each, so that threads do not share any. */
struct chunk {
    _Alignas(64) _Atomic uint32_t state;
    _Atomic uint32_t used;
    uint32_t pid, process, tid;
    bool holds_definitions;
    bool has_life_lock; /* its process holds the lock of pool_life_lock for as long as it can write */
    uint64_t sequence;  /* the order of claiming */
};

enum capture_trigger {
    CAPTURE_ALWAYS,
    CAPTURE_BY_RANGE,    /* inside regions or ranges named capture_name */
    CAPTURE_BY_PROFILER, /* between cudaProfilerStart and cudaProfilerStop */
};

/* What the user chose, by flags or by GPULINE_CONFIG. */
struct recording_choices {
    uint32_t sources; /* bits by enum source_id */
    bool waits_when_full;
    bool expects_openmp; /* so it is worth a note if the runtime has no way in */
    uint8_t trigger;
    char capture_name[CAPTURE_NAME_MAX];
    /* Patterns of names as the shell has them, joined by commas; empty for no filter. */
    char included[PATTERNS_MAX_BYTES], excluded[PATTERNS_MAX_BYTES];
    int64_t window_ns;                /* if not 0, only this much before each snapshot is kept */
    char slow_name[CAPTURE_NAME_MAX]; /* a region that asks for a snapshot when it outlasts slow_ns */
    int64_t slow_ns;
};

struct clock_pair {
    uint64_t ticks, ns;
};

/* A pool that was left on disk is part of a stored recording, so a change here needs a new POOL_MAGIC, and
 * import/recording/left_pool.c must go on reading the old one. */
struct pool {
    uint64_t magic;
    uint64_t key; /* tells this run's pool from another that is found at the same path */
    uint32_t chunk_limit;
    uint32_t waiting_limit;
    bool counts_cycles; /* ticks are the processor's counter; else they are nanoseconds */
    struct recording_choices choices;
    _Atomic uint32_t paused;      /* by the schedule, and for good when the drain is done */
    _Atomic uint32_t is_finished; /* the drain will make no more passes */
    _Atomic uint32_t triggers_fired;

    _Alignas(64) _Atomic uint64_t snapshot_ns; /* when one was asked for; 0 once it is saved */
    /* The drain's last two readings, for a pool that is left behind. It writes them in turn. */
    struct clock_pair readings[2];
    _Atomic uint32_t latest_reading;
    _Atomic uint32_t passes;     /* that the drain has finished */
    _Atomic uint32_t wants_reap; /* a writer found no chunk, so the drain should look for those of the dead */
    _Atomic uint64_t overwritten_ns; /* the latest events that a flight recorder gave up for lack of room */

    _Alignas(64) _Atomic int32_t waiting; /* chunks that are CHUNK_LEFT */
    _Atomic uint32_t chunks_touched;      /* none at or past this has ever been claimed */
    _Atomic uint32_t next_id;
    _Atomic uint64_t next_sequence;
    _Atomic uint64_t losses[LOSS_CAUSES_MAX];
    char unmapped_by[64]; /* a process that had no memory to map the pool; it writes this through the file */
    sem_t wake;           /* the launcher's drain sleeps on it */
};

struct chunk_group {
    struct chunk chunks[GROUP_CHUNKS];
    char bytes[GROUP_CHUNKS][CHUNK_BYTES];
};

#define POOL_HEADER_BYTES 4096
_Static_assert(sizeof(struct pool) <= POOL_HEADER_BYTES, "the groups start after the header");

static inline size_t pool_group_offset(size_t group)
{
    return POOL_HEADER_BYTES + group * sizeof(struct chunk_group);
}

static inline size_t pool_chunk_offset(size_t index)
{
    return pool_group_offset(index / GROUP_CHUNKS) + index % GROUP_CHUNKS * sizeof(struct chunk);
}

static inline size_t pool_bytes_offset(size_t index)
{
    return pool_group_offset(index / GROUP_CHUNKS) + offsetof(struct chunk_group, bytes) +
           index % GROUP_CHUNKS * CHUNK_BYTES;
}

/* Of a pool with one chunk or more. */
static inline size_t pool_size(size_t chunk_count)
{
    return pool_bytes_offset(chunk_count - 1) + CHUNK_BYTES;
}

/* A process locks the byte of the pool's file that its id names. The kernel releases the lock when the process
 * exits or execs, which the drain can test. A pid could not tell it that: it means another process in another
 * namespace, and it outlives both an exec and, as a zombie, an exit. */
static inline struct flock pool_life_lock(uint32_t process)
{
    return (struct flock){.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = process, .l_len = 1};
}

/* The recording's clock. It is never slewed, so it is a straight line in the processor's counter. */
static inline uint64_t clock_now_ns(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC_RAW, &now);
    return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

/* Safe in a signal handler. Of two requests before the drain's next pass, the earlier covers both. */
static inline void pool_ask_for_snapshot(struct pool *pool)
{
    atomic_compare_exchange_strong(&pool->snapshot_ns, &(uint64_t){0}, clock_now_ns());
}

/* CYCLE_CLOCK_SOURCE is the kernel's name for the counter; it is used only where the kernel trusts it too. */
#if defined(__x86_64__)
#define CYCLE_CLOCK_SOURCE "tsc"
static inline uint64_t clock_cycles(void)
{
    return __builtin_ia32_rdtsc();
}
#elif defined(__aarch64__)
#define CYCLE_CLOCK_SOURCE "arch_sys_counter"
static inline uint64_t clock_cycles(void)
{
    uint64_t cycles;
    __asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(cycles));
    return cycles;
}
#else
#define CYCLE_CLOCK_SOURCE "none"
static inline uint64_t clock_cycles(void)
{
    return clock_now_ns();
}
#endif
