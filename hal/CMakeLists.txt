saccade_sources(sources program/common program device frames lower backends backends/host backends/cpu harness)
add_library(saccade_hal STATIC ${sources})
saccade_target(saccade_hal -O2)
saccade_optimise(-O1 harness)  # it is off the frame's path
if(SACCADE_SANITIZE)
  target_compile_options(saccade_hal PRIVATE -O1)  # even in a debug build, or the kernels are too slow to test
endif()
target_link_libraries(saccade_hal PUBLIC saccade_base PRIVATE ${CMAKE_DL_LIBS})

file(GLOB backend_sources CONFIGURE_DEPENDS backends/*/sources.cmake)
foreach(backend IN LISTS backend_sources)
  include(${backend})
endforeach()
add_subdirectory(backends/cuda)

file(GLOB cuda_sources backends/cuda/*.cpp)
set_source_files_properties(${cuda_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
saccade_unite(saccade_hal)
