find_package(OpenMP REQUIRED COMPONENTS CXX GLOBAL)
find_package(hwy REQUIRED GLOBAL)

abele_layer(cpu ABOVE compiler PUBLIC hwy::hwy PRIVATE OpenMP::OpenMP_CXX)
