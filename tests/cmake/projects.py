"""Writes small CMake projects and builds them with the real tools."""

import os
import shutil
import subprocess
from pathlib import Path
from textwrap import dedent

from halogen_build.toolchain.installed import installed_path
from tests.helpers.tools import require_tool

ROOT = Path(__file__).resolve().parents[2]
GENERATOR = "Ninja" if shutil.which("ninja") else "Unix Makefiles"

RAMP = """\
import halogen_build as hl

@hl.generator(name="ramp")
class Ramp:
    step = hl.GeneratorParam(1)
    output = hl.OutputBuffer(hl.Int(32), 1)

    def generate(self):
        x = hl.Var("x")
        self.output[x] = x * self.step
"""


def printer(*functions, headers=None):
    """A C++ program that prints element 3 of each function's output."""
    includes = "".join(f'#include "{name}.h"\n' for name in headers or functions)
    calls = "".join(f'if ({name}(out)) return 1;\nprintf("%d ", out(3));\n' for name in functions)
    start = '#include <stdio.h>\n#include "HalideBuffer.h"\n'
    return f"{start}{includes}int main() {{\nHalide::Runtime::Buffer<int> out(4);\n{calls}}}\n"


def run(*command, succeeds=True, **options):
    """Returns both of the command's streams, with its line breaks and indents as single spaces."""
    done = subprocess.run(
        command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, **options
    )
    assert (done.returncode == 0) == succeeds, done.stdout
    return " ".join(done.stdout.split())


class Project:
    def __init__(self, folder, body=None, languages="CXX", generator=GENERATOR, source=None):
        self.source = source or folder / "my sourcé"
        self.build_folder = folder / "my build"
        self.generator = generator
        self.cmake = require_tool("cmake")
        require_tool("ninja" if "Ninja" in generator else "make")
        if body:
            start = f"cmake_minimum_required(VERSION 3.25)\nproject(demo {languages})\n"
            self.write("CMakeLists.txt", start + dedent(body))
            self.write("ramp.py", RAMP)

    def write(self, name, text):
        path = self.source / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(dedent(text))

    def edit(self, name, old, new):
        text = (self.source / name).read_text()
        assert old in text
        self.write(name, text.replace(old, new))

    def configure(self, *options, finds_halogen=True, **how):
        if finds_halogen:
            options += (f"-DHalogen_DIR={installed_path('cmake')}",)
        folders = "-S", self.source, "-B", self.build_folder
        return run(self.cmake, *folders, "-G", self.generator, "-Werror=dev", *options, **how)

    def build(self, *options, **how):
        return run(self.cmake, "--build", self.build_folder, *options, **how)

    def find(self, name):
        (path,) = (path for path in self.build_folder.rglob(name) if path.is_file())
        return path

    def dates(self, *patterns):
        paths = (path for pattern in patterns for path in self.build_folder.rglob(pattern))
        return {path: path.stat().st_mtime_ns for path in paths}


def environment(**changes):
    return {**os.environ, **{name: str(value) for name, value in changes.items()}}
