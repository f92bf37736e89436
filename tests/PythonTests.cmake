# The tests that use the program as its users do: with h5py, mpirun and a browser.
find_package(Python 3.10 COMPONENTS Interpreter)
execute_process(COMMAND ${Python_EXECUTABLE} -c "import h5py, pytest" RESULT_VARIABLE lacks_modules
                ERROR_QUIET)
if(NOT lacks_modules EQUAL 0)
  message(WARNING "The tests in Python need a Python_EXECUTABLE with pytest and h5py: left out")
  return()
endif()

set(names app/test_batch app/test_calibrate app/test_checksums app/test_damage app/test_evaluate
          app/test_files app/test_import app/test_import_truth app/test_pages app/test_proposal
          app/test_provenance app/test_released test_docs test_layers)
set(environment SAGITTA_PROGRAM=$<TARGET_FILE:sagitta_app> PYTHONDONTWRITEBYTECODE=1
                SAGITTA_EMULATOR=${CMAKE_CROSSCOMPILING_EMULATOR})
if(SAGITTA_PYTHON)
  list(APPEND names python/test_calls python/test_module python/test_steps)
  list(APPEND environment PYTHONPATH=${PROJECT_BINARY_DIR}/python)
endif()
foreach(name IN LISTS names)
  string(REPLACE / . title ${name})
  add_test(NAME pytest.${title} COMMAND ${Python_EXECUTABLE} -m pytest -q -rs -p no:cacheprovider
                                        ${CMAKE_CURRENT_SOURCE_DIR}/${name}.py)
  set_tests_properties(pytest.${title} PROPERTIES ENVIRONMENT "${environment}")
endforeach()
