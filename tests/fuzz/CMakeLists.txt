add_library(fuzz_libraries INTERFACE)
target_link_libraries(fuzz_libraries INTERFACE saccade_pipelines library::zlib)
if(SACCADE_GSTREAMER)
  target_link_libraries(fuzz_libraries INTERFACE library::gstreamer)
  target_compile_definitions(fuzz_libraries INTERFACE SACCADE_WITH_GSTREAMER)
endif()

saccade_suite(fuzz fuzz_libraries)

if(SACCADE_SANITIZE MATCHES fuzzer-no-link)
  add_subdirectory(libfuzzer)
endif()
