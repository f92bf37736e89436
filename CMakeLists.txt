cmake_minimum_required(VERSION 3.24)
project(sagitta VERSION 0.2.0 LANGUAGES C CXX
        DESCRIPTION "Track reconstruction for time projection chambers and silicon detectors")

option(SAGITTA_PROGRAM "Build the command" ON)
option(SAGITTA_PYTHON "Build the Python package" OFF)
set(SAGITTA_MPI AUTO CACHE STRING "Whether the command uses MPI: ON, OFF, or AUTO if there is one")
option(SAGITTA_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(SAGITTA_BENCHMARKS "Build the benchmarks" OFF)
option(SAGITTA_STRICT "Make a GPU round as a CPU does, so that both give the same bits" OFF)
option(SAGITTA_TUNING "Compile several launch bounds of each kernel, for sagitta tune" OFF)
option(SAGITTA_SANITIZE "Check addresses, undefined behaviour and the bounds of views" OFF)
option(SAGITTA_FUZZ "Build the libFuzzer targets, with those checks; needs Clang" OFF)
option(SAGITTA_WERROR "Treat compiler warnings as errors" OFF)
set(SAGITTA_BACKENDS "" CACHE STRING "The back ends to build; default: all that Kokkos has")
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  set(SAGITTA_ARCH x86-64-v3 CACHE STRING "The value of -march, such as native; may be empty")
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
# Most of a file's time goes into the headers of Kokkos, CLI11 and fmt, so files are compiled several
# at a time. Two files of one folder must thus not define the same name.
option(SAGITTA_UNITY "Compile several files as one, in a third of the time" ON)
set(CMAKE_UNITY_BUILD ${SAGITTA_UNITY})
if(NOT DEFINED CMAKE_UNITY_BUILD_BATCH_SIZE)
  set(CMAKE_UNITY_BUILD_BATCH_SIZE 16)
endif()

include(GNUInstallDirs)
include(cmake/Dependencies.cmake)
include(cmake/Targets.cmake)

if(SAGITTA_SANITIZE OR SAGITTA_FUZZ)
  # The check of virtual tables needs a free file descriptor, and one test uses them all up.
  add_compile_options(-fsanitize=address,undefined -fno-sanitize=vptr -fno-sanitize-recover=all
                      -fno-omit-frame-pointer
                      $<$<BOOL:${SAGITTA_FUZZ}>:-fsanitize=fuzzer-no-link>)
  add_compile_definitions(KOKKOS_ENABLE_DEBUG_BOUNDS_CHECK= _GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

add_subdirectory(core)
add_subdirectory(policies)
add_subdirectory(algorithms)
add_subdirectory(io)

add_library(sagitta_sagitta INTERFACE)
target_link_libraries(sagitta_sagitta INTERFACE sagitta::algorithms sagitta::io)
sagitta_export(sagitta)

if(SAGITTA_PROGRAM)
  add_subdirectory(app)
endif()
if(SAGITTA_PYTHON)
  add_subdirectory(python)
endif()
include(cmake/Install.cmake)

if(SAGITTA_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(SAGITTA_BENCHMARKS)
  add_subdirectory(benchmarks)
endif()
