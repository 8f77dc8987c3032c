"""The keywords of the functions, and the variables and targets of the package."""

import sys

import pytest

import halogen_build as hl
from tests.cmake.projects import RAMP, Project, environment, printer, run
from tests.helpers.tools import python_headers, require_tool

BODY = """
find_package(Halogen 0.1 REQUIRED COMPONENTS Python shared OPTIONAL_COMPONENTS PNG)
find_package(Halogen REQUIRED)
add_halide_generator(generators ramp.py PACKAGE_NAME tools PACKAGE_NAMESPACE my::
                     EXPORT_FILE tools.cmake)
add_halide_runtime(runtime)

add_halide_library(ramp FROM generators
    HEADER header STMT stmt STMT_HTML html ASSEMBLY assembly LLVM_ASSEMBLY llvm BITCODE bitcode
    DEVICE_CODE device REGISTRATION registration FUNCTION_INFO_HEADER info
    PYTHON_EXTENSION extension CONCEPTUAL_STMT conceptual)
add_halide_library(renamed FROM my::generators GENERATOR ramp FUNCTION_NAME twice NAMESPACE a::b
    PARAMS step=2 USE_RUNTIME runtime)
add_halide_library(several FROM generators GENERATOR ramp PARAMS step=3 USE_RUNTIME ramp.runtime
    TARGETS cmake "FEATURES[${Halide_CMAKE_TARGET}]" no_asserts no_bounds_query
    FEATURES[arm-64-osx] arm_fp16 FEATURES strict_float STMT several_stmts
    PYTHON_EXTENSION several_extension)
add_subdirectory(inner)

add_library(shared SHARED shared.cpp)
target_link_libraries(shared PRIVATE several)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE ramp renamed several inner)
target_compile_options(app PRIVATE -Wall -Wextra -Werror)

foreach(name header stmt html assembly llvm bitcode device registration info extension conceptual
        several_stmts Halide_TARGET Halide_HOST_TARGET Halide_CMAKE_TARGET Python_EXECUTABLE)
    string(APPEND report "${name}=${${name}}\\n")
endforeach()
file(GENERATE OUTPUT report.txt CONTENT "${report}package=$<TARGET_FILE_DIR:Halide::Python>")
"""

