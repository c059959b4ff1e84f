/* Timestamp queries, lent in blocks. A command buffer's recording holds its blocks, and so does each submit of
 * it until its times are read, so the program may record the buffer again, or free it, at any time. */
#pragma once
#include <pthread.h>
#include <stdbool.h>

#include "vulkan/functions.h"

/* A timestamp under multiview takes one for each view, and a mask of views has this many bits. */
#define BLOCK_QUERIES 32

struct device;

/* Where one run's timestamps of one block are put. */
struct readout {
    struct readout *next_free;
    uint64_t *timestamps;
    VkBuffer buffer; /* that they lie in, if commands copy them there */
    VkDeviceSize offset;
    bool is_lost;
};

struct query_block {
    struct query_block *next_free;
    VkQueryPool pool;
    uint32_t first, used;
    uint32_t timestamps; /* a bit for each query that will hold one */
    _Atomic uint32_t holders;
    uint64_t last_batch;    /* that it was submitted in */
    struct readout *unread; /* that the host has yet to fill from it; under the store's lock */
};

struct query_store {
    pthread_mutex_t lock;
    struct query_slab *slabs;
    size_t slab_count;
    struct query_block *free_blocks;
};

/* NULL if there is none to be had. */
struct query_block *queries_take_block(struct device *device);
void queries_release_block(struct device *device, struct query_block *block);
void queries_free(struct device *device);

/* Commands that make a block ready for a run, and that copy out what the run wrote. */
void queries_record_reset(const struct device *device, VkCommandBuffer commands,
                          const struct query_block *block);
void queries_record_copy(const struct device *device, VkCommandBuffer commands, const struct query_block *block,
                         const struct readout *readout);

/* The same by the host, once the block's last run has ended. A reset first saves that run's times, if they are
 * unread. `readout` is for the run to come, and may be NULL. */
void queries_reset_on_host(struct device *device, struct query_block *block, struct readout *readout);
void queries_read_on_host(struct device *device, struct query_block *block, const struct readout *readout);
