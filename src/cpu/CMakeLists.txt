find_package(OpenMP REQUIRED COMPONENTS CXX GLOBAL)
find_package(hwy REQUIRED GLOBAL)
find_package(dnnl REQUIRED GLOBAL)

abele_layer(cpu ABOVE compiler PUBLIC hwy::hwy PRIVATE DNNL::dnnl OpenMP::OpenMP_CXX)
