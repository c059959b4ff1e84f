#include "core/drain.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "core/system.h"

#define CLOCK_READING_TRIES 5
/* Two readings this far apart give the counter's rate to a program that is killed at once. */
#define FIRST_READINGS_APART_NS 100000
#define PASSES_BETWEEN_REAPS 25
#define PASSES_BETWEEN_READINGS 500
#define FRAMES_PER_WRITE 32
#define BUSY_CHUNKS 16
#define TEXT_MAX_BYTES 4096

struct drained_chunk {
    uint32_t bytes;
    uint64_t left_ns; /* when a flight recorder first found it left */
};

struct ready_chunk {
    uint32_t index, used;
    bool is_left, holds_definitions;
    uint64_t sequence;
};

/* A program that is replacing all of its descriptors may take each new one too, for a while. */
#define REOPENINGS_MAX 1000

static bool file_is_ours(struct drain *drain)
{
    struct stat now;
    for (int tries = 0; tries < REOPENINGS_MAX; tries++) {
        if (!drain->path || (fstat(drain->file_fd, &now) == 0 && now.st_dev == drain->file.st_dev &&
                             now.st_ino == drain->file.st_ino))
            return true;
        drain->file_fd = system_open(drain->path, O_WRONLY);
        if (drain->file_fd < 0)
            break;
    }
    return false;
}

/* All or nothing, so that what is lost can be counted. */
static bool write_parts(struct drain *drain, struct iovec *parts, int count)
{
    uint64_t at = drain->file_size;
    if (!drain->write_failure && !file_is_ours(drain))
        drain->write_failure = EBADF;
    while (count && !drain->write_failure) {
        ssize_t written = system_write_at(drain->file_fd, parts, count, at);
        int cause = errno, fd = drain->file_fd;
        if (file_is_ours(drain) && drain->file_fd != fd)
            continue;
        if (written <= 0 && cause != EINTR) {
            drain->write_failure = written ? cause : ENOSPC;
            if (ftruncate(drain->file_fd, (off_t)drain->file_size) != 0)
                break;
        }
        for (at += written > 0 ? (uint64_t)written : 0; count && written >= (ssize_t)parts->iov_len; count--)
            written -= (ssize_t)parts++->iov_len;
        if (count && written > 0)
            *parts = (struct iovec){(char *)parts->iov_base + written, parts->iov_len - (size_t)written};
    }
    drain->file_size = drain->write_failure ? drain->file_size : at;
    return !drain->write_failure;
}

static void put_record(struct drain *drain, const void *record, size_t size)
{
    struct frame_header header = {FRAME_MAGIC, (uint32_t)size, 0, 0};
    write_parts(drain, (struct iovec[]){{&header, sizeof header}, {(void *)record, size}}, 2);
}

static void put_text(struct drain *drain, enum record_type type, int64_t number, const char *first,
                     const char *second)
{
    struct {
        struct text_record head;
        char text[TEXT_MAX_BYTES];
    } record = {{{(uint16_t)type, 0, 0}, number, 0}, ""};
    snprintf(record.text, sizeof record.text, "%s\n%s", first, second);
    record.head.size = strlen(record.text);
    record.head.head.words = (uint16_t)((sizeof record.head + record.head.size + 7) / 8);
    put_record(drain, &record, (size_t)record.head.head.words * 8);
}

void drain_note(struct drain *drain, const char *code, uint64_t count, const char *message)
{
    if (count)
        put_text(drain, RECORD_NOTE, (int64_t)count, code, message);
}

void drain_hint(struct drain *drain, const char *code, const char *message)
{
    put_text(drain, RECORD_HINT, 1, code, message);
}

void drain_property(struct drain *drain, const char *key, const char *value)
{
    put_text(drain, RECORD_PROPERTY, 0, key, value);
}

