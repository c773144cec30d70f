saccade_suite(fuzz saccade_pipelines library::zlib)

if(SACCADE_SANITIZE MATCHES fuzzer-no-link)
  add_subdirectory(libfuzzer)
endif()
