find_package(Threads REQUIRED GLOBAL)
find_package(hwy REQUIRED GLOBAL)

abele_layer(cpu ABOVE runtime PUBLIC hwy::hwy PRIVATE Threads::Threads)
# Only the pragma. OpenMP's runtime would pin our threads to one core under OMP_PROC_BIND.
target_compile_options(abele_cpu PRIVATE -fopenmp-simd)
