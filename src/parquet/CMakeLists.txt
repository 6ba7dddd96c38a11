# The one file that links Arrow is a module beside libabele, so that only reading Parquet loads it.
# -DCMAKE_DISABLE_FIND_PACKAGE_Parquet=ON builds without it.
find_package(Parquet CONFIG QUIET)

if(Parquet_FOUND)
  set(arrow Parquet::parquet_shared)
elseif(NOT CMAKE_DISABLE_FIND_PACKAGE_Parquet AND NOT CMAKE_CROSSCOMPILING AND NOT SKBUILD)
  # Debian has no Arrow, but the pyarrow that ./dev installs carries its libraries and headers.
  # The build notices when that comes or changes.
  set(pyarrow lib/python*/site-packages/pyarrow)
  file(GLOB found CONFIGURE_DEPENDS ${PROJECT_BINARY_DIR}/venv/${pyarrow}/libparquet.so.*)
  if(NOT found)
    file(GLOB found CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.venv/${pyarrow}/libparquet.so.*)
  endif()
  if(found)
    list(GET found 0 parquet)
    string(REPLACE /libparquet.so /libarrow.so arrow ${parquet})
    list(APPEND arrow ${parquet})
    cmake_path(REPLACE_FILENAME parquet include OUTPUT_VARIABLE arrow_headers)
  endif()
endif()
if(NOT arrow)
  return()
endif()

add_library(abele_parquet MODULE parquet.cpp)
target_include_directories(abele_parquet PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_include_directories(abele_parquet SYSTEM PRIVATE ${arrow_headers})
find_package(fmt REQUIRED)
target_link_libraries(abele_parquet PRIVATE abele fmt::fmt ${arrow})

# One that leans on a virtual environment serves only this build tree.
if(ABELE_INSTALL AND Parquet_FOUND)
  include(GNUInstallDirs)
  set_target_properties(abele_parquet PROPERTIES
    INSTALL_RPATH $ORIGIN INSTALL_RPATH_USE_LINK_PATH ON)
  install(TARGETS abele_parquet LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR} COMPONENT parquet)
endif()