INNER = """
set(Halide_PYTHON_LAUNCHER ${CMAKE_COMMAND} -E env "LAUNCHED=10")
add_custom_command(OUTPUT made.txt COMMAND ${CMAKE_COMMAND} -E echo 4 > made.txt)
add_halide_generator(inner_generators SOURCES inner.py)
add_halide_library(inner FROM demo::halide_generators::inner_generators GENERATOR ramp
    DEPENDS ${CMAKE_CURRENT_BINARY_DIR}/made.txt)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("keywords"), BODY)
    functions = "ramp", "a::b::twice", "several", "inner"
    project.write("main.cpp", printer(*functions, headers=["ramp", "renamed", "several", "inner"]))
    project.write("shared.cpp", '#include "several.h"\nauto exported = several;\n')
    project.write("inner/CMakeLists.txt", INNER)
    step = 'int(open("made.txt").read()) * int(__import__("os").environ["LAUNCHED"])'
    project.write("inner/inner.py", RAMP.replace("self.step", step))
    project.configure("-DCMAKE_SHARED_LINKER_FLAGS=-Wl,-z,text,--no-undefined")
    project.build()
    return project


@pytest.fixture(scope="module")
def report(project):
    return dict(line.split("=", 1) for line in project.find("report.txt").read_text().splitlines())


def test_libraries_with_their_own_and_shared_runtimes_link_into_one_program(project):
    assert run(project.find("app")) == "3 6 9 120"


def test_a_library_links_into_a_shared_one(project):
    assert "several" in run("nm", "-D", "--defined-only", project.find("libshared.so")).split()


def test_each_output_keyword_names_its_file(project, report):
    suffixes = {
        "header": ".h",
        "stmt": ".stmt",
        "html": ".stmt.html",
        "assembly": ".s",
        "llvm": ".ll",
        "bitcode": ".bc",
        "device": ".device_code",
        "registration": ".registration.cpp",
        "info": ".function_info.h",
        "extension": ".py.cpp",
        "conceptual": ".conceptual.stmt",
    }
    for variable, suffix in suffixes.items():
        assert report[variable] == str(project.find(f"ramp{suffix}"))
    assert "<h2>Loop nest</h2>" in project.find("ramp.stmt.html").read_text("utf-8")


def test_features_of_the_platform_each_make_a_version(project, report):
    platform = hl.get_host_target().platform
    assert report["several_stmts"].split(";") == [
        str(project.find(f"several-{platform}-{feature}-strict_float-no_runtime.stmt"))
        for feature in ("no_asserts", "no_bounds_query")
    ]


def test_the_python_extension_of_several_targets_is_a_module(project, tmp_path):
    inputs = map(project.find, ("several.py.cpp", "libseveral.a", "libramp.runtime.a"))
    options = "-std=c++17", "-shared", "-fPIC", "-isystem", python_headers()
    run(require_tool("g++"), *options, *inputs, "-o", tmp_path / "several.so")
    use = "import numpy, several; out = numpy.zeros(4, 'i4'); several.several(out); print(out)"
    assert run(sys.executable, "-c", use, cwd=tmp_path) == "[0 3 6 9]"


def test_variables(report):
    assert report["Halide_TARGET"] == "host"
    platform = hl.get_host_target().platform
    assert report["Halide_HOST_TARGET"] == report["Halide_CMAKE_TARGET"] == platform
    assert run(report["Python_EXECUTABLE"], "-c", "import sys; print(sys.prefix)") == sys.prefix
    assert report["package"] in hl.__path__


def test_another_project_uses_the_exported_generators(project, tmp_path):
    project.build("--target", "tools")
    body = f"""
    find_package(Halogen REQUIRED)
    include("{project.find("tools.cmake")}")
    add_halide_library(ramp FROM my::generators)
    """
    other = Project(tmp_path, body, languages="NONE")
    (other.source / "ramp.py").unlink()
    other.configure(env=environment(HL_TARGET="arm-64-osx"))
    assert "Generating ramp for arm-64-osx" in other.build()
    assert b"__.SYMDEF" in other.find("ramp.a").read_bytes()


def test_system_libraries_can_be_left_out(tmp_path):
    body = """
    find_package(Halogen REQUIRED)
    add_halide_generator(generators SOURCES ramp.py)
    set(Halide_TARGET arm-64-linux)
    add_halide_runtime(plain)
    add_halide_runtime(no_threads NO_THREADS)
    add_halide_library(neither FROM generators NO_THREADS ON NO_DL_LIBS)
    set(Halide_RUNTIME_NO_DL_LIBS ON)
    add_halide_runtime(no_dl)
    foreach(name plain no_threads neither.runtime no_dl)
        get_target_property(libraries ${name} INTERFACE_LINK_LIBRARIES)
        message("[${libraries}]")
    endforeach()
    """
    printed = Project(tmp_path, body, languages="NONE").configure()
    assert "[pthread;dl;m] [dl;m] [m] [pthread;m]" in printed


@pytest.mark.parametrize(
    "spelling", ["Halide::Adams2019", "Li2018 PLUGINS Halide::Li2018", "Halogen"]
)
def test_the_autoscheduler_schedules_the_library(tmp_path, spelling):
    body = f"""
    find_package(Halogen REQUIRED)
    add_halide_generator(generators SOURCES ramp.py)
    add_halide_library(ramp FROM generators AUTOSCHEDULER {spelling}
                       PARAMS autoscheduler.parallelism=4 STMT stmt)
    """
    project = Project(tmp_path, body, languages="NONE")
    project.write("ramp.py", RAMP + "        self.output.set_estimates([(0, 10_000_000)])\n")
    project.configure()
    project.build()
    assert "parallel" in project.find("ramp.stmt").read_text()
