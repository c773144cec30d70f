# scripts/fuzz builds and runs it.
saccade_sources(targets ..)
list(FILTER targets EXCLUDE REGEX _test)
add_executable(fuzzer main.cpp ${targets})
saccade_target(fuzzer -O1)
set_target_properties(fuzzer PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_link_libraries(fuzzer PRIVATE fuzz_libraries -fsanitize=fuzzer)
