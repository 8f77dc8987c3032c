cmake_minimum_required(VERSION 3.25)
project(photo_filters CXX)

find_package(Halogen REQUIRED)

set(GENERATORS "${PROJECT_SOURCE_DIR}/../../generators" CACHE PATH "The folder of generators")
foreach(name IN ITEMS brighten blur window_compare sobel local_laplacian)
    add_halide_generator(${name}.generator SOURCES "${GENERATORS}/${name}.py")
endforeach()

add_halide_runtime(runtime)
add_halide_library(brighten FROM brighten.generator USE_RUNTIME runtime)
add_halide_library(blur FROM blur.generator USE_RUNTIME runtime PARAMS strategy=sliding)
add_halide_library(window_compare FROM window_compare.generator USE_RUNTIME runtime)
add_halide_library(sobel FROM sobel.generator USE_RUNTIME runtime)
add_halide_library(local_laplacian FROM local_laplacian.generator USE_RUNTIME runtime)

add_executable(photo_filters main.cpp)
target_link_libraries(photo_filters PRIVATE
    brighten blur window_compare sobel local_laplacian Halide::ImageIO Halide::Tools)
