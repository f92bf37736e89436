sagitta_layer(algorithms
  chains/compress.cpp
  chains/from_raw.cpp
  chains/parts.cpp
  chains/reconstructor.cpp
  chains/refit.cpp
  chains/running.cpp
  chains/slicing.cpp
  chains/tuning.cpp
  chains/unpacker.cpp
  compression/headers.cpp
  evaluation/beam_check.cpp
  evaluation/evaluation.cpp
  evaluation/labels.cpp
  raw/encoder.cpp
  raw/page_writers.cpp
  simulation/digits.cpp
  simulation/distortion.cpp
  simulation/event.cpp
  simulation/flight.cpp
  simulation/generator.cpp
  simulation/maps.cpp
  simulation/silicon.cpp
  simulation/stations.cpp
  simulation/tpc_response.cpp
  simulation/transport.cpp)
target_link_libraries(sagitta_algorithms PUBLIC sagitta::base PRIVATE sagitta::policies)

set_source_files_properties(chains/tuning.cpp PROPERTIES COMPILE_DEFINITIONS
  "SAGITTA_IS_STRICT=$<BOOL:${SAGITTA_STRICT}>;SAGITTA_IS_TUNING=$<BOOL:${SAGITTA_TUNING}>")

list(TRANSFORM sagitta_backends PREPEND "Backend::" OUTPUT_VARIABLE enumerators)
list(JOIN enumerators ", " enumerators)
file(CONFIGURE OUTPUT generated/backends.inc CONTENT "${enumerators}\n")
target_include_directories(sagitta_algorithms PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

sagitta_backend_sources(algorithms USES sagitta::policies Kokkos::kokkoskernels SOURCES
  chains/pixel_chain.cpp
  chains/tpc_chain.cpp
  chains/transfer.cpp
  chains/unpack_chain.cpp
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
  matching/match.cpp
  matching/passes.cpp
  matching/stations.cpp
  pixel/cells.cpp
  pixel/doublets.cpp
  pixel/final_fit.cpp
  pixel/fit.cpp
  pixel/index.cpp
  pixel/model.cpp
  pixel/output.cpp
  pixel/passes.cpp
  pixel/paths.cpp
  pixel/select.cpp
  pixel/survey.cpp
  pixel/vertices.cpp
  primitives/components.cpp
  primitives/key_sort.cpp
  raw/digits.cpp
  raw/survey.cpp
  tpc/chains.cpp
  tpc/dedx.cpp
  tpc/ends.cpp
  tpc/fit.cpp
  tpc/follow.cpp
  tpc/index.cpp
  tpc/legs.cpp
  tpc/link.cpp
  tpc/model.cpp
  tpc/occupancy.cpp
  tpc/output.cpp
  tpc/seeds.cpp
  tpc/select.cpp
  tpc/stored_legs.cpp)
