/* What the layer enables in the program's device, where the driver offers it: calibrated timestamps, the times
 * of presents, and resetting queries from the host if a queue needs that. */
#pragma once
#include "vulkan/layer.h"

struct device_request {
    VkDeviceCreateInfo info;
    const char **extensions;
    VkPhysicalDeviceHostQueryResetFeatures host_reset;
    const VkBool32 *switched_on; /* in the program's own structure */
};

/* `device` has its families. */
void extensions_add(struct device_request *request, struct device *device, const VkExtensionProperties *offered,
                    uint32_t offered_count);

/* Once the device is made. */
void extensions_restore(struct device_request *request);

bool is_listed(const char *name, const char *const *names, uint32_t count);
