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
    gtest_discover_tests(${layer}_tests TEST_PREFIX ${layer}. DISCOVERY_MODE PRE_TEST)
  endif()
endforeach()

add_subdirectory(examples)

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
