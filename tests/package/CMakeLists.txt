add_test(NAME install.ExampleBuildsAgainstThePackage
         COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DGENERATOR=${CMAKE_GENERATOR}
                 -DEXAMPLE=${PROJECT_SOURCE_DIR}/examples/minimal -DCOMPILER=${CMAKE_CXX_COMPILER}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/install_test.cmake)
# Gives the linter the example's compile command.
add_executable(example_minimal EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/minimal/main.cpp)
target_link_libraries(example_minimal PRIVATE sagitta::sagitta)

if(SAGITTA_PROGRAM AND PROJECT_IS_TOP_LEVEL)
  add_test(NAME install.ThePackagedProgramRuns
           COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DCPACK=${CMAKE_CPACK_COMMAND}
                   -P ${CMAKE_CURRENT_SOURCE_DIR}/cpack_test.cmake)
  set_tests_properties(install.ExampleBuildsAgainstThePackage install.ThePackagedProgramRuns
                       PROPERTIES RESOURCE_LOCK install)
endif()

# Gives the linter a compile command for the source that a build with MPI leaves out.
add_library(sagitta_without_mpi OBJECT EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/app/batch/ranks_alone.cpp)
sagitta_compile_options(sagitta_without_mpi)
target_link_libraries(sagitta_without_mpi PRIVATE sagitta::sagitta)

sagitta_test(test_released SOURCES released_interface.cpp)
