# The build rule that runs the generator command line, and the library made of what it writes.

# Sets `platform`, and `files_KIND` to the files that library `name` has of each kind.
function(_halogen_plan name targets kinds)
    list(JOIN targets "," targets)
    list(JOIN kinds "," kind_list)
    set(question library "${targets}" "${kind_list}")
    get_property(answer GLOBAL PROPERTY "Halogen_ANSWER ${question}")
    if(NOT answer)
        get_property(python GLOBAL PROPERTY Halogen_PYTHON)
        _halogen_ask("${python}" answer error ${question})
        if(error)
            string(REGEX REPLACE "^error: " "" error "${error}")
            message(FATAL_ERROR "${name}: ${error}")
        endif()
        set_property(GLOBAL PROPERTY "Halogen_ANSWER ${question}" "${answer}")
    endif()

    list(POP_FRONT answer platform)
    set(platform "${platform}" PARENT_SCOPE)
    foreach(kind IN LISTS kinds)
        set(files "${answer}")
        list(FILTER files INCLUDE REGEX "^${kind}=")
        list(TRANSFORM files REPLACE "^${kind}=" "${name}")
        set(files_${kind} "${files}" PARENT_SCOPE)
    endforeach()
endfunction()

# Adds the targets `name` and `name.update`. Sets `platform`, and `paths_KIND` for each of KINDS.
function(_halogen_add_library name)
    cmake_parse_arguments(PARSE_ARGV 1 RULE "" "" "TARGETS;KINDS;ARGUMENTS;DEPENDS")
    set(candidates object static_library ${RULE_KINDS})
    _halogen_plan(${name} "${RULE_TARGETS}" "${candidates}")

    # Only the toolchain's own objects can go into an ordinary library, which can be installed.
    get_property(languages GLOBAL PROPERTY ENABLED_LANGUAGES)
    list(FILTER languages INCLUDE REGEX "^(C|CXX)$")
    list(POP_BACK languages language)
    if(language AND platform STREQUAL Halide_CMAKE_TARGET)
        set(code object)
    else()
        set(code static_library)
    endif()

    set(files "")
    foreach(kind IN LISTS code RULE_KINDS)
        list(APPEND files ${files_${kind}})
        list(TRANSFORM files_${kind} PREPEND "${CMAKE_CURRENT_BINARY_DIR}/"
             OUTPUT_VARIABLE paths_${kind})
        set(paths_${kind} "${paths_${kind}}" PARENT_SCOPE)
    endforeach()
    set(platform "${platform}" PARENT_SCOPE)

    # The generator leaves a file alone if its contents are the same, so that nothing made from it
    # is rebuilt. A stamp therefore records when it last ran.
    set(stamp "${name}.stamp")
    set(depfile "${name}.d")
    set(steps_for_make "")
    if(CMAKE_GENERATOR MATCHES "Makefiles")
        # Make has no rule for a byproduct, and would not bring back a deleted one. And CMake adds
        # each depfile to those before it, so a deleted module would leave the rule always stale.
        set(earlier_depfiles "CMakeFiles/${name}.update.dir/compiler_depend.internal")
        set(steps_for_make COMMAND "${CMAKE_COMMAND}" -E echo ${stamp}: ${files} >> ${depfile}
                           COMMAND "${CMAKE_COMMAND}" -E rm -f ${earlier_depfiles})
    endif()
    get_property(python GLOBAL PROPERTY Halogen_PYTHON)
    list(TRANSFORM RULE_TARGETS APPEND "-no_runtime")
    list(JOIN RULE_TARGETS "," targets)
    string(JOIN "," kinds ${code} ${RULE_KINDS})
    add_custom_command(
        OUTPUT ${stamp}
        BYPRODUCTS ${files}
        COMMAND ${Halide_PYTHON_LAUNCHER} "${python}" -m halogen_build.cli.generator_main
                ${RULE_ARGUMENTS} -o . -e ${kinds} --depfile ${depfile} --depfile-target ${stamp}
                "target=${targets}$<TARGET_PROPERTY:${name},Halogen_ADDED_FEATURES>"
        ${steps_for_make}
        COMMAND "${CMAKE_COMMAND}" -E touch ${stamp}
        DEPENDS ${RULE_DEPENDS}
        DEPFILE ${depfile}
        COMMENT "Generating ${name} for ${platform}"
        VERBATIM)

    if(code STREQUAL "object")
        add_custom_target(${name}.update DEPENDS ${stamp})
        add_library(${name} STATIC ${paths_object})
        set_target_properties(${name} PROPERTIES
            LINKER_LANGUAGE ${language} POSITION_INDEPENDENT_CODE ON)
    else()
        add_custom_target(${name}.update ALL DEPENDS ${stamp})
        add_library(${name} STATIC IMPORTED GLOBAL)
        set_target_properties(${name} PROPERTIES IMPORTED_LOCATION "${paths_static_library}")
    endif()
    add_dependencies(${name} ${name}.update)
    set_target_properties(${name} PROPERTIES Halogen_PLATFORM ${platform})
endfunction()
