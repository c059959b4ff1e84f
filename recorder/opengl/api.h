/* What the recorder knows of OpenGL, GLX and EGL, so that their headers are not needed to build it.
 * tests/layouts/opengl.c compares all of it with them. The preloaded library shares this file. */
#pragma once
#include <stddef.h>
#include <stdint.h>

// clang-format off
#define FOR_EACH_GL_CONSTANT(X) \
    X(RENDERER, 0x1F01) X(VERSION, 0x1F02) X(EXTENSIONS, 0x1F03) X(NUM_EXTENSIONS, 0x821D) \
    X(DEVICE_UUID_EXT, 0x9597) X(COMPILE, 0x1300) X(COMPILE_AND_EXECUTE, 0x1301) \
    X(TIMESTAMP, 0x8E28) X(TIME_ELAPSED, 0x88BF) X(QUERY_COUNTER_BITS, 0x8864) X(QUERY_RESULT, 0x8866) \
    X(QUERY_RESULT_AVAILABLE, 0x8867) X(QUERY_BUFFER, 0x9192) X(QUERY_BUFFER_BINDING, 0x9193) \
    X(GPU_DISJOINT_EXT, 0x8FBB) X(PIXEL_PACK_BUFFER_BINDING, 0x88ED) X(PIXEL_UNPACK_BUFFER_BINDING, 0x88EF) \
    X(FRAMEBUFFER, 0x8D40) X(DRAW_FRAMEBUFFER, 0x8CA9) X(PROGRAM, 0x82E2) \
    X(DEBUG_SOURCE_THIRD_PARTY, 0x8249) X(DEBUG_SOURCE_APPLICATION, 0x824A) X(DEBUG_TYPE_MARKER, 0x8268) \
    X(SYNC_GPU_COMMANDS_COMPLETE, 0x9117) \
    X(ALREADY_SIGNALED, 0x911A) X(CONDITION_SATISFIED, 0x911C) X(MAP_READ_BIT, 1) X(WRITE_ONLY, 0x88B9) \
    X(TEXTURE_WIDTH, 0x1000) X(TEXTURE_HEIGHT, 0x1001) X(TEXTURE_DEPTH, 0x8071) X(TEXTURE_TARGET, 0x1006) \
    X(TEXTURE_CUBE_MAP, 0x8513) X(TEXTURE_COMPRESSED_IMAGE_SIZE, 0x86A0) \
    X(COLOR_INDEX, 0x1900) X(STENCIL_INDEX, 0x1901) X(DEPTH_COMPONENT, 0x1902) X(RED, 0x1903) X(GREEN, 0x1904) \
    X(BLUE, 0x1905) X(ALPHA, 0x1906) X(RGB, 0x1907) X(RGBA, 0x1908) X(LUMINANCE, 0x1909) \
    X(LUMINANCE_ALPHA, 0x190A) X(BGR, 0x80E0) X(BGRA, 0x80E1) X(RG, 0x8227) X(RG_INTEGER, 0x8228) \
    X(RED_INTEGER, 0x8D94) X(GREEN_INTEGER, 0x8D95) X(BLUE_INTEGER, 0x8D96) X(ALPHA_INTEGER, 0x8D97) \
    X(RGB_INTEGER, 0x8D98) X(RGBA_INTEGER, 0x8D99) X(BGR_INTEGER, 0x8D9A) X(BGRA_INTEGER, 0x8D9B) \
    X(SRGB, 0x8C40) X(SRGB_ALPHA, 0x8C42) X(ABGR_EXT, 0x8000) \
    X(BYTE, 0x1400) X(UNSIGNED_BYTE, 0x1401) X(SHORT, 0x1402) X(UNSIGNED_SHORT, 0x1403) X(INT, 0x1404) \
    X(UNSIGNED_INT, 0x1405) X(FLOAT, 0x1406) X(HALF_FLOAT, 0x140B) X(HALF_FLOAT_OES, 0x8D61) \
    X(UNSIGNED_BYTE_3_3_2, 0x8032) X(UNSIGNED_BYTE_2_3_3_REV, 0x8362) X(UNSIGNED_SHORT_5_6_5, 0x8363) \
    X(UNSIGNED_SHORT_5_6_5_REV, 0x8364) X(UNSIGNED_SHORT_4_4_4_4, 0x8033) X(UNSIGNED_SHORT_4_4_4_4_REV, 0x8365) \
    X(UNSIGNED_SHORT_5_5_5_1, 0x8034) X(UNSIGNED_SHORT_1_5_5_5_REV, 0x8366) X(UNSIGNED_INT_8_8_8_8, 0x8035) \
    X(UNSIGNED_INT_8_8_8_8_REV, 0x8367) X(UNSIGNED_INT_10_10_10_2, 0x8036) X(UNSIGNED_INT_2_10_10_10_REV, 0x8368) \
    X(UNSIGNED_INT_24_8, 0x84FA) X(UNSIGNED_INT_10F_11F_11F_REV, 0x8C3B) X(UNSIGNED_INT_5_9_9_9_REV, 0x8C3E) \
    X(FLOAT_32_UNSIGNED_INT_24_8_REV, 0x8DAD)

#define FOR_EACH_EGL_CONSTANT(X) X(CONDITION_SATISFIED, 0x30F6) X(SYNC_FENCE, 0x30F9)

