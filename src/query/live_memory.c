#include "query/live_memory.h"

#include <inttypes.h>
#include <stdlib.h>

#include "base/decimal.h"

/* With its place in the dictionary, and room for both to grow. */
#define BYTES_PER_BLOCK 160
#define FREED_KEPT_MIN 1024
#define POOLS_MAX 1024

const char *const pool_place_names[POOL_PLACE_COUNT] = {"device", "managed", "host"};

bool hole_hides_allocations(const struct hole *hole, uint32_t source)
{
    return hole->scope == HOLE_IN_SOURCE && hole->index == source && hole->cause != HOLE_LOST_WORK &&
           hole->cause != HOLE_EARLIER_CALLS;
}

/* Afterwards their ends are in order too. */
static void order_holes(struct live_memory *live)
{
    struct time_range *holes = live->holes.items;
    sort_items(holes, live->holes.count, sizeof *holes, compare_range_starts);
    for (size_t i = 1; i < live->holes.count; i++)
        holes[i].to_ns = MAX_OF(holes[i].to_ns, holes[i - 1].to_ns);
}

static bool has_hole_between(const struct live_memory *live, int64_t from_ns, int64_t to_ns)
{
    size_t low = 0, high = live->holes.count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (live->holes.items[middle].to_ns <= from_ns)
            low = middle + 1;
        else
            high = middle;
    }
    return low < live->holes.count && live->holes.items[low].from_ns < to_ns;
}

static void forget_blocks(struct live_memory *live)
{
    live->blocks.count = live->freed_count = 0;
    dictionary_free(&live->block_places);
    for (size_t i = 0; i < live->pools.count; i++)
        live->pools.items[i].followed_bytes = 0;
}

/* A tensor often starts at the address of the runtime's block that it lies in. */
struct block_key {
    int64_t address, is_frameworks;
};

static struct block_key key_of_block(const struct live_memory *live, const struct memory_block *block)
{
    return (struct block_key){block->address, live->pools.items[block->pool].name.is_frameworks};
}

static void drop_freed_blocks(struct live_memory *live)
{
    size_t kept = 0;
    dictionary_free(&live->block_places);
    for (size_t i = 0; i < live->blocks.count; i++) {
        struct memory_block block = live->blocks.items[i];
        if (block.pool == NO_INDEX)
            continue;
        struct block_key key = key_of_block(live, &block);
        *dictionary_at(&live->block_places, KEY_OF(key)) = (uint32_t)kept;
        live->blocks.items[kept++] = block;
    }
    live->blocks.count = kept;
    live->freed_count = 0;
}

static struct pool_name name_of_pool(const struct live_memory *live, const struct span *span,
                                     const struct allocation *allocation)
{
    struct pool_name name = {
        .number = NOT_GIVEN, .device = NO_INDEX, .is_frameworks = is_frameworks_allocation(span)};
    bool is_numbered = allocation->device_number != NOT_GIVEN;
    if (allocation->memory == MEMORY_PAGEABLE || allocation->memory == MEMORY_PINNED ||
        (is_numbered && allocation->device_number < 0)) {
        name.place = POOL_ON_HOST;
        return name;
    }
    name.place = allocation->memory == MEMORY_MANAGED ? POOL_MANAGED : POOL_ON_DEVICE;
    name.device = live->catalog->tracks.items[span->track].device;
    name.number = name.device == NO_INDEX ? allocation->device_number : NOT_GIVEN;
    return name;
}

static uint32_t find_pool(struct live_memory *live, struct pool_name name)
{
    uint32_t pool = dictionary_get(&live->pool_places, KEY_OF(name));
    if (pool != DICTIONARY_ABSENT)
        return pool;
    if (live->pools.count == POOLS_MAX) {
        live->was_too_big = true;
        return NO_INDEX;
    }
    *ARRAY_PUSH(live->pools) = (struct memory_pool){.name = name, .reserved_bytes = NOT_GIVEN};
    return *dictionary_at(&live->pool_places, KEY_OF(name)) = (uint32_t)live->pools.count - 1;
}

static void follow(struct memory_pool *pool, int64_t bytes)
{
    pool->followed_bytes = MAX_OF(saturating_add(pool->followed_bytes, bytes), 0);
}

