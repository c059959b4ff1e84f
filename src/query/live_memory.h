/* Follows one process's allocations in order of time, and knows how much each of its pools holds.
 *
 * Where an event states its allocator's total, that is the pool's level. Elsewhere the level is the sum of the
 * blocks that are certain to be alive, and so a lower bound. A hole may hide any free, so it ends that
 * certainty:
 *
 *   events    +A 10    +B 5    -A     [ hole ]    +C 2    -B
 *   level        10      15     5                    2     2
 *
 * Each event costs a hash look-up and a search of the holes. Memory follows the blocks that are alive. */
#pragma once
#include "base/dictionary.h"
#include "model/roles.h"
#include "query/allocations.h"

enum pool_place {
    POOL_ON_DEVICE,
    POOL_MANAGED, /* moves between a device and the host */
    POOL_ON_HOST,
    POOL_PLACE_COUNT,
};

extern const char *const pool_place_names[POOL_PLACE_COUNT];

/* What one allocator hands out in one place. A framework takes its own memory from the runtime, so the pools
 * of the two must never be added. */
struct pool_name {
    int64_t number;  /* the source's own for the device, where `device` is NO_INDEX; or NOT_GIVEN */
    uint32_t device; /* in the catalog */
    uint16_t place, is_frameworks;
};

struct memory_pool {
    struct pool_name name;
    int64_t allocated_bytes, reserved_bytes; /* the second may be NOT_GIVEN */
    bool is_stated;                          /* else `allocated_bytes` is a lower bound */
    int64_t followed_bytes;                  /* of the blocks that are certain to be alive */
};

static inline bool is_frameworks_allocation(const struct span *span)
{
    return span->api == API_PYTORCH || span->api == API_XLA;
}

struct memory_block {
    int64_t address, bytes;
    uint32_t pool; /* NO_INDEX once it is freed */
    struct span_ref made_by;
};

/* Set the first two, add the holes, and set the rest to zero. */
struct live_memory {
    const struct catalog *catalog;
    size_t budget_bytes;
    ARRAY(struct time_range) holes;
    ARRAY(struct memory_pool) pools;
    ARRAY(struct memory_block) blocks;
    bool has_unseen;  /* a block was freed whose allocation is not in the trace */
    bool was_too_big; /* more blocks were alive than the budget holds, and they were forgotten */

    struct dictionary pool_places, block_places;
    size_t freed_count;
    bool has_begun;
    int64_t latest_ns;
};

/* Whether a hole may hide allocations of a process that is from `source`. */
bool hole_hides_allocations(const struct hole *hole, uint32_t source);

struct memory_change {
    uint32_t pool;
    int64_t bytes;  /* negative for a free; NOT_GIVEN if unknown */
    uint32_t track; /* of the allocation, also for a free, which may not have known its device */
};

/* The span's start must be on the holes' clock. False if the event tells nothing of any pool. */
bool live_memory_enter(struct live_memory *live, const struct found_span *found,
                       const struct allocation *allocation, struct memory_change *change);
void live_memory_free(struct live_memory *live);

/* Such as "GPU 0", "GPU 0 managed" or "Host". */
void pool_put_name(struct buffer *out, const struct catalog *catalog, struct pool_name name);
