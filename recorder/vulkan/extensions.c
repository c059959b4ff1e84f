#include "vulkan/extensions.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#define ADDED_MAX 3

bool is_listed(const char *name, const char *const *names, uint32_t count)
{
    for (uint32_t i = 0; i < count; i++)
        if (strcmp(names[i], name) == 0)
            return true;
    return false;
}

static bool is_enabled(const struct device_request *request, const char *name)
{
    return is_listed(name, request->info.ppEnabledExtensionNames, request->info.enabledExtensionCount);
}

static bool enable(struct device_request *request, const char *name, const VkExtensionProperties *offered,
                   uint32_t offered_count)
{
    for (uint32_t i = 0; i < offered_count && !is_enabled(request, name); i++)
        if (strcmp(offered[i].extensionName, name) == 0)
            request->extensions[request->info.enabledExtensionCount++] = name;
    return is_enabled(request, name);
}

/* False, and no fault, if the program has it in memory that is read-only. */
static bool try_to_set(const VkBool32 *feature, VkBool32 value)
{
    int saved_errno = errno;
    struct iovec from = {&value, sizeof value}, to = {(void *)feature, sizeof value};
    bool is_set = process_vm_writev(getpid(), &from, 1, &to, 1, 0) == sizeof value;
    errno = saved_errno;
    return is_set;
}

/* A chain may name a feature only once, and it cannot be copied, since the sizes of its structures are unknown.
 * So if the program's names this one, it is switched on in place for the length of the call. */
static bool enable_host_reset(struct device_request *request)
{
    const VkPhysicalDeviceVulkan12Features *core =
        find_in_chain(request->info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_VULKAN_1_2_FEATURES);
    const VkPhysicalDeviceHostQueryResetFeatures *own =
        find_in_chain(request->info.pNext, VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES);
    const VkBool32 *feature = core ? &core->hostQueryReset : own ? &own->hostQueryReset : NULL;
    if (!feature) {
        request->host_reset = (VkPhysicalDeviceHostQueryResetFeatures){
            VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_HOST_QUERY_RESET_FEATURES, (void *)request->info.pNext, VK_TRUE};
        request->info.pNext = &request->host_reset;
    } else if (!*feature && try_to_set(feature, VK_TRUE)) {
        request->switched_on = feature;
    }
    return !feature || *feature;
}

static bool needs_host_reset(const struct device *device)
{
    for (size_t i = 0; i < QUEUE_FAMILIES_MAX; i++)
        if (device->families[i].queue_count && device->families[i].access == ACCESS_BY_HOST)
            return true;
    return false;
}

void extensions_add(struct device_request *request, struct device *device, const VkExtensionProperties *offered,
                    uint32_t offered_count)
{
    VkDeviceCreateInfo *info = &request->info;
    if (!(request->extensions = calloc(info->enabledExtensionCount + ADDED_MAX, sizeof *request->extensions)))
        return;
    for (uint32_t i = 0; i < info->enabledExtensionCount; i++)
        request->extensions[i] = info->ppEnabledExtensionNames[i];
    info->ppEnabledExtensionNames = request->extensions;

    device->clock.is_calibrated =
        enable(request, VK_EXT_CALIBRATED_TIMESTAMPS_EXTENSION_NAME, offered, offered_count);
    device->resets_on_host = needs_host_reset(device) &&
                             enable(request, VK_EXT_HOST_QUERY_RESET_EXTENSION_NAME, offered, offered_count) &&
                             enable_host_reset(request);
    if (is_enabled(request, VK_GOOGLE_DISPLAY_TIMING_EXTENSION_NAME))
        device->presents.timing = TIMING_PROGRAMS;
    else if (is_enabled(request, VK_KHR_SWAPCHAIN_EXTENSION_NAME) &&
             enable(request, VK_GOOGLE_DISPLAY_TIMING_EXTENSION_NAME, offered, offered_count))
        device->presents.timing = TIMING_OURS;
}

void extensions_restore(struct device_request *request)
{
    if (request->switched_on)
        try_to_set(request->switched_on, VK_FALSE);
    free(request->extensions);
}
