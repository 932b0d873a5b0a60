cmake_minimum_required(VERSION 3.13)
project(app C)

find_package(caskit REQUIRED COMPONENTS ratelimit)

add_executable(app app.c)
target_link_libraries(app PRIVATE caskit::ratelimit)
