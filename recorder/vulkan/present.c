#include "vulkan/waits.h"

#define HOLD_NS 1000000000
#define FLIGHT_HOLD_NS (SNAPSHOT_TAIL_NS / 2)
#define SWAPCHAINS_MAX 16

static void write_oldest_locked(struct presents *presents, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        const struct held_frame *held = &presents->held[i];
        struct draft draft;
        draft_frame(&draft, held->frame, LITERAL("presented"));
        if (held->shown_ns)
            draft_value(&draft, LITERAL(ARG_KEY_SHOWN), RECORD_ARG_TIME, held->shown_ns);
        draft_write(&draft);
    }
    presents->held_count -= count;
    memmove(presents->held, presents->held + count, presents->held_count * sizeof *presents->held);
}

void presents_flush(struct device *device, bool all)
{
    struct presents *presents = &device->presents;
    uint64_t hold_ns = recorder_pool->choices.window_ns ? FLIGHT_HOLD_NS : HOLD_NS;
    pthread_mutex_lock(&presents->lock);
    size_t count = 0;
    while (count < presents->held_count &&
           (all || clock_now_ns() - presents->held[count].frame.end_ns > hold_ns))
        count++;
    write_oldest_locked(presents, count);
    pthread_mutex_unlock(&presents->lock);
}

static void hold(struct presents *presents, struct held_frame frame)
{
    pthread_mutex_lock(&presents->lock);
    write_oldest_locked(presents, presents->held_count == HELD_FRAMES_MAX);
    presents->held[presents->held_count++] = frame;
    pthread_mutex_unlock(&presents->lock);
}

/* The driver's times are on CLOCK_MONOTONIC. */
static void take_timings(struct presents *presents, VkSwapchainKHR swapchain, uint32_t count,
                         const VkPastPresentationTimingGOOGLE *timings)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    uint64_t offset_ns = clock_now_ns() - ((uint64_t)now.tv_sec * NS_PER_SECOND + (uint64_t)now.tv_nsec);
    size_t settled = 0;
    pthread_mutex_lock(&presents->lock);
    for (const VkPastPresentationTimingGOOGLE *timing = timings; timing < timings + count; timing++)
        for (size_t i = 0; timing->actualPresentTime && i < presents->held_count; i++) {
            struct held_frame *held = &presents->held[i];
            if (held->swapchain == swapchain && held->present_id == timing->presentID)
                held->shown_ns = timing->actualPresentTime + offset_ns;
        }
    while (settled < presents->held_count && presents->held[settled].shown_ns)
        settled++;
    write_oldest_locked(presents, settled);
    pthread_mutex_unlock(&presents->lock);
}

/* Only within a call for which the program keeps other threads off the swapchain. */
static void ask_for_timings(struct device *device, VkSwapchainKHR swapchain)
{
    VkPastPresentationTimingGOOGLE timings[HELD_FRAMES_MAX];
    uint32_t count = HELD_FRAMES_MAX;
    if (device->presents.timing == TIMING_OURS && swapchain &&
        device->GetPastPresentationTimingGOOGLE(device->handle, swapchain, &count, timings) >= VK_SUCCESS)
        take_timings(&device->presents, swapchain, count, timings);
}

static VkResult on_GetPastPresentationTimingGOOGLE(VkDevice handle, VkSwapchainKHR swapchain, uint32_t *count,
                                                   VkPastPresentationTimingGOOGLE *timings)
{
    struct device *device = device_of(handle);
    VkResult result = device->GetPastPresentationTimingGOOGLE(handle, swapchain, count, timings);
    if (result >= VK_SUCCESS && timings)
        take_timings(&device->presents, swapchain, *count, timings);
    return result;
}

/* A present to several swapchains is one frame, which is shown when the first of them shows it. */
static VkResult on_QueuePresentKHR(VkQueue handle, const VkPresentInfoKHR *asked)
{
    struct device *device = device_of(handle);
    struct presents *presents = &device->presents;
    VkPresentInfoKHR info = *asked;
    VkPresentTimeGOOGLE ids[SWAPCHAINS_MAX];
    VkPresentTimesInfoGOOGLE ours = {VK_STRUCTURE_TYPE_PRESENT_TIMES_INFO_GOOGLE, info.pNext,
                                     info.swapchainCount, ids};
    const VkPresentTimesInfoGOOGLE *times = find_in_chain(info.pNext, ours.sType);
    if (!times && presents->timing == TIMING_OURS && info.swapchainCount <= SWAPCHAINS_MAX) {
        for (uint32_t i = 0; i < info.swapchainCount; i++)
            ids[i] = (VkPresentTimeGOOGLE){.presentID = ++presents->last_id};
        info.pNext = times = &ours;
    }
    struct work_set awaited = {0};
    for (uint32_t i = 0; i < info.waitSemaphoreCount; i++)
        signals_find(device, OBJECT_SEMAPHORE, (uint64_t)info.pWaitSemaphores[i], 0, &awaited);
    struct wait wait = BEGIN_WAIT("vkQueuePresentKHR");
    VkResult result = finish_wait(device, wait, &awaited, device->QueuePresentKHR(handle, &info));
    if (presents->timing == TIMING_NONE || !times || !times->pTimes) {
        frames_advance(&presents->frames, LITERAL("presented"));
        return result;
    }
    struct frame frame = frames_cut(&presents->frames);
    if (frame.start_ns && capture_is_on() && !(capture_rules_of(LITERAL("frame")) & NAME_EXCLUDED))
        hold(presents, (struct held_frame){frame, info.pSwapchains[0], times->pTimes[0].presentID});
    frames_check_time(frame);
    ask_for_timings(device, info.pSwapchains[0]);
    return result;
}

