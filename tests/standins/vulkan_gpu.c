/* A Vulkan layer that gives lavapipe what a real GPU has: a second family, whose queue only transfers, and
 * VK_GOOGLE_display_timing. That queue's work goes to lavapipe's one queue. A present is shown 5 ms after its
 * call, and reported at the next. It serves one instance and one device. */
#include <string.h>
#include <time.h>
#define VK_NO_PROTOTYPES
#include <vulkan/vk_layer.h>

#define SHOWN_AFTER_NS 5000000
#define OF_INSTANCE(name) ((PFN_vk##name)next_of_instance(the_instance, "vk" #name))
#define OF_DEVICE(name) ((PFN_vk##name)next_of_device(the_device, "vk" #name))

static PFN_vkGetInstanceProcAddr next_of_instance;
static PFN_vkGetDeviceProcAddr next_of_device;
static PFN_vkSetDeviceLoaderData set_loader_data;
static PFN_vkGetPhysicalDeviceQueueFamilyProperties next_families;
static PFN_vkEnumerateDeviceExtensionProperties next_extensions;
static VkInstance the_instance;
static VkDevice the_device;
static VkQueue real_queue;
static void *copy_queue; /* its address is the handle */
static VkPastPresentationTimingGOOGLE last_present, reported;

static void *loader_info(const void *chain, VkStructureType type, VkLayerFunction function)
{
    const VkLayerDeviceCreateInfo *item = chain;
    while (item->sType != type || item->function != function)
        item = item->pNext;
    return (void *)item;
}

static VkResult CreateInstance(const VkInstanceCreateInfo *info, const VkAllocationCallbacks *allocator,
                               VkInstance *instance)
{
    VkLayerInstanceCreateInfo *link =
        loader_info(info->pNext, VK_STRUCTURE_TYPE_LOADER_INSTANCE_CREATE_INFO, VK_LAYER_LINK_INFO);
    next_of_instance = link->u.pLayerInfo->pfnNextGetInstanceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    VkResult result = OF_INSTANCE(CreateInstance)(info, allocator, instance);
    the_instance = *instance;
    /* Later, the loader would answer with the top of the chain. */
    next_families = OF_INSTANCE(GetPhysicalDeviceQueueFamilyProperties);
    next_extensions = OF_INSTANCE(EnumerateDeviceExtensionProperties);
    return result;
}

static void GetPhysicalDeviceQueueFamilyProperties(VkPhysicalDevice gpu, uint32_t *count,
                                                   VkQueueFamilyProperties *families)
{
    *count = 2;
    if (!families)
        return;
    next_families(gpu, &(uint32_t){1}, families);
    families[1] = families[0];
    families[1].queueFlags = VK_QUEUE_TRANSFER_BIT;
}

static VkResult EnumerateDeviceExtensionProperties(VkPhysicalDevice gpu, const char *layer, uint32_t *count,
                                                   VkExtensionProperties *extensions)
{
    VkResult result = next_extensions(gpu, layer, count, extensions);
    if (extensions)
        extensions[*count] = (VkExtensionProperties){VK_GOOGLE_DISPLAY_TIMING_EXTENSION_NAME, 1};
    ++*count;
    return result;
}

/* The loader keeps from the driver the extensions that it lacks. */
static VkResult CreateDevice(VkPhysicalDevice gpu, const VkDeviceCreateInfo *asked,
                             const VkAllocationCallbacks *allocator, VkDevice *device)
{
    const VkStructureType type = VK_STRUCTURE_TYPE_LOADER_DEVICE_CREATE_INFO;
    VkLayerDeviceCreateInfo *link = loader_info(asked->pNext, type, VK_LAYER_LINK_INFO);
    VkLayerDeviceCreateInfo *callback = loader_info(asked->pNext, type, VK_LOADER_DATA_CALLBACK);
    next_of_device = link->u.pLayerInfo->pfnNextGetDeviceProcAddr;
    link->u.pLayerInfo = link->u.pLayerInfo->pNext;
    set_loader_data = callback->u.pfnSetDeviceLoaderData;
    VkDeviceCreateInfo info = *asked;
    info.queueCreateInfoCount = 1;
    VkResult result = OF_INSTANCE(CreateDevice)(gpu, &info, allocator, device);
    the_device = *device;
    return result;
}

