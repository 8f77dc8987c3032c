"""Halide's generator command line."""

import os
import sys

import pytest

from tests.helpers.tools import require_tool
from tests.toolchain.harness import RAMP, halogen, ramp_value, refusal, run, write


def main(project, arguments, **options):
    write(project / "main.py", RAMP + "hl.main()\n")
    return run(sys.executable, "main.py", *arguments.split(), **options)


def test_the_default_files(project):
    assert main(project, "-g ramp -o out target=host step=7").stdout == ""
    assert sorted(os.listdir("out")) == ["ramp.a", "ramp.h", "ramp.registration.cpp"]
    assert ramp_value(project / "out") == 21


def test_the_options_that_build_systems_pass(project):
    options = "-f rise -n base -e h,o -d 0 -t 100 -v 1 -p lib/libautoschedule_adams2019.so"
    done = main(project, f"target=x86-64-windows -g ramp -o out {options}")
    assert sorted(os.listdir("out")) == ["base.h", "base.obj", "base_runtime.obj"]
    assert "int rise(" in (project / "out/base.h").read_text()
    assert str(project / "out/base.obj") in done.stdout


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ("-g rump -o . target=host", 'There is no generator named "rump"'),
        ("-o . target=host -d 1", "Halogen does not build modules for gradient descent"),
        ("-o . target=host -p libother.so", "Halogen cannot load the plugin libother.so"),
        ("-o . target=host --depfile d", "hl.main() runs too late"),
        ("-o . target=hots", '"hots" is not a target'),
        ("-o . target=host -r runtime -e h", "The runtime can be written only as"),
    ],
)
def test_a_mistake_exits_with_status_1(arguments, expected, project):
    assert main(project, arguments, status=1).stderr.startswith(f"error: {expected}")


def test_the_time_limit_ends_a_generator_that_never_finishes(project):
    write(project / "ramp.py", RAMP + "        __import__('signal').pause()\n")
    message = refusal("generate", "ramp.py", "-o.", "-t1", "target=host")
    assert "more than the 1 s that -t allows" in message


def test_make_rebuilds_when_anything_that_was_read_changes(project):
    head = "import helper\nSTEP = helper.STEP + int(open('a step #$.txt').read())\n"
    write(project / "ramp.py", head + RAMP.replace("self.step", "STEP"))
    inputs = [project / "ramp.py", write(project / "helper.py", "STEP = 1")]
    inputs.append(write(project / "a step #$.txt", "2"))
    unrelated = write(project / "unrelated.py", "")
    halogen(
        "generate", "ramp.py", "-o.", "--depfile=ramp.d", "--depfile-target=stamp", "target=host"
    )
    write(project / "Makefile", "stamp:\n\ttouch stamp\ninclude ramp.d\n")
    now = write(project / "stamp", "").stat().st_mtime
    os.utime("stamp", (now + 1000, now + 1000))
    for path in [unrelated, *inputs]:
        os.utime(path, (now + 2000, now + 2000))
        run(require_tool("make"), "--question", status=int(path in inputs))
        os.utime(path, (now, now))
    inputs[1].unlink()
    assert "touch stamp" in run("make").stdout
    assert "halogen_build/lower/passes.py" in (project / "ramp.d").read_text()
