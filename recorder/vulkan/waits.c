/* The calls that wait for the device, each linked to the work that it waited for. A wait for any one of several
 * has no links, since it does not say which ended it. */
#include "vulkan/waits.h"

#include "vulkan/queues.h"

struct wait begin_wait(uint32_t name, uint32_t label)
{
    bool is_shown = open_call_begin(label);
    return (struct wait){.name = name, .start = recorder_ticks(), .is_shown = is_shown};
}

VkResult finish_wait(struct device *device, struct wait wait, const struct work_set *awaited, VkResult result)
{
    struct draft draft;
    draft_call(&draft, KIND_SYNC, wait.name, wait.start, result);
    open_call_end(wait.is_shown);
    if (awaited && (result == VK_SUCCESS || result == VK_SUBOPTIMAL_KHR))
        draft_awaited(&draft, awaited);
    region_write_event(&draft);
    collect_device(device);
    return result;
}

static VkResult on_WaitForFences(VkDevice handle, uint32_t count, const VkFence *fences, VkBool32 all,
                                 uint64_t timeout)
{
    struct device *device = device_of(handle);
    struct wait wait = BEGIN_WAIT("vkWaitForFences");
    VkResult result = device->WaitForFences(handle, count, fences, all, timeout);
    struct work_set awaited = {0};
    for (uint32_t i = 0; (all || count == 1) && i < count; i++)
        signals_find(device, OBJECT_FENCE, (uint64_t)fences[i], 0, &awaited);
    return finish_wait(device, wait, &awaited, result);
}

static VkResult wait_for_semaphores(struct device *device, PFN_vkWaitSemaphores next, struct wait wait,
                                    const VkSemaphoreWaitInfo *info, uint64_t timeout)
{
    VkResult result = next(device->handle, info, timeout);
    bool all = !(info->flags & VK_SEMAPHORE_WAIT_ANY_BIT) || info->semaphoreCount == 1;
    struct work_set awaited = {0};
    for (uint32_t i = 0; all && i < info->semaphoreCount; i++)
        signals_find(device, OBJECT_SEMAPHORE, (uint64_t)info->pSemaphores[i], info->pValues[i], &awaited);
    return finish_wait(device, wait, &awaited, result);
}

static VkResult signal_semaphore(struct device *device, PFN_vkSignalSemaphore next, uint32_t name,
                                 const VkSemaphoreSignalInfo *info)
{
    uint64_t start = recorder_ticks(), id = new_correlation();
    signals_set(device, OBJECT_SEMAPHORE, (uint64_t)info->semaphore, info->value, &(struct work_set){1, {id}});
    VkResult result = next(device->handle, info);
    struct draft call;
    draft_call(&call, KIND_API, name, start, result);
    draft_value(&call, LITERAL("signals"), RECORD_ARG_SIGNALS, id);
    region_write_event(&call);
    return result;
}

#define WAIT_SEMAPHORES(name, Info)                                                                            \
    static VkResult on_##name(VkDevice handle, const Info *info, uint64_t timeout)                             \
    {                                                                                                          \
        struct device *device = device_of(handle);                                                             \
        return wait_for_semaphores(device, device->name, BEGIN_WAIT("vk" #name), info, timeout);               \
    }
#define SIGNAL_SEMAPHORE(name, Info)                                                                           \
    static VkResult on_##name(VkDevice handle, const Info *info)                                               \
    {                                                                                                          \
        struct device *device = device_of(handle);                                                             \
        return signal_semaphore(device, device->name, LITERAL("vk" #name), info);                              \
    }

TWINS(WAIT_SEMAPHORES, WaitSemaphores, VkSemaphoreWaitInfo)
TWINS(SIGNAL_SEMAPHORE, SignalSemaphore, VkSemaphoreSignalInfo)

static VkResult on_QueueWaitIdle(VkQueue handle)
{
    struct device *device = device_of(handle);
    const struct queue *queue = queue_of(device, handle);
    struct work_set awaited = {0};
    work_set_add(&awaited, queue ? queue->last_batch : 0);
    struct wait wait = BEGIN_WAIT("vkQueueWaitIdle");
    return finish_wait(device, wait, &awaited, device->QueueWaitIdle(handle));
}

static VkResult on_DeviceWaitIdle(VkDevice handle)
{
    struct device *device = device_of(handle);
    struct wait wait = BEGIN_WAIT("vkDeviceWaitIdle");
    return finish_wait(device, wait, NULL, device->DeviceWaitIdle(handle));
}

static VkResult on_CreateSemaphore(VkDevice handle, const VkSemaphoreCreateInfo *info,
                                   const VkAllocationCallbacks *allocator, VkSemaphore *semaphore)
{
    struct device *device = device_of(handle);
    const VkSemaphoreTypeCreateInfo *type =
        find_in_chain(info->pNext, VK_STRUCTURE_TYPE_SEMAPHORE_TYPE_CREATE_INFO);
    VkResult result = device->CreateSemaphore(handle, info, allocator, semaphore);
    if (result == VK_SUCCESS && type && type->semaphoreType == VK_SEMAPHORE_TYPE_TIMELINE)
        signals_make_timeline(device, *semaphore, type->initialValue);
    return result;
}

static void on_DestroySemaphore(VkDevice handle, VkSemaphore semaphore, const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    signals_forget(device, OBJECT_SEMAPHORE, (uint64_t)semaphore);
    device->DestroySemaphore(handle, semaphore, allocator);
}

static void on_DestroyFence(VkDevice handle, VkFence fence, const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    signals_forget(device, OBJECT_FENCE, (uint64_t)fence);
    device->DestroyFence(handle, fence, allocator);
}

const struct hook wait_hooks[] = {FOR_EACH_WAIT_HOOK(AS_HOOK){0}};
