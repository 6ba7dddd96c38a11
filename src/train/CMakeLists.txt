find_package(PkgConfig REQUIRED)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET GLOBAL libzip)
find_package(ZLIB REQUIRED)

abele_layer(train ABOVE popart PRIVATE PkgConfig::libzip ZLIB::ZLIB)
