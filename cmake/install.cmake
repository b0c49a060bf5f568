# The installed headers, library and CMake package, and the same as an archive by `cpack`.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_DATADIR}/cmake/nnkern)
configure_package_config_file(cmake/nnkern-config.cmake.in nnkern-config.cmake
                              INSTALL_DESTINATION ${package_dir} PATH_VARS CMAKE_INSTALL_INCLUDEDIR CMAKE_INSTALL_LIBDIR)
write_basic_package_version_file(nnkern-config-version.cmake COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)

install(DIRECTORY include/nnkern TYPE INCLUDE)
install(FILES LICENSE TYPE DOC)
install(TARGETS nnkern EXPORT nnkern-targets)
install(EXPORT nnkern-targets NAMESPACE nnkern:: DESTINATION ${package_dir})
install(TARGETS nnkern-compiled EXPORT nnkern-compiled-targets OPTIONAL)  # the headers need no build
install(EXPORT nnkern-compiled-targets NAMESPACE nnkern:: DESTINATION ${package_dir})
install(FILES ${PROJECT_BINARY_DIR}/nnkern-config.cmake ${PROJECT_BINARY_DIR}/nnkern-config-version.cmake
        DESTINATION ${package_dir})

# An xsimd that had to be fetched goes along, or the installed headers would be of no use.
FetchContent_GetProperties(nnkern_xsimd)
if(nnkern_xsimd_POPULATED)
  install(DIRECTORY ${nnkern_xsimd_SOURCE_DIR}/include/xsimd TYPE INCLUDE)
  install(FILES ${nnkern_xsimd_SOURCE_DIR}/LICENSE TYPE DOC RENAME LICENSE.xsimd)
endif()

if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_PACKAGE_FILE_NAME nnkern-${PROJECT_VERSION})
  include(CPack)
endif()
