sagitta_layer(policies runtime.cpp)
target_link_libraries(sagitta_policies PUBLIC sagitta::base PRIVATE sagitta::core)
sagitta_backend_sources(policies SOURCES clock.cpp copies.cpp host_threads.cpp stream.cpp)
