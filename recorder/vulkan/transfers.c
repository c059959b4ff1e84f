/* Copies, fills and clears, with their bytes and the memory at each end. */
#include "vulkan/command_buffers.h"
#include "vulkan/formats.h"

static struct object buffer_of(const struct commands *commands, VkBuffer buffer)
{
    struct object object = object_get(&commands->device->objects, OBJECT_BUFFER, (uint64_t)buffer);
    /* Where all memory is shared, a buffer that no shader can use is there for the host. */
    if (object.residence == RESIDENCE_SHARED)
        object.residence = object.buffer.only_transfers ? RESIDENCE_HOST : RESIDENCE_DEVICE;
    return object;
}

static struct object image_of(const struct commands *commands, VkImage image)
{
    struct object object = object_get(&commands->device->objects, OBJECT_IMAGE, (uint64_t)image);
    if (object.residence == RESIDENCE_SHARED)
        object.residence = RESIDENCE_DEVICE;
    return object;
}

/* The device can reach host memory only if it is pinned. */
static struct operation copy_between(enum residence from, enum residence to)
{
    struct operation copy = {KIND_COPY, .has_bytes = true};
    if (from == RESIDENCE_UNKNOWN || to == RESIDENCE_UNKNOWN)
        return copy;
    if (from == RESIDENCE_HOST)
        copy.direction = to == RESIDENCE_HOST ? DIRECTION_ON_HOST : DIRECTION_TO_DEVICE;
    else
        copy.direction = to == RESIDENCE_HOST ? DIRECTION_TO_HOST : DIRECTION_ON_DEVICE;
    copy.memory = copy.direction == DIRECTION_ON_DEVICE ? MEMORY_DEVICE : MEMORY_PINNED;
    return copy;
}

static struct operation fill_of(enum residence residence)
{
    return (struct operation){KIND_MEMSET, .memory = copy_between(residence, residence).memory,
                              .has_bytes = true};
}

/* 0 stands for a size that is unknown. */
static void add_bytes(struct operation *operation, uint64_t bytes)
{
    operation->has_bytes &= bytes != 0;
    operation->bytes += bytes;
}

static uint64_t image_bytes(const struct image_shape *image, VkImageSubresourceLayers part, VkExtent3D extent)
{
    uint32_t layers =
        part.layerCount == VK_REMAINING_ARRAY_LAYERS ? image->layers - part.baseArrayLayer : part.layerCount;
    return format_bytes(image->format, part.aspectMask, extent) * layers * image->samples;
}

/* From layers to the slices of a 3D image, the extent's depth counts those layers once more. */
static VkExtent3D extent_in(const struct image_shape *image, VkExtent3D extent)
{
    return (VkExtent3D){extent.width, extent.height, image->extent.depth > 1 ? extent.depth : 1};
}

static VkExtent3D extent_between(const VkOffset3D corners[2])
{
    return (VkExtent3D){(uint32_t)abs(corners[1].x - corners[0].x), (uint32_t)abs(corners[1].y - corners[0].y),
                        (uint32_t)abs(corners[1].z - corners[0].z)};
}

/* Defines a function that describes a copy. The two versions of a region have the same fields, so each serves
 * both. `bytes` may use `from`, `to` and `region`. */
#define COPY_FUNCTION(function, Region, From, from_of, To, to_of, bytes)                                       \
    static struct operation function(const struct commands *commands, From source, To target, uint32_t count,  \
                                     const Region *regions)                                                    \
    {                                                                                                          \
        struct object from = from_of(commands, source), to = to_of(commands, target);                          \
        struct operation copy = copy_between(from.residence, to.residence);                                    \
        for (const Region *region = regions; region < regions + count; region++)                               \
            add_bytes(&copy, bytes);                                                                           \
        return copy;                                                                                           \
    }
