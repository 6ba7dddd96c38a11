find_package(GTest REQUIRED)
include(GoogleTest)

# Each folder tests the layer of its name, as one program.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/*)
foreach(layer IN LISTS folders ITEMS testing)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${layer}/*.cpp)
  if(sources AND TARGET abele_${layer})
    add_executable(${layer}_tests ${sources})
    set_target_properties(${layer}_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
    target_include_directories(${layer}_tests PRIVATE .)
    # Tests are long and run briefly: optimising them costs more time than it saves.
    target_compile_options(${layer}_tests PRIVATE -O0)
    target_link_libraries(${layer}_tests PRIVATE abele_${layer} GTest::gmock GTest::gtest_main)
    list(LENGTH sources count)
    if(count GREATER 4)
      target_precompile_headers(${layer}_tests PRIVATE <gmock/gmock.h> <filesystem> <numeric>
        <random> <ranges> <span> <unordered_set> [["core/error.hpp"]])
      # Clang would record the headers' times, and ccache could not use the result again.
      target_compile_options(${layer}_tests PRIVATE
        "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
    endif()
    gtest_discover_tests(${layer}_tests TEST_PREFIX ${layer}. NO_PRETTY_VALUES DISCOVERY_MODE PRE_TEST)
  endif()
endforeach()

add_subdirectory(examples)
add_subdirectory(faults)
add_subdirectory(launched)

set(test_cache ${CMAKE_CURRENT_BINARY_DIR}/cache)
set_property(SOURCE poplar/codelets_test.cpp PROPERTY COMPILE_DEFINITIONS
  TEST_SOURCES="${CMAKE_CURRENT_SOURCE_DIR}" TEST_CACHE="${test_cache}")

# The heat example is built as a program for the IPU is: with the public headers, the names of
# Graphcore's libraries, and popc.
add_executable(heat ${PROJECT_SOURCE_DIR}/examples/heat/main.cpp)
set_target_properties(heat PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
target_include_directories(heat PRIVATE ${PROJECT_SOURCE_DIR}/include)
target_compile_options(heat PRIVATE -O0)
target_link_directories(heat PRIVATE ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_link_libraries(heat PRIVATE -lpoplar -lpopops -lpopnn -lpoplin -lpoprand -lpoputil -lpopart -lgcl)
add_dependencies(heat abele)
add_test(NAME heat.popc COMMAND popc --target ipu2 -O2 ${PROJECT_SOURCE_DIR}/examples/heat/stencil.codelet -o stencil.gp)
add_test(NAME heat.AgreesWithAPlainLoop COMMAND heat stencil.gp)
set_tests_properties(heat.popc PROPERTIES FIXTURES_SETUP stencil ENVIRONMENT XDG_CACHE_HOME=${test_cache})
set_tests_properties(heat.AgreesWithAPlainLoop PROPERTIES
  FIXTURES_REQUIRED stencil ENVIRONMENT XDG_CACHE_HOME=${test_cache})

# Public headers compile as C++17, with nothing but include/ on the path. The default build tries
# them together, and the target each_header_alone tries them one at a time.
file(GLOB_RECURSE headers CONFIGURE_DEPENDS
  RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/*.hpp)
add_library(each_header_alone OBJECT EXCLUDE_FROM_ALL)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT headers/${header}.cpp CONTENT "#include <${header}>\n")
  target_sources(each_header_alone PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/headers/${header}.cpp)
  string(APPEND all_headers "#include <${header}>\n")
endforeach()
file(CONFIGURE OUTPUT headers/all.cpp CONTENT "${all_headers}")
add_library(all_headers OBJECT ${CMAKE_CURRENT_BINARY_DIR}/headers/all.cpp)
foreach(target each_header_alone all_headers)
  target_include_directories(${target} PRIVATE
    ${PROJECT_SOURCE_DIR}/include ${PROJECT_BINARY_DIR}/include)
  add_dependencies(${target} abele_popart)  # It generates a header.
  target_compile_options(${target} PRIVATE -O0 -pedantic)
  set_target_properties(${target} PROPERTIES CXX_STANDARD 17 EXPORT_COMPILE_COMMANDS OFF)
endforeach()
