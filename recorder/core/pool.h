/* The shared memory that programs record into. It outlives them: `gpuline record` owns it, and with no launcher
 * it is a file beside the recording.
 *
 *   struct pool | struct chunk[chunk_count] | the chunks' bytes
 *
 * A thread claims a free chunk, appends records, and publishes `used` after each. The drain copies out what
 * is published, and frees a chunk once its thread has left it. No lock is shared, so a process may die at any
 * point. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

#define POOL_VARIABLE "GPULINE_POOL"
/* Where to look for CUPTI if the program brings none: paths, separated by colons. */
#define CUPTI_VARIABLE "GPULINE_CUPTI"
/* The roctracer to use if the program brings none. */
#define ROCTRACER_VARIABLE "GPULINE_ROCTRACER"
#define POOL_MAGIC UINT64_C(0x324c4f4f504c5047) /* changes with the layout */
#define CHUNK_BYTES ((size_t)32 << 10)
/* Events leave this many chunks free, so that the definitions they depend on are never the ones dropped. */
#define CHUNKS_FOR_DEFINITIONS 16
/* Tells the launcher that the pool is filling. Any other process that has its pid by then ignores it. */
#define POOL_WAKE_SIGNAL SIGURG
#define CAPTURE_NAME_MAX 256
#define PATTERNS_MAX_BYTES 1024
/* Added to the name of a recording, for its pool. */
#define POOL_SUFFIX ".pool"
#define DROPPED_MESSAGE                                                                                        \
    "the recorder's buffer was full and events were dropped; raise --buffer, or use --no-drop"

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
    uint64_t sequence; /* the order of claiming */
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

struct pool {
    uint64_t magic;
    uint32_t chunk_count;
    uint32_t drainer_pid;
    bool counts_cycles; /* ticks are the processor's counter; else they are nanoseconds */
    struct recording_choices choices;
    _Atomic uint32_t paused; /* by --delay or --duration, and for good when the drain is done */
    _Atomic uint32_t triggers_fired;

    _Alignas(64) _Atomic uint64_t snapshot_ns; /* when one was asked for; 0 once it is saved */
    /* The drain's last two readings, for a pool that is left behind. It writes them in turn. */
    struct clock_pair readings[2];
    _Atomic uint32_t latest_reading;

    _Alignas(64) _Atomic int32_t free_count;
    _Atomic uint32_t chunks_touched; /* none at or past this has ever been claimed */
    _Atomic uint32_t next_id;
    _Atomic uint64_t next_sequence;
    _Atomic uint64_t dropped;
    struct chunk chunks[];
};

static inline size_t pool_data_offset(size_t chunk_count)
{
    size_t tables = sizeof(struct pool) + chunk_count * sizeof(struct chunk);
    return (tables + CHUNK_BYTES - 1) / CHUNK_BYTES * CHUNK_BYTES;
}

static inline size_t pool_size(size_t chunk_count)
{
    return pool_data_offset(chunk_count) + chunk_count * CHUNK_BYTES;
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
