"""What cannot be built is refused by name, when the project is configured."""

import pytest

from tests.cmake.projects import Project

START = "find_package(Halogen REQUIRED)\nadd_halide_generator(generators SOURCES ramp.py)\n"
LIBRARY = START + "add_halide_library(ramp FROM generators {})\n"


@pytest.mark.parametrize(
    ("body", "message"),
    [
        (LIBRARY.format("C_BACKEND"), "ramp: Halogen has no C_BACKEND"),
        (LIBRARY.format("GRADIENT_DESCENT"), "GRADIENT_DESCENT"),
        (LIBRARY.format("PYTORCH_WRAPPER path"), "ramp: Halogen does not write pytorch_wrapper"),
        (LIBRARY.format("C_SOURCE path"), "it has no C back end"),
        (
            LIBRARY.format("PARAM step=2"),
            "is not a keyword or a keyword's value. Did you mean PARAMS?",
        ),
        (LIBRARY.format("PARAMS [=[label=a;b]=]"), "write a semicolon as $<SEMICOLON>"),
        (LIBRARY.format("PARAMS [=[label=$(HOME)]=]"), "would take $(...)"),
        (LIBRARY.format('PARAMS "label=[" step=2'), "square brackets are not paired"),
        (LIBRARY.format("QUICKLY"), "The keywords are FROM, GENERATOR, FUNCTION_NAME"),
        (LIBRARY.format("TARGETS aarch64-linux"), "Did you mean arm-64-linux?"),
        (LIBRARY.format("FEATURES metal"), "does not support the target feature metal"),
        (LIBRARY.format("TARGETS arm-64-linux x86-64-linux"), "One library cannot serve both"),
        (LIBRARY.format("PLUGINS mine"), "cannot load the plugin mine"),
        (LIBRARY.format("USE_RUNTIME absent"), "USE_RUNTIME must name a target"),
        (
            START + "add_halide_runtime(runtime TARGETS arm-64-osx)\n"
            "add_halide_library(ramp FROM generators TARGETS arm-32-linux USE_RUNTIME runtime)",
            "ramp is for arm-32-linux, but its runtime runtime is for arm-64-osx",
        ),
        (START + "add_halide_library(ramp FROM absent)", 'add_halide_generator, not "absent"'),
        (START + "add_halide_library(ramp)", "FROM must name a target"),
        (START + "add_halide_generator(old SOURCES old.cpp)", "runs no C++ generators"),
        (START + "add_halide_generator(old SOURCES ramp.py PYSTUB old)", "PYSTUB is only for"),
        (
            START + "add_halide_python_extension_library(module HALIDE_LIBRARIES generators)",
            "generators is not a target of add_halide_library",
        ),
        (
            LIBRARY.format("") + "add_halide_python_extension_library(a-b HALIDE_LIBRARIES ramp)",
            'cannot import a module named "a-b"',
        ),
        ("find_package(Halogen REQUIRED COMPONENTS WebGPU)", "The component WebGPU was not found"),
        ("set(Halogen_PYTHON /bin/false)\n" + START, "-DHalogen_PYTHON=PATH"),
        ("set(APPLE 1)\nset(CMAKE_OSX_ARCHITECTURES arm64 x86_64)\n" + START, "universal binaries"),
    ],
    ids=lambda text: "" if "\n" in text else text,
)
def test_refused(tmp_path, body, message):
    assert message in Project(tmp_path, body, languages="NONE").configure(succeeds=False)


def test_the_targets_for_pipelines_in_cpp_say_why_they_are_missing(tmp_path):
    body = START + "add_executable(app main.cpp)\ntarget_link_libraries(app PRIVATE Halide::Halide)"
    project = Project(tmp_path, body)
    project.write("main.cpp", "int main() {}")
    assert "no Halide::Halide: pipelines are written in Python" in project.configure(succeeds=False)
