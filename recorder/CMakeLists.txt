find_path(OPENCL_HEADERS CL/cl_icd.h REQUIRED)
find_path(VULKAN_HEADERS vulkan/vk_layer.h REQUIRED)

# These are loaded into other people's programs: they link libc alone, export only their entry points, and are
# never unloaded, because their threads and exit handlers outlive a dlclose.
function(add_injected_library name)
  add_library(${name} SHARED ${ARGN})
  set_target_properties(${name} PROPERTIES C_VISIBILITY_PRESET hidden)
  target_include_directories(${name} SYSTEM PRIVATE ${OPENCL_HEADERS} ${VULKAN_HEADERS})
  target_link_libraries(${name} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
  target_link_options(${name} PRIVATE LINKER:-z,nodelete,-z,defs,-z,now,-Bsymbolic-functions)
endfunction()

file(GLOB_RECURSE recorder_sources CONFIGURE_DEPENDS *.c)
list(FILTER recorder_sources EXCLUDE REGEX "/(preload|entries)/[^/]*$")
add_injected_library(gpuline-library ${recorder_sources})
set_target_properties(gpuline-library PROPERTIES OUTPUT_NAME gpuline EXPORT_NAME gpuline SOVERSION 1
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(gpuline-library PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
add_library(gpuline::gpuline ALIAS gpuline-library)
target_link_options(gpuline-library PRIVATE LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_compile_options(gpuline-library PRIVATE -fno-plt)

add_injected_library(gpuline-recorder entries/entries.c entries/kokkos.c)
target_link_libraries(gpuline-recorder PRIVATE gpuline-library)
set_target_properties(gpuline-recorder PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")

add_injected_library(gpuline-roctx preload/roctx.c preload/recorder.c core/libraries.c)
add_injected_library(gpuline-stacks preload/stacks.c preload/thread_stacks.c)
target_link_libraries(gpuline-stacks PRIVATE gpuline-library)
set_target_properties(gpuline-stacks PROPERTIES BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN")
add_injected_library(gpuline-opencl preload/opencl.c preload/recorder.c preload/dlsym.c)
add_injected_library(gpuline-opengl preload/opengl.c preload/opengl_imports.c preload/recorder.c preload/dlsym.c
                     core/redirect.c)
set_source_files_properties(preload/dlsym.c preload/thread_stacks.c entries/entries.c
                            PROPERTIES COMPILE_OPTIONS "-O2;-foptimize-sibling-calls")

configure_file(vulkan/gpuline.json ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gpuline/vulkan/implicit_layer.d/gpuline.json COPYONLY)

# The helper of --gpu-counters.
add_executable(gpu-counters entries/counters.c)
target_link_libraries(gpu-counters PRIVATE gpuline-library)
set_target_properties(gpu-counters PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gpuline
                      BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH "$ORIGIN/..")
