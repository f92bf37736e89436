find_package(GTest REQUIRED)
find_package(rapidcheck REQUIRED)
include(GoogleTest)

function(sagitta_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "BACKEND" "SOURCES;USES")
  add_executable(${name} ${arg_SOURCES})
  sagitta_compile_options(${name})
  target_compile_options(${name} PRIVATE -O1 -Wno-missing-field-initializers)
  target_include_directories(${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(${name} PRIVATE sagitta_test_support ${arg_USES})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
  if(arg_BACKEND)
    sagitta_for_backend(${name} ${arg_BACKEND})
  endif()
  gtest_discover_tests(${name} TEST_PREFIX ${name}. DISCOVERY_MODE PRE_TEST NO_PRETTY_VALUES)
endfunction()

add_subdirectory(fuzz)

add_library(sagitta_test_support STATIC support/sample.cpp support/scratch.cpp)
sagitta_compile_options(sagitta_test_support)
target_link_libraries(sagitta_test_support PUBLIC sagitta_fuzz_targets GTest::gtest_main GTest::gmock)

sagitta_test(test_core SOURCES
  core/arena_test.cpp
  core/field_test.cpp
  core/geometry_test.cpp
  core/kalman_test.cpp
  core/math_test.cpp
  core/propagate_test.cpp
  core/settings_test.cpp
  core/swing_test.cpp
  core/workers_test.cpp
  USES rapidcheck)
if(SAGITTA_SANITIZE OR SAGITTA_FUZZ)
  target_compile_definitions(test_core PRIVATE SAGITTA_SANITIZED)
endif()

# What includes Kokkos is written once and built for each back end.
foreach(backend IN LISTS sagitta_backends)
  sagitta_test(test_kernels_${backend} BACKEND ${backend} USES sagitta::policies SOURCES
    algorithms/host_program_test.cpp
    algorithms/primitives_test.cpp
    algorithms/stages_test.cpp
    policies/launch_test.cpp)
endforeach()

# These choose each back end in turn at run time.
sagitta_test(test_tracking SOURCES
  algorithms/evaluation_test.cpp
  algorithms/layouts_test.cpp
  algorithms/memory_limit_test.cpp
  algorithms/physics_test.cpp
  algorithms/pinned_frame_test.cpp
  algorithms/pixel_test.cpp
  algorithms/reconstructor_test.cpp
  algorithms/repeatability_test.cpp
  algorithms/single_track_test.cpp)

sagitta_test(test_barrel SOURCES
  algorithms/analysis_test.cpp
  algorithms/barrel_test.cpp
  algorithms/calibration_test.cpp
  algorithms/refit_test.cpp)

sagitta_test(test_whole_silicon SOURCES algorithms/whole_silicon_test.cpp)

sagitta_test(test_odd_input SOURCES
  algorithms/cosmics_test.cpp
  algorithms/displaced_hits_test.cpp
  algorithms/odd_input_test.cpp
  algorithms/tpc_shapes_test.cpp)
target_compile_definitions(test_odd_input PRIVATE SAGITTA_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")

sagitta_test(test_raw USES rapidcheck SOURCES
  algorithms/clustering_test.cpp
  algorithms/compression_test.cpp
  algorithms/pages_test.cpp)
target_compile_definitions(test_raw PRIVATE SAGITTA_TEST_DATA="${CMAKE_CURRENT_SOURCE_DIR}/data")

if(SAGITTA_PROGRAM)
  sagitta_test(test_command USES nlohmann_json::nlohmann_json SOURCES
    app/barrel_command_test.cpp
    app/command_test.cpp
    app/packed_command_test.cpp
    app/raw_command_test.cpp)
  add_dependencies(test_command sagitta_app)
  include(PythonTests.cmake)
endif()

add_executable(test_global_objects algorithms/global_objects.cpp)
target_link_libraries(test_global_objects PRIVATE sagitta::sagitta)
add_test(NAME test_global_objects.OutliveKokkos COMMAND test_global_objects)

add_executable(example_device_views ${PROJECT_SOURCE_DIR}/examples/device_views/main.cpp)
target_link_libraries(example_device_views PRIVATE sagitta::sagitta Kokkos::kokkos)
set_target_properties(example_device_views PROPERTIES
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
# It runs on the default back end of Kokkos, which a build may leave out.
if(NOT SAGITTA_BACKENDS OR "openmp" IN_LIST sagitta_backends)
  add_test(NAME example.DeviceViews COMMAND example_device_views)
  set_tests_properties(example.DeviceViews PROPERTIES
                       PASS_REGULAR_EXPRESSION "pT 2.0 GeV, charge .1, 4 hits")
endif()

add_subdirectory(io)
add_subdirectory(package)
