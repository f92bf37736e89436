add_executable(sagitta_app
  calibrate.cpp
  display.cpp
  evaluate.cpp
  extrapolate.cpp
  figures.cpp
  import.cpp
  info.cpp
  inputs.cpp
  job.cpp
  known_truth.cpp
  made_with.cpp
  main.cpp
  marks.cpp
  options.cpp
  packed.cpp
  pages.cpp
  pairing.cpp
  progress.cpp
  proposal.cpp
  reconstruct.cpp
  refit.cpp
  report.cpp
  simulate.cpp
  timing.cpp
  tune.cpp)
sagitta_compile_options(sagitta_app)
set_target_properties(sagitta_app PROPERTIES OUTPUT_NAME sagitta
                      RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
target_compile_definitions(sagitta_app PRIVATE SAGITTA_VERSION="${PROJECT_VERSION}")
target_include_directories(sagitta_app SYSTEM PRIVATE ${CLI11_INCLUDE_DIR})
target_link_libraries(sagitta_app PRIVATE sagitta::sagitta fmt::fmt nlohmann_json::nlohmann_json
                      OpenSSL::Crypto Threads::Threads)
add_subdirectory(batch)
add_subdirectory(html)
install(TARGETS sagitta_app)
