find_package(CLI11 REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(tomlplusplus REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp)
add_executable(abele_command ${sources})
abele_unite(abele_command)
set_target_properties(abele_command PROPERTIES OUTPUT_NAME abele)
target_include_directories(abele_command PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_link_libraries(abele_command PRIVATE abele CLI11::CLI11 fmt::fmt nlohmann_json::nlohmann_json
  tomlplusplus::tomlplusplus)
# Parsing flags takes no time, and optimising CLI11 takes a lot.
target_compile_options(abele_command PRIVATE -O0)
