# Puts the packages abele and popart together in this folder of the build tree.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3 CONFIG REQUIRED HINTS ${Python_SITELIB})
find_package(fmt REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY abele INSTALL_RPATH $ORIGIN)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
# The binding only passes calls on, and pybind11 is slow to optimise further.
target_compile_options(_core PRIVATE -O1)
target_link_libraries(_core PRIVATE abele fmt::fmt)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.py */py.typed)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/abele ${CMAKE_CURRENT_BINARY_DIR}/popart)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module}
    SYMBOLIC)
endforeach()

set(opsets ${CMAKE_CURRENT_BINARY_DIR}/popart/_onnx_opsets.py)
add_custom_command(OUTPUT ${opsets} COMMAND opset_generator ${opsets} DEPENDS opset_generator)

# The module's own signatures make its stubs.
set(stubs ${CMAKE_CURRENT_BINARY_DIR}/abele/_core.pyi)
add_custom_command(
  OUTPUT ${stubs}
  COMMAND Python::Interpreter -B -m pybind11_stubgen abele._core --output-dir . --exit-code
    --enum-class-locations .*:abele._core
  DEPENDS _core)

add_custom_target(python_packages ALL DEPENDS ${opsets} ${stubs})
if(TARGET abele_mpi)
  add_dependencies(python_packages abele_mpi)
endif()

if(SKBUILD)
  install(TARGETS _core abele LIBRARY DESTINATION abele COMPONENT python)
  if(TARGET abele_mpi)
    install(TARGETS abele_mpi LIBRARY DESTINATION abele COMPONENT python)
  endif()
  install(FILES ${stubs} DESTINATION abele COMPONENT python)
  install(FILES ${opsets} DESTINATION popart COMPONENT python)
endif()