#ifndef OPENGL_HEADERS_ARE_INCLUDED
#define AS_GL_CONSTANT(name, value) GL_##name = (value),
#define AS_EGL_CONSTANT(name, value) EGL_##name = (value),
enum { FOR_EACH_GL_CONSTANT(AS_GL_CONSTANT) FOR_EACH_EGL_CONSTANT(AS_EGL_CONSTANT) };
typedef struct x_visual_info XVisualInfo;
#endif

/* functions.def gives parameters by name alone: one that is called NAME has the type NAME_type.
 * NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): the tags are those of the headers */
typedef unsigned access_type, attachment_type, base_instance_type, buffer_type, filter_type, flags_type,
    format_type, framebuffer_type, groups_x_type, groups_y_type, groups_z_type, highest_type, id_type, index_type,
    list_type, lowest_type, mask_type, mode_type, parameter_type, program_type, query_type, severity_type,
    shader_type, source_type, storage_type, target_type, texture_type, to_buffer_type, to_target_type,
    to_texture_type, type_type, usage_type;
typedef int base_vertex_type, border_type, components_type, count_type, depth_type, direct_type,
    draw_buffer_type, first_type, height_type, image_size_type, instances_type, layer_type, length_type,
    level_type, render_type_type, room_type, stencil_type, stride_type, to_level_type, to_x_type, to_x2_type,
    to_y_type, to_y2_type, to_z_type, wait_flags_type, width_type, x_type, x2_type, y_type, y2_type, z_type;
typedef float left_type, bottom_type, right_type, top_type, value_type;
typedef intptr_t offset_type, size_type, to_offset_type;
typedef int64_t divisor_type, frame_type, remainder_type;
typedef uint64_t timeout_type;
typedef unsigned long drawable_type, readable_type;
typedef void *config_type, *display_type, *egl_context_type, *egl_share_type, *egl_sync_type, *out_type,
    *read_surface_type, *surface_type;
typedef const void *data_type, *indices_type, *const *index_lists_type;
typedef const char *text_type, *const *texts_type;
typedef const unsigned *ids_type, *unsigned_values_type;
typedef const int *attributes_type, *base_vertices_type, *counts_type, *firsts_type, *int_values_type,
    *rectangles_type;
typedef const intptr_t *wide_attributes_type;
typedef const float *float_values_type;
typedef unsigned char *out_booleans_type, *out_bytes_type;
typedef char *out_text_type;
typedef int *out_ints_type;
typedef unsigned *out_unsigneds_type;
typedef float *out_floats_type;
typedef int64_t *out_int64s_type;
typedef uint64_t *out_uint64s_type;
typedef struct __GLsync *sync_type;
typedef struct _XDisplay *x_display_type;
typedef struct __GLXcontextRec *glx_context_type, *glx_share_type;
typedef struct __GLXFBConfigRec *glx_config_type;
typedef XVisualInfo *visual_type;
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

/* DECLARED(x, y) is "(x_type x, y_type y)", and DECLARED() is "(void)". */
#define DECLARED(...) FIRST_OF(__VA_OPT__((TYPED(__VA_ARGS__)),) (void),)
#define FIRST_OF(first, ...) first
#define TYPED(...) SIXTEENTH(__VA_ARGS__, TYPED15, TYPED14, TYPED13, TYPED12, TYPED11, TYPED10, TYPED9, TYPED8, \
                             TYPED7, TYPED6, TYPED5, TYPED4, TYPED3, TYPED2, TYPED1, unused)(__VA_ARGS__)
#define SIXTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, chosen, ...) chosen
#define TYPED1(name) name##_type name
#define TYPED2(name, ...) TYPED1(name), TYPED1(__VA_ARGS__)
#define TYPED3(name, ...) TYPED1(name), TYPED2(__VA_ARGS__)
#define TYPED4(name, ...) TYPED1(name), TYPED3(__VA_ARGS__)
#define TYPED5(name, ...) TYPED1(name), TYPED4(__VA_ARGS__)
#define TYPED6(name, ...) TYPED1(name), TYPED5(__VA_ARGS__)
#define TYPED7(name, ...) TYPED1(name), TYPED6(__VA_ARGS__)
#define TYPED8(name, ...) TYPED1(name), TYPED7(__VA_ARGS__)
#define TYPED9(name, ...) TYPED1(name), TYPED8(__VA_ARGS__)
#define TYPED10(name, ...) TYPED1(name), TYPED9(__VA_ARGS__)
#define TYPED11(name, ...) TYPED1(name), TYPED10(__VA_ARGS__)
#define TYPED12(name, ...) TYPED1(name), TYPED11(__VA_ARGS__)
#define TYPED13(name, ...) TYPED1(name), TYPED12(__VA_ARGS__)
#define TYPED14(name, ...) TYPED1(name), TYPED13(__VA_ARGS__)
#define TYPED15(name, ...) TYPED1(name), TYPED14(__VA_ARGS__)
// clang-format on

#define FUNCTION(result, name, suffix, before, after, ...)                                                     \
    typedef result name##suffix##_function DECLARED(__VA_ARGS__);
#define HELPER(result, name, suffix, ...) FUNCTION(result, name, suffix, , , __VA_ARGS__)
#include "opengl/functions.def"

enum opengl_function {
#define FUNCTION(result, name, suffix, ...) INDEX_##name##suffix,
#define HELPER FUNCTION
#include "opengl/functions.def"
    OPENGL_FUNCTION_COUNT
};

/* The library's own function, or NULL if it has none. */
typedef void *opengl_finder(enum opengl_function function);

/* The recorder's entry. It gives its hooks by enum opengl_function, or NULL if OpenGL is not to be recorded. */
typedef void *const *opengl_entry(opengl_finder *find);
