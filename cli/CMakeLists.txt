# Each subcommand's file registers itself, so every file here is part of the program.
saccade_sources(sources . commands support)
add_executable(saccade ${sources})
saccade_target(saccade -O0)
saccade_optimise(-O1 support)
saccade_unite(saccade)
set_target_properties(saccade PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_definitions(saccade PRIVATE SACCADE_VERSION="${PROJECT_VERSION}")
find_package(CURL REQUIRED)
find_package(OpenSSL REQUIRED)
target_link_libraries(saccade PRIVATE saccade_pipelines CURL::libcurl OpenSSL::Crypto)

find_path(SACCADE_CLI11_INCLUDE CLI/CLI.hpp)
if(NOT SACCADE_CLI11_INCLUDE)
  saccade_download(CLI11 https://github.com/CLIUtils/CLI11 70f8072f9dd2292fd0b9f9e5f58e279f60483ed3)  # 2.1.2
  set(SACCADE_CLI11_INCLUDE ${SACCADE_CLI11_SOURCE}/include)
endif()
target_include_directories(saccade SYSTEM PRIVATE ${SACCADE_CLI11_INCLUDE})
