# What `cmake --install` and CPack take. The installed tree may be moved as a whole.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME abele)
cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_LIBDIR BASE_DIRECTORY ${CMAKE_INSTALL_FULL_BINDIR}
  OUTPUT_VARIABLE libraries_from_programs)
set_target_properties(abele_command PROPERTIES INSTALL_RPATH $ORIGIN/${libraries_from_programs})
# The libraries that Abele was built with may lie where the loader does not look.
set_target_properties(abele abele_command popc PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)

install(TARGETS abele EXPORT Abele INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
install(TARGETS abele_command popc)
if(TARGET abele_mpi)
  set_target_properties(abele_mpi PROPERTIES INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS abele_mpi LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT mpi)
endif()
foreach(name IN LISTS ABELE_LIBRARY_ALIASES)
  install(FILES ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lib${name}.so TYPE LIB)
endforeach()
install(DIRECTORY include/ ${PROJECT_BINARY_DIR}/include/ TYPE INCLUDE)
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DATAROOTDIR}/doc/abele)

set(config_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Abele)
install(EXPORT Abele NAMESPACE Abele:: FILE AbeleConfig.cmake DESTINATION ${config_folder})
# A program written for one release works with every later one.
write_basic_package_version_file(AbeleConfigVersion.cmake COMPATIBILITY AnyNewerVersion)
install(FILES ${PROJECT_BINARY_DIR}/AbeleConfigVersion.cmake DESTINATION ${config_folder})

cmake_path(RELATIVE_PATH CMAKE_INSTALL_FULL_INCLUDEDIR
  BASE_DIRECTORY ${CMAKE_INSTALL_FULL_LIBDIR} OUTPUT_VARIABLE headers_from_libraries)
set(pc_libdir [[${pcfiledir}/..]])
set(pc_cflags "-I\${libdir}/${headers_from_libraries}")
configure_file(cmake/abele.pc.in installed/abele.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/installed/abele.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
