/* Memory, buffers and images: the marks of allocations, and what transfers.c needs to know. */
#include "core/allocations.h"
#include "vulkan/layer.h"

static enum residence residence_of(const struct device *device, const VkMemoryAllocateInfo *info)
{
    VkMemoryPropertyFlags flags = device->memory.memoryTypes[info->memoryTypeIndex].propertyFlags;
    if (!(flags & VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT))
        return RESIDENCE_HOST;
    return flags & VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT && !device->is_discrete ? RESIDENCE_SHARED
                                                                               : RESIDENCE_DEVICE;
}

static VkResult on_AllocateMemory(VkDevice handle, const VkMemoryAllocateInfo *info,
                                  const VkAllocationCallbacks *allocator, VkDeviceMemory *memory)
{
    struct device *device = device_of(handle);
    uint64_t start = recorder_ticks();
    VkResult result = device->AllocateMemory(handle, info, allocator, memory);
    struct draft call;
    draft_call(&call, KIND_API, LITERAL("vkAllocateMemory"), start, result);
    if (result == VK_SUCCESS && info->memoryTypeIndex < device->memory.memoryTypeCount) {
        enum residence residence = residence_of(device, info);
        object_put(&device->objects, OBJECT_MEMORY, (uint64_t)*memory, (struct object){.residence = residence});
        mark_allocation(
            &call, new_correlation(),
            (struct recorded_block){.row = device->memory_row,
                                    .address = (uint64_t)*memory,
                                    .bytes = info->allocationSize,
                                    .memory = residence == RESIDENCE_HOST ? MEMORY_PINNED : MEMORY_DEVICE});
    }
    region_write_event(&call);
    return result;
}

static void on_FreeMemory(VkDevice handle, VkDeviceMemory memory, const VkAllocationCallbacks *allocator)
{
    struct device *device = device_of(handle);
    uint64_t start = recorder_ticks();
    /* First, as another thread may be given the same handle at once. */
    if (memory)
        mark_free(device->memory_row, (uint64_t)memory);
    object_take(&device->objects, OBJECT_MEMORY, (uint64_t)memory);
    device->FreeMemory(handle, memory, allocator);
    struct draft call;
    draft_call(&call, KIND_API, LITERAL("vkFreeMemory"), start, VK_SUCCESS);
    region_write_event(&call);
}

static VkResult on_CreateBuffer(VkDevice handle, const VkBufferCreateInfo *info,
                                const VkAllocationCallbacks *allocator, VkBuffer *buffer)
{
    const VkBufferUsageFlags transfers = VK_BUFFER_USAGE_TRANSFER_SRC_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT;
    struct device *device = device_of(handle);
    VkResult result = device->CreateBuffer(handle, info, allocator, buffer);
    if (result == VK_SUCCESS)
        object_put(&device->objects, OBJECT_BUFFER, (uint64_t)*buffer,
                   (struct object){.buffer = {info->size, info->usage && !(info->usage & ~transfers)}});
    return result;
}

static VkResult on_CreateImage(VkDevice handle, const VkImageCreateInfo *info,
                               const VkAllocationCallbacks *allocator, VkImage *image)
{
    struct device *device = device_of(handle);
    VkResult result = device->CreateImage(handle, info, allocator, image);
    if (result == VK_SUCCESS)
        object_put(&device->objects, OBJECT_IMAGE, (uint64_t)*image,
                   (struct object){.image = {info->format, info->extent, info->mipLevels, info->arrayLayers,
                                             info->samples}});
    return result;
}

DESTROYS(Buffer, OBJECT_BUFFER)
DESTROYS(Image, OBJECT_IMAGE)

static void bind(struct device *device, enum object_type type, uint64_t handle, VkDeviceMemory memory)
{
    struct object object = object_get(&device->objects, type, handle);
    object.residence = object_get(&device->objects, OBJECT_MEMORY, (uint64_t)memory).residence;
    object_put(&device->objects, type, handle, object);
}

#define BIND(name, Resource, type)                                                                             \
    static VkResult on_##name(VkDevice handle, Resource resource, VkDeviceMemory memory, VkDeviceSize offset)  \
    {                                                                                                          \
        struct device *device = device_of(handle);                                                             \
        bind(device, type, (uint64_t)resource, memory);                                                        \
        return device->name(handle, resource, memory, offset);                                                 \
    }
#define BIND_2(name, Info, field, type)                                                                        \
    static VkResult on_##name(VkDevice handle, uint32_t count, const Info *infos)                              \
    {                                                                                                          \
        struct device *device = device_of(handle);                                                             \
        for (uint32_t i = 0; i < count; i++)                                                                   \
            bind(device, type, (uint64_t)infos[i].field, infos[i].memory);                                     \
        return device->name(handle, count, infos);                                                             \
    }

BIND(BindBufferMemory, VkBuffer, OBJECT_BUFFER)
BIND(BindImageMemory, VkImage, OBJECT_IMAGE)
TWINS(BIND_2, BindBufferMemory2, VkBindBufferMemoryInfo, buffer, OBJECT_BUFFER)
TWINS(BIND_2, BindImageMemory2, VkBindImageMemoryInfo, image, OBJECT_IMAGE)

const struct hook resource_hooks[] = {FOR_EACH_RESOURCE_HOOK(AS_HOOK){0}};
