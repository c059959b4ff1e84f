#pragma once
#include "core/open_calls.h"
#include "vulkan/signals.h"

/* A call that may block, and is shown while it does. */
struct wait {
    uint32_t name;
    uint64_t start;
    bool is_shown;
};

#define BEGIN_WAIT(name) begin_wait(LITERAL(name), CALL_LABEL(KIND_SYNC, "vulkan", name))
struct wait begin_wait(uint32_t name, uint32_t label);

/* Records the call, and collects the work that has ended. `awaited` may be NULL. */
VkResult finish_wait(struct device *device, struct wait wait, const struct work_set *awaited, VkResult result);
