# Puts the packages abele and popart together in this folder of the build tree.

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 3 CONFIG REQUIRED HINTS ${Python_SITELIB})
find_package(fmt REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS binding/*.cpp)
pybind11_add_module(_core NO_EXTRAS ${sources})
abele_unite(_core)
set_target_properties(_core PROPERTIES LIBRARY_OUTPUT_DIRECTORY abele)
target_include_directories(_core PRIVATE ${PROJECT_SOURCE_DIR}/src)
# The binding only passes calls on, and pybind11 is slow to optimise further.
target_compile_options(_core PRIVATE -O1)
target_link_libraries(_core PRIVATE abele fmt::fmt)
# Other modules may have another libstdc++ than a wheel's, so it shares none of pybind11's state.
target_compile_definitions(_core PRIVATE PYBIND11_STDLIB="_abele")
# See binding/exiting.cpp. With this definition, pybind11 takes the GIL by PyGILState_Ensure.
target_compile_definitions(_core PRIVATE PYBIND11_SIMPLE_GIL_MANAGEMENT)
target_link_options(_core PRIVATE LINKER:--wrap=__gxx_personality_v0,--wrap=PyGILState_Ensure)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} */*.py */py.typed)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/abele ${CMAKE_CURRENT_BINARY_DIR}/popart)
foreach(module IN LISTS modules)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module}
    SYMBOLIC)
endforeach()

set(opsets ${CMAKE_CURRENT_BINARY_DIR}/popart/_onnx_opsets.py)
add_custom_command(OUTPUT ${opsets} COMMAND opset_generator ${opsets} DEPENDS opset_generator)

# A sanitizer must be in a program from its start, so the tests get an interpreter that has it.
if(CMAKE_CXX_FLAGS MATCHES -fsanitize)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Embed)
  file(CONFIGURE OUTPUT interpreter.cpp CONTENT [[
#include <Python.h>
// Python does not free all that it holds when it ends.
extern "C" const char* __asan_default_options() { return "detect_leaks=0"; }
int main(int argc, char** argv) {
  setenv("PYTHONPATH", "@CMAKE_CURRENT_BINARY_DIR@:@Python_SITELIB@", 1);
  return Py_BytesMain(argc, argv);
}
]] @ONLY)
  add_executable(sanitized_python ${CMAKE_CURRENT_BINARY_DIR}/interpreter.cpp)
  set_target_properties(sanitized_python PROPERTIES OUTPUT_NAME python ENABLE_EXPORTS ON)
  target_link_libraries(sanitized_python PRIVATE Python::Python)
  set(interpreter sanitized_python)
else()
  set(interpreter Python::Interpreter)
endif()

# The table of options gives the types of keywords.
set(keywords ${CMAKE_CURRENT_BINARY_DIR}/abele/_keywords.py)
add_custom_command(
  OUTPUT ${keywords}
  COMMAND ${interpreter} -B ${CMAKE_CURRENT_SOURCE_DIR}/write_keywords.py ${keywords}
  DEPENDS _core write_keywords.py)

# The module's own signatures make its stubs.
set(stubs ${CMAKE_CURRENT_BINARY_DIR}/abele/_core.pyi)
add_custom_command(
  OUTPUT ${stubs}
  COMMAND ${interpreter} -B -m pybind11_stubgen abele._core --output-dir . --exit-code
    --enum-class-locations .*:abele._core
  DEPENDS _core ${keywords})

add_custom_target(python_packages ALL DEPENDS ${opsets} ${stubs})
if(TARGET abele_mpi)
  set(mpi_module abele_mpi)
  add_dependencies(python_packages abele_mpi)
endif()

if(NOT ABELE_INSTALL)
  return()
endif()

# The wheel. Its package abele holds an installed tree, and its scripts start that tree's programs.
set(in_wheel COMPONENT python EXCLUDE_FROM_ALL)
set_target_properties(_core PROPERTIES
  INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR} INSTALL_RPATH_USE_LINK_PATH ON)
install(DIRECTORY abele popart DESTINATION . ${in_wheel} PATTERN __pycache__ EXCLUDE)
install(FILES _abele_commands.py DESTINATION . ${in_wheel})
install(FILES ${keywords} ${stubs} DESTINATION abele ${in_wheel})
install(FILES ${opsets} DESTINATION popart ${in_wheel})
install(TARGETS _core LIBRARY DESTINATION abele ${in_wheel})
install(TARGETS abele ${mpi_module} abele_command popc
  LIBRARY DESTINATION abele/${CMAKE_INSTALL_LIBDIR} ${in_wheel}
  RUNTIME DESTINATION abele/bin ${in_wheel})

# Custom operators are compiled against these.
install(DIRECTORY ${PROJECT_SOURCE_DIR}/include/ ${PROJECT_BINARY_DIR}/include/
  DESTINATION abele/include ${in_wheel})
install(FILES ${PROJECT_BINARY_DIR}/installed/abele.pc
  DESTINATION abele/${CMAKE_INSTALL_LIBDIR}/pkgconfig ${in_wheel})
