#include "core/claiming.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "core/launcher.h"
#include "core/standalone.h"

#define WAIT_STEP_NS 200000
/* A drain that has made no pass for this many steps may be dead. */
#define STEPS_BETWEEN_LOOKS 250
/* After this many passes, the drain has begun and finished one since it was asked to reap. */
#define PASSES_FOR_A_REAP 2

struct pool_view recorder_view;

static void wake_drain(struct pool *pool)
{
    if (standalone_has_pool())
        standalone_wake();
    else
        sem_post(&pool->wake);
}

void leave_chunk(struct chunk_writer *writer)
{
    struct pool *pool = recorder_pool;
    struct chunk *chunk = writer->chunk;
    *writer = (struct chunk_writer){0};
    if (!chunk)
        return;
    int32_t waiting = atomic_fetch_add(&pool->waiting, 1) + 1;
    atomic_store_explicit(&chunk->state, CHUNK_LEFT, memory_order_release);
    /* A burst, above all of short threads, could fill the buffer before the drain's next pass. */
    if (waiting == (int32_t)pool->waiting_limit / 8)
        wake_drain(pool);
}

static void mark_touched(struct pool *pool, uint32_t index)
{
    uint32_t touched = pool->chunks_touched;
    while (touched <= index && !atomic_compare_exchange_weak(&pool->chunks_touched, &touched, index + 1))
        continue;
}

/* The lowest free chunk, so that the same few pages are used again and again. Failing that, *some_are_left
 * says whether one that this process can reach is on its way back. */
static bool take_free_chunk(struct pool *pool, struct chunk_writer *writer, bool *some_are_left)
{
    bool is_own = standalone_has_pool();
    struct chunk_group *group = NULL;
    *some_are_left = false;
    for (uint32_t index = 0; index < recorder_view.chunk_limit; index++) {
        uint32_t place = index % GROUP_CHUNKS;
        /* A group's table lies before its first chunk, so it has room on disk once that has. */
        if (place == 0 &&
            ((is_own && !standalone_make_room(index + 1)) || !(group = pool_view_group(&recorder_view, index))))
            return false;
        struct chunk *chunk = &group->chunks[place];
        uint32_t state = atomic_load_explicit(&chunk->state, memory_order_relaxed);
        *some_are_left |= state == CHUNK_LEFT;
        if (state != CHUNK_FREE)
            continue;
        if (is_own && !standalone_make_room(index + 1))
            return false;
        if (atomic_compare_exchange_strong(&chunk->state, &state, CHUNK_CLAIMED)) {
            mark_touched(pool, index);
            *writer = (struct chunk_writer){.bytes = group->bytes[place],
                                            .chunk = chunk,
                                            .capacity = CHUNK_BYTES,
                                            .edge_limit = CHUNK_BYTES - ENTRY_EDGE_MAX_BYTES};
            return true;
        }
    }
    return false;
}

struct wait {
    uint32_t passes_seen, steps_without_pass;
    uint32_t passes_in_vain; /* since a chunk that we could use was last on its way back */
};

/* False if nothing will come of waiting. A launcher that is only stopped is waited for. */
static bool wait_a_step(struct pool *pool, struct wait *wait, bool expects_chunk)
{
    static _Atomic bool drain_is_dead;
    uint32_t passes = pool->passes;
    bool has_passed = passes != wait->passes_seen;
    wait->passes_seen = passes;
    wait->steps_without_pass = has_passed ? 0 : wait->steps_without_pass + 1;
    wait->passes_in_vain = expects_chunk ? 0 : wait->passes_in_vain + has_passed;
    if (wait->steps_without_pass % STEPS_BETWEEN_LOOKS == STEPS_BETWEEN_LOOKS - 1 &&
        !(standalone_has_pool() ? standalone_drains() : launcher_is_alive()))
        drain_is_dead = true;
    if (drain_is_dead || pool->is_finished || wait->passes_in_vain > PASSES_FOR_A_REAP)
        return false;
    if (has_passed || wait->steps_without_pass == 1)
        wake_drain(pool);
    /* The system call itself, since the library's function would let the thread be cancelled here. */
    syscall(SYS_nanosleep, &(struct timespec){.tv_nsec = WAIT_STEP_NS}, NULL);
    return true;
}

bool claim_chunk(struct chunk_writer *writer, struct claim claim, enum loss_cause *refusal)
{
    struct pool *pool = recorder_pool;
    leave_chunk(writer);
    /* Definitions have as much again, so that those which events depend on are not the ones dropped. */
    int32_t waiting_limit = (int32_t)pool->waiting_limit * (claim.for_definitions ? 2 : 1);
    for (struct wait wait = {.passes_seen = pool->passes};;) {
        bool is_full = pool->waiting >= waiting_limit, some_are_left = false;
        if (!is_full && take_free_chunk(pool, writer, &some_are_left))
            break;
        *refusal = is_full ? LOSS_BUFFER_FULL : LOSS_NO_ROOM;
        if (!is_full)
            pool->wants_reap = true;
        if (!pool->choices.waits_when_full || !wait_a_step(pool, &wait, is_full || some_are_left))
            return false;
    }
    struct chunk *chunk = writer->chunk;
    chunk->pid = (uint32_t)getpid();
    chunk->tid = (uint32_t)syscall(SYS_gettid);
    chunk->process = claim.process;
    chunk->has_life_lock = claim.has_life_lock;
    chunk->holds_definitions = claim.for_definitions;
    chunk->sequence = atomic_fetch_add(&pool->next_sequence, 1);
    atomic_store_explicit(&chunk->state, CHUNK_OPEN, memory_order_release);
    return true;
}
