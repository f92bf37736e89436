add_library(sagitta_fuzz_targets STATIC targets.cpp)
sagitta_compile_options(sagitta_fuzz_targets)
target_link_libraries(sagitta_fuzz_targets PUBLIC sagitta::sagitta)

# Without SAGITTA_FUZZ this only gives the linter its compile command.
add_executable(sagitta_fuzz main.cpp)
target_link_libraries(sagitta_fuzz PRIVATE sagitta_fuzz_targets -fsanitize=fuzzer)
set_target_properties(sagitta_fuzz PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${SAGITTA_FUZZ}>>
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
