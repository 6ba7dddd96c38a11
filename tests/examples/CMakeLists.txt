# A custom operator registers with the shared library, so its test links that and not the layers.
add_library(soft_clip MODULE ${PROJECT_SOURCE_DIR}/examples/custom_op/soft_clip.cpp)
set_target_properties(soft_clip PROPERTIES CXX_STANDARD 17 LIBRARY_OUTPUT_DIRECTORY .)
target_link_libraries(soft_clip PRIVATE abele)

add_executable(examples_tests custom_op_test.cpp)
set_target_properties(examples_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY ..)
target_include_directories(examples_tests PRIVATE ..)
target_compile_options(examples_tests PRIVATE -O0)
target_compile_definitions(examples_tests PRIVATE SOFT_CLIP_LIBRARY="$<TARGET_FILE:soft_clip>")
target_link_libraries(examples_tests PRIVATE abele GTest::gmock GTest::gtest_main ${CMAKE_DL_LIBS})
add_dependencies(examples_tests soft_clip)
gtest_discover_tests(examples_tests TEST_PREFIX examples. DISCOVERY_MODE PRE_TEST)
