find_package(fmt REQUIRED GLOBAL)
find_package(spdlog REQUIRED GLOBAL)

abele_layer(core PUBLIC fmt::fmt PRIVATE spdlog::spdlog)
set_property(SOURCE version.cpp PROPERTY COMPILE_DEFINITIONS ABELE_VERSION="${PROJECT_VERSION}")
