sagitta_layer(policies src/runtime.cpp)
target_link_libraries(sagitta_policies PUBLIC sagitta::base PRIVATE sagitta::core)
sagitta_backend_sources(policies SOURCES src/copies.cpp src/stream.cpp)
