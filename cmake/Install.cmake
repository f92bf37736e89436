include(CMakePackageConfigHelpers)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/sagitta)

install(EXPORT sagitta NAMESPACE sagitta:: FILE sagitta-targets.cmake DESTINATION ${package_dir})
configure_package_config_file(cmake/sagitta-config.cmake.in sagitta-config.cmake
                              INSTALL_DESTINATION ${package_dir})
write_basic_package_version_file(sagitta-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/ParallelHDF5.cmake ${PROJECT_BINARY_DIR}/sagitta-config.cmake
              ${PROJECT_BINARY_DIR}/sagitta-config-version.cmake DESTINATION ${package_dir})

# A Kokkos that was built for sagitta goes with it, since the build folder may not last.
if(kokkos_is_own)
  install(DIRECTORY ${SAGITTA_KOKKOS_PREFIX}/ DESTINATION ${CMAKE_INSTALL_LIBDIR}/sagitta/kokkos
          USE_SOURCE_PERMISSIONS)
endif()

if(PROJECT_IS_TOP_LEVEL AND NOT SKBUILD)
  install(FILES CITATION.cff LICENSE README.md DESTINATION ${CMAKE_INSTALL_DOCDIR})
  install(DIRECTORY docs examples DESTINATION ${CMAKE_INSTALL_DOCDIR})
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_VENDOR sagitta)
  set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
  include(CPack)
endif()