/* False if no block is alive there. */
static bool free_block(struct live_memory *live, struct block_key key, struct memory_change *change)
{
    uint32_t place = dictionary_get(&live->block_places, KEY_OF(key));
    struct memory_block *block = place == DICTIONARY_ABSENT ? NULL : &live->blocks.items[place];
    if (!block || block->pool == NO_INDEX)
        return false;
    *change = (struct memory_change){
        .pool = block->pool, .bytes = -block->bytes, .track = lane_track(block->made_by.lane)};
    follow(&live->pools.items[block->pool], -block->bytes);
    block->pool = NO_INDEX;
    live->freed_count++;
    return true;
}

static void add_block(struct live_memory *live, struct memory_block block)
{
    struct block_key key = key_of_block(live, &block);
    /* An address that is handed out again was freed, whether or not the trace shows that. */
    free_block(live, key, &(struct memory_change){0});
    if (live->freed_count > MAX_OF(live->blocks.count / 2, FREED_KEPT_MIN))
        drop_freed_blocks(live);
    if (live->blocks.count - live->freed_count > live->budget_bytes / BYTES_PER_BLOCK / 2) {
        live->was_too_big = true;
        forget_blocks(live);
    }
    *dictionary_at(&live->block_places, KEY_OF(key)) = (uint32_t)live->blocks.count;
    *ARRAY_PUSH(live->blocks) = block;
}

/* Any event but the free of a known block. */
static bool enter_other(struct live_memory *live, const struct found_span *found,
                        const struct allocation *allocation, bool has_address, struct memory_change *change)
{
    bool has_size = allocation->bytes != NOT_GIVEN;
    if (!has_size && allocation->allocated_bytes == NOT_GIVEN)
        return false;
    *change =
        (struct memory_change){.pool = find_pool(live, name_of_pool(live, &found->span, allocation)),
                               .bytes = has_size && allocation->frees ? -allocation->bytes : allocation->bytes,
                               .track = found->span.track};
    if (change->pool == NO_INDEX)
        return false;
    if (has_size && has_address && !allocation->frees)
        add_block(live, (struct memory_block){.address = allocation->address,
                                              .bytes = allocation->bytes,
                                              .pool = change->pool,
                                              .made_by = found->ref});
    if (has_address && allocation->frees)
        live->has_unseen = true;
    else if (has_size)
        follow(&live->pools.items[change->pool], change->bytes);
    return true;
}

bool live_memory_enter(struct live_memory *live, const struct found_span *found,
                       const struct allocation *allocation, struct memory_change *change)
{
    if (!live->has_begun)
        order_holes(live);
    else if (has_hole_between(live, live->latest_ns, found->span.start_ns))
        forget_blocks(live);
    live->has_begun = true;
    live->latest_ns = found->span.start_ns;

    bool has_address = allocation->address != NOT_GIVEN && allocation->address != 0;
    struct block_key key = {allocation->address, is_frameworks_allocation(&found->span)};
    if (!(allocation->frees && has_address && free_block(live, key, change)) &&
        !enter_other(live, found, allocation, has_address, change))
        return false;
    struct memory_pool *pool = &live->pools.items[change->pool];
    /* A framework counts the host's memory only from when its profiler began. */
    pool->is_stated = allocation->allocated_bytes != NOT_GIVEN &&
                      !(pool->name.is_frameworks && pool->name.place == POOL_ON_HOST);
    pool->allocated_bytes = pool->is_stated ? allocation->allocated_bytes : pool->followed_bytes;
    /* An allocator that keeps no reserve states one of 0. */
    bool has_reserve = pool->is_stated && allocation->reserved_bytes >= allocation->allocated_bytes;
    pool->reserved_bytes = has_reserve ? allocation->reserved_bytes : NOT_GIVEN;
    return true;
}

void live_memory_free(struct live_memory *live)
{
    free(live->holes.items);
    free(live->pools.items);
    free(live->blocks.items);
    dictionary_free(&live->pool_places);
    dictionary_free(&live->block_places);
}

void pool_put_name(struct buffer *out, const struct catalog *catalog, struct pool_name name)
{
    if (name.place == POOL_ON_HOST)
        buffer_put_string(out, "Host");
    else if (name.device != NO_INDEX)
        buffer_put_string(out, catalog->devices.items[name.device].name);
    else if (name.number == NOT_GIVEN)
        buffer_put_string(out, "Device");
    else /* a source that numbers processors and GPUs alike may mean either */
        buffer_printf(out, "%s %" PRId64, name.is_frameworks ? "GPU" : "Agent", name.number);
    if (name.place == POOL_MANAGED)
        buffer_put_string(out, " managed");
}
