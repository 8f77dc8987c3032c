cmake_minimum_required(VERSION 3.25)
project(photo_filters CXX)

find_package(Halogen REQUIRED)

set(GENERATORS "${PROJECT_SOURCE_DIR}/../../generators" CACHE PATH "The folder of generators")
foreach(name IN ITEMS brighten blur window_compare sobel local_laplacian)
    add_halide_generator(${name}.generator SOURCES "${GENERATORS}/${name}.py")
endforeach()

option(USE_CUDA "Run the pipelines on an NVIDIA GPU" OFF)
add_halide_runtime(runtime)
set(options USE_RUNTIME runtime)
if(USE_CUDA)
    list(APPEND options FEATURES cuda)
endif()

add_halide_library(brighten FROM brighten.generator ${options})
add_halide_library(blur FROM blur.generator PARAMS strategy=sliding ${options})
add_halide_library(window_compare FROM window_compare.generator ${options})
add_halide_library(sobel FROM sobel.generator ${options})
add_halide_library(local_laplacian FROM local_laplacian.generator ${options})

add_executable(photo_filters main.cpp)
target_link_libraries(photo_filters PRIVATE
    brighten blur window_compare sobel local_laplacian Halide::ImageIO Halide::Tools)
