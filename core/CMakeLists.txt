# sagitta::base has no Kokkos, and is all that io and the command see.
sagitta_layer(base
  src/arena.cpp
  src/calibration.cpp
  src/detector.cpp
  src/distortion.cpp
  src/execution.cpp
  src/field.cpp
  src/material.cpp
  src/packed_format.cpp
  src/page_format.cpp
  src/settings.cpp
  src/tables.cpp
  src/text.cpp
  src/valid_hits.cpp)

# sagitta::core is for kernel code.
add_library(sagitta_core INTERFACE)
target_link_libraries(sagitta_core INTERFACE sagitta::base Kokkos::kokkos)
sagitta_export(core)
