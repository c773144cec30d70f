add_executable(tracker_benchmark tracker.cpp)
saccade_target(tracker_benchmark -O1)
target_link_libraries(tracker_benchmark PRIVATE saccade_pipelines)

add_executable(detect_call detect_call.cpp)
saccade_target(detect_call -O1)
target_link_libraries(detect_call PRIVATE saccade_runtime)

add_executable(masks_benchmark masks.cpp)
saccade_target(masks_benchmark -O1)
target_link_libraries(masks_benchmark PRIVATE saccade_runtime)

find_library(SACCADE_CUDA_DRIVER cuda HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES} PATH_SUFFIXES stubs)
if(SACCADE_CUDA AND SACCADE_CUDA_DRIVER AND CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 13)
  add_executable(sliced_benchmark sliced.cpp)
  saccade_target(sliced_benchmark -O1)
  target_include_directories(sliced_benchmark SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_link_libraries(sliced_benchmark PRIVATE saccade_runtime ${SACCADE_CUDA_DRIVER})
  target_link_options(sliced_benchmark PRIVATE LINKER:--wrap=cudaSetDevice,--wrap=cudaGetDeviceProperties
                      LINKER:--wrap=cudaLaunchKernel,--wrap=cudaStreamSynchronize)
  set_target_properties(sliced_benchmark PROPERTIES SKIP_BUILD_RPATH ON)  # the library above may be a stub
endif()
