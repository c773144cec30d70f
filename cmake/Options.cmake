# Build options, and the flags that every target shares.
string(COMPARE EQUAL ${CMAKE_SOURCE_DIR} ${PROJECT_SOURCE_DIR} saccade_top_level)
option(SACCADE_PROGRAM "Build the saccade program as well as the library" ${saccade_top_level})
option(SACCADE_BINDINGS "Build the Python package and the GStreamer element" ${SACCADE_PROGRAM})
option(SACCADE_INSTALL "Build the shared library, and let cmake --install install it" ${saccade_top_level})
option(SACCADE_TESTS "Build the tests" OFF)
option(SACCADE_CUDA "Use CUDA if it is installed" ON)
option(SACCADE_CUDNN "Offer the cudnn backend if cuDNN's headers are installed" ON)
option(SACCADE_GSTREAMER "Read video and cameras if GStreamer is installed" ON)
option(SACCADE_WERROR "Treat warnings as errors" OFF)
set(SACCADE_SANITIZE "" CACHE STRING "What to give -fsanitize=, such as address,undefined or thread")

if(CMAKE_CXX_COMPILER_ID STREQUAL GNU AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 8)
  message(FATAL_ERROR "saccade needs GCC 8 or later. Remove ${CMAKE_BINARY_DIR} and run scripts/build, which gets it.")
endif()
if(NOT CMAKE_BUILD_TYPE AND saccade_top_level)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(SACCADE_SANITIZE)
  set(sanitize -fsanitize=${SACCADE_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -g1)
  add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:${sanitize}>")
  add_link_options(-fsanitize=${SACCADE_SANITIZE})
endif()

# saccade_target(NAME OPTIMISE) gives a target the project's flags. OPTIMISE is its level in a release build:
# code that is off the frame's path is built at a low one, which halves the build time on a board. What users
# run is never below -O1: the linker keeps one copy of each template's code for all callers, and might keep that one.
function(saccade_target name optimise)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR})
  # Without implicit contraction, INT8 results are the same on every processor: see hal/portable/numerics.h.
  set(flags -Wall -Wextra -Wshadow -Wno-missing-field-initializers -Wno-psabi -ffp-contract=off -fno-math-errno
            $<$<CONFIG:Release>:${optimise}> $<$<BOOL:${SACCADE_WERROR}>:-Werror>)
  target_compile_options(${name} PRIVATE "$<$<COMPILE_LANGUAGE:CXX>:${flags}>")
endfunction()
