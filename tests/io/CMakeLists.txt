sagitta_test(test_io USES HDF5::HDF5 ZLIB::ZLIB SOURCES
  config_test.cpp
  files_test.cpp
  host_test.cpp
  import_test.cpp
  maps_test.cpp)
target_compile_definitions(test_io PRIVATE SAGITTA_EXAMPLES="${PROJECT_SOURCE_DIR}/examples")
