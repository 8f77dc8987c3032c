"""Runs the halogen command, and the compilers and emulators of each platform."""

import os
import subprocess
import sys
import textwrap
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from tests.helpers.tools import require_tool, unavailable

SAMPLES = Path(__file__).parent / "samples"
CLANG = sys.executable, "-m", "ziglang", "clang"
STRICT = ["-Wall", "-Wextra", "-Wpedantic", "-Werror"]

# Row 3 of its output is 3 * step. Tests change it by replacing a piece.
RAMP = """\
import halogen_build as hl

class Ramp(hl.Generator, name="ramp"):
    step = hl.GeneratorParam(1)
    output = hl.Output(hl.Int(32), 1)

    def generate(self):
        x = hl.Var("x")
        self.output[x] = x * self.step
        self.output.vectorize(x, 8)
"""


def run(*command, status=0, env=None, cwd=None):
    done = subprocess.run(
        list(map(str, command)),
        capture_output=True,
        text=True,
        cwd=cwd,
        env={**os.environ, **(env or {})},
        timeout=300,
    )
    assert done.returncode == status, done.stdout + done.stderr
    return done


def zig_folder():
    """Holds the headers of CLANG, and stubs of macOS's libraries."""
    if not (spec := find_spec("ziglang")):
        unavailable("ziglang is not installed")
    return Path(spec.origin).with_name("lib")


def halogen(*arguments, **options):
    return run(sys.executable, "-m", "halogen_build", *arguments, **options)


def refusal(*arguments, **options):
    """The message of a command that must fail."""
    message = halogen(*arguments, status=1, **options).stderr
    assert "Traceback" not in message
    return message


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(textwrap.dedent(text), encoding="utf-8")
    return path


def contents(folder):
    files = (path for path in folder.rglob("*") if path.is_file())
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


class Platform(NamedTuple):
    prefix: str = ""
    emulator: tuple[str, ...] = ()

    def link(self, program, *arguments, language="gcc"):
        libraries = ["-static"] if "mingw" in self.prefix else ["-pthread", "-ldl", "-lm"]
        compiler = require_tool(self.prefix + language)
        run(compiler, *STRICT, *arguments, *libraries, "-o", program)
        return program

    def run(self, program, cpu=None, **options):
        emulator = self.emulator or (("qemu-x86_64",) if cpu else ())
        launcher = [require_tool(emulator[0]), *emulator[1:]] if emulator else []
        return run(*launcher, *(["-cpu", cpu] if cpu else []), program, **options)


NATIVE = Platform()
PLATFORMS = {
    "x86-64-linux": NATIVE,
    "arm-64-linux": Platform(
        "aarch64-linux-gnu-", ("qemu-aarch64", "-L", "/usr/aarch64-linux-gnu")
    ),
    "arm-32-linux": Platform(
        "arm-linux-gnueabihf-", ("qemu-arm", "-L", "/usr/arm-linux-gnueabihf")
    ),
    "x86-64-windows": Platform("x86_64-w64-mingw32-", ("wine",)),
}


def ramp_program(folder, *libraries, name="ramp", platform=NATIVE):
    """Links samples/print_ramp.c, which prints element 3 of the function's output."""
    source = SAMPLES / "print_ramp.c"
    arguments = f"-DRAMP={name}", "-include", folder / f"{name}.h", source
    return platform.link(folder / f"{name}.exe", *arguments, *libraries or [folder / f"{name}.a"])


def ramp_value(folder, *libraries, name="ramp"):
    return int(NATIVE.run(ramp_program(folder, *libraries, name=name)).stdout)
