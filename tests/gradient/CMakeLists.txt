if(NOT SACCADE_PROGRAM)
  return()
endif()

add_executable(loss_tool loss_tool.cpp)
saccade_target(loss_tool -O0)
target_link_libraries(loss_tool PRIVATE saccade_runtime)
saccade_link(loss_tool PRIVATE cli11)

add_subdirectory(${PROJECT_SOURCE_DIR}/examples/style_transfer style_transfer)
saccade_target(style_transfer -O3)
set_target_properties(loss_tool style_transfer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
