/* What the layer remembers of a device's handles. Thread-safe. A handle that could not be remembered reads as
 * all zeros, which means that nothing is known. */
#pragma once
#include <pthread.h>

#include "core/handle_map.h"
#include "vulkan/functions.h"

enum object_type {
    OBJECT_MEMORY,
    OBJECT_BUFFER,
    OBJECT_IMAGE,
    OBJECT_SWAPCHAIN,
    OBJECT_SHADER,
    OBJECT_PIPELINE,
    OBJECT_RENDER_PASS,
    OBJECT_COMMAND_POOL,
    OBJECT_SEMAPHORE,
    OBJECT_FENCE,
    OBJECT_TYPE_COUNT,
};

enum residence {
    RESIDENCE_UNKNOWN,
    RESIDENCE_DEVICE,
    RESIDENCE_HOST,
    RESIDENCE_SHARED, /* the one memory of a device that has none of its own */
};

struct object {
    uint32_t name;            /* of a shader, a pipeline or a render pass */
    enum residence residence; /* of memory, and of what is bound to it */
    union {
        struct {
            uint64_t bytes;
            bool only_transfers;
        } buffer;
        struct image_shape {
            VkFormat format;
            VkExtent3D extent;
            uint32_t levels, layers, samples;
        } image; /* and of a swapchain's images */
        uint64_t code_hash;
        struct pass_shape {
            uint32_t views; /* the most in any subpass */
            bool is_multisampled;
        } pass;
    };
    struct command_pool *pool;
    struct signals *signals; /* of a semaphore or a fence */
};

struct objects {
    pthread_mutex_t lock;
    struct handle_map maps[OBJECT_TYPE_COUNT];
};

bool object_put(struct objects *objects, enum object_type type, uint64_t handle, struct object object);
struct object object_get(struct objects *objects, enum object_type type, uint64_t handle);

/* Call it before the handle is destroyed, since another thread may be given the same one at once. */
struct object object_take(struct objects *objects, enum object_type type, uint64_t handle);

/* Handles that the program never destroyed. */
void objects_free(struct objects *objects);

/* The hook for vkDestroy<Name>. */
#define DESTROYS(Name, type)                                                                                   \
    static void on_Destroy##Name(VkDevice handle, Vk##Name object, const VkAllocationCallbacks *allocator)     \
    {                                                                                                          \
        struct device *device = device_of(handle);                                                             \
        object_take(&device->objects, type, (uint64_t)object);                                                 \
        device->Destroy##Name(handle, object, allocator);                                                      \
    }

static inline uint32_t views_in(uint32_t view_mask)
{
    return view_mask ? (uint32_t)__builtin_popcount(view_mask) : 1;
}
