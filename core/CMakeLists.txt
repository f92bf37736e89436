# sagitta::base has no Kokkos, and is all that io and the command see.
sagitta_layer(base
  formats/packed_format.cpp
  formats/page_format.cpp
  geometry/alignment.cpp
  geometry/calibration.cpp
  geometry/chamber.cpp
  geometry/detector.cpp
  geometry/distortion.cpp
  geometry/field.cpp
  geometry/geometry.cpp
  support/arena.cpp
  support/execution.cpp
  support/settings.cpp
  support/text.cpp
  support/workers.cpp
  tables/column_memory.cpp
  tables/gather.cpp
  tables/invalid_hits.cpp
  tables/tables.cpp)
target_link_libraries(sagitta_base PRIVATE Threads::Threads)

# sagitta::core is for kernel code.
add_library(sagitta_core INTERFACE)
target_link_libraries(sagitta_core INTERFACE sagitta::base Kokkos::kokkos)
sagitta_export(core)
