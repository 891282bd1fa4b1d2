# `cmake --install`, and the packages that `cpack` and pip make of the same files.
include(GNUInstallDirs)
if(SKBUILD)  # pip moves these folders of a wheel to bin/ and share/ of the Python environment
  set(CMAKE_INSTALL_BINDIR ${SKBUILD_SCRIPTS_DIR})
  set(CMAKE_INSTALL_DATADIR ${SKBUILD_DATA_DIR}/share)
endif()

# Kernels are embedded, so the program needs only its libraries, which it finds where the build did.
set_target_properties(quench PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS quench)
install(DIRECTORY inputs/ DESTINATION ${CMAKE_INSTALL_DATADIR}/quench/examples USE_SOURCE_PERMISSIONS
        FILES_MATCHING PATTERN *.toml PATTERN *.csv PATTERN *.sh PATTERN *.out EXCLUDE)
install(FILES postprocess/quench/scripts/open_in_paraview.py DESTINATION ${CMAKE_INSTALL_DATADIR}/quench)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/quench)
install(DIRECTORY docs DESTINATION ${CMAKE_INSTALL_DATADIR}/doc/quench)

set(CPACK_GENERATOR TGZ)
set(CPACK_PACKAGE_NAME quench)
set(CPACK_PACKAGE_VENDOR "The Quench project")
set(CPACK_PACKAGE_CONTACT "The Quench project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "Gross-Pitaevskii and heat equations on GPUs and CPUs")
set(CPACK_PACKAGE_DESCRIPTION "It runs TOML decks, with or without MPI.")
set(CPACK_RESOURCE_FILE_LICENSE ${PROJECT_SOURCE_DIR}/LICENSE)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_DEPENDS openmpi-bin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
include(CPack)
