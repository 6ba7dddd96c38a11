add_library(abele SHARED statics.cpp)
add_library(Abele::abele ALIAS abele)
target_include_directories(abele PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_features(abele INTERFACE cxx_std_17)
# See statics.cpp.
target_link_options(abele PRIVATE LINKER:--wrap=__cxa_atexit,--wrap=__cxa_guard_acquire,-z,nodelete)
# Its own calls go straight to its own functions, and not through a table to whichever library has
# the first copy of a template.
target_link_options(abele PRIVATE LINKER:-Bsymbolic-functions)
set(pc_libdir ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
set(pc_cflags "-I${PROJECT_SOURCE_DIR}/include -I${PROJECT_BINARY_DIR}/include")
configure_file(${PROJECT_SOURCE_DIR}/cmake/abele.pc.in
  ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig/abele.pc @ONLY)

foreach(name IN LISTS ABELE_LIBRARY_ALIASES)
  file(CREATE_LINK libabele.so ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/lib${name}.so SYMBOLIC)
endforeach()

# From the bottom up.
add_subdirectory(core)
add_subdirectory(program)
add_subdirectory(compiler)
add_subdirectory(runtime)
add_subdirectory(cpu)
add_subdirectory(poplar)
add_subdirectory(poplibs)
add_subdirectory(graph)
add_subdirectory(popart)
add_subdirectory(models)
add_subdirectory(data)
add_subdirectory(train)
add_subdirectory(cli)
add_subdirectory(popc)
add_subdirectory(mpi)
add_subdirectory(parquet)

# These layers build programs and run none. Optimising them further only makes Abele slow to build.
foreach(layer poplar poplibs graph popart models train command)
  target_compile_options(abele_${layer} PRIVATE $<$<OR:$<CONFIG:Release>,$<CONFIG:>>:-O1>)
endforeach()
