/* The functions that runtimes look for in a tool. libgpuline.so, which programs link and preload, has them
 * under other names, since some runtimes search the whole process and change their ways if they find one.
 * libgpuline-recorder.so, which is named to runtimes only when their work is wanted, has the real names. */
#pragma once

// clang-format off
#define FOR_EACH_ENTRY(X) \
    X(InitializeInjection) \
    X(InitializeInjectionNvtx2) \
    X(InitializeInjectionNvtxExtension) \
    X(OnLoad) \
    X(OnUnload) \
    X(rocprofiler_configure) \
    X(clGetLayerInfo) \
    X(clInitLayer) \
    X(vkNegotiateLoaderLayerInterfaceVersion) \
    X(gpuline_opengl_hooks) \
    X(ompt_start_tool) \
    X(kokkosp_request_tool_settings) \
    X(kokkosp_init_library) \
    X(kokkosp_declare_metadata) \
    X(kokkosp_begin_parallel_for) \
    X(kokkosp_end_parallel_for) \
    X(kokkosp_begin_parallel_reduce) \
    X(kokkosp_end_parallel_reduce) \
    X(kokkosp_begin_parallel_scan) \
    X(kokkosp_end_parallel_scan) \
    X(kokkosp_begin_fence) \
    X(kokkosp_end_fence) \
    X(kokkosp_push_profile_region) \
    X(kokkosp_pop_profile_region) \
    X(kokkosp_end_deep_copy) \
    X(kokkosp_profile_event) \
    X(kokkosp_create_profile_section) \
    X(kokkosp_start_profile_section) \
    X(kokkosp_stop_profile_section)
// clang-format on

#define PRAGMA(text) _Pragma(#text)
#define RENAME_ENTRY(name) PRAGMA(redefine_extname name gpuline_entry_##name)
