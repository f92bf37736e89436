add_test(NAME install.ExampleBuildsAgainstThePackage
         COMMAND ${CMAKE_COMMAND} -DBUILD=${PROJECT_BINARY_DIR} -DGENERATOR=${CMAKE_GENERATOR}
                 -DEXAMPLE=${PROJECT_SOURCE_DIR}/examples/minimal -DCOMPILER=${CMAKE_CXX_COMPILER}
                 -P ${CMAKE_CURRENT_SOURCE_DIR}/install_test.cmake)
# Gives the linter the example's compile command.
add_executable(example_minimal EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/examples/minimal/main.cpp)
target_link_libraries(example_minimal PRIVATE sagitta::sagitta)
