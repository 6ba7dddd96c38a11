find_package(benchmark REQUIRED)
find_package(dnnl REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)

add_executable(kernel_bench EXCLUDE_FROM_ALL kernels.cpp)
target_include_directories(kernel_bench PRIVATE .)
target_link_libraries(kernel_bench PRIVATE abele_cpu benchmark::benchmark DNNL::dnnl OpenMP::OpenMP_CXX)

add_executable(loss_scaling_bench EXCLUDE_FROM_ALL loss_scaling.cpp)
target_compile_definitions(loss_scaling_bench PRIVATE DIGITS="${PROJECT_SOURCE_DIR}/examples/digits")
target_link_libraries(loss_scaling_bench PRIVATE abele_train)

add_executable(shares_bench EXCLUDE_FROM_ALL shares.cpp)
target_link_libraries(shares_bench PRIVATE abele_cpu OpenMP::OpenMP_CXX)

add_executable(training_system_bench EXCLUDE_FROM_ALL training_system.cpp)
target_include_directories(training_system_bench PRIVATE ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(training_system_bench PRIVATE abele_popart)

add_executable(half_speed_bench EXCLUDE_FROM_ALL half_speed.cpp)
target_link_libraries(half_speed_bench PRIVATE abele_poplibs)

add_executable(accuracy_bench EXCLUDE_FROM_ALL accuracy.cpp)
target_link_libraries(accuracy_bench PRIVATE abele_poplibs)

add_executable(codelets_bench EXCLUDE_FROM_ALL codelets.cpp)
target_include_directories(codelets_bench PRIVATE ${PROJECT_SOURCE_DIR}/examples/heat)
target_compile_definitions(codelets_bench PRIVATE HEAT="${PROJECT_SOURCE_DIR}/examples/heat")
target_compile_options(codelets_bench PRIVATE -O3)
target_link_libraries(codelets_bench PRIVATE abele_poplar OpenMP::OpenMP_CXX)
