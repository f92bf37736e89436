find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 2.10 CONFIG REQUIRED)

list(GET sagitta_backends 0 first_backend)
add_library(sagitta_python_device STATIC device.cpp)
sagitta_compile_options(sagitta_python_device)
sagitta_for_backend(sagitta_python_device ${first_backend})
target_link_libraries(sagitta_python_device PRIVATE sagitta::algorithms)

pybind11_add_module(sagitta_python NO_EXTRAS module.cpp)
sagitta_compile_options(sagitta_python)
target_link_libraries(sagitta_python PRIVATE sagitta_python_device sagitta::sagitta)
target_compile_definitions(sagitta_python PRIVATE SAGITTA_VERSION="${PROJECT_VERSION}")
# With PYTHONPATH at this build folder, the package works without being installed.
set_target_properties(sagitta_python PROPERTIES OUTPUT_NAME _core INSTALL_RPATH_USE_LINK_PATH ON
                      LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/sagitta)

set(SAGITTA_PYTHON_DIR lib/python${Python_VERSION_MAJOR}.${Python_VERSION_MINOR}/site-packages
    CACHE STRING "Where in the prefix the Python package goes")
set(place $<IF:$<BOOL:${SKBUILD}>,sagitta,${SAGITTA_PYTHON_DIR}/sagitta>)
install(TARGETS sagitta_python DESTINATION ${place} COMPONENT python)
file(GLOB names RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS sagitta/*.py sagitta/*.pyi)
foreach(name IN LISTS names ITEMS sagitta/py.typed)
  configure_file(${name} ${name} COPYONLY)
  install(FILES ${name} DESTINATION ${place} COMPONENT python)
endforeach()

# The package runs a copy of the command that lies in it, and so never one of another version.
if(SAGITTA_PROGRAM)
  file(CREATE_LINK ../../bin/sagitta ${CMAKE_CURRENT_BINARY_DIR}/sagitta/sagitta SYMBOLIC)
  install(TARGETS sagitta_app DESTINATION ${place} COMPONENT python)
  if(SKBUILD)
    set_target_properties(sagitta_app PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
    install(TARGETS sagitta_app DESTINATION ${SKBUILD_SCRIPTS_DIR} COMPONENT python)
  endif()
endif()
