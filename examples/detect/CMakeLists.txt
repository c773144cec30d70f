cmake_minimum_required(VERSION 3.16)
project(detect CXX)

set(SACCADE_GIT "" CACHE STRING "Build saccade from this git URL, rather than use the installed one")
if(SACCADE_GIT)
  include(FetchContent)
  FetchContent_Declare(saccade GIT_REPOSITORY ${SACCADE_GIT} GIT_TAG HEAD)  # name a commit in a real project
  FetchContent_MakeAvailable(saccade)
else()
  find_package(saccade 0.2 REQUIRED)
endif()

add_executable(detect main.cpp)
target_link_libraries(detect PRIVATE saccade::runtime)
