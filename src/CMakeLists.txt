find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libzstd zlib liblzma libutf8proc sqlite3)
find_package(Iconv REQUIRED)
pkg_check_modules(XXHASH REQUIRED libxxhash)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.c)
list(FILTER core_sources EXCLUDE REGEX "^(cli|library)/")
foreach(shared cali_config config drain pool_view schedule system wheels)
  list(APPEND core_sources ${PROJECT_SOURCE_DIR}/recorder/core/${shared}.c)
endforeach()
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)

# Without the library, or with the feature in GPULINE_WITHOUT, SOURCE_absent.c takes the place of its sources.
macro(optional_feature feature library source)
  if(NOT "${feature}" IN_LIST GPULINE_WITHOUT)
    pkg_check_modules(${feature} IMPORTED_TARGET ${library})
  endif()
  if(TARGET PkgConfig::${feature})
    list(REMOVE_ITEM core_sources ${source}_absent.c)
    list(APPEND optional_libraries PkgConfig::${feature})
    list(APPEND feature_definitions WITH_${feature}=1)
  else()
    list(REMOVE_ITEM core_sources ${source}.c ${ARGN})
    list(APPEND feature_definitions WITH_${feature}=0)
  endif()
endmacro()
optional_feature(SERVER libmicrohttpd serve/server)
optional_feature(ARCHIVES libarchive codec/members)
optional_feature(OTF2 otf2>=3 import/otf2/read import/otf2/definitions.c import/otf2/events.c)
optional_feature(TRACEFS libtracefs capture/kernel)
optional_feature(SYMBOLS "libdw;libelf" import/stacks/symbols import/stacks/debug_files.c)
set_source_files_properties(base/features.c cli/doctor.c PROPERTIES COMPILE_DEFINITIONS "${feature_definitions}")

# A release has the viewer's script ready made.
set(viewer ${PROJECT_SOURCE_DIR}/viewer)
set(script ${viewer}/viewer.js)
if(NOT EXISTS ${script})
  set(script ${CMAKE_CURRENT_BINARY_DIR}/viewer.js)
  file(GLOB_RECURSE viewer_sources CONFIGURE_DEPENDS ${viewer}/src/*.ts)
  find_program(ESBUILD esbuild REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  add_custom_command(OUTPUT ${script} DEPENDS ${viewer_sources} COMMENT ""
                     COMMAND ${ESBUILD} ${viewer}/src/main.ts --bundle --minify --target=es2020 --log-level=warning
                             --outfile=${script})
endif()
set_source_files_properties(serve/assets.c PROPERTIES
                            COMPILE_OPTIONS "-Wa,-I${viewer};-Wa,-I${CMAKE_CURRENT_BINARY_DIR}"
                            OBJECT_DEPENDS "${script};${viewer}/index.html;${viewer}/viewer.css")

# GCC would gather single values into vectors, which is slower than storing each, and stalls on fresh stores.
set_source_files_properties(codec/json_index.c ingest/lanes.c import/recording/regions.c PROPERTIES
                            COMPILE_OPTIONS -fno-tree-vectorize)

add_library(gpuline-core STATIC ${core_sources})
set_target_properties(gpuline-core PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
target_include_directories(gpuline-core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
target_include_directories(gpuline-core PUBLIC ${PROJECT_SOURCE_DIR}/include)
# The C++ runtime is there for __cxa_demangle alone.
target_link_libraries(gpuline-core PUBLIC PkgConfig::LIBRARIES ${optional_libraries} Iconv::Iconv Threads::Threads
                      ${CMAKE_DL_LIBS} -l:libstdc++.so.6 m)
if(GPULINE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(gpuline-core PUBLIC ${sanitizers} -O1 -g1 $<$<BOOL:${GPULINE_FUZZ}>:-fsanitize=fuzzer-no-link>)
  target_link_options(gpuline-core PUBLIC ${sanitizers})
endif()

add_executable(gpuline ${cli_sources})
target_link_libraries(gpuline PRIVATE gpuline-core)

add_library(gpuline-reader SHARED library/reader.c library/analyses.c library/parts.c)
set_target_properties(gpuline-reader PROPERTIES SOVERSION 1 EXPORT_NAME reader
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
target_include_directories(gpuline-reader INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(gpuline-reader PRIVATE gpuline-core)
target_link_options(gpuline-reader PRIVATE
                    LINKER:--as-needed,--version-script=${CMAKE_CURRENT_SOURCE_DIR}/library/exports.map)
add_library(gpuline::reader ALIAS gpuline-reader)

# For `make gpu-check`, whose folder must run where no packages can be installed. It needs SERVER and OTF2 in
# GPULINE_WITHOUT, as Debian has no static forms of what they link.
add_executable(gpuline-static EXCLUDE_FROM_ALL ${cli_sources})
add_dependencies(gpuline-static gpuline-core)
target_include_directories(gpuline-static PRIVATE ${PROJECT_SOURCE_DIR}/include)
set_target_properties(gpuline-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # or clang-tidy reads each file twice
target_link_libraries(gpuline-static PRIVATE -static $<TARGET_FILE:gpuline-core> sqlite3 tracefs traceevent dw elf archive
                      nettle bz2 zstd lzma z utf8proc stdc++ m)
