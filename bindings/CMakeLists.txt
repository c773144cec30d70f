# The ways in from other programs. Each is one file that holds all of saccade that it uses.
include(GNUInstallDirs)

# saccade_module(NAME FOLDER EXPORTS SOURCE...) builds a library that other programs load, in build/FOLDER. Those
# programs have no sanitizer's runtime, so a sanitized build has none.
function(saccade_module name folder exports)
  set(exports ${CMAKE_CURRENT_SOURCE_DIR}/${exports})
  add_library(${name} MODULE ${ARGN})
  saccade_target(${name} -O1)
  target_link_options(${name} PRIVATE LINKER:--version-script=${exports} LINKER:--no-undefined LINKER:--as-needed)
  set_target_properties(${name} PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${folder}
                        LINK_DEPENDS ${exports})
  add_dependencies(saccade_bindings ${name})
endfunction()

if(NOT SACCADE_SANITIZE)
  add_subdirectory(python)
endif()
if(SACCADE_GSTREAMER)
  add_subdirectory(gstreamer)
endif()
