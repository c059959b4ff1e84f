#include "vulkan/formats.h"

/* Formats with neighbouring numbers and one size of block. */
struct format_row {
    uint32_t first, last;
    uint8_t width, height;
    uint8_t bytes[3]; /* in each plane */
};

#define FROM(first, last) VK_FORMAT_##first, VK_FORMAT_##last
#define ONLY(name) FROM(name, name)
#define ASTC(w, h)                                                                                             \
    {FROM(ASTC_##w##x##h##_UNORM_BLOCK, ASTC_##w##x##h##_SRGB_BLOCK), w, h, {16}},                             \
    {                                                                                                          \
        ONLY(ASTC_##w##x##h##_SFLOAT_BLOCK), w, h,                                                             \
        {                                                                                                      \
            16                                                                                                 \
        }                                                                                                      \
    }

/* Newer than the oldest headers that we build with. */
#define FORMAT_A1B5G5R5_UNORM_PACK16 1000470000
#define FORMAT_A8_UNORM 1000470001

// clang-format off
static const struct format_row rows[] = {
    {ONLY(R4G4_UNORM_PACK8), 1, 1, {1}},
    {FROM(R4G4B4A4_UNORM_PACK16, A1R5G5B5_UNORM_PACK16), 1, 1, {2}},
    {FROM(R8_UNORM, R8_SRGB), 1, 1, {1}},
    {FROM(R8G8_UNORM, R8G8_SRGB), 1, 1, {2}},
    {FROM(R8G8B8_UNORM, B8G8R8_SRGB), 1, 1, {3}},
    {FROM(R8G8B8A8_UNORM, A2B10G10R10_SINT_PACK32), 1, 1, {4}},
    {FROM(R16_UNORM, R16_SFLOAT), 1, 1, {2}},
    {FROM(R16G16_UNORM, R16G16_SFLOAT), 1, 1, {4}},
    {FROM(R16G16B16_UNORM, R16G16B16_SFLOAT), 1, 1, {6}},
    {FROM(R16G16B16A16_UNORM, R16G16B16A16_SFLOAT), 1, 1, {8}},
    {FROM(R32_UINT, R32_SFLOAT), 1, 1, {4}},
    {FROM(R32G32_UINT, R32G32_SFLOAT), 1, 1, {8}},
    {FROM(R32G32B32_UINT, R32G32B32_SFLOAT), 1, 1, {12}},
    {FROM(R32G32B32A32_UINT, R32G32B32A32_SFLOAT), 1, 1, {16}},
    {FROM(R64_UINT, R64_SFLOAT), 1, 1, {8}},
    {FROM(R64G64_UINT, R64G64_SFLOAT), 1, 1, {16}},
    {FROM(R64G64B64_UINT, R64G64B64_SFLOAT), 1, 1, {24}},
    {FROM(R64G64B64A64_UINT, R64G64B64A64_SFLOAT), 1, 1, {32}},
    {FROM(B10G11R11_UFLOAT_PACK32, E5B9G9R9_UFLOAT_PACK32), 1, 1, {4}},
    {FROM(BC1_RGB_UNORM_BLOCK, BC1_RGBA_SRGB_BLOCK), 4, 4, {8}},
    {FROM(BC2_UNORM_BLOCK, BC3_SRGB_BLOCK), 4, 4, {16}},
    {FROM(BC4_UNORM_BLOCK, BC4_SNORM_BLOCK), 4, 4, {8}},
    {FROM(BC5_UNORM_BLOCK, BC7_SRGB_BLOCK), 4, 4, {16}},
    {FROM(ETC2_R8G8B8_UNORM_BLOCK, ETC2_R8G8B8A1_SRGB_BLOCK), 4, 4, {8}},
    {FROM(ETC2_R8G8B8A8_UNORM_BLOCK, ETC2_R8G8B8A8_SRGB_BLOCK), 4, 4, {16}},
    {FROM(EAC_R11_UNORM_BLOCK, EAC_R11_SNORM_BLOCK), 4, 4, {8}},
    {FROM(EAC_R11G11_UNORM_BLOCK, EAC_R11G11_SNORM_BLOCK), 4, 4, {16}},
    {FROM(G8B8G8R8_422_UNORM, B8G8R8G8_422_UNORM), 2, 1, {4}},
    {ONLY(G8_B8_R8_3PLANE_420_UNORM), 1, 1, {1, 1, 1}},
    {ONLY(G8_B8R8_2PLANE_420_UNORM), 1, 1, {1, 2}},
    {ONLY(G8_B8_R8_3PLANE_422_UNORM), 1, 1, {1, 1, 1}},
    {ONLY(G8_B8R8_2PLANE_422_UNORM), 1, 1, {1, 2}},
    {ONLY(G8_B8_R8_3PLANE_444_UNORM), 1, 1, {1, 1, 1}},
    {ONLY(R10X6_UNORM_PACK16), 1, 1, {2}},
    {ONLY(R10X6G10X6_UNORM_2PACK16), 1, 1, {4}},
    {ONLY(R10X6G10X6B10X6A10X6_UNORM_4PACK16), 1, 1, {8}},
    {FROM(G10X6B10X6G10X6R10X6_422_UNORM_4PACK16, B10X6G10X6R10X6G10X6_422_UNORM_4PACK16), 2, 1, {8}},
    {ONLY(G10X6_B10X6_R10X6_3PLANE_420_UNORM_3PACK16), 1, 1, {2, 2, 2}},
    {ONLY(G10X6_B10X6R10X6_2PLANE_420_UNORM_3PACK16), 1, 1, {2, 4}},
    {ONLY(G10X6_B10X6_R10X6_3PLANE_422_UNORM_3PACK16), 1, 1, {2, 2, 2}},
    {ONLY(G10X6_B10X6R10X6_2PLANE_422_UNORM_3PACK16), 1, 1, {2, 4}},
    {ONLY(G10X6_B10X6_R10X6_3PLANE_444_UNORM_3PACK16), 1, 1, {2, 2, 2}},
    {ONLY(R12X4_UNORM_PACK16), 1, 1, {2}},
    {ONLY(R12X4G12X4_UNORM_2PACK16), 1, 1, {4}},
    {ONLY(R12X4G12X4B12X4A12X4_UNORM_4PACK16), 1, 1, {8}},
    {FROM(G12X4B12X4G12X4R12X4_422_UNORM_4PACK16, B12X4G12X4R12X4G12X4_422_UNORM_4PACK16), 2, 1, {8}},
    {ONLY(G12X4_B12X4_R12X4_3PLANE_420_UNORM_3PACK16), 1, 1, {2, 2, 2}},
    {ONLY(G12X4_B12X4R12X4_2PLANE_420_UNORM_3PACK16), 1, 1, {2, 4}},
    {ONLY(G12X4_B12X4_R12X4_3PLANE_422_UNORM_3PACK16), 1, 1, {2, 2, 2}},
    {ONLY(G12X4_B12X4R12X4_2PLANE_422_UNORM_3PACK16), 1, 1, {2, 4}},
    {ONLY(G12X4_B12X4_R12X4_3PLANE_444_UNORM_3PACK16), 1, 1, {2, 2, 2}},
    {FROM(G16B16G16R16_422_UNORM, B16G16R16G16_422_UNORM), 2, 1, {8}},
    {ONLY(G16_B16_R16_3PLANE_420_UNORM), 1, 1, {2, 2, 2}},
    {ONLY(G16_B16R16_2PLANE_420_UNORM), 1, 1, {2, 4}},
    {ONLY(G16_B16_R16_3PLANE_422_UNORM), 1, 1, {2, 2, 2}},
    {ONLY(G16_B16R16_2PLANE_422_UNORM), 1, 1, {2, 4}},
    {ONLY(G16_B16_R16_3PLANE_444_UNORM), 1, 1, {2, 2, 2}},
    {ONLY(G8_B8R8_2PLANE_444_UNORM), 1, 1, {1, 2}},
    {FROM(G10X6_B10X6R10X6_2PLANE_444_UNORM_3PACK16, G16_B16R16_2PLANE_444_UNORM), 1, 1, {2, 4}},
    {FROM(A4R4G4B4_UNORM_PACK16, A4B4G4R4_UNORM_PACK16), 1, 1, {2}},
    {FORMAT_A1B5G5R5_UNORM_PACK16, FORMAT_A1B5G5R5_UNORM_PACK16, 1, 1, {2}},
    {FORMAT_A8_UNORM, FORMAT_A8_UNORM, 1, 1, {1}},
    ASTC(4, 4), ASTC(5, 4), ASTC(5, 5), ASTC(6, 5), ASTC(6, 6), ASTC(8, 5), ASTC(8, 6), ASTC(8, 8),
    ASTC(10, 5), ASTC(10, 6), ASTC(10, 8), ASTC(10, 10), ASTC(12, 10), ASTC(12, 12),
};
// clang-format on

uint64_t format_bytes(VkFormat format, VkImageAspectFlags aspects, VkExtent3D extent)
{
    if (aspects & (VK_IMAGE_ASPECT_DEPTH_BIT | VK_IMAGE_ASPECT_STENCIL_BIT)) {
        uint64_t depth = format == VK_FORMAT_D16_UNORM || format == VK_FORMAT_D16_UNORM_S8_UINT ? 2 : 4;
        return ((aspects & VK_IMAGE_ASPECT_DEPTH_BIT ? depth : 0) + !!(aspects & VK_IMAGE_ASPECT_STENCIL_BIT)) *
               extent.width * extent.height * extent.depth;
    }
    int plane = aspects & VK_IMAGE_ASPECT_PLANE_2_BIT ? 2 : !!(aspects & VK_IMAGE_ASPECT_PLANE_1_BIT);
    for (const struct format_row *row = rows; row < rows + sizeof rows / sizeof *rows; row++)
        if (row->first <= (uint32_t)format && (uint32_t)format <= row->last)
            return (uint64_t)row->bytes[plane] * ((extent.width + row->width - 1) / row->width) *
                   ((extent.height + row->height - 1) / row->height) * extent.depth;
    return 0;
}
