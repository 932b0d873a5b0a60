cmake_minimum_required(VERSION 3.13)
project(app C)

find_package(PkgConfig REQUIRED)
pkg_check_modules(CASKIT REQUIRED IMPORTED_TARGET caskit-ratelimit)

add_executable(app app.c)
target_link_libraries(app PRIVATE PkgConfig::CASKIT)
