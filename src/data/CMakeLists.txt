find_package(Iconv REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(readers REQUIRED IMPORTED_TARGET GLOBAL
  libzip zlib libjpeg libpng libwebp libwebpdemux libexif libutf8proc)

abele_layer(data ABOVE models
  PRIVATE Iconv::Iconv PkgConfig::readers nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
