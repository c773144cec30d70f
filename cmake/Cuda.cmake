# Finds CUDA and decides which architectures to compile.
set(SACCADE_CUDA_ARCHS "" CACHE STRING
    "Such as 72;87. NN-ptx is PTX alone, and all is what the toolkit supports. The default is this machine's GPU")
set(SACCADE_CUDA_SUMMARY OFF)

if(SACCADE_CUDA AND NOT CMAKE_CUDA_COMPILER)
  find_program(SACCADE_NVCC nvcc PATHS /usr/local/cuda/bin)
  if(SACCADE_NVCC)
    set(CMAKE_CUDA_COMPILER ${SACCADE_NVCC})
  else()
    set(SACCADE_CUDA OFF)
  endif()
endif()
if(NOT SACCADE_CUDA)
  set(SACCADE_CUDNN OFF)
  return()
endif()

set(CMAKE_CUDA_ARCHITECTURES OFF)  # the flags below are ours, since CMake 3.16 has no such property
set(CMAKE_CUDA_STANDARD 14)
# Left alone nvcc takes the system's own g++. On JetPack 4 that would put GCC 7's libraries before GCC 8's.
if(DEFINED ENV{CXX} AND CMAKE_CXX_COMPILER_ID STREQUAL GNU AND NOT CMAKE_CUDA_HOST_COMPILER)
  set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
endif()
enable_language(CUDA)

include(${CMAKE_CURRENT_LIST_DIR}/CudaArchitectures.cmake)
saccade_all_architectures(supported ${CMAKE_CUDA_COMPILER_VERSION})

set(archs ${SACCADE_CUDA_ARCHS})
if(NOT archs AND NOT CMAKE_CROSSCOMPILING)
  try_run(status compiled ${PROJECT_BINARY_DIR}/local_gpu ${PROJECT_SOURCE_DIR}/cmake/local_gpu.cu
          RUN_OUTPUT_VARIABLE output)
  if(compiled AND status EQUAL 0)
    set(archs ${output})
  endif()
endif()
if(NOT archs)
  if(87 IN_LIST supported)
    set(archs 87)  # no GPU here: Orin's
  else()
    set(archs 53)
  endif()
elseif(archs STREQUAL "all")
  set(archs ${supported})
endif()

# Without implicit contraction, INT8 results equal the CPU's: see hal/portable/numerics.h.
set(SACCADE_NVCC_FLAGS --fmad=false -Wno-deprecated-gpu-targets -Xfatbin=-compress-all)
if(SACCADE_WERROR)
  list(APPEND SACCADE_NVCC_FLAGS -Werror=all-warnings)
endif()
saccade_add_gencode(SACCADE_NVCC_FLAGS "${archs}")
string(REPLACE ";" ", " SACCADE_CUDA_ARCH_NAMES "${archs}")
set(SACCADE_CUDA_SUMMARY "${CMAKE_CUDA_COMPILER_VERSION} for sm ${SACCADE_CUDA_ARCH_NAMES}")

find_library(SACCADE_CUDART cudart_static HINTS ${CMAKE_CUDA_IMPLICIT_LINK_DIRECTORIES})
find_path(SACCADE_CUDNN_INCLUDE cudnn.h HINTS ${CMAKE_CUDA_TOOLKIT_INCLUDE_DIRECTORIES})
if(NOT SACCADE_CUDNN_INCLUDE)
  set(SACCADE_CUDNN OFF)
endif()
