# Installs the build, moves it, and builds and runs the example against that alone.
set(place ${BUILD}/install-test)
file(REMOVE_RECURSE ${place})
macro(run)
  execute_process(COMMAND ${ARGN} COMMAND_ERROR_IS_FATAL ANY OUTPUT_VARIABLE output ECHO_OUTPUT_VARIABLE)
endmacro()

run(${CMAKE_COMMAND} --install ${BUILD} --prefix ${place}/prefix)
file(RENAME ${place}/prefix ${place}/moved)
run(${CMAKE_COMMAND} -S ${EXAMPLE} -B ${place}/example -G ${GENERATOR}
    -DCMAKE_PREFIX_PATH=${place}/moved -DCMAKE_CXX_COMPILER=${COMPILER})
run(${CMAKE_COMMAND} --build ${place}/example)
run(${place}/example/minimal)
if(NOT output STREQUAL "pT 1.00 GeV, charge +1, 152 hits\n")
  message(FATAL_ERROR "The example printed: ${output}")
endif()
file(REMOVE_RECURSE ${place})
