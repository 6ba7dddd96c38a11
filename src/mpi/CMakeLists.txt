# The one file that links MPI is a module beside libabele, so that only a run of several ranks loads
# it. -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON builds without it.
find_package(MPI COMPONENTS C GLOBAL)
if(NOT MPI_FOUND)
  return()
endif()

add_library(abele_mpi MODULE mpi.cpp)
target_include_directories(abele_mpi PRIVATE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(abele_mpi PRIVATE OMPI_SKIP_MPICXX MPICH_SKIP_MPICXX)
target_link_libraries(abele_mpi PRIVATE abele fmt::fmt MPI::MPI_C)
