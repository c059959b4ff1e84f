# Each stand-in has the vendor's file name, in a folder of its own.
function(add_standin target folder file)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR}/tests/${folder}
                                             OUTPUT_NAME ${file} PREFIX "" SUFFIX "")
  target_link_libraries(${target} PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
endfunction()

add_standin(rocprofiler-sdk rocprofiler-sdk librocprofiler-sdk.so rocprofiler_sdk.c)
# The real one's soname has a version, so a copy that is loaded does not answer to the bare name.
set_target_properties(rocprofiler-sdk PROPERTIES NO_SONAME ON)
add_standin(hip-runtime hip libamdhip64.so hip_runtime.c)
add_standin(roctracer roctracer libroctracer64.so.4 roctracer.c)
add_standin(roctx64 roctx libroctx64.so.4 roctx.c)

# One CUPTI for the toolkit's headers, and one for each set that scripts/install-cupti-headers found.
if(CUDA_HEADERS)
  add_standin(cupti cupti-toolkit libcupti.so.13 cupti.c cupti_script.c)
  target_include_directories(cupti SYSTEM PRIVATE ${CUDA_HEADERS})
  file(GLOB installed CONFIGURE_DEPENDS ${CMAKE_BINARY_DIR}/cupti/*/targets/*/include/cupti_version.h)
  foreach(header ${installed})
    string(REGEX MATCH "/cupti/(([0-9]+)[0-9.]*)/targets/" _ ${header})
    get_filename_component(folder ${header} DIRECTORY)
    add_standin(cupti-${CMAKE_MATCH_1} cupti-${CMAKE_MATCH_1} libcupti.so.${CMAKE_MATCH_2} cupti.c cupti_script.c)
    target_include_directories(cupti-${CMAKE_MATCH_1} SYSTEM PRIVATE ${folder} ${CUDA_HEADERS})
  endforeach()

  # PyTorch's wheels call through the PLT, and conda's builds do not.
  foreach(calls plt no-plt)
    add_standin(rival-${calls} cupti-toolkit librival-${calls}.so rival.c)
    target_compile_options(rival-${calls} PRIVATE -f${calls})
    target_include_directories(rival-${calls} SYSTEM PRIVATE ${CUDA_HEADERS})
    target_link_libraries(rival-${calls} PRIVATE cupti)
    target_link_options(rival-${calls} PRIVATE LINKER:-z,now,-z,relro)
  endforeach()

  add_standin(cudart cupti-toolkit libcudart.so.13 cudart.c)
  target_link_libraries(cudart PRIVATE cupti)
  target_link_options(cudart PRIVATE LINKER:--default-symver)
endif()

# One NVML for each header that scripts/install-cupti-headers found.
file(GLOB installed CONFIGURE_DEPENDS ${CMAKE_BINARY_DIR}/nvml/*/targets/*/include/nvml.h)
foreach(header ${installed})
  string(REGEX MATCH "/nvml/([0-9.]+)/targets/" _ ${header})
  get_filename_component(folder ${header} DIRECTORY)
  add_standin(nvml-${CMAKE_MATCH_1} nvml-${CMAKE_MATCH_1} libnvidia-ml.so.1 nvml.c)
  target_include_directories(nvml-${CMAKE_MATCH_1} SYSTEM PRIVATE ${folder})
endforeach()