/* The display signals these, and no work of ours. */
static void forget_signals(struct device *device, VkSemaphore semaphore, VkFence fence)
{
    signals_forget(device, OBJECT_SEMAPHORE, (uint64_t)semaphore);
    signals_forget(device, OBJECT_FENCE, (uint64_t)fence);
}

static VkResult on_AcquireNextImageKHR(VkDevice handle, VkSwapchainKHR swapchain, uint64_t timeout,
                                       VkSemaphore semaphore, VkFence fence, uint32_t *index)
{
    struct device *device = device_of(handle);
    forget_signals(device, semaphore, fence);
    struct wait wait = BEGIN_WAIT("vkAcquireNextImageKHR");
    return finish_wait(device, wait, NULL,
                       device->AcquireNextImageKHR(handle, swapchain, timeout, semaphore, fence, index));
}

static VkResult on_AcquireNextImage2KHR(VkDevice handle, const VkAcquireNextImageInfoKHR *info, uint32_t *index)
{
    struct device *device = device_of(handle);
    forget_signals(device, info->semaphore, info->fence);
    struct wait wait = BEGIN_WAIT("vkAcquireNextImage2KHR");
    return finish_wait(device, wait, NULL, device->AcquireNextImage2KHR(handle, info, index));
}

static VkResult on_WaitForPresentKHR(VkDevice handle, VkSwapchainKHR swapchain, uint64_t id, uint64_t timeout)
{
    struct device *device = device_of(handle);
    struct wait wait = BEGIN_WAIT("vkWaitForPresentKHR");
    return finish_wait(device, wait, NULL, device->WaitForPresentKHR(handle, swapchain, id, timeout));
}

static VkResult on_CreateSwapchainKHR(VkDevice handle, const VkSwapchainCreateInfoKHR *info,
                                      const VkAllocationCallbacks *allocator, VkSwapchainKHR *swapchain)
{
    struct device *device = device_of(handle);
    uint64_t start = recorder_ticks();
    VkResult result = device->CreateSwapchainKHR(handle, info, allocator, swapchain);
    struct draft call;
    draft_call(&call, KIND_API, LITERAL("vkCreateSwapchainKHR"), start, result);
    DRAFT_INTEGER(&call, "width", info->imageExtent.width);
    DRAFT_INTEGER(&call, "height", info->imageExtent.height);
    region_write_event(&call);
    struct image_shape shape = {info->imageFormat,
                                {info->imageExtent.width, info->imageExtent.height, 1},
                                1,
                                info->imageArrayLayers,
                                1};
    if (result == VK_SUCCESS)
        object_put(&device->objects, OBJECT_SWAPCHAIN, (uint64_t)*swapchain,
                   (struct object){.residence = RESIDENCE_DEVICE, .image = shape});
    return result;
}

static VkResult on_GetSwapchainImagesKHR(VkDevice handle, VkSwapchainKHR swapchain, uint32_t *count,
                                         VkImage *images)
{
    struct device *device = device_of(handle);
    VkResult result = device->GetSwapchainImagesKHR(handle, swapchain, count, images);
    for (uint32_t i = 0; result >= VK_SUCCESS && images && i < *count; i++)
        object_put(&device->objects, OBJECT_IMAGE, (uint64_t)images[i],
                   object_get(&device->objects, OBJECT_SWAPCHAIN, (uint64_t)swapchain));
    return result;
}

static void on_DestroySwapchainKHR(VkDevice handle, VkSwapchainKHR swapchain,
                                   const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    uint64_t start = recorder_ticks();
    ask_for_timings(device, swapchain);
    object_take(&device->objects, OBJECT_SWAPCHAIN, (uint64_t)swapchain);
    device->DestroySwapchainKHR(handle, swapchain, allocator);
    struct draft call;
    draft_call(&call, KIND_API, LITERAL("vkDestroySwapchainKHR"), start, VK_SUCCESS);
    region_write_event(&call);
}

const struct hook present_hooks[] = {FOR_EACH_PRESENT_HOOK(AS_HOOK){0}};
