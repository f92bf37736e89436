sagitta_layer(io
  csv/channel_map.cpp
  csv/csv.cpp
  csv/event_keys.cpp
  csv/headings.cpp
  csv/layer_finding.cpp
  csv/particles.cpp
  csv/point_files.cpp
  csv/point_import.cpp
  events/event_file.cpp
  events/event_writers.cpp
  events/hit_identity.cpp
  events/late_times.cpp
  events/map_files.cpp
  events/misfit.cpp
  events/packed_file.cpp
  files/pending_file.cpp
  files/scratch_file.cpp
  files/text_file.cpp
  hdf5/attributes.cpp
  hdf5/common.cpp
  hdf5/compound.cpp
  hdf5/conversions.cpp
  hdf5/copy.cpp
  hdf5/event_order.cpp
  hdf5/extents.cpp
  hdf5/linked_files.cpp
  hdf5/open_file.cpp
  hdf5/reader.cpp
  hdf5/storage.cpp
  hdf5/texts.cpp
  hdf5/transfers.cpp
  hdf5/virtual.cpp
  hdf5/writer.cpp
  toml/detector_keys.cpp
  toml/detector_text.cpp
  toml/detector_toml.cpp
  toml/settings_toml.cpp
  toml/toml_reader.cpp
  tracks/journal.cpp
  tracks/outcome.cpp
  tracks/track_file.cpp)
target_link_libraries(sagitta_io PUBLIC sagitta::base
                      PRIVATE HDF5::HDF5 fmt::fmt tomlplusplus::tomlplusplus Iconv::Iconv ZLIB::ZLIB)

# The presets are built into the library as their text.
set(presets "")
foreach(name alice-tpc alice-tpc-run1 alice-barrel cms-pixel trackml trackml-pixel)
  file(READ presets/${name}.toml text)
  string(APPEND presets "Preset{\"${name}\", R\"toml(${text})toml\"},\n")
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS presets/${name}.toml)
endforeach()
file(CONFIGURE OUTPUT generated/presets.inc CONTENT "@presets@" @ONLY)
target_include_directories(sagitta_io PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/generated)
