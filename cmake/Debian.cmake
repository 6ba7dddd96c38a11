# CPack makes the packages abele and abele-mpi. They are apart so that MPI stays optional.
set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_DIRECTORY ${PROJECT_BINARY_DIR}/packages)
set(CPACK_PACKAGE_CONTACT "The Abele contributors")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS_PRIVATE_DIRS ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})

set(CPACK_COMPONENTS_ALL abele)
set(CPACK_DEBIAN_ABELE_PACKAGE_NAME abele)
set(CPACK_DEBIAN_ABELE_DESCRIPTION
  "The commands abele and popc, and a C++ library with the interfaces of PopART,
PopLibs and Poplar. Only codelets need the recommended compiler.")
set(CPACK_DEBIAN_ABELE_PACKAGE_RECOMMENDS "g++ | c++-compiler")

if(TARGET abele_mpi)
  list(APPEND CPACK_COMPONENTS_ALL mpi)
  set(CPACK_DEBIAN_ABELE_PACKAGE_SUGGESTS abele-mpi)
  set(CPACK_DEBIAN_MPI_DESCRIPTION "The module that Abele loads to train on several machines.")
  set(CPACK_DEBIAN_MPI_PACKAGE_DEPENDS "abele (= ${PROJECT_VERSION})")
  set(CPACK_DEBIAN_MPI_PACKAGE_RECOMMENDS mpi-default-bin)
endif()

include(CPack)
