cmake_minimum_required(VERSION 3.25)
project(Abele VERSION 0.1.0 DESCRIPTION "Trains and runs ONNX models on CPUs" LANGUAGES C CXX)

option(ABELE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ABELE_BUILD_PYTHON "Build the Python packages" OFF)
option(ABELE_BUILD_FUZZERS "Build the fuzzers, which need Clang" OFF)
option(ABELE_UNITY "Compile the sources in each folder together" ON)
option(ABELE_INSTALL "Add Abele to what is installed" ${PROJECT_IS_TOP_LEVEL})

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)
if(NOT PROJECT_IS_TOP_LEVEL)
  # The enclosing project chose these for its own code.
  set(CMAKE_COMPILE_WARNING_AS_ERROR OFF)
  set(CMAKE_CXX_VISIBILITY_PRESET default)
endif()

find_program(ABELE_CCACHE ccache)
if(ABELE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without this setting it caches no file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${ABELE_CCACHE})
endif()

add_compile_options(
  # With no build type, CMake would not optimise at all.
  $<$<CONFIG:>:-O2>
  -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
  # A compiler that fuses a * b + c where it likes would make results depend on inlining.
  -ffp-contract=off
  -fno-semantic-interposition)

# Programs written for the IPU link with these names.
set(ABELE_LIBRARY_ALIASES poplar popops popnn poplin poprand poputil popart gcl)

include(cmake/Layers.cmake)
add_subdirectory(src)
add_subdirectory(testing EXCLUDE_FROM_ALL)

if(ABELE_INSTALL)
  include(cmake/Install.cmake)
endif()

if(ABELE_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(ABELE_INSTALL AND PROJECT_IS_TOP_LEVEL)
  include(cmake/Debian.cmake)
endif()

if(ABELE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

if(ABELE_BUILD_FUZZERS OR ABELE_BUILD_TESTS)
  add_subdirectory(fuzz)
endif()
