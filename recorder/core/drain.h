/* The reading side of the pool: copies what programs publish into a .recording file. It runs in `gpuline
 * record`, or with no launcher on a thread of the recorded program, so it too uses libc alone. */
#pragma once
#include "core/pool_view.h"
#include "core/records.h"
#include "core/system.h"

#define DRAIN_IDLE_MS 20
#define DRAIN_BUSY_MS 1

struct drain {
    struct held_file file;
    uint64_t file_size;
    int write_failure; /* an errno; what comes after it is lost */
    uint64_t unwritten;

    struct pool_view *view;
    struct pool *pool;
    int pool_fd;
    /* Our own copies, since a program that runs wild can write all over the pool. */
    uint32_t chunk_limit, waiting_limit;
    bool counts_cycles;
    int64_t window_ns;
    struct drained_chunk *chunks;
    struct ready_chunk *ready;
    size_t ready_count;
    uint64_t passes;
    bool is_paused, has_captured;
    uint32_t open_count, open_after_reap; /* chunks that writers hold */
    struct losses_record losses;          /* as last stored */
    uint64_t snapshot_ns;                 /* of the one that the latest pass took, or 0 */
    uint64_t storing_until_ns;            /* a flight recorder goes on storing for a while after a snapshot */
};

struct drain_setup {
    struct pool_view *view; /* of zeroed memory */
    uint32_t waiting_limit;
    const struct recording_choices *choices;
    int file_fd;           /* stays the caller's */
    const char *file_path; /* if set, the file is opened again should the program close or replace file_fd */
    int pool_fd;           /* for testing life locks; -1 if no other process writes to the pool */
};

/* Sets up the pool and starts the file. False, with errno set, if that fails. Call drain_close afterwards in
 * any case. */
bool drain_open(struct drain *drain, const struct drain_setup *setup);
void drain_close(struct drain *drain);

/* Stores all that has been published; a flight recorder does so only when a snapshot is due. True if the pool
 * is filling fast, so that the next pass should come after DRAIN_BUSY_MS. */
bool drain_pass(struct drain *drain);

void drain_note(struct drain *drain, const char *code, uint64_t count, const char *message);

/* A note that is kept only if no device work is recorded. */
void drain_hint(struct drain *drain, const char *code, const char *message);
void drain_property(struct drain *drain, const char *key, const char *value);

/* Pauses all who write to the pool, or lets them go on, and stores when. The first call must come before any of
 * them has the pool. */
void drain_set_capture(struct drain *drain, bool is_on);

/* How many processes can still write to the pool, of those that hold a life lock. */
uint32_t drain_count_writers(struct drain *drain);

/* A last pass, the notes on what was lost, and the mark of a complete recording. */
void drain_finish(struct drain *drain);
