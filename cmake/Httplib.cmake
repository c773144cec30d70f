# cpp-httplib, as the target saccade_httplib: from a named folder, the system, or a pinned download.
# pipelines/http/responder.cpp implements the library's Stream, which is the same from 0.10 to 0.18.
set(SACCADE_HTTPLIB_INCLUDE "" CACHE PATH "A folder that holds the single-header httplib.h, version 0.10 to 0.18")

add_library(saccade_httplib INTERFACE)
set(folder ${SACCADE_HTTPLIB_INCLUDE})
if(NOT folder)
  pkg_check_modules(Httplib QUIET IMPORTED_TARGET cpp-httplib>=0.10)
  if(Httplib_FOUND AND Httplib_VERSION VERSION_LESS 0.19)
    target_link_libraries(saccade_httplib INTERFACE PkgConfig::Httplib)
    return()
  endif()

  set(folder ${PROJECT_BINARY_DIR}/httplib)
  set(url https://raw.githubusercontent.com/yhirose/cpp-httplib/v0.18.7/httplib.h)
  if(NOT EXISTS ${folder}/httplib.h)
    file(DOWNLOAD ${url} ${folder}/download TLS_VERIFY ON TIMEOUT 120)
    file(SHA256 ${folder}/download digest)
    if(NOT digest STREQUAL 4770f8ea3d3fcd27b0b713c783d9b53bce3baddbd5adad13714011df96142526)
      message(FATAL_ERROR "This system has no suitable cpp-httplib, and ${url} could not be downloaded. "
                          "Put that file in a folder, and name it with -DSACCADE_HTTPLIB_INCLUDE=FOLDER.")
    endif()
    file(RENAME ${folder}/download ${folder}/httplib.h)
  endif()
endif()
target_include_directories(saccade_httplib SYSTEM INTERFACE ${folder})
