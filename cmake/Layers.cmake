# abele_layer(NAME [ABOVE layers...] [PUBLIC libraries...] [PRIVATE libraries...])
#
# Makes the static library abele_NAME from the sources under the current folder, and adds them to
# libabele. A layer's tests link it and the layers below it only, which keeps the layering true.
function(abele_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "ABOVE;PUBLIC;PRIVATE")
  list(TRANSFORM layer_ABOVE PREPEND abele_)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(abele_${name} STATIC ${sources})
  target_include_directories(abele_${name}
    PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(abele_${name} PUBLIC ${layer_ABOVE} ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
  target_sources(abele PRIVATE $<TARGET_OBJECTS:abele_${name}>)
  target_link_libraries(abele PRIVATE ${layer_PUBLIC} ${layer_PRIVATE})
endfunction()

# abele_precompile(TARGET [headers...])
#
# Most of the time that a file takes to compile goes on the same few headers. This precompiles
# those of the standard library and fmt, and the ones given.
function(abele_precompile target)
  target_precompile_headers(${target} PRIVATE
    <algorithm> <chrono> <cmath> <filesystem> <functional> <map> <memory> <numeric> <optional>
    <ostream> <ranges> <set> <span> <string> <unordered_map> <unordered_set> <variant> <vector>
    [["core/error.hpp"]] ${ARGN})
  # Clang would record the headers' times, and ccache could not use the result again.
  target_compile_options(${target} PRIVATE
    "$<$<CXX_COMPILER_ID:Clang>:SHELL:-Xclang -fno-pch-timestamp>")
endfunction()
