sagitta_layer(algorithms
  compression/headers.cpp
  evaluation/beam_check.cpp
  evaluation/evaluation.cpp
  evaluation/labels.cpp
  evaluation/trackml_score.cpp
  raw/encoder.cpp
  raw/page_writers.cpp
  runtime/compress.cpp
  runtime/from_raw.cpp
  runtime/reconstructor.cpp
  runtime/refit.cpp
  runtime/running.cpp
  runtime/slicing.cpp
  runtime/tuning.cpp
  runtime/unpacker.cpp
  simulation/digits.cpp
  simulation/distortion.cpp
  simulation/event.cpp
  simulation/flight.cpp
  simulation/generator.cpp
  simulation/maps.cpp
  simulation/silicon.cpp
  simulation/stations.cpp
  simulation/tpc_response.cpp
  simulation/transport.cpp
  tables/parts.cpp)
target_link_libraries(sagitta_algorithms PUBLIC sagitta::base PRIVATE sagitta::policies)

set_source_files_properties(runtime/tuning.cpp PROPERTIES COMPILE_DEFINITIONS
  "SAGITTA_IS_STRICT=$<BOOL:${SAGITTA_STRICT}>;SAGITTA_IS_TUNING=$<BOOL:${SAGITTA_TUNING}>")

list(TRANSFORM sagitta_backends PREPEND "Backend::" OUTPUT_VARIABLE enumerators)
list(JOIN enumerators ", " enumerators)
file(CONFIGURE OUTPUT generated/backends.inc CONTENT "${enumerators}\n")
target_include_directories(sagitta_algorithms PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

sagitta_backend_sources(algorithms USES sagitta::policies Kokkos::kokkoskernels SOURCES
  chains/raw.cpp
  chains/silicon.cpp
  chains/tpc.cpp
  clustering/finder.cpp
  clustering/gather.cpp
  clustering/tiles.cpp
  compression/arrange.cpp
  compression/decode.cpp
  compression/encode.cpp
  compression/sort.cpp
  compression/tokenise.cpp
  fit/stored_tracks.cpp
  fit/track_table.cpp
  matching/fit.cpp
  matching/search.cpp
  matching/stations.cpp
  matching/surroundings.cpp
  primitives/components.cpp
  primitives/key_sort.cpp
  raw/digits.cpp
  raw/survey.cpp
  runtime/engine.cpp
  silicon/cells.cpp
  silicon/continuations.cpp
  silicon/doublets.cpp
  silicon/extend.cpp
  silicon/final_fit.cpp
  silicon/follow.cpp
  silicon/free_hits.cpp
  silicon/index.cpp
  silicon/model.cpp
  silicon/output.cpp
  silicon/passes.cpp
  silicon/paths.cpp
  silicon/plan.cpp
  silicon/routes.cpp
  silicon/score.cpp
  silicon/select.cpp
  silicon/survey.cpp
  tables/resident.cpp
  tpc/assemble.cpp
  tpc/dedx.cpp
  tpc/ends.cpp
  tpc/extend.cpp
  tpc/fit.cpp
  tpc/follow.cpp
  tpc/index.cpp
  tpc/legs.cpp
  tpc/link.cpp
  tpc/model.cpp
  tpc/occupancy.cpp
  tpc/output.cpp
  tpc/passes.cpp
  tpc/seeds.cpp
  tpc/select.cpp
  tpc/stored_legs.cpp
  vertex/peaks.cpp)
