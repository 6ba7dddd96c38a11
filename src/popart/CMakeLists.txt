abele_layer(popart ABOVE graph)

# Builder's opset classes.
add_subdirectory(${PROJECT_SOURCE_DIR}/tools/opset_generator opset_generator)
set(opsets_header ${PROJECT_BINARY_DIR}/include/popart/builder.gen.hpp)
set(opsets_source ${CMAKE_CURRENT_BINARY_DIR}/builder.gen.cpp)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/include/popart)
add_custom_command(
  OUTPUT ${opsets_header} ${opsets_source}
  COMMAND opset_generator ${opsets_header} ${opsets_source}
  DEPENDS opset_generator)
target_sources(abele_popart PRIVATE ${opsets_header} ${opsets_source})
set_source_files_properties(${opsets_source} PROPERTIES COMPILE_OPTIONS -O0)
target_include_directories(abele_popart PUBLIC ${PROJECT_BINARY_DIR}/include)
target_include_directories(abele PUBLIC $<BUILD_INTERFACE:${PROJECT_BINARY_DIR}/include>)