/* Pairs the counter with the clock, taking the quickest of a few tries. */
static struct clock_pair read_clocks(struct drain *drain)
{
    struct clock_pair best = {0};
    uint64_t narrowest = UINT64_MAX;
    for (int i = 0; i < CLOCK_READING_TRIES; i++) {
        uint64_t before = clock_now_ns(), cycles = clock_cycles(), after = clock_now_ns();
        if (after - before < narrowest) {
            narrowest = after - before;
            best.ns = before + narrowest / 2;
            best.ticks = drain->counts_cycles ? cycles : best.ns;
        }
    }
    uint32_t slot = !drain->pool->latest_reading;
    drain->pool->readings[slot] = best;
    drain->pool->latest_reading = slot;
    return best;
}

static void put_clock(struct drain *drain, enum record_type type, struct clock_pair pair)
{
    struct clock_record record = {{(uint16_t)type, sizeof record / 8, 0}, pair.ticks, pair.ns, pair.ns, 0};
    put_record(drain, &record, sizeof record);
}

static void start_file(struct drain *drain)
{
    struct clock_pair first = read_clocks(drain);
    struct recording_header header = {.version = RECORDING_VERSION,
                                      .epoch_offset_ns = system_epoch_offset_ns()};
    memcpy(header.magic, RECORDING_MAGIC, sizeof header.magic);
    write_parts(drain, &(struct iovec){&header, sizeof header}, 1);
    char host[SYSTEM_NAME_BYTES], clock[SYSTEM_NAME_BYTES];
    system_name_host(host, clock);
    put_text(drain, RECORD_HOST, 0, host, clock);
    put_clock(drain, RECORD_TICKS, first);
    while (clock_now_ns() - first.ns < FIRST_READINGS_APART_NS)
        continue;
    put_clock(drain, RECORD_TICKS, read_clocks(drain));
}

bool drain_open(struct drain *drain, struct pool *pool, size_t chunk_count,
                const struct recording_choices *choices, int file_fd)
{
    *drain = (struct drain){.file_fd = file_fd,
                            .pool = pool,
                            .chunk_count = chunk_count,
                            .counts_cycles = system_trusts_cycles(),
                            .window_ns = choices->window_ns};
    /* Not from malloc, which a signal handler that records first may have interrupted. */
    drain->chunks = system_reserve(chunk_count * sizeof *drain->chunks);
    drain->ready = system_reserve(chunk_count * sizeof *drain->ready);
    if (!drain->chunks || !drain->ready || fstat(file_fd, &drain->file) != 0)
        return false;
    pool->magic = POOL_MAGIC;
    pool->chunk_count = (uint32_t)chunk_count;
    pool->free_count = (int32_t)chunk_count;
    pool->drainer_pid = (uint32_t)getpid();
    pool->counts_cycles = drain->counts_cycles;
    pool->choices = *choices;
    pool->next_id = 1;
    start_file(drain);
    errno = drain->write_failure;
    return !drain->write_failure;
}

void drain_close(struct drain *drain)
{
    system_release(drain->chunks, drain->chunk_count * sizeof *drain->chunks);
    system_release(drain->ready, drain->chunk_count * sizeof *drain->ready);
}

static bool is_gone(uint32_t pid)
{
    return kill((pid_t)pid, 0) != 0 && errno == ESRCH;
}

static void find_ready(struct drain *drain, bool definitions, bool reap)
{
    /* A chunk claimed during this scan waits for the next: its writer's previous one may have been passed
     * while still open, and the rest of that must be stored first. */
    uint64_t claimed_before = drain->pool->next_sequence;
    uint32_t touched = drain->pool->chunks_touched;
    for (uint32_t i = 0; i < touched && i < drain->chunk_count && drain->ready_count < drain->chunk_count;
         i++) {
        struct chunk *chunk = &drain->pool->chunks[i];
        uint32_t state = atomic_load_explicit(&chunk->state, memory_order_acquire);
        if ((state != CHUNK_OPEN && state != CHUNK_LEFT) || chunk->holds_definitions != definitions ||
            chunk->sequence >= claimed_before)
            continue;
        /* Whether it is left is settled before `used` is read, so that no last record is missed. */
        bool is_left = state == CHUNK_LEFT || (reap && is_gone(chunk->pid));
        uint32_t used = atomic_load_explicit(&chunk->used, memory_order_acquire);
        used = used < CHUNK_BYTES ? used : CHUNK_BYTES;
        if (is_left || used > drain->chunks[i].bytes)
            drain->ready[drain->ready_count++] =
                (struct ready_chunk){i, used, is_left, definitions, chunk->sequence};
    }
}

