# GStreamer's own NVDEC plugin, on a stand-in for NVIDIA's driver that only this suite can find.
if(NOT SACCADE_PROGRAM OR NOT TARGET saccade_element)
  return()
endif()

foreach(name cuda nvcuvid)
  add_library(nvdec_${name} SHARED driver/${name}.cpp)
  saccade_target(nvdec_${name} -O0)
  set_target_properties(nvdec_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION 1)
endforeach()
target_link_libraries(nvdec_nvcuvid PRIVATE nvdec_cuda)

saccade_suite(nvdec saccade_element nvdec_cuda nvdec_nvcuvid)
# An RPATH, unlike a RUNPATH, comes before a real driver on LD_LIBRARY_PATH.
target_link_options(nvdec_test PRIVATE LINKER:--disable-new-dtags)
set_target_properties(nvdec_test PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
pkg_get_variable(plugins gstreamer-1.0 pluginsdir)
target_compile_definitions(nvdec_test PRIVATE SACCADE_GSTREAMER_PLUGINS="${plugins}")
