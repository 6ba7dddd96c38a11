find_package(benchmark REQUIRED)
find_package(dnnl REQUIRED)

add_executable(kernel_bench EXCLUDE_FROM_ALL fma_peak.cpp kernels.cpp)
target_include_directories(kernel_bench PRIVATE .)
target_link_libraries(kernel_bench PRIVATE abele_cpu benchmark::benchmark DNNL::dnnl)