static int compare_ready(const void *left, const void *right)
{
    const struct ready_chunk *a = left, *b = right;
    return a->holds_definitions != b->holds_definitions
               ? b->holds_definitions - a->holds_definitions
               : (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static void free_chunk(struct drain *drain, uint32_t index)
{
    drain->chunks[index] = (struct drained_chunk){0};
    atomic_store(&drain->pool->chunks[index].used, 0);
    atomic_store(&drain->pool->chunks[index].state, CHUNK_FREE);
    atomic_fetch_add(&drain->pool->free_count, 1);
}

static struct iovec undrained_part(const struct drain *drain, const struct ready_chunk *ready)
{
    size_t from =
        drain->chunks[ready->index].bytes < ready->used ? drain->chunks[ready->index].bytes : ready->used;
    char *bytes = (char *)drain->pool + pool_data_offset(drain->chunk_count) + ready->index * CHUNK_BYTES;
    return (struct iovec){bytes + from, ready->used - from};
}

static void count_unwritten(struct drain *drain, struct iovec part)
{
    struct entry entry;
    const char *at = part.iov_base, *end = at + part.iov_len;
    for (size_t size; (size = entry_read(at, (size_t)(end - at), &entry)); at += size) {
        struct record_head head = {0};
        if (entry.code == ENTRY_RECORD)
            memcpy(&head, at + size - entry.record_size, sizeof head);
        drain->unwritten += (entry.code >= ENTRY_BEGIN && entry.code < ENTRY_END) || head.type == RECORD_SPAN ||
                            head.type == RECORD_BEGIN || head.type == RECORD_COUNTER;
    }
}

/* A chunk is freed only once the file has it, so at every moment one of the two holds each event. */
static void copy_out(struct drain *drain, const struct ready_chunk *ready, size_t count)
{
    struct chunk_frame_header headers[FRAMES_PER_WRITE];
    struct iovec parts[2 * FRAMES_PER_WRITE];
    int part_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct chunk *chunk = &drain->pool->chunks[ready[i].index];
        struct iovec part = undrained_part(drain, &ready[i]);
        headers[i] =
            (struct chunk_frame_header){{CHUNK_FRAME_MAGIC, (uint32_t)part.iov_len, chunk->process, chunk->tid},
                                        ready[i].sequence,
                                        ready[i].used - (uint32_t)part.iov_len,
                                        ready[i].holds_definitions};
        if (part.iov_len) {
            parts[part_count++] = (struct iovec){&headers[i], sizeof *headers};
            parts[part_count++] = part;
        }
    }
    bool written = write_parts(drain, parts, part_count);
    for (size_t i = 0; i < count; i++) {
        if (!written)
            count_unwritten(drain, undrained_part(drain, &ready[i]));
        drain->chunks[ready[i].index].bytes = ready[i].used;
        if (ready[i].is_left)
            free_chunk(drain, ready[i].index);
    }
    uint32_t unwritten = drain->unwritten < UINT32_MAX ? (uint32_t)drain->unwritten : UINT32_MAX;
    if (!written && file_is_ours(drain))
        system_write_at(drain->file_fd, &(struct iovec){&unwritten, sizeof unwritten}, 1,
                        offsetof(struct recording_header, unwritten));
}

/* The pool is the flight recorder's ring: full chunks stay in it until they are too old, or room is short.
 * Returns how many are new to it. */
static size_t age_ring(struct drain *drain, const struct ready_chunk *events, size_t count, uint64_t now_ns)
{
    size_t fresh = 0;
    for (const struct ready_chunk *ready = events; ready < events + count; ready++) {
        struct drained_chunk *chunk = &drain->chunks[ready->index];
        if (!ready->is_left)
            continue;
        fresh += chunk->left_ns == 0;
        chunk->left_ns = chunk->left_ns ? chunk->left_ns : now_ns;
        if (now_ns - chunk->left_ns <= (uint64_t)drain->window_ns) {
            if (drain->pool->free_count >= (int32_t)(CHUNKS_FOR_DEFINITIONS + drain->chunk_count / 4))
                continue;
            drain->overwritten_ns =
                chunk->left_ns > drain->overwritten_ns ? chunk->left_ns : drain->overwritten_ns;
        }
        free_chunk(drain, ready->index);
    }
    return fresh;
}

static void start_snapshot(struct drain *drain, uint64_t asked_ns)
{
    uint64_t from_ns = asked_ns > (uint64_t)drain->window_ns ? asked_ns - (uint64_t)drain->window_ns : 0;
    put_clock(drain, RECORD_WINDOW, (struct clock_pair){0, from_ns});
    drain_note(drain, "window-cut", drain->overwritten_ns > from_ns,
               "the buffer could not hold all of the time before a snapshot, so its oldest events were "
               "overwritten; raise its size");
}

bool drain_pass(struct drain *drain)
{
    /* Events are looked at first and stored last: all that they refer to was published before them, and so is
     * among the definitions found afterwards. The clock reading, too, is later than any of them. */
    uint64_t snapshot_ns = drain->window_ns ? atomic_exchange(&drain->pool->snapshot_ns, 0) : 0;
    drain->snapshot_ns = snapshot_ns;
    bool reap = ++drain->passes % PASSES_BETWEEN_REAPS == 0 ||
                drain->pool->free_count < (int32_t)drain->chunk_count / 4;
    drain->ready_count = 0;
    find_ready(drain, false, reap);
    size_t events = drain->ready_count, filled = 0;
    find_ready(drain, true, reap);
    qsort(drain->ready, drain->ready_count, sizeof *drain->ready, compare_ready);
    struct clock_pair now = read_clocks(drain);

    if (snapshot_ns) {
        start_snapshot(drain, snapshot_ns);
    } else if (drain->window_ns) {
        drain->ready_count -= events;
        filled = age_ring(drain, drain->ready + drain->ready_count, events, now.ns);
    }
    if (drain->ready_count || drain->passes % PASSES_BETWEEN_READINGS == 0)
        put_clock(drain, RECORD_TICKS, now);
    for (size_t i = 0; i < drain->ready_count; i++)
        filled += drain->ready[i].is_left;
    for (size_t i = 0; i < drain->ready_count; i += FRAMES_PER_WRITE)
        copy_out(drain, drain->ready + i,
                 drain->ready_count - i < FRAMES_PER_WRITE ? drain->ready_count - i : FRAMES_PER_WRITE);

    uint64_t dropped = drain->pool->dropped;
    drain_note(drain, "dropped", dropped - drain->dropped, DROPPED_MESSAGE);
    drain->dropped = dropped;
    return filled > BUSY_CHUNKS || filled > drain->chunk_count / 16;
}

void drain_finish(struct drain *drain)
{
    drain->pool->paused = true;
    pool_ask_for_snapshot(drain->pool);
    drain_pass(drain);
    put_clock(drain, RECORD_TICKS, read_clocks(drain));
    uint64_t still_running = 0;
    for (size_t i = 0; i < drain->chunk_count; i++) {
        const struct chunk *chunk = &drain->pool->chunks[i];
        still_running += chunk->state == CHUNK_OPEN && chunk->holds_definitions &&
                         chunk->pid != (uint32_t)getpid() && system_is_running(chunk->pid, NULL);
    }
    drain_note(
        drain, "still-running", still_running,
        "a process that the program started was still running when it ended; its later work is not recorded");
    put_record(drain, &(struct record_head){RECORD_FINISHED, 1, 0}, sizeof(struct record_head));
}
