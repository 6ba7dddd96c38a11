cmake_minimum_required(VERSION 3.25)
project(Abele VERSION 0.1.0 LANGUAGES C CXX)

option(ABELE_BUILD_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(ABELE_BUILD_PYTHON "Build the Python packages" OFF)
option(ABELE_BUILD_FUZZERS "Build the fuzzers, which need Clang" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib)

find_program(ABELE_CCACHE ccache)
if(ABELE_CCACHE AND NOT CMAKE_CXX_COMPILER_LAUNCHER)
  # Without this setting it caches no file that uses a precompiled header.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_SLOPPINESS=pch_defines,time_macros ${ABELE_CCACHE})
endif()

add_compile_options(
  -Wall -Wextra -Wno-missing-field-initializers -Wno-sign-compare
  # A compiler that fuses a * b + c where it likes would make results depend on inlining.
  -ffp-contract=off
  -fno-semantic-interposition)

# Programs written for the IPU link with these names.
set(ABELE_LIBRARY_ALIASES poplar popops popnn poplin poprand poputil popart gcl)

include(cmake/Layers.cmake)
add_subdirectory(src)
include(cmake/Install.cmake)
add_subdirectory(testing EXCLUDE_FROM_ALL)

if(ABELE_BUILD_PYTHON)
  add_subdirectory(python)
endif()

if(ABELE_BUILD_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(bench)
endif()

if(ABELE_BUILD_FUZZERS)
  add_subdirectory(fuzz)
endif()
