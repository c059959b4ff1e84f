/* The reading side of the pool: copies what programs publish into a .recording file. It runs in `gpuline
 * record`, or with no launcher on a thread of the recorded program, so it too uses libc alone. */
#pragma once
#include <sys/stat.h>

#include "core/pool.h"
#include "core/records.h"

#define DRAIN_IDLE_MS 20
#define DRAIN_BUSY_MS 1

struct drain {
    int file_fd;
    const char *path; /* if set, the file is opened again should the program close or replace its descriptor */
    struct stat file;
    uint64_t file_size;
    int write_failure; /* an errno; what comes after it is lost */
    uint64_t unwritten;

    struct pool *pool;
    /* Our own copies, since a program that runs wild can write all over the pool. */
    size_t chunk_count;
    bool counts_cycles;
    int64_t window_ns;
    struct drained_chunk *chunks;
    struct ready_chunk *ready;
    size_t ready_count;
    uint64_t dropped, passes;
    uint64_t snapshot_ns;    /* of the one that the latest pass took, or 0 */
    uint64_t overwritten_ns; /* the latest events that the ring gave up for lack of room */
};

/* Sets up a pool in zeroed memory of pool_size(chunk_count), and starts the file, which stays the caller's.
 * False, with errno set, if that fails. Call drain_close afterwards in any case. */
bool drain_open(struct drain *drain, struct pool *pool, size_t chunk_count,
                const struct recording_choices *choices, int file_fd);
void drain_close(struct drain *drain);

/* Stores all that has been published; a flight recorder does so only when a snapshot is due. True if the pool
 * is filling fast, so that the next pass should come after DRAIN_BUSY_MS. */
bool drain_pass(struct drain *drain);

void drain_note(struct drain *drain, const char *code, uint64_t count, const char *message);

/* A note that is kept only if no device work is recorded. */
void drain_hint(struct drain *drain, const char *code, const char *message);
void drain_property(struct drain *drain, const char *key, const char *value);

/* A last pass, the notes on what was lost, and the mark of a complete recording. */
void drain_finish(struct drain *drain);
