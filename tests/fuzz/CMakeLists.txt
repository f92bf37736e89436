add_library(sagitta_fuzz_targets STATIC targets.cpp)
sagitta_compile_options(sagitta_fuzz_targets)
target_link_libraries(sagitta_fuzz_targets PUBLIC sagitta::sagitta)

# Without SAGITTA_FUZZ these only give the linter their compile command.
foreach(target row_pages link_pages dense_pages packed)
  add_executable(fuzz_${target} main.cpp)
  target_compile_definitions(fuzz_${target} PRIVATE SAGITTA_FUZZ_TARGET=fuzz_${target})
  target_link_libraries(fuzz_${target} PRIVATE sagitta_fuzz_targets -fsanitize=fuzzer)
  set_target_properties(fuzz_${target} PROPERTIES EXCLUDE_FROM_ALL $<NOT:$<BOOL:${SAGITTA_FUZZ}>>
                        RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endforeach()
