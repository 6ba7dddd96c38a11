find_package(fmt REQUIRED GLOBAL)
find_package(spdlog REQUIRED GLOBAL)
find_package(PkgConfig REQUIRED)
pkg_check_modules(utf8proc REQUIRED IMPORTED_TARGET GLOBAL libutf8proc)

abele_layer(core PUBLIC fmt::fmt PRIVATE spdlog::spdlog PkgConfig::utf8proc)
target_compile_definitions(abele_core PRIVATE ABELE_VERSION="${PROJECT_VERSION}")
