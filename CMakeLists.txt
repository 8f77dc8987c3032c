# Builds the data that the wheel carries: the runtime for every target, and the files for C++ and
# CMake users. The compiler itself is Python.
cmake_minimum_required(VERSION 3.20...3.31)
project(halogen LANGUAGES NONE)

find_package(Python REQUIRED COMPONENTS Interpreter)

set(runtime "${PROJECT_SOURCE_DIR}/runtime")
file(GLOB sources CONFIGURE_DEPENDS "${runtime}/src/*" "${runtime}/include/HalideRuntime*.h"
     "${runtime}/python/*" "${runtime}/tools/halogen_array_formats.h")

foreach(target IN ITEMS x86-64-linux arm-64-linux arm-32-linux x86-64-osx arm-64-osx
                        x86-64-windows arm-64-android x86-64-linux-cuda arm-64-linux-cuda)
    set(outputs "${PROJECT_BINARY_DIR}/${target}.o" "${PROJECT_BINARY_DIR}/${target}.symbols")
    if(NOT target MATCHES "-cuda$")
        list(APPEND outputs "${PROJECT_BINARY_DIR}/${target}-python.o")
    endif()
    add_custom_command(
        OUTPUT ${outputs}
        COMMAND Python::Interpreter "${runtime}/cross_compile.py" "${target}" "${PROJECT_BINARY_DIR}"
        DEPENDS ${sources} "${runtime}/cross_compile.py"
        COMMENT "Compiling the runtime for ${target}"
        VERBATIM)
    list(APPEND built ${outputs})
endforeach()
add_custom_target(runtime ALL DEPENDS ${built})

install(FILES ${built} DESTINATION halogen_build/_runtime)
install(DIRECTORY runtime/include runtime/tools runtime/python DESTINATION halogen_build/_runtime
        PATTERN *.c EXCLUDE)

# The CMake package, and a shim for it where CMake looks in an active environment.
include(CMakePackageConfigHelpers)
set(version_file "${PROJECT_BINARY_DIR}/HalogenConfigVersion.cmake")
write_basic_package_version_file("${version_file}" VERSION "${SKBUILD_PROJECT_VERSION}"
                                 COMPATIBILITY SameMajorVersion ARCH_INDEPENDENT)
install(DIRECTORY cmake DESTINATION halogen_build PATTERN shim EXCLUDE)
install(FILES "${version_file}" DESTINATION halogen_build/cmake)
install(FILES cmake/shim/HalogenConfig.cmake "${version_file}"
        DESTINATION "${SKBUILD_DATA_DIR}/share/cmake/Halogen")
