# Stand-ins for NVIDIA's libraries, under the real ones' names, and for its GStreamer elements. Only this suite and
# saccade_on_jetson, the program with a stand-in for the GPU, can find them.
if(NOT SACCADE_PROGRAM OR NOT TARGET saccade_element)
  return()
endif()

function(stand_in name version)
  add_library(stand_in_${name} SHARED libraries/${name}.cpp)
  saccade_target(stand_in_${name} -O0)
  set_target_properties(stand_in_${name} PROPERTIES OUTPUT_NAME ${name} SOVERSION ${version})
  target_link_libraries(stand_in_${name} PRIVATE ${ARGN})
endfunction()
stand_in(cuda 1 ${CMAKE_DL_LIBS})
target_sources(stand_in_cuda PRIVATE libraries/ledger.cpp libraries/surface.cpp)
saccade_unite(stand_in_cuda)
stand_in(nvbufsurface 1.0.0 stand_in_cuda)
stand_in(nvbuf_utils 1.0.0 stand_in_cuda)

saccade_sources(sources plugin)
add_library(gstjetpack MODULE ${sources})
saccade_target(gstjetpack -O1)
saccade_unite(gstjetpack)
set_target_properties(gstjetpack PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/plugins)
target_link_libraries(gstjetpack PRIVATE library::gstreamer stand_in_cuda)

# Like the real ones, they are not instrumented: GStreamer's scanner loads them too, and it has no sanitizer's runtime.
foreach(target stand_in_cuda stand_in_nvbufsurface stand_in_nvbuf_utils gstjetpack)
  target_compile_options(${target} PRIVATE -fno-sanitize=all)
  target_link_options(${target} PRIVATE -fno-sanitize=all)
endforeach()

saccade_suite(jetson saccade_pipelines stand_in_cuda)

# gpu.cpp comes ahead of the libraries, so the linker never looks in them for the CUDA backend.
add_executable(saccade_on_jetson program/gpu.cpp $<TARGET_OBJECTS:saccade>)
saccade_target(saccade_on_jetson -O0)
set_target_properties(saccade_on_jetson PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(saccade_on_jetson PRIVATE $<TARGET_PROPERTY:saccade,LINK_LIBRARIES> stand_in_cuda)
target_link_options(saccade_on_jetson PRIVATE LINKER:--wrap=access)
add_dependencies(saccade_on_jetson saccade gstjetpack)

add_executable(launch_on_jetson program/gpu.cpp program/launch.cpp)
saccade_target(launch_on_jetson -O0)
set_target_properties(launch_on_jetson PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
target_link_libraries(launch_on_jetson PRIVATE saccade_element stand_in_cuda)
target_link_options(launch_on_jetson PRIVATE LINKER:--wrap=access)
add_dependencies(launch_on_jetson gstjetpack)

foreach(target jetson_test saccade_on_jetson launch_on_jetson gstjetpack)
  add_dependencies(${target} stand_in_nvbufsurface stand_in_nvbuf_utils)
  # An RPATH, unlike a RUNPATH, comes before a real driver on LD_LIBRARY_PATH.
  target_link_options(${target} PRIVATE LINKER:--disable-new-dtags)
  set_target_properties(${target} PROPERTIES BUILD_RPATH_USE_ORIGIN ON)
endforeach()
