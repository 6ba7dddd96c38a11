find_package(GTest REQUIRED)
include(GoogleTest)

# Each folder tests the layer of its name, as one program.
file(GLOB folders CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/src ${PROJECT_SOURCE_DIR}/src/*)
foreach(layer IN LISTS folders)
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
