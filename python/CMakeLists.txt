# The package lies where the libraries can be found from it, in the build as when installed.
file(GLOB_RECURSE files CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} gpuline/*.py gpuline/py.typed)
foreach(file ${files})
  get_filename_component(folder ${file} DIRECTORY)
  configure_file(${file} ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/gpuline/python/${file} COPYONLY)
  install(FILES ${file} DESTINATION lib/gpuline/python/${folder})
endforeach()

set(GPULINE_PYTHON_SITE "" CACHE STRING "A folder of Python packages, from the prefix, to make ours known in")
if(GPULINE_PYTHON_SITE)
  file(RELATIVE_PATH way /${GPULINE_PYTHON_SITE} /lib/gpuline/python)
  file(WRITE ${CMAKE_CURRENT_BINARY_DIR}/gpuline.pth "${way}\n")
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/gpuline.pth DESTINATION ${GPULINE_PYTHON_SITE})
endif()
