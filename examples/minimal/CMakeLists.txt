cmake_minimum_required(VERSION 3.24)
project(minimal LANGUAGES CXX)

find_package(sagitta REQUIRED)
add_executable(minimal main.cpp)
target_link_libraries(minimal PRIVATE sagitta::sagitta)
