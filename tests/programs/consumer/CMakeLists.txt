# Another project that uses gpuline: an installed one, or with FROM_GIT, one that it fetches.
cmake_minimum_required(VERSION 3.18)
project(consumer C)

if(FROM_GIT)
  include(FetchContent)
  FetchContent_Declare(gpuline GIT_REPOSITORY ${FROM_GIT} GIT_TAG main)
  FetchContent_MakeAvailable(gpuline)
else()
  find_package(gpuline 0.1 REQUIRED)
endif()

add_executable(annotated annotated.c)
target_link_libraries(annotated PRIVATE gpuline::gpuline)
add_executable(count_rows count_rows.c)
target_link_libraries(count_rows PRIVATE gpuline::reader)
