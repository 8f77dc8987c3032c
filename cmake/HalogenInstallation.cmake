# Finds the Python in which this copy of Halogen is installed, and asks it questions.

function(_halogen_ask python answer_variable error_variable)
    execute_process(
        COMMAND "${python}" -m halogen_build.cli.cmake_query ${ARGN}
        WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}"
        OUTPUT_VARIABLE answer
        ERROR_VARIABLE error
        RESULT_VARIABLE status
        ENCODING UTF-8)
    if(status EQUAL 0)
        set(error "")
    elseif(error STREQUAL "")
        set(error "${python}: ${status}")
    endif()
    set(${answer_variable} "${answer}" PARENT_SCOPE)
    set(${error_variable} "${error}" PARENT_SCOPE)
endfunction()

# Sets the global properties Halogen_PYTHON and Halogen_MODULE, and Halide_HOST_TARGET.
function(_halogen_find_installation problem_variable)
    file(REAL_PATH "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" here)
    if(Halogen_PYTHON)
        set(candidates "${Halogen_PYTHON}")
    else()
        # This folder is PREFIX/lib/python3.N/site-packages/halogen_build/cmake, or on Windows
        # PREFIX/Lib/site-packages/halogen_build/cmake.
        cmake_path(SET unix NORMALIZE "${here}/../../../../../bin/python3")
        cmake_path(SET windows NORMALIZE "${here}/../../../../Scripts/python.exe")
        set(candidates "${unix}" "${windows}" ${Python_EXECUTABLE} ${Python3_EXECUTABLE})
        find_program(halogen_python_on_path NAMES python3 python NO_CACHE NO_CMAKE_FIND_ROOT_PATH)
        list(APPEND candidates "${halogen_python_on_path}")
    endif()

    foreach(python IN LISTS candidates)
        _halogen_ask("${python}" answer error installation)
        list(POP_FRONT answer folder module host)
        if(NOT error)
            file(REAL_PATH "${folder}" folder)
        endif()
        if(NOT error AND folder STREQUAL here)
            set_property(GLOBAL PROPERTY Halogen_PYTHON "${python}")
            set_property(GLOBAL PROPERTY Halogen_MODULE "${module}")
            set(Halide_HOST_TARGET "${host}" CACHE INTERNAL "The platform of this machine")
            set(${problem_variable} "" PARENT_SCOPE)
            return()
        endif()
    endforeach()
    list(JOIN candidates ", " tried)
    set(${problem_variable} "No Python imports the Halogen in ${here} (tried ${tried}). \
Name the one that does with -DHalogen_PYTHON=PATH." PARENT_SCOPE)
endfunction()

# find_package(Python), which picks Halogen's unless the project has chosen.
macro(_halogen_find_python)
    if(NOT Python_EXECUTABLE AND NOT Python_ROOT_DIR)
        get_property(Python_EXECUTABLE GLOBAL PROPERTY Halogen_PYTHON)
    endif()
    find_package(Python 3.10 QUIET COMPONENTS ${ARGN})
endmacro()
