"""add_halogen_check, run by CTest."""

import re

from tests.cmake.projects import RAMP, Project, run
from tests.helpers.tools import require_tool

ROUNDS_UP = """\
        if self.step == 2:
            self.output.vectorize(x, 4, hl.TailStrategy.RoundUp)
"""


def test_ctest_passes_fails_and_skips(tmp_path):
    body = """
    find_package(Halogen REQUIRED)
    enable_testing()
    add_halide_generator(generators SOURCES ramp.py)
    add_halide_library(ramp FROM generators)
    add_halide_library(strict FROM generators GENERATOR ramp PARAMS step=2)
    add_halogen_check(ramp ARGUMENTS --size 3)
    add_halogen_check(strict ARGUMENTS --size 3)
    add_halogen_check(ramp NAME mac TARGETS arm-64-osx)
    """
    project = Project(tmp_path, body, languages="NONE")
    project.write("ramp.py", RAMP + ROUNDS_UP)
    project.configure("-DHalide_CMAKE_TARGET=x86-64-linux")
    ctest = require_tool("ctest"), "--test-dir", project.build_folder, "--output-on-failure"
    printed = run(*ctest, "-L", "halogen", succeeds=False)
    verdicts = dict(re.findall(r"#\d: (\S+) \.+[ *]+(\w+)", printed))
    assert verdicts == {"ramp.check": "Passed", "strict.check": "Failed", "mac": "Skipped"}
    assert "Responsible: output.vectorize at ramp.py:12" in printed


def test_only_a_library_can_be_checked(tmp_path):
    project = Project(tmp_path, "find_package(Halogen)\nadd_halogen_check(app)", languages="NONE")
    assert "app is not a target of add_halide_library" in project.configure(succeeds=False)
