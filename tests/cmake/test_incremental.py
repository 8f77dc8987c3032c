"""A build is never stale and never does needless work. Every path here has a space in it."""

import pytest

from tests.cmake.projects import RAMP, Project, environment, printer, run

BODY = """
find_package(Halogen REQUIRED)
add_halide_generator(generators SOURCES "my generators/ramp.py")
add_halide_library(ramp FROM generators TARGETS cmake-no_asserts cmake STMT stmt PARAMS step=1)
add_executable(app main.cpp)
target_link_libraries(app PRIVATE ramp)
"""

GENERATOR = """\
from pathlib import Path
import halogen_build as hl
from constants import OFFSET

@hl.generator(name="ramp")
class Ramp:
    step = hl.GeneratorParam(1)
    output = hl.OutputBuffer(hl.Int(32), 1)

    def generate(self):  # A comment.
        x = hl.Var("x")
        data = int(Path(__file__).with_name("data.txt").read_text())
        self.output[x] = x * self.step + OFFSET + data
"""
FILE = "my generators/ramp.py"
PRODUCTS = "*.o", "*.a", "*.h", "*.stmt", "app"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles", "Ninja Multi-Config"])
def test_each_edit_rebuilds_what_it_must_and_no_more(tmp_path, generator):
    project = Project(tmp_path, BODY, generator=generator)
    data = "Q&A's data #1.txt"
    project.write(FILE, GENERATOR.replace("data.txt", data))
    project.write("my generators/constants.py", "OFFSET = 10\n")
    project.write(f"my generators/{data}", "100")
    project.write("main.cpp", printer("ramp"))
    project.configure()

    def rebuilt_answer():
        project.build()
        before = project.dates("*.stamp", *PRODUCTS)
        assert "Generating" not in project.build()
        assert project.dates("*.stamp", *PRODUCTS) == before
        return int(run(project.find("app")))

    assert rebuilt_answer() == 113
    compiled = project.dates("main.cpp.o")

    before = project.dates(*PRODUCTS)
    project.edit(FILE, "A comment.", "Another comment,\n        # which moves the lines below.")
    assert "Generating ramp" in project.build()
    assert rebuilt_answer() == 113
    assert project.dates(*PRODUCTS) == before

    project.write("my generators/constants.py", "OFFSET = 2 * 10\n")
    assert rebuilt_answer() == 123
    project.write(f"my generators/{data}", "200")
    assert rebuilt_answer() == 223
    project.edit("CMakeLists.txt", "step=1", "step=2")
    assert rebuilt_answer() == 226

    project.edit(FILE, "+ OFFSET", "+ OFSET")
    for _ in range(2):
        assert "ramp.py:14: NameError" in project.build(succeeds=False)
    assert run(project.find("app")) == "226"

    project.edit(FILE, "from constants import OFFSET", "OFSET = 30")
    (project.source / "my generators/constants.py").unlink()
    assert rebuilt_answer() == 236

    project.find("ramp_wrapper.o").unlink()
    assert rebuilt_answer() == 236
    assert project.dates("main.cpp.o") == compiled

    if generator == "Ninja Multi-Config":
        project.build("--config", "Release")
        assert run(project.build_folder / "Release" / "app") == "236"
        project.write(f"my generators/{data}", "300")
        for config in ("Release", "Debug"):
            project.build("--config", config)
            assert run(project.build_folder / config / "app") == "336"


@pytest.mark.parametrize("generator", ["Ninja", "Unix Makefiles"])
def test_a_listed_folder_and_an_environment_variable_are_inputs_too(tmp_path, generator):
    body = """
    find_package(Halogen REQUIRED)
    foreach(name listing variable)
        add_halide_generator(${name}.generator SOURCES ${name}.py)
        add_halide_library(${name} FROM ${name}.generator GENERATOR ramp)
    endforeach()
    add_executable(app main.cpp)
    target_link_libraries(app PRIVATE listing variable)
    """
    project = Project(tmp_path, body, generator=generator)
    start = "import numpy, os, pathlib\nTABLES = pathlib.Path(__file__).with_name('tables')\n"
    project.write("listing.py", start + RAMP.replace("self.step", "len([*TABLES.glob('*.txt')])"))
    project.write("variable.py", start + RAMP.replace("self.step", "int(os.getenv('STEP', 2))"))
    project.write("tables/first.txt", "")
    project.write("main.cpp", printer("listing", "variable"))
    project.configure()
    project.build()
    assert run(project.find("app")) == "3 6"

    before = project.dates("listing.stamp", *PRODUCTS)
    project.build()
    assert project.dates("listing.stamp", *PRODUCTS) == before

    project.write("tables/second.txt", "")
    project.build(env=environment(STEP=5))
    assert run(project.find("app")) == "6 15"


def test_a_generator_in_a_folder_with_a_hash_runs_only_when_it_changes(tmp_path):
    """CMake's own Makefiles do not work in such a folder."""
    body = """
    find_package(Halogen REQUIRED)
    add_halide_generator(ramp.generator SOURCES ramp.py)
    add_halide_library(ramp FROM ramp.generator)
    """
    project = Project(tmp_path, body, generator="Ninja", source=tmp_path / "C# port")
    project.write("ramp.py", f"import helper\n{RAMP}")
    project.write("helper.py", "")
    project.configure()
    for name in ("ramp.py", "helper.py", ""):
        assert "Generating ramp" in project.build()
        assert "Generating ramp" not in project.build()
        (project.source / name).touch()
