cmake_minimum_required(VERSION 3.16)
project(style_transfer CXX)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
if(NOT TARGET saccade::runtime)
  find_package(saccade 0.2 REQUIRED)
endif()

add_executable(style_transfer main.cpp lbfgs.cpp picture.cpp preconditioner.cpp)
target_link_libraries(style_transfer PRIVATE saccade::runtime)
