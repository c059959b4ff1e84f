/* The variables by which runtimes load a tool. `gpuline record` sets them for the program; with no launcher,
 * the program's own libgpuline.so does, before main. */
#pragma once
#include <stdint.h>

#define CUDA_VARIABLE "CUDA_INJECTION64_PATH"
#define NVTX_VARIABLE "NVTX_INJECTION64_PATH"
#define OPENCL_VARIABLE "OPENCL_LAYERS"
#define ROCPROFILER_VARIABLE "ROCP_TOOL_LIBRARIES"
/* The SDK that HIP is to load. Otherwise it asks the dynamic linker, which knows only the system's. */
#define ROCPROFILER_SDK_VARIABLE "ROCPROFILER_REGISTER_LIBRARY"
#define HSA_VARIABLE "HSA_TOOLS_LIB"
#define OPENMP_VARIABLE "OMP_TOOL_LIBRARIES"
#define KOKKOS_VARIABLE "KOKKOS_TOOLS_LIBS"
#define OLD_KOKKOS_VARIABLE "KOKKOS_PROFILE_LIBRARY"
/* The Vulkan loader looks for implicit layers under each folder of this list. Ours is beside our libraries. */
#define VULKAN_VARIABLE "XDG_DATA_DIRS"
#define VULKAN_USUAL_FOLDERS "/usr/local/share:/usr/share"
#define VULKAN_FOLDER "gpuline"

/* Set for --coarse: graphics work is timed by the submit, with no timestamps between its passes. */
#define COARSE_VARIABLE "GPULINE_COARSE"

#define GNU_OPENMP_MESSAGE                                                                                     \
    "OpenMP is not recorded: the program uses GCC's libgomp, which has no interface for tools. LLVM's libomp " \
    "can run the same binary"

/* `sources` holds bits by enum source_id. A variable that another tool holds is left to it. */
void injection_set_variables(uint32_t sources);
