/* The sizes of images' texels. */
#pragma once
#include "vulkan/functions.h"

/* The bytes of these aspects of one layer and one sample, as they would lie in a buffer. 0 for a format that is
 * unknown. The extent of a plane is in that plane's texels. */
uint64_t format_bytes(VkFormat format, VkImageAspectFlags aspects, VkExtent3D extent);
