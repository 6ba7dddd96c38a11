# Tests that mpirun starts. They link libabele, beside which its MPI module lies.
if(NOT TARGET abele_mpi)
  add_test(NAME launched.gcl COMMAND ${CMAKE_COMMAND} -E echo "This Abele was built without MPI")
  set_tests_properties(launched.gcl PROPERTIES SKIP_REGULAR_EXPRESSION "without MPI")
  return()
endif()

add_executable(launched_tests gcl.cpp)
set_target_properties(launched_tests PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
target_compile_options(launched_tests PRIVATE -O0)
target_include_directories(launched_tests PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(launched_tests PRIVATE abele fmt::fmt GTest::gtest_main)
add_dependencies(launched_tests abele_mpi)
foreach(ranks 2 3)
  add_test(NAME launched.gcl.${ranks}
    COMMAND ${MPIEXEC_EXECUTABLE} --allow-run-as-root --oversubscribe --bind-to none -n ${ranks}
      $<TARGET_FILE:launched_tests>)
  # Open MPI leaks, in modules that it has unloaded by the end, so no suppression can name them.
  set_tests_properties(launched.gcl.${ranks} PROPERTIES ENVIRONMENT ASAN_OPTIONS=detect_leaks=0)
endforeach()
