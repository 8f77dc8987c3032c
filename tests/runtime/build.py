"""Compiles and runs the C and C++ programs of these tests."""

import importlib.util
import platform
import subprocess
from importlib.resources import files
from pathlib import Path

from tests.helpers.tools import require_tool, unavailable

HERE = Path(__file__).parent
PROGRAMS = HERE / "programs"
RUNTIME = HERE.parents[1] / "runtime"
OUR_HEADERS = [f"-I{RUNTIME / 'include'}", f"-I{RUNTIME / 'tools'}"]
STRICT = ["-Wall", "-Wextra", "-Werror"]
ADDRESS_SANITIZER = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
SANITIZERS = {"address": ADDRESS_SANITIZER, "thread": ["-fsanitize=thread"]}
CASE_FLAGS = [
    *("-O1", "-g", *STRICT, "-Wno-unused-parameter", "-Wno-missing-field-initializers"),
    *("-U_GNU_SOURCE", "-D_GNU_SOURCE=", *OUR_HEADERS, f"-I{RUNTIME / 'src'}"),
]
HOST = {"x86_64": "x86-64-linux", "aarch64": "arm-64-linux"}.get(platform.machine())


def halide_headers():
    spec = importlib.util.find_spec("halide")
    if spec is None:
        unavailable("halide is not installed")
    root = Path(spec.origin).parent
    return ["-isystem", root / "include", "-isystem", root / "share/tools"]


def shipped_runtime(target=HOST):
    return files("halogen_build") / "_runtime" / f"{target}.o"


def run(*command, **options):
    """The standard output of a command that must succeed."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=40, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


def build(compiler, output, *arguments):
    run(require_tool(compiler), "-o", output, *arguments, "-pthread", "-lm")
    return output


def failure(*command, **options):
    """The exit status and standard error of a command that must fail."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=40, **options)
    assert done.returncode != 0, done.stdout
    return done.returncode, done.stderr


def build_both(folder, source, *libraries):
    """One C++ program on our headers, under the sanitizers, and on Halide's."""
    common = ["-std=c++17", PROGRAMS / source, *libraries]
    return (
        build("g++", folder / "ours", *OUR_HEADERS, *STRICT, *ADDRESS_SANITIZER, *common),
        build("g++", folder / "halides", *halide_headers(), *common),
    )
