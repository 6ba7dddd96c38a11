# abele_layer(NAME [ABOVE layers...] [PUBLIC libraries...] [PRIVATE libraries...])
#
# Makes the static library abele_NAME from the sources under the current folder, and adds them to
# libabele. A layer's tests link it and the layers below it only, which keeps the layering true.
function(abele_layer name)
  cmake_parse_arguments(PARSE_ARGV 1 layer "" "" "ABOVE;PUBLIC;PRIVATE")
  list(TRANSFORM layer_ABOVE PREPEND abele_)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp)
  add_library(abele_${name} STATIC ${sources})
  abele_unite(abele_${name})
  target_include_directories(abele_${name}
    PUBLIC ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/src)
  target_link_libraries(abele_${name} PUBLIC ${layer_ABOVE} ${layer_PUBLIC} PRIVATE ${layer_PRIVATE})
  target_sources(abele PRIVATE $<TARGET_OBJECTS:abele_${name}>)
  target_link_libraries(abele PRIVATE ${layer_PUBLIC} ${layer_PRIVATE})
endfunction()

# abele_unite(TARGET)
#
# Most of the time that a file takes to compile goes on the same headers and templates. So the
# sources in each folder are compiled together, and no two of them may define the same private name.
# -DABELE_UNITY=OFF compiles each file alone.
function(abele_unite target)
  set(most_in_a_unit 30)
  set_target_properties(${target} PROPERTIES UNITY_BUILD ${ABELE_UNITY} UNITY_BUILD_MODE GROUP)
  # GCC would spend a tenth of its time on collecting garbage, to save a few hundred megabytes.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:GNU>:--param=ggc-min-heapsize=600000>)
  get_target_property(sources ${target} SOURCES)
  foreach(source IN LISTS sources)
    # Highway includes such a file again for each instruction set.
    file(STRINGS ${source} repeats REGEX "^#define HWY_TARGET_INCLUDE")
    if(repeats)
      continue()
    endif()
    cmake_path(GET source PARENT_PATH folder)
    cmake_path(GET folder FILENAME folder)
    list(LENGTH in_${folder} earlier)
    list(APPEND in_${folder} ${source})
    math(EXPR unit "${earlier} / ${most_in_a_unit}")
    set_source_files_properties(${source} PROPERTIES UNITY_GROUP ${folder}${unit})
  endforeach()
endfunction()
