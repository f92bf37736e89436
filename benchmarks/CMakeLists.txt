find_package(benchmark REQUIRED)

add_executable(sagitta_benchmarks chain.cpp filter.cpp)
sagitta_compile_options(sagitta_benchmarks)
target_link_libraries(sagitta_benchmarks PRIVATE sagitta::sagitta benchmark::benchmark_main)
set_target_properties(sagitta_benchmarks PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
