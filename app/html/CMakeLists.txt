target_sources(sagitta_app PRIVATE display.cpp)
