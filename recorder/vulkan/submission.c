/* What is added to a batch, so that each run of a command buffer gets its own times:
 *
 *   reset A, B   A   B   copy A, B; reset A   A   copy A
 *
 * The copies go to memory that the host has mapped, so reading them takes no call that could wait for the
 * device. A batch with an operation that has no timestamps, or with no operation, is timed as a whole by two
 * more. Where a queue has no commands to reset and copy queries, the host does both. */
#include "vulkan/command_buffers.h"
#include "vulkan/queues.h"

#define SLAB_READOUTS 256
#define READOUT_BYTES (BLOCK_QUERIES * sizeof(uint64_t))

struct readout_slab {
    VkBuffer buffer;
    VkDeviceMemory memory;
    void *bytes;
    struct readout readouts[SLAB_READOUTS];
};

/* The specification promises a coherent type for any plain buffer. A cached one is quicker to read. */
static uint32_t readable_memory_type(const struct device *device, uint32_t allowed)
{
    const VkMemoryPropertyFlags needed =
        VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT;
    const VkMemoryPropertyFlags choices[] = {needed | VK_MEMORY_PROPERTY_HOST_CACHED_BIT, needed};
    for (size_t choice = 0; choice < 2; choice++)
        for (uint32_t i = 0; i < device->memory.memoryTypeCount; i++)
            if (allowed >> i & 1 &&
                (device->memory.memoryTypes[i].propertyFlags & choices[choice]) == choices[choice])
                return i;
    return 0;
}

static bool map_slab(const struct device *device, struct readout_slab *slab)
{
    VkBufferCreateInfo buffer = {VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO, .size = SLAB_READOUTS * READOUT_BYTES,
                                 .usage = VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VkBuffer made;
    VkDeviceMemory memory;
    VkMemoryRequirements needs;
    if (device->CreateBuffer(device->handle, &buffer, NULL, &made) != VK_SUCCESS)
        return false;
    slab->buffer = made;
    device->GetBufferMemoryRequirements(device->handle, made, &needs);
    VkMemoryAllocateInfo allocation = {VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO, NULL, needs.size,
                                       readable_memory_type(device, needs.memoryTypeBits)};
    if (device->AllocateMemory(device->handle, &allocation, NULL, &memory) != VK_SUCCESS)
        return false;
    slab->memory = memory;
    return device->BindBufferMemory(device->handle, made, memory, 0) == VK_SUCCESS &&
           device->MapMemory(device->handle, memory, 0, VK_WHOLE_SIZE, 0, &slab->bytes) == VK_SUCCESS;
}

static void free_slab(const struct queue *queue, struct readout_slab *slab)
{
    const struct device *device = queue->device;
    if (queue->access == ACCESS_BY_HOST)
        free(slab->bytes);
    device->DestroyBuffer(device->handle, slab->buffer, NULL);
    device->FreeMemory(device->handle, slab->memory, NULL);
    free(slab);
}

static bool add_slab(struct queue *queue)
{
    struct readout_slab *slab = calloc(1, sizeof *slab);
    if (!slab)
        return false;
    bool has_bytes = queue->access == ACCESS_BY_HOST
                         ? (slab->bytes = calloc(SLAB_READOUTS, READOUT_BYTES)) != NULL
                         : map_slab(queue->device, slab);
    if (!has_bytes || !LIST_ADD(queue->slabs, slab)) {
        free_slab(queue, slab);
        return false;
    }
    for (size_t i = SLAB_READOUTS; i-- > 0; queue->free_readouts = &slab->readouts[i])
        slab->readouts[i] = (struct readout){queue->free_readouts, (uint64_t *)slab->bytes + i * BLOCK_QUERIES,
                                             slab->buffer, i * READOUT_BYTES};
    return true;
}

static bool give_blocks_readouts(struct queue *queue, struct submission *submission)
{
    while (submission->is_timed && submission->readouts.count < submission->script.blocks.count) {
        if ((!queue->free_readouts && !add_slab(queue)) ||
            !LIST_ADD(submission->readouts, queue->free_readouts))
            return false;
        queue->free_readouts->is_lost = false;
        queue->free_readouts = queue->free_readouts->next_free;
    }
    return true;
}

struct submission *submission_start(struct queue *queue, bool is_timed)
{
    const struct device *device = queue->device;
    struct submission *submission = queue->spare;
    if (submission) {
        queue->spare = submission->next;
    } else if (!(submission = calloc(1, sizeof *submission)) ||
               device->CreateFence(device->handle, &(VkFenceCreateInfo){VK_STRUCTURE_TYPE_FENCE_CREATE_INFO},
                                   NULL, &submission->fence) != VK_SUCCESS) {
        free(submission);
        return NULL;
    }
    submission->next = NULL;
    submission->is_timed = is_timed;
    return submission;
}

static bool add_helper(struct queue *queue, struct submission *submission)
{
    const struct device *device = queue->device;
    VkCommandPoolCreateInfo info = {VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO, NULL,
                                    VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT, queue->family};
    VkCommandPool pool = queue->command_pool;
    if (!pool && device->CreateCommandPool(device->handle, &info, NULL, &pool) != VK_SUCCESS)
        return false;
    queue->command_pool = pool;
    VkCommandBufferAllocateInfo allocation = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO, NULL, pool,
                                              VK_COMMAND_BUFFER_LEVEL_PRIMARY, 1};
    VkCommandBuffer helper;
    return device->AllocateCommandBuffers(device->handle, &allocation, &helper) == VK_SUCCESS &&
           device->set_loader_data(device->handle, helper) == VK_SUCCESS &&
           LIST_ADD(submission->helpers, helper);
}

