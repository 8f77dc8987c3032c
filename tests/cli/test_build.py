"""halogen build on a generator file, and the commands that only print."""

import os
import shlex
import shutil

import pytest

from halogen_build.support.target import PLATFORMS
from halogen_build.support.target_features import IMPLEMENTED_FEATURES
from tests.helpers.tools import require_tool
from tests.toolchain.harness import (
    NATIVE,
    RAMP,
    SAMPLES,
    contents,
    halogen,
    ramp_value,
    refusal,
    run,
    write,
)

SECOND = RAMP.replace("Ramp", "Other").replace("ramp", "other").replace("step", "stride")


def test_the_defaults_are_every_generator_for_the_host(project):
    write(project / "two.py", RAMP + SECOND)
    assert "2 built, 0 cached, 0 failed" in halogen("build", "two.py", "-P", "stride=1234").stdout
    folder = project / "build/host"
    assert {"ramp.a", "ramp.h", "HalideRuntime.h", "HalideBuffer.h"} <= set(os.listdir(folder))
    assert (ramp_value(folder), ramp_value(folder, name="other")) == (3, 3702)


def test_options_choose_generators_targets_kinds_and_the_folder(project):
    write(project / "two.py", RAMP + SECOND)
    targets = "-t", "linux-arm-64", "-t", "x86-64-windows"
    done = halogen(
        "build", "two.py", "-g", "other", *targets, "-e", "o", "-e", "stmt", "-oout", "-q"
    )
    assert done.stdout == ""
    assert set(contents(project / "out")) == {
        *("linux-arm-64/other.o", "linux-arm-64/other.stmt"),
        *("x86-64-windows/other.obj", "x86-64-windows/other.stmt"),
        "x86-64-windows/other_runtime.obj",
    }


@pytest.mark.parametrize("ending", ["hl.main()\n", 'if __name__ == "__main__":\n    hl.main()\n'])
def test_a_file_may_end_with_main_and_have_crlf_and_a_bom(ending, project):
    (project / "ramp.py").write_bytes((RAMP + ending).replace("\n", "\r\n").encode("utf-8-sig"))
    halogen("build", "ramp.py")
    assert ramp_value(project / "build/host") == 3


@pytest.mark.parametrize("target", ["host", "host-no_runtime"])
def test_a_moved_folder_serves_cmake_and_pkg_config(target, project):
    halogen("build", "ramp.py", "-t", target, "-P", "step=5")
    folder = shutil.move(project / "build" / target, project.parent / "moved here")
    source = '#include "HalideRuntime.h"\n#include "ramp.h"\n#define RAMP ramp\n'
    write(project / "main.c", source + (SAMPLES / "print_ramp.c").read_text())

    environment = {"PKG_CONFIG_PATH": str(folder)}
    flags = run(require_tool("pkg-config"), "--cflags", "--libs", "ramp", env=environment).stdout
    run(require_tool("gcc"), "main.c", *shlex.split(flags), "-o", "app")
    assert NATIVE.run(project / "app").stdout == "15\n"

    lists = """
    cmake_minimum_required(VERSION 3.16)
    project(app C)
    find_package(ramp CONFIG REQUIRED)
    add_executable(app main.c)
    target_link_libraries(app PRIVATE ramp::ramp)
    """
    write(project / "CMakeLists.txt", lists)
    run(require_tool("cmake"), "-B", "made", f"-DCMAKE_PREFIX_PATH={folder}")
    run("cmake", "--build", "made")
    assert NATIVE.run(project / "made/app").stdout == "15\n"


def test_a_mistake_in_a_helper_shows_its_line_and_its_caller(project):
    write(project / "helper.py", "def step():\n    return 1 // 0\n")
    write(project / "ramp.py", "import helper\n" + RAMP.replace("self.step", "helper.step()"))
    message = refusal("build", "ramp.py", "-t", "host", "-t", "arm-64-osx")
    assert message.count("error: helper.py:2: ZeroDivisionError") == 1
    assert "    return 1 // 0\n    called from ramp.py:10\n" in message


def test_a_schedule_refused_by_the_compiler_leaves_the_last_good_outputs(project):
    halogen("build", "ramp.py")
    good = contents(project / "build")
    misplaced = """\
        f, g = hl.funcs("f g")
        f[x] = x
        g[x] = f[x]
        self.output[x] += f[x] + g[x]
        f.compute_at(g.compute_root(), x)
"""
    write(project / "ramp.py", RAMP + misplaced)
    assert refusal("build", "ramp.py").startswith("error: ramp.py:15: ")
    assert contents(project / "build") == good


def test_list_shows_each_generators_fields():
    lines = [line.split(maxsplit=2) for line in halogen("list", "ramp.py").stdout.splitlines()]
    assert lines[:2] == [["ramp"], ["param", "step", "int = 1"]]
    assert lines[2][:2] == ["output", "output"] and "int32" in lines[2][2]


def test_targets_lists_everything_that_can_be_built_for():
    words = set(halogen("targets").stdout.split())
    assert {*PLATFORMS, *(feature.value for feature in IMPLEMENTED_FEATURES)} <= words


def test_cmake_dir_holds_the_package():
    assert "HalogenConfig.cmake" in os.listdir(halogen("cmake-dir").stdout.rstrip("\n"))


def test_each_command_has_help_with_an_example():
    listing = halogen("--help").stdout.partition("Commands:\n")[2]
    commands = [line.split()[0] for line in listing.splitlines() if not line.startswith("   ")]
    assert {"build", "tune", "list", "targets", "matrix", "cache", "generate"} <= set(commands)
    for command in commands:
        assert "Example" in halogen(command, "--help").stdout


def test_the_list_of_commands_imports_none_of_them():
    done = halogen("--help", env={"PYTHONPROFILEIMPORTTIME": "1"})
    assert "Build libraries from a generator file" in done.stdout
    assert "click" in done.stderr and "halogen_build.frontend" not in done.stderr
