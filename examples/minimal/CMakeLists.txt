cmake_minimum_required(VERSION 3.24)
project(minimal LANGUAGES CXX)

set(SAGITTA_GIT "" CACHE STRING "A git URL to build sagitta from, in place of an installed one")
if(SAGITTA_GIT)
  include(FetchContent)
  option(SAGITTA_PROGRAM "Build sagitta's command too" OFF)
  FetchContent_Declare(sagitta GIT_REPOSITORY ${SAGITTA_GIT} GIT_TAG HEAD)
  FetchContent_MakeAvailable(sagitta)
else()
  find_package(sagitta 0.1 REQUIRED)  # Any later release will do.
endif()

add_executable(minimal main.cpp)
target_link_libraries(minimal PRIVATE sagitta::sagitta)