static void GetDeviceQueue(VkDevice device, uint32_t family, uint32_t index, VkQueue *queue)
{
    OF_DEVICE(GetDeviceQueue)(device, 0, index, &real_queue);
    set_loader_data(device, real_queue);
    *queue = family ? (VkQueue)&copy_queue : real_queue;
}

static VkResult CreateCommandPool(VkDevice device, const VkCommandPoolCreateInfo *asked,
                                  const VkAllocationCallbacks *allocator, VkCommandPool *pool)
{
    VkCommandPoolCreateInfo info = *asked;
    info.queueFamilyIndex = 0;
    return OF_DEVICE(CreateCommandPool)(device, &info, allocator, pool);
}

static VkResult QueueSubmit(VkQueue queue, uint32_t count, const VkSubmitInfo *batches, VkFence fence)
{
    (void)queue;
    return OF_DEVICE(QueueSubmit)(real_queue, count, batches, fence);
}

static VkResult QueueSubmit2(VkQueue queue, uint32_t count, const VkSubmitInfo2 *batches, VkFence fence)
{
    (void)queue;
    return OF_DEVICE(QueueSubmit2)(real_queue, count, batches, fence);
}

static VkResult QueuePresentKHR(VkQueue queue, const VkPresentInfoKHR *info)
{
    VkResult result = OF_DEVICE(QueuePresentKHR)(queue, info);
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    reported = last_present;
    for (const VkPresentTimesInfoGOOGLE *times = info->pNext; times; times = times->pNext)
        if (times->sType == VK_STRUCTURE_TYPE_PRESENT_TIMES_INFO_GOOGLE)
            last_present = (VkPastPresentationTimingGOOGLE){
                times->pTimes[0].presentID,
                .actualPresentTime = (uint64_t)(now.tv_sec * 1000000000LL + now.tv_nsec) + SHOWN_AFTER_NS};
    return result;
}

static VkResult GetPastPresentationTimingGOOGLE(VkDevice device, VkSwapchainKHR swapchain, uint32_t *count,
                                                VkPastPresentationTimingGOOGLE *timings)
{
    (void)device, (void)swapchain;
    *count = reported.actualPresentTime != 0;
    if (timings) {
        *timings = reported;
        reported.actualPresentTime = 0;
    }
    return VK_SUCCESS;
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name);
static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name);

static PFN_vkVoidFunction own_function(const char *name)
{
#define OWN(function)                                                                                          \
    {                                                                                                          \
        "vk" #function, (PFN_vkVoidFunction)(function)                                                         \
    }
    static const struct {
        const char *name;
        PFN_vkVoidFunction function;
    } own[] = {OWN(GetInstanceProcAddr),
               OWN(GetDeviceProcAddr),
               OWN(CreateInstance),
               OWN(CreateDevice),
               OWN(GetPhysicalDeviceQueueFamilyProperties),
               OWN(EnumerateDeviceExtensionProperties),
               OWN(GetDeviceQueue),
               OWN(CreateCommandPool),
               OWN(QueueSubmit),
               OWN(QueueSubmit2),
               OWN(QueuePresentKHR),
               OWN(GetPastPresentationTimingGOOGLE)};
    for (size_t i = 0; i < sizeof own / sizeof *own; i++)
        if (strcmp(name, own[i].name) == 0)
            return own[i].function;
    return NULL;
}

static PFN_vkVoidFunction GetInstanceProcAddr(VkInstance instance, const char *name)
{
    return own_function(name) ? own_function(name) : next_of_instance(instance, name);
}

static PFN_vkVoidFunction GetDeviceProcAddr(VkDevice device, const char *name)
{
    return own_function(name) ? own_function(name) : next_of_device(device, name);
}

VkResult vkNegotiateLoaderLayerInterfaceVersion(VkNegotiateLayerInterface *interface)
{
    interface->loaderLayerInterfaceVersion = 2;
    interface->pfnGetInstanceProcAddr = GetInstanceProcAddr;
    interface->pfnGetDeviceProcAddr = GetDeviceProcAddr;
    interface->pfnGetPhysicalDeviceProcAddr = NULL;
    return VK_SUCCESS;
}
