find_package(PkgConfig REQUIRED)
pkg_check_modules(LIBRARIES REQUIRED IMPORTED_TARGET libzstd zlib liblzma libarchive libutf8proc libmicrohttpd
                  libtraceevent libtracefs sqlite3)
pkg_check_modules(OTF2 IMPORTED_TARGET otf2>=3)
pkg_check_modules(XXHASH REQUIRED libxxhash)

file(GLOB_RECURSE core_sources CONFIGURE_DEPENDS *.c)
list(FILTER core_sources EXCLUDE REGEX "/cli/[^/]*$")
foreach(shared config drain system)
  list(APPEND core_sources ${PROJECT_SOURCE_DIR}/recorder/core/${shared}.c)
endforeach()
set(otf2_sources "/otf2/(definitions|events).c$")
if(NOT OTF2_FOUND)
  list(FILTER core_sources EXCLUDE REGEX ${otf2_sources})
endif()
file(GLOB cli_sources CONFIGURE_DEPENDS cli/*.c)

set(viewer ${PROJECT_SOURCE_DIR}/viewer)
set(script ${CMAKE_CURRENT_BINARY_DIR}/viewer.js)
file(GLOB viewer_sources CONFIGURE_DEPENDS ${viewer}/src/*.ts)
find_program(ESBUILD esbuild REQUIRED)
add_custom_command(OUTPUT ${script} DEPENDS ${viewer_sources} COMMENT ""
                   COMMAND ${ESBUILD} ${viewer}/src/main.ts --bundle --minify --target=es2020 --log-level=warning
                           --outfile=${script})
set_source_files_properties(serve/assets.c PROPERTIES
                            COMPILE_OPTIONS "-Wa,-I${viewer};-Wa,-I${CMAKE_CURRENT_BINARY_DIR}"
                            OBJECT_DEPENDS "${script};${viewer}/index.html;${viewer}/viewer.css")

add_library(gpuline-core STATIC ${core_sources})
target_include_directories(gpuline-core SYSTEM PRIVATE ${XXHASH_INCLUDE_DIRS})
# The C++ runtime is there for __cxa_demangle alone.
target_link_libraries(gpuline-core PUBLIC PkgConfig::LIBRARIES Threads::Threads -l:libstdc++.so.6 m)
if(OTF2_FOUND)
  target_link_libraries(gpuline-core PUBLIC PkgConfig::OTF2)
else()
  target_compile_definitions(gpuline-core PUBLIC WITHOUT_OTF2)
endif()
if(GPULINE_SANITIZE)
  set(sanitizers -fsanitize=address,undefined -fno-sanitize-recover=all)
  target_compile_options(gpuline-core PUBLIC ${sanitizers} -O1 $<$<BOOL:${GPULINE_FUZZ}>:-fsanitize=fuzzer-no-link>)
  target_link_options(gpuline-core PUBLIC ${sanitizers})
endif()

add_executable(gpuline ${cli_sources})
target_link_libraries(gpuline PRIVATE gpuline-core)

# For `make gpu-check`, whose folder must run where no packages can be installed. It has no `view`, as
# Debian has no static form of the TLS library that libmicrohttpd needs.
set(static_sources ${cli_sources} ${core_sources})
list(FILTER static_sources EXCLUDE REGEX "/src/(serve/[^/]*|cli/view.c)$|${otf2_sources}")
add_executable(gpuline-static EXCLUDE_FROM_ALL ${static_sources})
target_compile_definitions(gpuline-static PRIVATE WITHOUT_VIEWER WITHOUT_OTF2)
set_target_properties(gpuline-static PROPERTIES EXPORT_COMPILE_COMMANDS OFF) # or clang-tidy reads each file twice
target_link_libraries(gpuline-static PRIVATE -static sqlite3 tracefs traceevent archive nettle bz2 zstd lzma z utf8proc stdc++ m)