#define COPY_FUNCTIONS(function, Region, ...)                                                                  \
    COPY_FUNCTION(function, Region, __VA_ARGS__) COPY_FUNCTION(function##2, Region##2, __VA_ARGS__)
#define BUFFER VkBuffer, buffer_of
#define IMAGE VkImage, image_of

// clang-format off
COPY_FUNCTIONS(buffer_copy, VkBufferCopy, BUFFER, BUFFER, region->size)
COPY_FUNCTIONS(upload, VkBufferImageCopy, BUFFER, IMAGE,
               image_bytes(&to.image, region->imageSubresource, region->imageExtent))
COPY_FUNCTIONS(download, VkBufferImageCopy, IMAGE, BUFFER,
               image_bytes(&from.image, region->imageSubresource, region->imageExtent))
COPY_FUNCTIONS(image_copy, VkImageCopy, IMAGE, IMAGE,
               image_bytes(&from.image, region->srcSubresource, extent_in(&from.image, region->extent)))
/* These two count what they write. */
COPY_FUNCTIONS(blit, VkImageBlit, IMAGE, IMAGE,
               image_bytes(&to.image, region->dstSubresource, extent_between(region->dstOffsets)))
COPY_FUNCTIONS(resolve, VkImageResolve, IMAGE, IMAGE,
               image_bytes(&to.image, region->dstSubresource, region->extent))
// clang-format on

static struct operation update(const struct commands *commands, VkBuffer buffer, VkDeviceSize bytes)
{
    struct operation copy = copy_between(RESIDENCE_HOST, buffer_of(commands, buffer).residence);
    add_bytes(&copy, bytes);
    return copy;
}

static struct operation fill(const struct commands *commands, VkBuffer buffer, VkDeviceSize offset,
                             VkDeviceSize bytes)
{
    struct object target = buffer_of(commands, buffer);
    struct operation operation = fill_of(target.residence);
    uint64_t rest = target.buffer.bytes > offset ? (target.buffer.bytes - offset) / 4 * 4 : 0;
    add_bytes(&operation, bytes == VK_WHOLE_SIZE ? rest : bytes);
    return operation;
}

static uint32_t at_level(uint32_t size, uint32_t level)
{
    return level < 32 && size >> level ? size >> level : 1;
}

static struct operation clear(const struct commands *commands, VkImage image, uint32_t count,
                              const VkImageSubresourceRange *ranges)
{
    struct object target = image_of(commands, image);
    const struct image_shape *shape = &target.image;
    struct operation operation = fill_of(target.residence);
    operation.has_bytes = shape->levels != 0;
    for (const VkImageSubresourceRange *range = ranges; range < ranges + count; range++) {
        uint32_t end = range->levelCount == VK_REMAINING_MIP_LEVELS ? shape->levels
                                                                    : range->baseMipLevel + range->levelCount;
        for (uint32_t level = range->baseMipLevel; level < end; level++) {
            VkImageSubresourceLayers part = {range->aspectMask, level, range->baseArrayLayer,
                                             range->layerCount};
            VkExtent3D extent = {at_level(shape->extent.width, level), at_level(shape->extent.height, level),
                                 at_level(shape->extent.depth, level)};
            add_bytes(&operation, image_bytes(shape, part, extent));
        }
    }
    return operation;
}

#define COPY_2(name, Info, function, from, to)                                                                 \
    TWINS(OPERATION, name, (VkCommandBuffer handle, const Info *info), (handle, info),                         \
          function(commands, info->from, info->to, info->regionCount, info->pRegions))

// clang-format off
OPERATION(CmdCopyBuffer,
          (VkCommandBuffer handle, VkBuffer from, VkBuffer to, uint32_t count, const VkBufferCopy *regions),
          (handle, from, to, count, regions), buffer_copy(commands, from, to, count, regions))
OPERATION(CmdCopyBufferToImage,
          (VkCommandBuffer handle, VkBuffer from, VkImage to, VkImageLayout layout, uint32_t count,
           const VkBufferImageCopy *regions),
          (handle, from, to, layout, count, regions), upload(commands, from, to, count, regions))
OPERATION(CmdCopyImageToBuffer,
          (VkCommandBuffer handle, VkImage from, VkImageLayout layout, VkBuffer to, uint32_t count,
           const VkBufferImageCopy *regions),
          (handle, from, layout, to, count, regions), download(commands, from, to, count, regions))
OPERATION(CmdCopyImage,
          (VkCommandBuffer handle, VkImage from, VkImageLayout from_layout, VkImage to, VkImageLayout to_layout,
           uint32_t count, const VkImageCopy *regions),
          (handle, from, from_layout, to, to_layout, count, regions),
          image_copy(commands, from, to, count, regions))
OPERATION(CmdBlitImage,
          (VkCommandBuffer handle, VkImage from, VkImageLayout from_layout, VkImage to, VkImageLayout to_layout,
           uint32_t count, const VkImageBlit *regions, VkFilter filter),
          (handle, from, from_layout, to, to_layout, count, regions, filter),
          blit(commands, from, to, count, regions))
OPERATION(CmdResolveImage,
          (VkCommandBuffer handle, VkImage from, VkImageLayout from_layout, VkImage to, VkImageLayout to_layout,
           uint32_t count, const VkImageResolve *regions),
          (handle, from, from_layout, to, to_layout, count, regions), resolve(commands, from, to, count, regions))

COPY_2(CmdCopyBuffer2, VkCopyBufferInfo2, buffer_copy2, srcBuffer, dstBuffer)
COPY_2(CmdCopyBufferToImage2, VkCopyBufferToImageInfo2, upload2, srcBuffer, dstImage)
COPY_2(CmdCopyImageToBuffer2, VkCopyImageToBufferInfo2, download2, srcImage, dstBuffer)
COPY_2(CmdCopyImage2, VkCopyImageInfo2, image_copy2, srcImage, dstImage)
COPY_2(CmdBlitImage2, VkBlitImageInfo2, blit2, srcImage, dstImage)
COPY_2(CmdResolveImage2, VkResolveImageInfo2, resolve2, srcImage, dstImage)

OPERATION(CmdUpdateBuffer,
          (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize bytes, const void *data),
          (handle, buffer, offset, bytes, data), update(commands, buffer, bytes))
OPERATION(CmdFillBuffer,
          (VkCommandBuffer handle, VkBuffer buffer, VkDeviceSize offset, VkDeviceSize bytes, uint32_t word),
          (handle, buffer, offset, bytes, word), fill(commands, buffer, offset, bytes))
OPERATION(CmdClearColorImage,
          (VkCommandBuffer handle, VkImage image, VkImageLayout layout, const VkClearColorValue *value,
           uint32_t count, const VkImageSubresourceRange *ranges),
          (handle, image, layout, value, count, ranges), clear(commands, image, count, ranges))
OPERATION(CmdClearDepthStencilImage,
          (VkCommandBuffer handle, VkImage image, VkImageLayout layout, const VkClearDepthStencilValue *value,
           uint32_t count, const VkImageSubresourceRange *ranges),
          (handle, image, layout, value, count, ranges), clear(commands, image, count, ranges))

const struct hook transfer_hooks[] = {FOR_EACH_TRANSFER_HOOK(AS_HOOK) {0}};
// clang-format on
