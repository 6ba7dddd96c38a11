# For test_writers.py, since the command makes a data file only for a model past 2 GB.
add_executable(save_as_pair save_as_pair.cpp)
set_target_properties(save_as_pair PROPERTIES RUNTIME_OUTPUT_DIRECTORY .)
target_compile_options(save_as_pair PRIVATE -O0)
target_link_libraries(save_as_pair PRIVATE abele)
