# What tests written for Graphcore's SDK include, as the pkg-config module abele-testing.
# It is built only for what asks for it, so that Abele itself needs no Boost.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*.cpp)
add_library(abele_testing STATIC ${sources})
set_target_properties(abele_testing PROPERTIES
  OUTPUT_NAME abele-testing
  ARCHIVE_OUTPUT_DIRECTORY ${CMAKE_LIBRARY_OUTPUT_DIRECTORY})
target_include_directories(abele_testing PUBLIC include)
target_link_libraries(abele_testing PUBLIC abele_popart)
configure_file(abele-testing.pc.in
  ${CMAKE_LIBRARY_OUTPUT_DIRECTORY}/pkgconfig/abele-testing.pc @ONLY)
