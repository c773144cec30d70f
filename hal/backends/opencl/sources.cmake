# The OpenCL backend needs nothing to build: it loads its library, and compiles its kernels, at run time.
saccade_sources(opencl_sources backends/opencl)
file(GLOB opencl_kernels CONFIGURE_DEPENDS ${CMAKE_CURRENT_LIST_DIR}/kernels/*.cl)
set(opencl_text ${CMAKE_CURRENT_BINARY_DIR}/opencl_kernels.cpp)
add_custom_command(OUTPUT ${opencl_text} DEPENDS ${opencl_kernels} ${CMAKE_CURRENT_LIST_DIR}/embed.cmake
                   COMMAND ${CMAKE_COMMAND} -DOUTPUT=${opencl_text} -P ${CMAKE_CURRENT_LIST_DIR}/embed.cmake)
set_source_files_properties(${opencl_text} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(saccade_hal PRIVATE ${opencl_sources} ${opencl_text})
saccade_optimise(-O1 backends/opencl)  # the device does the work
