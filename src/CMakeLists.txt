add_library(abele SHARED)
add_library(Abele::abele ALIAS abele)
target_include_directories(abele PUBLIC ${PROJECT_SOURCE_DIR}/include)
target_compile_features(abele INTERFACE cxx_std_17)
configure_file(${PROJECT_SOURCE_DIR}/cmake/abele.pc.in
  ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig/abele.pc @ONLY)

# Programs written for the IPU link with these names.
foreach(name poplar popops popnn poplin poprand poputil popart gcl)
  file(CREATE_LINK libabele.so ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lib${name}.so SYMBOLIC)
endforeach()

# From the bottom up.
add_subdirectory(core)
add_subdirectory(program)
add_subdirectory(compiler)
add_subdirectory(ranks)
add_subdirectory(cpu)
add_subdirectory(poplar)
add_subdirectory(poplibs)
add_subdirectory(popart)
add_subdirectory(train)
add_subdirectory(cli)
add_subdirectory(popc)
add_subdirectory(mpi)

# These layers build programs and run none. Optimising them further only makes Abele slow to build.
foreach(layer poplar poplibs popart)
  target_compile_options(abele_${layer} PRIVATE $<$<CONFIG:Release>:-O1>)
endforeach()
