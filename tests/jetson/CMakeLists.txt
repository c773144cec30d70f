# Stand-ins for NVIDIA's libraries, under the real ones' names. Only this suite can find them.
if(NOT SACCADE_PROGRAM OR NOT SACCADE_GSTREAMER)
  return()
endif()

function(stand_in name version)
  add_library(stand_in_${name} SHARED libraries/${name}.cpp)
  saccade_target(stand_in_${name} -O0)
  set_target_properties(stand_in_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
  target_link_libraries(stand_in_${name} PRIVATE ${ARGN})
endfunction()
stand_in(cuda 1)
stand_in(nvbufsurface 1.0.0 stand_in_cuda)
stand_in(nvbuf_utils 1.0.0 stand_in_cuda)

saccade_suite(jetson saccade_pipelines library::gstreamer stand_in_cuda stand_in_nvbufsurface stand_in_nvbuf_utils)
# An RPATH, unlike a RUNPATH, comes before a real driver on LD_LIBRARY_PATH.
target_link_options(jetson_test PRIVATE LINKER:--disable-new-dtags)
set_target_properties(jetson_test PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
pkg_get_variable(plugins gstreamer-1.0 pluginsdir)
target_compile_definitions(jetson_test PRIVATE SACCADE_GSTREAMER_PLUGINS="${plugins}")
