/* The device's functions that the layer stands in front of, by the file that does so, and those that it only
 * calls. A function and its KHR twin are kept apart, since a device may have either. */
#pragma once
#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

// clang-format off
#define WITH_KHR(X, name) X(name) X(name##KHR)

#define FOR_EACH_WAIT_HOOK(X) \
    X(WaitForFences) X(QueueWaitIdle) X(DeviceWaitIdle) WITH_KHR(X, WaitSemaphores) \
    WITH_KHR(X, SignalSemaphore) X(CreateSemaphore) X(DestroySemaphore) X(DestroyFence)

#define FOR_EACH_PRESENT_HOOK(X) \
    X(QueuePresentKHR) X(AcquireNextImageKHR) X(AcquireNextImage2KHR) X(WaitForPresentKHR) \
    X(CreateSwapchainKHR) X(DestroySwapchainKHR) X(GetSwapchainImagesKHR) X(GetPastPresentationTimingGOOGLE)

#define FOR_EACH_QUEUE_HOOK(X) \
    X(GetDeviceQueue) X(GetDeviceQueue2) X(QueueSubmit) WITH_KHR(X, QueueSubmit2) \
    X(QueueBeginDebugUtilsLabelEXT) X(QueueEndDebugUtilsLabelEXT) X(QueueInsertDebugUtilsLabelEXT)

#define FOR_EACH_RESOURCE_HOOK(X) \
    X(AllocateMemory) X(FreeMemory) X(CreateBuffer) X(DestroyBuffer) X(CreateImage) X(DestroyImage) \
    X(BindBufferMemory) X(BindImageMemory) WITH_KHR(X, BindBufferMemory2) WITH_KHR(X, BindImageMemory2)

#define FOR_EACH_PIPELINE_HOOK(X) \
    X(CreateShaderModule) X(DestroyShaderModule) X(CreateComputePipelines) X(CreateGraphicsPipelines) \
    X(CreateRayTracingPipelinesKHR) X(DestroyPipeline) X(CreateRenderPass) WITH_KHR(X, CreateRenderPass2) \
    X(DestroyRenderPass) X(SetDebugUtilsObjectNameEXT)

#define FOR_EACH_COMMAND_BUFFER_HOOK(X) \
    X(CreateCommandPool) X(DestroyCommandPool) X(AllocateCommandBuffers) X(FreeCommandBuffers) \
    X(BeginCommandBuffer) X(CmdExecuteCommands)

#define FOR_EACH_PASS_HOOK(X) \
    X(CmdBeginDebugUtilsLabelEXT) X(CmdEndDebugUtilsLabelEXT) X(CmdInsertDebugUtilsLabelEXT) \
    X(CmdDebugMarkerBeginEXT) X(CmdDebugMarkerEndEXT) X(CmdDebugMarkerInsertEXT) X(CmdBindPipeline) \
    X(CmdBeginRenderPass) X(CmdNextSubpass) X(CmdEndRenderPass) WITH_KHR(X, CmdBeginRenderPass2) \
    WITH_KHR(X, CmdNextSubpass2) WITH_KHR(X, CmdEndRenderPass2) WITH_KHR(X, CmdBeginRendering) \
    WITH_KHR(X, CmdEndRendering) X(CmdBeginVideoCodingKHR) X(CmdEndVideoCodingKHR)

#define FOR_EACH_DISPATCH_HOOK(X) \
    X(CmdDispatch) X(CmdDispatchIndirect) WITH_KHR(X, CmdDispatchBase) X(CmdTraceRaysKHR) \
    X(CmdTraceRaysIndirectKHR) X(CmdTraceRaysIndirect2KHR) X(CmdBuildAccelerationStructuresKHR) \
    X(CmdBuildAccelerationStructuresIndirectKHR) X(CmdCopyAccelerationStructureKHR) \
    X(CmdCopyAccelerationStructureToMemoryKHR) X(CmdCopyMemoryToAccelerationStructureKHR) X(CmdWaitEvents) \
    WITH_KHR(X, CmdWaitEvents2) X(CmdCopyQueryPoolResults)

