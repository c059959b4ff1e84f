cmake_minimum_required(VERSION 3.18)
project(gpuline VERSION 0.1.0 LANGUAGES C)

option(GPULINE_SANITIZE "Build all but the recorder with AddressSanitizer and UBSan" OFF)
option(GPULINE_FUZZ "With clang and GPULINE_SANITIZE, build the fuzzer" OFF)
option(GPULINE_WERROR "Treat warnings as errors" OFF)
option(GPULINE_TESTS "Build the tests and benchmarks" OFF)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()

set(CMAKE_C_STANDARD 17)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/lib)
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wno-missing-field-initializers
                    $<$<BOOL:${GPULINE_WERROR}>:-Werror>)
add_compile_definitions(_GNU_SOURCE GPULINE_VERSION="${PROJECT_VERSION}"
                        ANNOTATION_LIBRARY="libgpuline.so.1" RECORDER_LIBRARY="libgpuline-recorder.so"
                        OPENCL_PRELOAD_LIBRARY="libgpuline-opencl.so" ROCTX_PRELOAD_LIBRARY="libgpuline-roctx.so")
include_directories(src recorder)

find_package(Threads REQUIRED)
find_package(OpenCL REQUIRED)

add_subdirectory(src)
add_subdirectory(recorder)
add_subdirectory(examples)
if(GPULINE_TESTS)
  enable_testing()
  find_path(CUDA_HEADERS cupti_activity.h HINTS $ENV{CUDA_HOME}/include /usr/local/cuda/include NO_DEFAULT_PATH)
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

# The binary looks for its recorders in ../lib.
install(TARGETS gpuline RUNTIME DESTINATION bin)
install(DIRECTORY include/gpuline DESTINATION include)
install(TARGETS gpuline-library gpuline-recorder gpuline-opencl gpuline-roctx LIBRARY DESTINATION lib)
