find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)

pybind11_add_module(sagitta_python NO_EXTRAS module.cpp)
sagitta_compile_options(sagitta_python)
target_link_libraries(sagitta_python PRIVATE sagitta::sagitta)
target_compile_definitions(sagitta_python PRIVATE SAGITTA_VERSION="${PROJECT_VERSION}")
# With PYTHONPATH at this build folder, the package works without being installed.
set_target_properties(sagitta_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH_USE_LINK_PATH ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/sagitta)

set(SAGITTA_PYTHON_DIR lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages
    CACHE STRING "Where in the prefix the Python package goes")
set(place $<IF:$<BOOL:${SKBUILD}>,sagitta,${SAGITTA_PYTHON_DIR}/sagitta>)
install(TARGETS sagitta_python DESTINATION ${place} COMPONENT python)
foreach(name __init__.py _columns.py _core.pyi _reconstruct.py _tracks.py py.typed)
  configure_file(sagitta/${name} sagitta/${name} COPYONLY)
  install(FILES sagitta/${name} DESTINATION ${place} COMPONENT python)
endforeach()