#define FOR_EACH_TRANSFER_HOOK(X) \
    X(CmdCopyBuffer) X(CmdCopyImage) X(CmdCopyBufferToImage) X(CmdCopyImageToBuffer) X(CmdBlitImage) \
    X(CmdResolveImage) WITH_KHR(X, CmdCopyBuffer2) WITH_KHR(X, CmdCopyImage2) \
    WITH_KHR(X, CmdCopyBufferToImage2) WITH_KHR(X, CmdCopyImageToBuffer2) WITH_KHR(X, CmdBlitImage2) \
    WITH_KHR(X, CmdResolveImage2) X(CmdUpdateBuffer) X(CmdFillBuffer) X(CmdClearColorImage) \
    X(CmdClearDepthStencilImage)

#define FOR_EACH_DEVICE_FUNCTION(X) \
    FOR_EACH_WAIT_HOOK(X) FOR_EACH_PRESENT_HOOK(X) FOR_EACH_QUEUE_HOOK(X) FOR_EACH_RESOURCE_HOOK(X) \
    FOR_EACH_PIPELINE_HOOK(X) FOR_EACH_COMMAND_BUFFER_HOOK(X) FOR_EACH_PASS_HOOK(X) FOR_EACH_DISPATCH_HOOK(X) \
    FOR_EACH_TRANSFER_HOOK(X) X(GetDeviceProcAddr) X(DestroyDevice) X(EndCommandBuffer) X(CmdResetQueryPool) \
    X(CmdWriteTimestamp) X(CmdPipelineBarrier) X(CreateQueryPool) X(DestroyQueryPool) X(GetQueryPoolResults) \
    X(ResetQueryPoolEXT) X(CreateFence) X(ResetFences) X(GetFenceStatus) X(GetBufferMemoryRequirements) \
    X(MapMemory) X(GetCalibratedTimestampsEXT)

/* These are newer than the oldest headers that we build with, so their types are declared below. */
#define FOR_EACH_LATER_FUNCTION(X) \
    X(CreateShadersEXT) X(CmdBindShadersEXT) X(CmdEndRendering2KHR) X(CmdEndRendering2EXT)
// clang-format on

typedef VkResult (*later_CreateShadersEXT)(VkDevice, uint32_t, const void *, const VkAllocationCallbacks *,
                                           void *);
typedef void (*later_CmdBindShadersEXT)(VkCommandBuffer, uint32_t, const VkShaderStageFlagBits *, const void *);
typedef void (*later_CmdEndRendering2KHR)(VkCommandBuffer, const void *);
typedef later_CmdEndRendering2KHR later_CmdEndRendering2EXT;

/* Each file has a table of these, which ends with an empty one. */
struct hook {
    const char *name;
    PFN_vkVoidFunction function;
};

/* A hook of the wrong type does not compile. */
#define AS_HOOK(name) {"vk" #name, (PFN_vkVoidFunction) _Generic(on_##name, PFN_vk##name : on_##name)},
#define AS_LATER_HOOK(name) {"vk" #name, (PFN_vkVoidFunction) _Generic(on_##name, later_##name : on_##name)},

extern const struct hook wait_hooks[], present_hooks[], queue_hooks[], resource_hooks[], pipeline_hooks[],
    command_buffer_hooks[], pass_hooks[], dispatch_hooks[], transfer_hooks[];

/* Defines a hook and its KHR twin by one macro, whose first argument is the name. */
#define TWINS(define, name, ...) define(name, __VA_ARGS__) define(name##KHR, __VA_ARGS__)

static inline const void *find_in_chain(const void *chain, VkStructureType type)
{
    const VkBaseInStructure *item = chain;
    while (item && item->sType != type)
        item = item->pNext;
    return item;
}
