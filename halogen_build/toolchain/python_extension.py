"""The C++ source of a Python extension module that calls one library."""

from __future__ import annotations

from halogen_build.pipeline.program import Program
from halogen_build.support.target import Target
from halogen_build.toolchain.header import indirect_declarations
from halogen_build.toolchain.installed import read_installed


def python_extension_source(program: Program, target: Target) -> str:
    """It needs only Python.h to compile. The module and its function have the library's name."""

    def installed(*path: str) -> str:
        return read_installed("_runtime", *path).decode()

    runtime = installed("include", "HalideRuntime.h")
    parts = [
        "#include <Python.h>",
        runtime,
        indirect_declarations(program, target),
        "#ifndef HALIDE_PYTHON_EXTENSION_MODULE_NAME",
        f"#define HALIDE_PYTHON_EXTENSION_MODULE_NAME {program.name.rpartition('::')[2]}",
        "#endif",
        f"#define HALIDE_PYTHON_EXTENSION_FUNCTIONS X(::{program.name})",
        installed("python", "halogen_python_call.h"),
        installed("python", "halogen_python_module.h"),
    ]
    return "\n".join(parts)
