# Each subcommand's file registers itself, so every file here is part of the program.
saccade_sources(sources . commands support)
add_executable(saccade ${sources})
saccade_target(saccade -O1)
saccade_unite(saccade)
set_target_properties(saccade PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(saccade PRIVATE SACCADE_VERSION="${PROJECT_VERSION}")
target_link_libraries(saccade PRIVATE saccade_pipelines)
saccade_link(saccade PRIVATE cli11 curl openssl)
