#include "core/drain.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#define CLOCK_READING_TRIES 5
/* Two readings this far apart give the counter's rate to a program that is killed at once. */
#define FIRST_READINGS_APART_NS 100000
#define PASSES_BETWEEN_REAPS 25
/* A program that starts many short processes has them reaped sooner. */
#define NEW_CHUNKS_BETWEEN_REAPS 64
/* The readings tell those who watch a quiet program that time goes on. A flight recorder's file must stay
 * small. */
#define PASSES_BETWEEN_READINGS 25
#define RING_PASSES_BETWEEN_READINGS 500
#define FRAMES_PER_WRITE 32
#define BUSY_CHUNKS 16
#define TEXT_MAX_BYTES 4096
/* A snapshot may be asked for just as a pass begins, so the ring keeps a little more than the window. */
#define RING_SLACK_NS 50000000

struct drained_chunk {
    uint32_t bytes;
    uint64_t left_ns; /* when a flight recorder first found it left */
};

struct ready_chunk {
    struct chunk *chunk;
    char *bytes;
    uint32_t index, used;
    bool is_left, holds_definitions;
    uint64_t sequence;
};

/* All or nothing, so that what is lost can be counted. */
static bool write_parts(struct drain *drain, struct iovec *parts, int count)
{
    uint64_t at = drain->file_size;
    if (!drain->write_failure && !system_regain_file(&drain->file))
        drain->write_failure = EBADF;
    while (count && !drain->write_failure) {
        ssize_t written = system_write_at(drain->file.fd, parts, count, at);
        int cause = errno, fd = drain->file.fd;
        if (system_regain_file(&drain->file) && drain->file.fd != fd)
            continue;
        if (written <= 0 && cause != EINTR) {
            drain->write_failure = written ? cause : ENOSPC;
            if (ftruncate(drain->file.fd, (off_t)drain->file_size) != 0)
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

/* The stored pause is a little longer than the real one, so the trace never claims too much. */
void drain_set_capture(struct drain *drain, bool is_on)
{
    if (drain->is_paused == is_on) {
        uint64_t before_ns = drain->has_captured ? clock_now_ns() : 0;
        drain->pool->paused = drain->is_paused = !is_on;
        struct text_record record = {.head = {.type = RECORD_PAUSE, .words = sizeof record / 8, .id = !is_on},
                                     .number = (int64_t)(is_on ? clock_now_ns() : before_ns)};
        put_record(drain, &record, sizeof record);
    }
    drain->has_captured |= is_on;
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

static void put_ticks(struct drain *drain, struct clock_pair pair)
{
    struct clock_record record = {.head = {.type = RECORD_TICKS, .words = sizeof record / 8},
                                  .source = pair.ticks,
                                  .earliest = pair.ns,
                                  .latest = pair.ns};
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
    put_ticks(drain, first);
    while (clock_now_ns() - first.ns < FIRST_READINGS_APART_NS)
        continue;
    put_ticks(drain, read_clocks(drain));
}

bool drain_open(struct drain *drain, const struct drain_setup *setup)
{
    struct pool *pool = setup->view->pool;
    *drain = (struct drain){.view = setup->view,
                            .pool = pool,
                            .pool_fd = setup->pool_fd,
                            .chunk_limit = setup->view->chunk_limit,
                            .waiting_limit = setup->waiting_limit,
                            .counts_cycles = system_trusts_cycles(),
                            .window_ns = setup->choices->window_ns,
                            .losses.head = {.type = RECORD_LOSSES, .words = sizeof drain->losses / 8}};
    /* Not from malloc, which a signal handler that records first may have interrupted. */
    drain->chunks = system_reserve(drain->chunk_limit * sizeof *drain->chunks);
    drain->ready = system_reserve(drain->chunk_limit * sizeof *drain->ready);
    if (!drain->chunks || !drain->ready ||
        !system_hold_file(&drain->file, setup->file_fd, setup->file_path, O_WRONLY))
        return false;
    pool->magic = POOL_MAGIC;
    pool->chunk_limit = drain->chunk_limit;
    pool->waiting_limit = drain->waiting_limit;
    pool->counts_cycles = drain->counts_cycles;
    pool->choices = *setup->choices;
    pool->next_id = 1;
    sem_init(&pool->wake, true, 0);
    start_file(drain);
    errno = drain->write_failure;
    return !drain->write_failure;
}

void drain_close(struct drain *drain)
{
    system_release(drain->chunks, drain->chunk_limit * sizeof *drain->chunks);
    system_release(drain->ready, drain->chunk_limit * sizeof *drain->ready);
}

/* The chunks that have ever been claimed. A writer has mapped each, so the view has them. */
static uint32_t count_touched(const struct drain *drain)
{
    uint32_t touched = drain->pool->chunks_touched;
    return touched < drain->chunk_limit ? touched : drain->chunk_limit;
}

static struct chunk *chunk_at(const struct drain *drain, uint32_t index)
{
    return &pool_view_group(drain->view, index)->chunks[index % GROUP_CHUNKS];
}

static bool has_ended(const struct drain *drain, uint32_t process)
{
    struct flock lock = pool_life_lock(process);
    return fcntl(drain->pool_fd, F_OFD_GETLK, &lock) == 0 && lock.l_type == F_UNLCK;
}

/* Leaves chunks on behalf of the processes that ended, by exit, exec or a signal, while they held them. */
static void reap(struct drain *drain)
{
    uint32_t last_alive = 0; /* a process's chunks tend to be neighbours */
    drain->open_after_reap = 0;
    for (uint32_t i = 0, touched = count_touched(drain); i < touched; i++) {
        struct chunk *chunk = chunk_at(drain, i);
        uint32_t state = atomic_load_explicit(&chunk->state, memory_order_acquire);
        if (state != CHUNK_OPEN)
            continue;
        if (!chunk->has_life_lock || chunk->process == last_alive || !has_ended(drain, chunk->process)) {
            last_alive = chunk->process;
            drain->open_after_reap++;
        } else if (atomic_compare_exchange_strong(&chunk->state, &state, CHUNK_LEFT)) {
            atomic_fetch_add(&drain->pool->waiting, 1);
        }
    }
}

uint32_t drain_count_writers(struct drain *drain)
{
    uint32_t count = 0;
    for (uint32_t i = 0, touched = count_touched(drain); i < touched; i++) {
        const struct chunk *chunk = chunk_at(drain, i);
        count += chunk->state == CHUNK_OPEN && chunk->holds_definitions && chunk->has_life_lock &&
                 !has_ended(drain, chunk->process);
    }
    return count;
}

static void find_ready(struct drain *drain, bool definitions)
{
    /* A chunk claimed during this scan waits for the next: its writer's previous one may have been passed
     * while still open, and the rest of that must be stored first. */
    uint64_t claimed_before = drain->pool->next_sequence;
    uint32_t touched = count_touched(drain);
    for (uint32_t i = 0; i < touched && drain->ready_count < drain->chunk_limit; i++) {
        struct chunk_group *group = pool_view_group(drain->view, i);
        struct chunk *chunk = &group->chunks[i % GROUP_CHUNKS];
        /* Whether it is left is settled before `used` is read, so that no last record is missed. */
        uint32_t state = atomic_load_explicit(&chunk->state, memory_order_acquire);
        if ((state != CHUNK_OPEN && state != CHUNK_LEFT) || chunk->holds_definitions != definitions ||
            chunk->sequence >= claimed_before)
            continue;
        uint32_t used = atomic_load_explicit(&chunk->used, memory_order_acquire);
        used = used < CHUNK_BYTES ? used : CHUNK_BYTES;
        drain->open_count += state == CHUNK_OPEN;
        if (state == CHUNK_LEFT || used > drain->chunks[i].bytes)
            drain->ready[drain->ready_count++] = (struct ready_chunk){.chunk = chunk,
                                                                      .bytes = group->bytes[i % GROUP_CHUNKS],
                                                                      .index = i,
                                                                      .used = used,
                                                                      .is_left = state == CHUNK_LEFT,
                                                                      .holds_definitions = definitions,
                                                                      .sequence = chunk->sequence};
    }
}

static int compare_ready(const void *left, const void *right)
{
    const struct ready_chunk *a = left, *b = right;
    return a->holds_definitions != b->holds_definitions
               ? b->holds_definitions - a->holds_definitions
               : (a->sequence > b->sequence) - (a->sequence < b->sequence);
}

static void free_chunk(struct drain *drain, const struct ready_chunk *ready)
{
    drain->chunks[ready->index] = (struct drained_chunk){0};
    atomic_store(&ready->chunk->used, 0);
    atomic_store(&ready->chunk->state, CHUNK_FREE);
    atomic_fetch_sub(&drain->pool->waiting, 1);
}

static struct iovec undrained_part(const struct drain *drain, const struct ready_chunk *ready)
{
    size_t from =
        drain->chunks[ready->index].bytes < ready->used ? drain->chunks[ready->index].bytes : ready->used;
    return (struct iovec){.iov_base = ready->bytes + from, .iov_len = ready->used - from};
}

/* A chunk is freed only once the file has it, so at every moment one of the two holds each event. */
static void copy_out(struct drain *drain, const struct ready_chunk *ready, size_t count)
{
    struct chunk_frame_header headers[FRAMES_PER_WRITE];
    struct iovec parts[2 * FRAMES_PER_WRITE];
    int part_count = 0;
    for (size_t i = 0; i < count; i++) {
        const struct chunk *chunk = ready[i].chunk;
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
        struct iovec part = undrained_part(drain, &ready[i]);
        if (!written)
            drain->unwritten += entries_count_events(part.iov_base, part.iov_len);
        drain->chunks[ready[i].index].bytes = ready[i].used;
        if (ready[i].is_left)
            free_chunk(drain, &ready[i]);
    }
    uint32_t unwritten = drain->unwritten < UINT32_MAX ? (uint32_t)drain->unwritten : UINT32_MAX;
    if (!written && system_regain_file(&drain->file))
        system_write_at(drain->file.fd, &(struct iovec){&unwritten, sizeof unwritten}, 1,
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
        if (now_ns - chunk->left_ns <= (uint64_t)drain->window_ns + RING_SLACK_NS) {
            if (drain->pool->waiting <= (int32_t)(drain->waiting_limit - drain->waiting_limit / 4))
                continue;
            if (chunk->left_ns > drain->pool->overwritten_ns)
                drain->pool->overwritten_ns = chunk->left_ns;
        }
        free_chunk(drain, ready);
    }
    return fresh;
}

/* The window starts after the last events that were overwritten: quiet threads still have older ones, which
 * would look like all that happened then. */
static void start_snapshot(struct drain *drain, uint64_t asked_ns)
{
    uint64_t wanted_ns = asked_ns > (uint64_t)drain->window_ns ? asked_ns - (uint64_t)drain->window_ns : 0;
    uint64_t overwritten_ns = drain->pool->overwritten_ns;
    struct clock_record record = {.head = {.type = RECORD_WINDOW, .words = sizeof record / 8},
                                  .earliest = overwritten_ns > wanted_ns ? overwritten_ns : wanted_ns,
                                  .latest = asked_ns};
    put_record(drain, &record, sizeof record);
    char message[256];
    snprintf(message, sizeof message, "a window has only its last %lld ms: " WINDOW_CUT_MESSAGE,
             (long long)(asked_ns > record.earliest ? asked_ns - record.earliest : 0) / 1000000);
    drain_note(drain, "window-cut", overwritten_ns > wanted_ns, message);
    drain->storing_until_ns = asked_ns + SNAPSHOT_TAIL_NS;
}

static void put_losses(struct drain *drain)
{
    bool has_changed = false;
    for (int cause = 0; cause < LOSS_CAUSES_MAX; cause++) {
        uint64_t count = drain->pool->losses[cause];
        has_changed |= count != drain->losses.counts[cause];
        drain->losses.counts[cause] = count;
    }
    if (has_changed)
        put_record(drain, &drain->losses, sizeof drain->losses);
}

bool drain_pass(struct drain *drain)
{
    drain->snapshot_ns = drain->window_ns ? atomic_exchange(&drain->pool->snapshot_ns, 0) : 0;
    bool is_wanted = atomic_exchange(&drain->pool->wants_reap, false);
    if (++drain->passes % PASSES_BETWEEN_REAPS == 0 || is_wanted ||
        drain->open_count > drain->open_after_reap + NEW_CHUNKS_BETWEEN_REAPS)
        reap(drain);

    /* Events are looked at first and stored last: all that they refer to was published before them, and so is
     * among the definitions found afterwards. The clock reading, too, is later than any of them. */
    drain->ready_count = drain->open_count = 0;
    find_ready(drain, false);
    size_t events = drain->ready_count, filled = 0;
    find_ready(drain, true);
    qsort(drain->ready, drain->ready_count, sizeof *drain->ready, compare_ready);
    struct clock_pair now = read_clocks(drain);

    if (drain->snapshot_ns) {
        start_snapshot(drain, drain->snapshot_ns);
    } else if (drain->storing_until_ns) {
        /* The last pass of a tail is one that began after its end, however late the drain is. */
        drain->storing_until_ns = now.ns > drain->storing_until_ns ? 0 : drain->storing_until_ns;
    } else if (drain->window_ns) {
        drain->ready_count -= events;
        filled = age_ring(drain, drain->ready + drain->ready_count, events, now.ns);
    }
    if (drain->ready_count ||
        drain->passes % (drain->window_ns ? RING_PASSES_BETWEEN_READINGS : PASSES_BETWEEN_READINGS) == 0)
        put_ticks(drain, now);
    for (size_t i = 0; i < drain->ready_count; i++)
        filled += drain->ready[i].is_left;
    for (size_t i = 0; i < drain->ready_count; i += FRAMES_PER_WRITE)
        copy_out(drain, drain->ready + i,
                 drain->ready_count - i < FRAMES_PER_WRITE ? drain->ready_count - i : FRAMES_PER_WRITE);
    put_losses(drain);
    drain->pool->passes++;
    return filled > BUSY_CHUNKS || filled > drain->waiting_limit / 16;
}

void drain_finish(struct drain *drain)
{
    drain->pool->paused = true;
    pool_ask_for_snapshot(drain->pool);
    drain_pass(drain);
    drain->pool->is_finished = true;
    put_ticks(drain, read_clocks(drain));
    put_record(drain, &(struct record_head){.type = RECORD_FINISHED, .words = 1}, sizeof(struct record_head));
}
