#pragma once
#include "vulkan/signals.h"

/* Records a call that blocked, and collects the work that has ended. `awaited` may be NULL. */
VkResult finish_wait(struct device *device, uint32_t name, uint64_t start, const struct work_set *awaited,
                     VkResult result);
