/* The commands outside render passes that compute, and those that can hold a queue up. */
#include "vulkan/command_buffers.h"

static struct operation kernel(const struct commands *commands, VkPipeline pipeline, uint32_t x, uint32_t y,
                               uint32_t z)
{
    return (struct operation){
        KIND_KERNEL,
        .pipeline = object_get(&commands->device->objects, OBJECT_PIPELINE, (uint64_t)pipeline).name,
        .grid = {x, y, z}};
}

#define DISPATCH(x, y, z) kernel(commands, commands->now.compute_pipeline, x, y, z)
#define RAYS(x, y, z) kernel(commands, commands->now.ray_pipeline, x, y, z)
#define DRIVERS_KERNEL kernel(commands, VK_NULL_HANDLE, 0, 0, 0)

/* The next operation gets a timestamp of its own, so that it is not charged with the wait. */
#define STALL(name, parameters, arguments)                                                                     \
    static void on_##name parameters                                                                           \
    {                                                                                                          \
        struct commands *commands = commands_of(handle);                                                       \
        commands->now.last_end = NO_STAMP;                                                                     \
        commands->device->name arguments;                                                                      \
    }

typedef const VkStridedDeviceAddressRegionKHR *shader_table;

// clang-format off
OPERATION(CmdDispatch, (VkCommandBuffer handle, uint32_t x, uint32_t y, uint32_t z),
          (handle, x, y, z), DISPATCH(x, y, z))
OPERATION(CmdDispatchIndirect, (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset),
          (handle, buffer, offset), DISPATCH(0, 0, 0))
TWINS(OPERATION, CmdDispatchBase,
      (VkCommandBuffer handle, uint32_t x0, uint32_t y0, uint32_t z0, uint32_t x, uint32_t y, uint32_t z),
      (handle, x0, y0, z0, x, y, z), DISPATCH(x, y, z))

OPERATION(CmdTraceRaysKHR,
          (VkCommandBuffer handle, shader_table start, shader_table miss, shader_table hit, shader_table call,
           uint32_t x, uint32_t y, uint32_t z),
          (handle, start, miss, hit, call, x, y, z), RAYS(x, y, z))
OPERATION(CmdTraceRaysIndirectKHR,
          (VkCommandBuffer handle, shader_table start, shader_table miss, shader_table hit, shader_table call,
           VkDeviceAddress address),
          (handle, start, miss, hit, call, address), RAYS(0, 0, 0))
OPERATION(CmdTraceRaysIndirect2KHR, (VkCommandBuffer handle, VkDeviceAddress address),
          (handle, address), RAYS(0, 0, 0))

OPERATION(CmdBuildAccelerationStructuresKHR,
          (VkCommandBuffer handle, uint32_t count, const VkAccelerationStructureBuildGeometryInfoKHR *infos,
           const VkAccelerationStructureBuildRangeInfoKHR *const *ranges),
          (handle, count, infos, ranges), DRIVERS_KERNEL)
OPERATION(CmdBuildAccelerationStructuresIndirectKHR,
          (VkCommandBuffer handle, uint32_t count, const VkAccelerationStructureBuildGeometryInfoKHR *infos,
           const VkDeviceAddress *addresses, const uint32_t *strides, const uint32_t *const *limits),
          (handle, count, infos, addresses, strides, limits), DRIVERS_KERNEL)
OPERATION(CmdCopyAccelerationStructureKHR,
          (VkCommandBuffer handle, const VkCopyAccelerationStructureInfoKHR *info), (handle, info), DRIVERS_KERNEL)
OPERATION(CmdCopyAccelerationStructureToMemoryKHR,
          (VkCommandBuffer handle, const VkCopyAccelerationStructureToMemoryInfoKHR *info),
          (handle, info), DRIVERS_KERNEL)
OPERATION(CmdCopyMemoryToAccelerationStructureKHR,
          (VkCommandBuffer handle, const VkCopyMemoryToAccelerationStructureInfoKHR *info),
          (handle, info), DRIVERS_KERNEL)

STALL(CmdWaitEvents,
      (VkCommandBuffer handle, uint32_t count, const VkEvent *events, VkPipelineStageFlags from,
       VkPipelineStageFlags to, uint32_t memory_count, const VkMemoryBarrier *memory, uint32_t buffer_count,
       const VkBufferMemoryBarrier *buffers, uint32_t image_count, const VkImageMemoryBarrier *images),
      (handle, count, events, from, to, memory_count, memory, buffer_count, buffers, image_count, images))
TWINS(STALL, CmdWaitEvents2,
      (VkCommandBuffer handle, uint32_t count, const VkEvent *events, const VkDependencyInfo *infos),
      (handle, count, events, infos))
STALL(CmdCopyQueryPoolResults,
      (VkCommandBuffer handle, VkQueryPool pool, uint32_t first, uint32_t count, VkBuffer buffer,
       VkDeviceSize offset, VkDeviceSize stride, VkQueryResultFlags flags),
      (handle, pool, first, count, buffer, offset, stride, flags))

const struct hook dispatch_hooks[] = {FOR_EACH_DISPATCH_HOOK(AS_HOOK) {0}};
// clang-format on
