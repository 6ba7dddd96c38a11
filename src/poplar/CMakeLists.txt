find_package(PkgConfig REQUIRED)
pkg_check_modules(codelet_tools REQUIRED IMPORTED_TARGET GLOBAL libdw libxxhash)
find_package(nlohmann_json REQUIRED GLOBAL)

abele_layer(poplar ABOVE cpu PRIVATE nlohmann_json::nlohmann_json PkgConfig::codelet_tools ${CMAKE_DL_LIBS})

# A stored executable names the build that wrote it.
target_link_options(abele PRIVATE LINKER:--build-id)

# The headers that codelets include become strings in the library.
set(folder ${CMAKE_CURRENT_SOURCE_DIR}/codelets/headers)
file(GLOB_RECURSE headers CONFIGURE_DEPENDS RELATIVE ${folder} ${folder}/*)
foreach(header IN LISTS headers)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${folder}/${header})
  file(READ ${folder}/${header} text)
  string(APPEND embedded "{\"${header}\", R\"header(${text})header\"},\n")
endforeach()
configure_file(codelets/embedded_headers.cpp.in embedded_headers.cpp @ONLY)
target_sources(abele_poplar PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded_headers.cpp)
