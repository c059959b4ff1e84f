/* The sizes of images in the program's memory, by the tables of formats and types in the specification. */
#include "opengl/opengl.h"

#define CUBE_FACES 6

static int components_of(unsigned format)
{
    switch (format) {
    case GL_COLOR_INDEX ... GL_ALPHA:
    case GL_RED_INTEGER ... GL_ALPHA_INTEGER:
    case GL_LUMINANCE: return 1;
    case GL_RG:
    case GL_RG_INTEGER:
    case GL_LUMINANCE_ALPHA: return 2;
    case GL_RGB:
    case GL_BGR:
    case GL_SRGB:
    case GL_RGB_INTEGER:
    case GL_BGR_INTEGER: return 3;
    case GL_RGBA:
    case GL_BGRA:
    case GL_ABGR_EXT:
    case GL_SRGB_ALPHA:
    case GL_RGBA_INTEGER:
    case GL_BGRA_INTEGER: return 4;
    default: return 0;
    }
}

/* 0 if it is not known. */
static int bytes_of_pixel(unsigned format, unsigned type)
{
    switch (type) {
    case GL_BYTE:
    case GL_UNSIGNED_BYTE: return components_of(format);
    case GL_SHORT:
    case GL_UNSIGNED_SHORT:
    case GL_HALF_FLOAT:
    case GL_HALF_FLOAT_OES: return 2 * components_of(format);
    case GL_INT:
    case GL_UNSIGNED_INT:
    case GL_FLOAT: return 4 * components_of(format);
    case GL_UNSIGNED_BYTE_3_3_2:
    case GL_UNSIGNED_BYTE_2_3_3_REV: return 1;
    case GL_UNSIGNED_SHORT_5_6_5:
    case GL_UNSIGNED_SHORT_5_6_5_REV:
    case GL_UNSIGNED_SHORT_4_4_4_4:
    case GL_UNSIGNED_SHORT_4_4_4_4_REV:
    case GL_UNSIGNED_SHORT_5_5_5_1:
    case GL_UNSIGNED_SHORT_1_5_5_5_REV: return 2;
    case GL_UNSIGNED_INT_8_8_8_8:
    case GL_UNSIGNED_INT_8_8_8_8_REV:
    case GL_UNSIGNED_INT_10_10_10_2:
    case GL_UNSIGNED_INT_2_10_10_10_REV:
    case GL_UNSIGNED_INT_24_8:
    case GL_UNSIGNED_INT_10F_11F_11F_REV:
    case GL_UNSIGNED_INT_5_9_9_9_REV: return 4;
    case GL_FLOAT_32_UNSIGNED_INT_24_8_REV: return 8;
    default: return 0;
    }
}

int64_t pixels_size(int width, int height, int depth, unsigned format, unsigned type)
{
    int64_t pixel = bytes_of_pixel(format, type), bytes;
    if (pixel == 0 || width < 0 || height < 0 || depth < 0 ||
        __builtin_mul_overflow((int64_t)width * height, depth * pixel, &bytes))
        return UNKNOWN_SIZE;
    return bytes;
}

/* What can be read back can be asked for its size, so asking fails only if the program's call did. */
static int64_t size_of_level(glGetTexLevelParameteriv_function *get, unsigned of, int level, int faces,
                             unsigned format, unsigned type)
{
    int width = -1, height = -1, depth = -1;
    get(of, level, GL_TEXTURE_WIDTH, &width);
    if (width < 0)
        return UNKNOWN_SIZE;
    get(of, level, GL_TEXTURE_HEIGHT, &height);
    get(of, level, GL_TEXTURE_DEPTH, &depth);
    return pixels_size(width, height, depth * faces, format, type);
}

static bool can_ask(const struct call *call)
{
    return call->context && !call->context->is_es && !call->context->is_in_primitive;
}

int64_t pixels_of_target(const struct call *call, unsigned target, int level, unsigned format, unsigned type)
{
    return can_ask(call) ? size_of_level(REAL(glGetTexLevelParameteriv), target, level, 1, format, type)
                         : UNKNOWN_SIZE;
}

int64_t pixels_of_texture(const struct call *call, unsigned texture, int level, unsigned format, unsigned type)
{
    int target = 0;
    if (can_ask(call))
        REAL(glGetTextureParameteriv)(texture, GL_TEXTURE_TARGET, &target);
    return target ? size_of_level(REAL(glGetTextureLevelParameteriv), texture, level,
                                  target == GL_TEXTURE_CUBE_MAP ? CUBE_FACES : 1, format, type)
                  : UNKNOWN_SIZE;
}

int64_t pixels_of_compressed(const struct call *call, unsigned target, int level)
{
    int bytes = UNKNOWN_SIZE;
    if (can_ask(call))
        REAL(glGetTexLevelParameteriv)(target, level, GL_TEXTURE_COMPRESSED_IMAGE_SIZE, &bytes);
    return bytes;
}
