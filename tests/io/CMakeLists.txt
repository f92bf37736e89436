sagitta_test(test_io SOURCES config_test.cpp files_test.cpp import_test.cpp maps_test.cpp)
