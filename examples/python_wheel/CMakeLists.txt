cmake_minimum_required(VERSION 3.25)
project(quick_filters CXX)

find_package(Halogen REQUIRED)

add_halide_generator(filters SOURCES generators.py)

# A wheel runs on other machines, so it must not assume this one's CPU. On x86-64 it carries two
# versions and picks one when it is first called.
set(targets cmake)
if(Halide_CMAKE_TARGET MATCHES "^x86-64")
    list(PREPEND targets cmake-avx2)
endif()

add_halide_runtime(runtime TARGETS cmake)
foreach(name IN ITEMS threshold dilate)
    add_halide_library(${name} FROM filters TARGETS ${targets} USE_RUNTIME runtime)
endforeach()

add_halide_python_extension_library(_native HALIDE_LIBRARIES threshold dilate)
install(TARGETS _native DESTINATION quick_filters)
