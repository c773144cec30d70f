# scripts/fuzz builds and runs it.
add_executable(fuzzer main.cpp ../http.cpp ../state.cpp ../targets.cpp)
saccade_target(fuzzer -O1)
set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(fuzzer PRIVATE saccade_pipelines library::zlib -fsanitize=fuzzer)
