cmake_minimum_required(VERSION 3.24)
project(device_views LANGUAGES CXX)

find_package(sagitta REQUIRED)  # It finds the Kokkos that it was built with.
add_executable(device_views main.cpp)
target_link_libraries(device_views PRIVATE sagitta::sagitta Kokkos::kokkos)
