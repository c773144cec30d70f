# Takes each library from the system where that is new enough, and else from its pinned source.
find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
include(PinnedSource)

# saccade_declare(NAME ...) is a row of Libraries.cmake. Nothing is looked for until a target links it.
#
#   LEAST VERSION          the oldest that will do
#   NEEDS NAME...          other rows. If one of them comes from its pin, so does this
# The system's copy is found by one of:
#   PKG_CONFIG MODULE...   the first gives the version
#   PACKAGE NAME TARGET    the library's own CMake package
#   HEADER FILE            for a header that states no version, so the row has no LEAST
# The source to fall back on is PIN VERSION, with one of:
#   GIT REPOSITORY COMMIT
#   URL ADDRESS SHA256
# and it is used in one of these ways, with DEFINES NAME... for the code that includes it:
#   INCLUDE FOLDER         headers alone
#   CMAKE OPTION...        built by its own CMake files. ARCHIVE NAME... are the static libraries to link
#   CONFIGURE OPTION...    likewise, by its own configure script
set(SACCADE_ROW_WORDS LEAST NEEDS PKG_CONFIG PACKAGE HEADER PIN GIT URL DEFINES INCLUDE CMAKE CONFIGURE ARCHIVE)
function(saccade_declare name)
  set_property(GLOBAL PROPERTY saccade_row_${name} ${ARGN})
endfunction()

# Sets `version` to that of the system's copy, and `linked` to a target for it if it will do.
function(saccade_find_in_system name)
  set(target system_${name})
  if(row_PKG_CONFIG)
    pkg_check_modules(${target} QUIET IMPORTED_TARGET GLOBAL ${row_PKG_CONFIG})
    # CMake moves a module's -isystem flags to its include folders without caching that, so the next configure would
    # change the flags and compile everything that uses the module again.
    foreach(variable ${target}_INCLUDE_DIRS ${target}_CFLAGS_OTHER)
      set(${variable} "${${variable}}" CACHE INTERNAL "")
    endforeach()
    list(GET row_PKG_CONFIG 0 module)
    string(CONCAT version "${${target}_VERSION}" "${${target}_${module}_VERSION}")  # one or the other is set
    if(NOT ${target}_FOUND)
      return()
    elseif(version VERSION_LESS row_LEAST)
      unset(${target}_FOUND CACHE)  # so that an upgrade is noticed
    elseif(TARGET PkgConfig::${target})
      set(target PkgConfig::${target})
    else()
      add_library(${target} INTERFACE IMPORTED GLOBAL)  # CMake 3.16 makes none for a library that needs no flags
    endif()
  elseif(row_PACKAGE)
    list(GET row_PACKAGE 0 package)
    list(GET row_PACKAGE 1 target)
    find_package(${package} QUIET NO_MODULE)
    if(NOT ${package}_FOUND)
      return()
    endif()
    set(version ${${package}_VERSION})
    set_target_properties(${target} PROPERTIES IMPORTED_GLOBAL TRUE)
  else()
    find_path(${target}_include ${row_HEADER})
    if(NOT ${target}_include)
      return()
    endif()
    add_library(${target} INTERFACE IMPORTED GLOBAL)
    target_include_directories(${target} INTERFACE ${${target}_include})
  endif()
  if(NOT row_LEAST OR version VERSION_GREATER_EQUAL row_LEAST)
    set(linked ${target} PARENT_SCOPE)
  endif()
  set(version "${version}" PARENT_SCOPE)
endfunction()

# saccade_find(NAME [OPTIONAL]) defines the target library::NAME. An optional library is never downloaded, and has no
# target when the system's will not do.
function(saccade_find name)
  if(TARGET library::${name})
    return()
  endif()
  get_property(row GLOBAL PROPERTY saccade_row_${name})
  if(NOT row)
    message(FATAL_ERROR "cmake/Libraries.cmake has no library named ${name}.")
  endif()
  cmake_parse_arguments(row "" "" "${SACCADE_ROW_WORDS}" ${row})
  string(TOUPPER SACCADE_${name}_SOURCE source_option)
  if(row_PIN)
    set(${source_option} "" CACHE PATH "A folder with the source of ${name} ${row_PIN}, to build rather than the system's")
  endif()

  set(linked "")
  set(version "")
  set(reason "")
  foreach(other IN LISTS row_NEEDS)
    saccade_find(${other})
    get_target_property(pinned library::${other} saccade_pinned)
    if(pinned)
      set(reason "${name} must be built with the pinned ${other}")
    endif()
  endforeach()
  if(NOT reason AND NOT ${source_option})
    saccade_find_in_system(${name})
    if(NOT row_LEAST)
      set(reason "saccade needs ${name}, and this system has none")
    elseif(version AND version VERSION_LESS row_LEAST)
      set(reason "saccade needs ${name} ${row_LEAST} or later, and this system has ${version}")
    else()
      set(reason "saccade needs ${name} ${row_LEAST} or later, and this system lacks its development files")
    endif()
  endif()
  if(NOT linked AND "OPTIONAL" IN_LIST ARGN)
    message(STATUS "Going on without ${name}: ${reason}")
    return()
  endif()

  add_library(library::${name} INTERFACE IMPORTED GLOBAL)
  if(linked)
    target_link_libraries(library::${name} INTERFACE ${linked})
    string(STRIP "${name} ${version}" summary)
  elseif(NOT row_PIN)
    message(SEND_ERROR "${reason}. Run scripts/packages build, or install the equivalent.")
  else()
    saccade_use_pin(${name} ${source_option} "${reason}")
    set(summary "${name} ${row_PIN} (pinned)")
  endif()
  set_property(GLOBAL APPEND PROPERTY saccade_libraries_used "${summary}")
endfunction()

# saccade_link(TARGET PUBLIC|PRIVATE NAME...) links rows of the table.
function(saccade_link target scope)
  foreach(name IN LISTS ARGN)
    saccade_find(${name})
    target_link_libraries(${target} ${scope} library::${name})
  endforeach()
endfunction()

# saccade_protobuf(TARGET FILE) compiles a .proto file into the target, with the protoc that matches the library.
function(saccade_protobuf target file)
  saccade_link(${target} PRIVATE protobuf)
  get_target_property(prefix library::protobuf saccade_prefix)
  if(prefix)
    set(protoc ${CMAKE_CROSSCOMPILING_EMULATOR} ${prefix}/bin/protoc)
  else()
    find_program(Protobuf_PROTOC_EXECUTABLE protoc)
    set(protoc ${Protobuf_PROTOC_EXECUTABLE})
    if(NOT protoc)
      message(SEND_ERROR "saccade needs protoc. Run scripts/packages build, or install the equivalent.")
    endif()
  endif()
  get_filename_component(file ${file} ABSOLUTE)
  get_filename_component(folder ${file} DIRECTORY)
  get_filename_component(stem ${file} NAME_WE)
  set(generated ${CMAKE_CURRENT_BINARY_DIR}/${stem}.pb.cc ${CMAKE_CURRENT_BINARY_DIR}/${stem}.pb.h)
  add_custom_command(OUTPUT ${generated} COMMAND ${protoc} --cpp_out ${CMAKE_CURRENT_BINARY_DIR} -I ${folder} ${file}
                     DEPENDS ${file} VERBATIM)
  target_sources(${target} PRIVATE ${generated})
  target_include_directories(${target} SYSTEM PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
endfunction()
