set(SACCADE_SUITES "" CACHE STRING "The doctest suites to build, such as hal;plan. Empty for all")

find_path(SACCADE_DOCTEST_INCLUDE doctest/doctest.h)

add_library(saccade_test_support STATIC support/support.cpp)
saccade_target(saccade_test_support -O0)
target_include_directories(saccade_test_support SYSTEM PUBLIC ${SACCADE_DOCTEST_INCLUDE})
target_compile_definitions(saccade_test_support PUBLIC DOCTEST_CONFIG_SUPER_FAST_ASSERTS)
target_link_libraries(saccade_test_support PUBLIC saccade_hal)

# saccade_suite(NAME LIBRARY...) builds the doctest program NAME_test from the *.cpp of the calling folder.
function(saccade_suite name)
  file(GLOB sources CONFIGURE_DEPENDS *.cpp)
  add_executable(${name}_test ${sources})
  saccade_target(${name}_test -O0)
  saccade_unite(${name}_test)
  set_target_properties(${name}_test PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/tests)
  target_link_libraries(${name}_test PRIVATE saccade_test_support ${ARGN})
  if(SACCADE_SUITES AND NOT name IN_LIST SACCADE_SUITES)
    set_target_properties(${name}_test PROPERTIES EXCLUDE_FROM_ALL ON)
  endif()
  add_test(NAME ${name} COMMAND ${name}_test WORKING_DIRECTORY ${PROJECT_SOURCE_DIR})
endfunction()

file(GLOB suites CONFIGURE_DEPENDS */CMakeLists.txt)
foreach(suite IN LISTS suites)
  get_filename_component(folder ${suite} DIRECTORY)
  add_subdirectory(${folder})
endforeach()
