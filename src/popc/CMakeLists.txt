add_executable(popc main.cpp)
target_link_libraries(popc PRIVATE abele_poplar)
