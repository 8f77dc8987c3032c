# Installed in PREFIX/share/cmake/Halogen, where CMake looks when PREFIX/bin is on the PATH.
# The package itself is in site-packages, which only Python can find.

find_program(_halogen_command halogen
    PATHS "${CMAKE_CURRENT_LIST_DIR}/../../.." PATH_SUFFIXES bin Scripts
    NO_CACHE NO_DEFAULT_PATH NO_CMAKE_FIND_ROOT_PATH)
execute_process(
    COMMAND "${_halogen_command}" cmake-dir
    OUTPUT_VARIABLE _halogen_folder
    OUTPUT_STRIP_TRAILING_WHITESPACE
    RESULT_VARIABLE _halogen_status)
if(NOT _halogen_status EQUAL 0)
    set(Halogen_NOT_FOUND_MESSAGE "`${_halogen_command} cmake-dir` failed: ${_halogen_status}")
    set(Halogen_FOUND FALSE)
    return()
endif()
cmake_path(SET _halogen_folder "${_halogen_folder}")
include("${_halogen_folder}/HalogenConfig.cmake")
