#include <stdlib.h>

#include "vulkan/layer.h"

/* A driver allocates memory for each query pool, so one pool serves many blocks. */
#define SLAB_BLOCKS 64
#define SLABS_MAX 1024

struct query_slab {
    struct query_slab *next;
    struct query_block blocks[SLAB_BLOCKS];
};

static void add_slab(struct device *device)
{
    struct query_store *store = &device->queries;
    struct query_slab *slab = store->slab_count < SLABS_MAX ? calloc(1, sizeof *slab) : NULL;
    VkQueryPoolCreateInfo info = {VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                  .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                  .queryCount = SLAB_BLOCKS * BLOCK_QUERIES};
    VkQueryPool pool;
    if (!slab || device->CreateQueryPool(device->handle, &info, NULL, &pool) != VK_SUCCESS) {
        free(slab);
        return;
    }
    for (uint32_t i = SLAB_BLOCKS; i-- > 0; store->free_blocks = &slab->blocks[i])
        slab->blocks[i] =
            (struct query_block){.next_free = store->free_blocks, .pool = pool, .first = i * BLOCK_QUERIES};
    slab->next = store->slabs;
    store->slabs = slab;
    store->slab_count++;
}

struct query_block *queries_take_block(struct device *device)
{
    struct query_store *store = &device->queries;
    pthread_mutex_lock(&store->lock);
    if (!store->free_blocks)
        add_slab(device);
    struct query_block *block = store->free_blocks;
    if (block) {
        store->free_blocks = block->next_free;
        *block = (struct query_block){.pool = block->pool, .first = block->first, .holders = 1};
    }
    pthread_mutex_unlock(&store->lock);
    return block;
}

void queries_release_block(struct device *device, struct query_block *block)
{
    if (--block->holders)
        return;
    pthread_mutex_lock(&device->queries.lock);
    block->next_free = device->queries.free_blocks;
    device->queries.free_blocks = block;
    pthread_mutex_unlock(&device->queries.lock);
}

void queries_free(struct device *device)
{
    for (struct query_slab *slab = device->queries.slabs, *next; slab; slab = next) {
        next = slab->next;
        device->DestroyQueryPool(device->handle, slab->blocks[0].pool, NULL);
        free(slab);
    }
}

/* The length of the next row of timestamps from `*first` on, or 0. The queries between rows are those of
 * further views, which a subpass with fewer views never writes, so to wait for them would hang the device. */
static uint32_t next_row(const struct query_block *block, uint32_t *first)
{
    uint64_t rest = (uint64_t)block->timestamps >> *first;
    if (!rest)
        return 0;
    int skipped = __builtin_ctzll(rest);
    *first += (uint32_t)skipped;
    return (uint32_t)__builtin_ctzll(~(rest >> skipped));
}

void queries_record_reset(const struct device *device, VkCommandBuffer commands,
                          const struct query_block *block)
{
    device->CmdResetQueryPool(commands, block->pool, block->first, block->used);
}

void queries_record_copy(const struct device *device, VkCommandBuffer commands, const struct query_block *block,
                         const struct readout *readout)
{
    for (uint32_t first = 0, count; (count = next_row(block, &first)); first += count)
        device->CmdCopyQueryPoolResults(commands, block->pool, block->first + first, count, readout->buffer,
                                        readout->offset + first * sizeof(uint64_t), sizeof(uint64_t),
                                        VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
}

static void read_locked(const struct device *device, struct query_block *block)
{
    struct readout *readout = block->unread;
    for (uint32_t first = 0, count; readout && (count = next_row(block, &first)); first += count)
        readout->is_lost |=
            device->GetQueryPoolResults(device->handle, block->pool, block->first + first, count,
                                        count * sizeof(uint64_t), readout->timestamps + first, sizeof(uint64_t),
                                        VK_QUERY_RESULT_64_BIT) != VK_SUCCESS;
    block->unread = NULL;
}

void queries_reset_on_host(struct device *device, struct query_block *block, struct readout *readout)
{
    pthread_mutex_lock(&device->queries.lock);
    read_locked(device, block);
    device->ResetQueryPoolEXT(device->handle, block->pool, block->first, block->used);
    block->unread = readout;
    pthread_mutex_unlock(&device->queries.lock);
}

void queries_read_on_host(struct device *device, struct query_block *block, const struct readout *readout)
{
    pthread_mutex_lock(&device->queries.lock);
    if (block->unread == readout)
        read_locked(device, block);
    pthread_mutex_unlock(&device->queries.lock);
}
