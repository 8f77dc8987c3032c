# The Halide:: targets that applications link.

function(_halogen_runtime_folder result)
    cmake_path(SET folder NORMALIZE "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../_runtime")
    set(${result} "${folder}" PARENT_SCOPE)
endfunction()

# A target that says why it cannot be used, and then stops the build from being generated.
function(_halogen_refuse_target name reason)
    add_library(Halide::${name} INTERFACE IMPORTED)
    set_target_properties(Halide::${name} PROPERTIES
        DEPRECATION "Halogen has no Halide::${name}: ${reason}."
        INTERFACE_LINK_LIBRARIES Halogen::has_no_${name})
endfunction()

function(_halogen_add_imported_targets)
    if(TARGET Halide::Runtime)
        return()
    endif()
    _halogen_runtime_folder(runtime)

    add_library(Halide::Runtime INTERFACE IMPORTED)
    target_include_directories(Halide::Runtime INTERFACE "${runtime}/include")
    target_compile_features(Halide::Runtime INTERFACE cxx_std_17)

    add_library(Halide::Tools INTERFACE IMPORTED)
    target_include_directories(Halide::Tools INTERFACE "${runtime}/tools")
    target_link_libraries(Halide::Tools INTERFACE Halide::Runtime)

    add_library(Halide::ImageIO INTERFACE IMPORTED)
    target_link_libraries(Halide::ImageIO INTERFACE Halide::Tools)
    foreach(format IN ITEMS PNG JPEG)
        # Each is used if the project finds it, before or after it finds Halogen.
        set(library ${format}::${format})
        target_link_libraries(Halide::ImageIO INTERFACE $<TARGET_NAME_IF_EXISTS:${library}>)
        target_compile_definitions(Halide::ImageIO INTERFACE
            $<$<NOT:$<TARGET_EXISTS:${library}>>:HALIDE_NO_${format}>)
        if(CMAKE_C_COMPILER_LOADED OR CMAKE_CXX_COMPILER_LOADED)
            find_package(${format} QUIET)
        endif()
    endforeach()

    get_property(module GLOBAL PROPERTY Halogen_MODULE)
    add_library(Halide::Python MODULE IMPORTED)
    set_target_properties(Halide::Python PROPERTIES IMPORTED_LOCATION "${module}")

    foreach(name IN ITEMS Adams2019 Anderson2021 Li2018 Mullapudi2016 Halogen)
        add_library(Halide::${name} INTERFACE IMPORTED)
        set_target_properties(Halide::${name} PROPERTIES Halogen_AUTOSCHEDULER ${name})
    endforeach()

    _halogen_refuse_target(Halide "pipelines are written in Python, not in C++")
    _halogen_refuse_target(Generator "generators are written in Python, not in C++")
    _halogen_refuse_target(RunGenMain "call the library's _argv and _metadata functions instead")
    _halogen_refuse_target(ThreadPool "use halide_do_par_for or the standard library's threads")
endfunction()
