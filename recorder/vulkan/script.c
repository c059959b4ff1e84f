#include "vulkan/script.h"

void script_add(struct script *script, struct step step)
{
    script->is_damaged |= !LIST_ADD(script->steps, step);
}

void script_append(struct script *script, const struct script *other)
{
    stamp shift = (stamp)script->blocks.count * BLOCK_QUERIES;
    for (size_t i = 0; i < other->blocks.count; i++) {
        if (LIST_ADD(script->blocks, other->blocks.items[i]))
            other->blocks.items[i]->holders++;
        else
            script->is_damaged = true;
    }
    for (size_t i = 0; i < other->steps.count; i++) {
        struct step step = other->steps.items[i];
        step.time += step.time == NO_STAMP ? 0 : shift;
        script_add(script, step);
    }
    script->has_operations |= other->has_operations;
    script->is_damaged |= other->is_damaged;
}

stamp script_reserve_stamp(struct device *device, struct script *script, uint32_t views)
{
    struct query_block *block = script->filling ? script->blocks.items[script->filling - 1] : NULL;
    if (!block || block->used + views > BLOCK_QUERIES) {
        if (!LIST_RESERVE(script->blocks, script->blocks.count + 1) || !(block = queries_take_block(device)))
            return NO_STAMP;
        script->blocks.items[script->blocks.count++] = block;
        script->filling = script->blocks.count;
    }
    uint32_t query = block->used;
    block->timestamps |= UINT32_C(1) << query;
    block->used += views;
    return (stamp)(script->filling - 1) * BLOCK_QUERIES + query + 1;
}

static void write_stamp(const struct device *device, const struct script *script, VkCommandBuffer commands,
                        stamp time, VkPipelineStageFlagBits stage)
{
    if (time == NO_STAMP)
        return;
    const struct query_block *block = script->blocks.items[(time - 1) / BLOCK_QUERIES];
    device->CmdWriteTimestamp(commands, stage, block->pool, block->first + (time - 1) % BLOCK_QUERIES);
}

/* At the bottom of the pipe, it is written when all before it has ended, and holds nothing up. So operations
 * never seem to overlap on a queue, and each gets the time by which it outlasts the one before.
 *
 * lavapipe puts a timestamp after the draws of each tile in any case, and the top of the pipe spares a flush.
 */
void script_write_stamp(const struct device *device, const struct script *script, VkCommandBuffer commands,
                        stamp time)
{
    write_stamp(device, script, commands, time,
                device->is_lavapipe ? VK_PIPELINE_STAGE_TOP_OF_PIPE_BIT : VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT);
}

/* lavapipe takes its timestamps only at its next flush, which may come after a dispatch or among later draws.
 */
void script_start_from_stamp(const struct device *device, VkCommandBuffer commands, stamp time)
{
    const VkPipelineStageFlags all = VK_PIPELINE_STAGE_ALL_COMMANDS_BIT;
    if (device->is_lavapipe && time != NO_STAMP)
        device->CmdPipelineBarrier(commands, all, all, 0, 0, NULL, 0, NULL, 0, NULL);
}

/* No barrier is allowed here, but lavapipe also flushes before a timestamp at the bottom of the pipe. */
stamp script_stamp_in_pass(struct device *device, struct script *script, VkCommandBuffer commands,
                           uint32_t views)
{
    stamp time = script_reserve_stamp(device, script, views);
    write_stamp(device, script, commands, time, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT);
    if (device->is_lavapipe)
        write_stamp(device, script, commands, script_reserve_stamp(device, script, views),
                    VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT);
    return time;
}

void script_clear(struct device *device, struct script *script)
{
    for (size_t i = 0; i < script->blocks.count; i++)
        queries_release_block(device, script->blocks.items[i]);
    script->steps.count = script->blocks.count = 0;
    *script = (struct script){.steps = script->steps, .blocks = script->blocks};
}

void script_free(struct device *device, struct script *script)
{
    script_clear(device, script);
    free(script->steps.items);
    free(script->blocks.items);
}
