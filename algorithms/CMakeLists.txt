# Files that launch no kernel are compiled once, and all others once for each back end.
file(GLOB host_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR}
     calibration/*.cpp compression/headers.cpp evaluation/*.cpp raw/encoder.cpp raw/page_writers.cpp
     runtime/*.cpp simulation/*.cpp tables/parts.cpp)
list(FILTER host_sources EXCLUDE REGEX "^runtime/engine")
file(GLOB kernel_sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.cpp)
list(REMOVE_ITEM kernel_sources ${host_sources})

sagitta_layer(algorithms ${host_sources})
target_link_libraries(sagitta_algorithms PUBLIC sagitta::base PRIVATE sagitta::policies)

set_source_files_properties(runtime/tuning.cpp PROPERTIES COMPILE_DEFINITIONS
  "SAGITTA_IS_STRICT=$<BOOL:${SAGITTA_STRICT}>;SAGITTA_IS_TUNING=$<BOOL:${SAGITTA_TUNING}>")

list(TRANSFORM sagitta_backends PREPEND "Backend::" OUTPUT_VARIABLE enumerators)
list(JOIN enumerators ", " enumerators)
file(CONFIGURE OUTPUT generated/backends.inc CONTENT "${enumerators}\n")
target_include_directories(sagitta_algorithms PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)

sagitta_backend_sources(algorithms USES sagitta::policies Kokkos::kokkoskernels
                        SOURCES ${kernel_sources})
