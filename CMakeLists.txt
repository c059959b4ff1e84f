cmake_minimum_required(VERSION 3.18)
project(gpuline VERSION 0.1.0 LANGUAGES C)

string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} is_top_level)
option(GPULINE_TOOLS "Build the program, the reader and the Python package, not just the recorders" ${is_top_level})
option(GPULINE_SANITIZE "Build all but the recorder with AddressSanitizer and UBSan" OFF)
option(GPULINE_FUZZ "With clang and GPULINE_SANITIZE, build the fuzzer" OFF)
option(GPULINE_WERROR "Treat warnings as errors" OFF)
option(GPULINE_TESTS "Build the tests and benchmarks" OFF)
set(GPULINE_WITHOUT "" CACHE STRING "Features to leave out: any of SERVER;ARCHIVES;OTF2;TRACEFS;SYMBOLS")
if(is_top_level AND NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
                    $<$<BOOL:${GPULINE_WERROR}>:-Werror>)
# Assertions stay on: a wrong answer is worse than none.
add_compile_options(-UNDEBUG)
add_compile_definitions(_GNU_SOURCE GPULINE_VERSION="${PROJECT_VERSION}"
                        ANNOTATION_LIBRARY="libgpuline.so.1" RECORDER_LIBRARY="libgpuline-recorder.so"
                        OPENCL_PRELOAD_LIBRARY="libgpuline-opencl.so" ROCTX_PRELOAD_LIBRARY="libgpuline-roctx.so"
                        OPENGL_PRELOAD_LIBRARY="libgpuline-opengl.so" STACKS_PRELOAD_LIBRARY="libgpuline-stacks.so")
include_directories(src recorder)

find_package(Threads REQUIRED)
find_package(OpenCL)

add_subdirectory(recorder)
if(GPULINE_TOOLS)
  add_subdirectory(src)
  add_subdirectory(python)
  add_subdirectory(packaging)
  if(OpenCL_FOUND)
    add_subdirectory(examples)
  endif()
endif()
if(GPULINE_TESTS)
  enable_testing()
  find_path(CUDA_HEADERS cupti_activity.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include NO_DEFAULT_PATH)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()
