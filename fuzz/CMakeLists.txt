file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source IN LISTS sources)
  cmake_path(GET source STEM name)
  add_executable(fuzz_${name} ${source})
  target_include_directories(fuzz_${name} PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_link_libraries(fuzz_${name} PRIVATE abele_train)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()

# The layers that interpret files guide the fuzzers. Counting branches in kernels would only slow
# them.
if(ABELE_BUILD_FUZZERS)
  foreach(layer core graph data train)
    target_compile_options(abele_${layer} PRIVATE -fsanitize=fuzzer-no-link)
  endforeach()
else()
  # The targets only tell clang-tidy how to read the sources.
  set_directory_properties(PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
