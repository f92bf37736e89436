sagitta_layer(io
  src/channel_map.cpp
  src/csv.cpp
  src/detector_toml.cpp
  src/event_file.cpp
  src/event_writers.cpp
  src/hdf5_attributes.cpp
  src/hdf5_common.cpp
  src/hdf5_compound.cpp
  src/hdf5_copy.cpp
  src/hdf5_event_order.cpp
  src/hdf5_open_file.cpp
  src/hdf5_reader.cpp
  src/hdf5_storage.cpp
  src/hdf5_texts.cpp
  src/hdf5_virtual.cpp
  src/hdf5_writer.cpp
  src/hit_identity.cpp
  src/journal.cpp
  src/late_times.cpp
  src/linked_files.cpp
  src/map_files.cpp
  src/misfit.cpp
  src/outcome.cpp
  src/packed_file.cpp
  src/pending_file.cpp
  src/point_files.cpp
  src/point_import.cpp
  src/settings_toml.cpp
  src/text_file.cpp
  src/toml_reader.cpp
  src/track_file.cpp)
target_link_libraries(sagitta_io PUBLIC sagitta::base
                      PRIVATE HDF5::HDF5 fmt::fmt tomlplusplus::tomlplusplus ZLIB::ZLIB)

# The presets are built into the library as their text.
set(presets "")
foreach(name alice-tpc alice-tpc-run1 alice-barrel cms-pixel trackml-pixel)
  file(READ presets/${name}.toml text)
  string(APPEND presets "Preset{\"${name}\", R\"toml(${text})toml\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS presets/${name}.toml)
endforeach()
file(CONFIGURE OUTPUT generated/presets.inc CONTENT "@presets@" @ONLY)
target_include_directories(sagitta_io PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
