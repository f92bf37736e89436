find_package(HDF5 1.10.5 REQUIRED COMPONENTS C)
include(${CMAKE_CURRENT_LIST_DIR}/ParallelHDF5.cmake)
find_package(fmt 9 REQUIRED)
find_package(tomlplusplus 3 REQUIRED)
find_package(ZLIB REQUIRED)
find_package(Iconv REQUIRED)
find_package(Threads REQUIRED)
if(SAGITTA_PROGRAM)
  find_package(nlohmann_json 3 REQUIRED)
  find_package(OpenSSL REQUIRED COMPONENTS Crypto)
  # Debian's CLI11 has headers and no CMake package.
  find_path(CLI11_INCLUDE_DIR CLI/CLI.hpp REQUIRED)
endif()

# An installed Kokkos comes first. Without one, a script builds it for Serial and OpenMP.
set(SAGITTA_KOKKOS_PREFIX ${PROJECT_BINARY_DIR}/kokkos CACHE PATH
    "Where Kokkos is built if none is installed")
find_package(Kokkos QUIET HINTS ${SAGITTA_KOKKOS_PREFIX})
# A build of our own that was interrupted has Kokkos and no Kokkos Kernels.
cmake_path(IS_PREFIX SAGITTA_KOKKOS_PREFIX "${Kokkos_DIR}" NORMALIZE kokkos_is_own)
if(NOT Kokkos_FOUND OR (kokkos_is_own AND NOT EXISTS ${SAGITTA_KOKKOS_PREFIX}/complete))
  message(STATUS "No Kokkos is installed: building one in ${SAGITTA_KOKKOS_PREFIX}")
  execute_process(
    COMMAND ${CMAKE_COMMAND} -E env CXX=${CMAKE_CXX_COMPILER} CMAKE=${CMAKE_COMMAND}
            bash ${PROJECT_SOURCE_DIR}/scripts/build-kokkos ${SAGITTA_KOKKOS_PREFIX}
    COMMAND_ERROR_IS_FATAL ANY)
  file(TOUCH ${SAGITTA_KOKKOS_PREFIX}/complete)
  set(kokkos_is_own TRUE)
  find_package(Kokkos REQUIRED HINTS ${SAGITTA_KOKKOS_PREFIX})
endif()

# Only its headers are used, so the installed package does not need it.
find_package(KokkosKernels REQUIRED HINTS ${SAGITTA_KOKKOS_PREFIX} ${Kokkos_DIR}/../../..)

# In order of preference: the first is the default.
set(sagitta_backends "")
foreach(backend cuda hip sycl openmp serial)
  string(TOUPPER ${backend} device)
  if(device IN_LIST Kokkos_DEVICES AND (NOT SAGITTA_BACKENDS OR backend IN_LIST SAGITTA_BACKENDS))
    list(APPEND sagitta_backends ${backend})
  endif()
endforeach()
foreach(backend IN LISTS SAGITTA_BACKENDS)
  if(NOT backend IN_LIST sagitta_backends)
    message(FATAL_ERROR "The Kokkos in ${Kokkos_DIR} has no back end '${backend}'")
  endif()
endforeach()
message(STATUS "Kokkos ${Kokkos_VERSION}; back ends: ${sagitta_backends}")