/* Indices of a script's blocks. */
struct block_range {
    size_t first, end;
};

/* What one of our command buffers does, in this order. */
struct errand {
    stamp first_stamp;
    struct block_range copies, resets;
    stamp last_stamp;
};

static bool add_errand(struct queue *queue, struct submission *submission, struct errand errand,
                       buffer_list *out)
{
    const struct device *device = queue->device;
    const struct script *script = &submission->script;
    if (queue->access == ACCESS_BY_HOST || !submission->is_timed)
        errand.copies.end = errand.copies.first;
    if (queue->access == ACCESS_BY_HOST)
        errand.resets.end = errand.resets.first;
    bool copies = errand.copies.first < errand.copies.end;
    if (!errand.first_stamp && !errand.last_stamp && !copies && errand.resets.first == errand.resets.end)
        return true;
    if (submission->helpers_used == submission->helpers.count && !add_helper(queue, submission))
        return false;
    VkCommandBuffer helper = submission->helpers.items[submission->helpers_used++];
    VkCommandBufferBeginInfo beginning = {VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO, NULL,
                                          VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
    if (device->BeginCommandBuffer(helper, &beginning) != VK_SUCCESS)
        return false;
    script_write_stamp(device, script, helper, errand.first_stamp);
    for (size_t i = errand.copies.first; i < errand.copies.end; i++)
        queries_record_copy(device, helper, script->blocks.items[i], submission->readouts.items[i]);
    VkMemoryBarrier to_host = {VK_STRUCTURE_TYPE_MEMORY_BARRIER, NULL, VK_ACCESS_TRANSFER_WRITE_BIT,
                               VK_ACCESS_HOST_READ_BIT};
    if (copies)
        device->CmdPipelineBarrier(helper, VK_PIPELINE_STAGE_TRANSFER_BIT, VK_PIPELINE_STAGE_HOST_BIT, 0, 1,
                                   &to_host, 0, NULL, 0, NULL);
    for (size_t i = errand.resets.first; i < errand.resets.end; i++)
        queries_record_reset(device, helper, script->blocks.items[i]);
    script_write_stamp(device, script, helper, errand.last_stamp);
    script_start_from_stamp(device, helper, errand.last_stamp);
    return device->EndCommandBuffer(helper) == VK_SUCCESS && LIST_ADD(*out, helper);
}

bool batch_has_work(const struct device *device, const VkCommandBuffer *buffers, size_t count)
{
    bool has_work = device->has_unknown_commands;
    for (size_t i = 0; i < count && !has_work; i++) {
        const struct script *script = &commands_of(buffers[i])->script;
        has_work = script->has_operations || script->lacks_stamps || script->is_damaged;
    }
    return has_work;
}

static bool needs_merging(const VkCommandBuffer *buffers, size_t count)
{
    bool has_operations = false, lacks_stamps = false;
    for (size_t i = 0; i < count; i++) {
        const struct script *script = &commands_of(buffers[i])->script;
        has_operations |= script->has_operations;
        lacks_stamps |= script->lacks_stamps;
    }
    return lacks_stamps || !has_operations;
}

/* `whole` gets the stamps of a merged batch. Their block comes last, so that no earlier copy waits for it. */
static bool gather_scripts(struct queue *queue, struct submission *submission, const VkCommandBuffer *buffers,
                           size_t count, stamp whole[2])
{
    struct script *script = &submission->script;
    bool merges = submission->is_timed && needs_merging(buffers, count);
    size_t first_step = script->steps.count;
    if (merges)
        script_add(script, (struct step){STEP_BEGIN_MERGED});
    for (size_t i = 0; i < count; i++)
        script_append(script, &commands_of(buffers[i])->script);
    if (merges && !script->is_damaged) {
        script->filling = 0;
        for (size_t i = 0; i < 2; i++)
            if ((whole[i] = script_reserve_stamp(queue->device, script, 1)) == NO_STAMP)
                return false;
        script->steps.items[first_step].time = whole[0];
        script_add(script, (struct step){STEP_END_MERGED, whole[1]});
    }
    return !script->is_damaged && give_blocks_readouts(queue, submission);
}

static bool close_batch(struct queue *queue, struct submission *submission, uint64_t id)
{
    /* What a batch with no work waits for holds up the next that has some. */
    if (!id)
        return LIST_ADD(submission->batches,
                        ((struct batch){0, submission->script.steps.count, submission->waits.count}));
    if (!LIST_RESERVE(submission->waits, submission->waits.count + queue->waits.count))
        return false;
    for (size_t i = 0; i < queue->waits.count; i++)
        submission->waits.items[submission->waits.count++] = queue->waits.items[i];
    struct batch batch = {id, submission->script.steps.count, submission->waits.count, queue->awaited};
    queue->waits.count = queue->awaited.count = 0;
    return LIST_ADD(submission->batches, batch);
}

bool submission_add_batch(struct queue *queue, struct submission *submission, uint64_t id,
                          const VkCommandBuffer *buffers, size_t count, buffer_list *out)
{
    const struct script *script = &submission->script;
    size_t first = script->blocks.count;
    stamp whole[2] = {NO_STAMP, NO_STAMP};
    if (!gather_scripts(queue, submission, buffers, count, whole) ||
        !add_errand(queue, submission,
                    (struct errand){.resets = {first, script->blocks.count}, .last_stamp = whole[0]}, out))
        return false;
    for (size_t i = first; queue->access == ACCESS_BY_HOST && i < script->blocks.count; i++)
        queries_reset_on_host(queue->device, script->blocks.items[i],
                              submission->is_timed ? submission->readouts.items[i] : NULL);

    size_t uncopied = first;
    for (size_t i = 0; i < count; i++) {
        struct block_range own = {first, first + commands_of(buffers[i])->script.blocks.count};
        if (own.first < own.end && script->blocks.items[own.first]->last_batch == id) {
            if (!add_errand(queue, submission, (struct errand){.copies = {uncopied, own.first}, .resets = own},
                            out))
                return false;
            uncopied = own.first;
        }
        if (own.first < own.end)
            script->blocks.items[own.first]->last_batch = id;
        if (!LIST_ADD(*out, buffers[i]))
            return false;
        first = own.end;
    }
    return add_errand(queue, submission,
                      (struct errand){.first_stamp = whole[1], .copies = {uncopied, script->blocks.count}},
                      out) &&
           close_batch(queue, submission, id);
}

void submission_recycle(struct queue *queue, struct submission *submission)
{
    for (size_t i = 0; i < submission->readouts.count; i++) {
        struct readout *readout = submission->readouts.items[i];
        if (queue->access == ACCESS_BY_HOST) /* so that no block points at it any more */
            queries_read_on_host(queue->device, submission->script.blocks.items[i], readout);
        readout->next_free = queue->free_readouts;
        queue->free_readouts = readout;
    }
    for (size_t i = 0; i < submission->waits.count; i++)
        signals_end_wait(submission->waits.items[i], &(struct work_set){0});
    script_clear(queue->device, &submission->script);
    submission->helpers_used = submission->readouts.count = submission->batches.count = 0;
    submission->waits.count = 0;
    submission->next = queue->spare;
    queue->spare = submission;
}

void submissions_free(struct queue *queue)
{
    const struct device *device = queue->device;
    for (struct submission *unfinished; (unfinished = queue->first);) {
        queue->first = unfinished->next;
        submission_recycle(queue, unfinished);
    }
    for (struct submission *submission; (submission = queue->spare);) {
        queue->spare = submission->next;
        device->DestroyFence(device->handle, submission->fence, NULL);
        script_free(queue->device, &submission->script);
        free(submission->helpers.items);
        free(submission->readouts.items);
        free(submission->batches.items);
        free(submission->waits.items);
        free(submission);
    }
    device->DestroyCommandPool(device->handle, queue->command_pool, NULL);
    for (size_t i = 0; i < queue->slabs.count; i++)
        free_slab(queue, queue->slabs.items[i]);
    for (size_t i = 0; i < queue->waits.count; i++)
        signals_end_wait(queue->waits.items[i], &(struct work_set){0});
    free(queue->slabs.items);
    free(queue->waits.items);
}
