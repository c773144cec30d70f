# The CUDA backend's planning, which needs the toolkit but no GPU.
if(SACCADE_CUDA)
  saccade_suite(cuda saccade_runtime)
  target_include_directories(cuda_test SYSTEM PRIVATE ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
  target_link_options(cuda_test PRIVATE LINKER:--wrap=cudaMemGetInfo)
endif()
