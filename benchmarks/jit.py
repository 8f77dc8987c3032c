"""Gives the JIT a workload's generator and arguments."""

import runpy
from typing import Any

import halogen_build as hl
from benchmarks.operands import Arguments, Operand
from benchmarks.workloads import Workload


def generator_class(workload: Workload) -> Any:
    """The class is named as its generator is: NlMeans for nl_means."""
    return runpy.run_path(str(workload.file))[workload.generator.title().replace("_", "")]


def as_buffers(arguments: Arguments) -> dict[str, Any]:
    def as_buffer(operand: Operand) -> Any:
        # Halide knows 64-bit integers as long long, and not as long.
        code = operand.array.dtype.char
        buffer = hl.Buffer(operand.array.view({"l": "q", "L": "Q"}.get(code, code)))
        buffer.set_min([dim.start for dim in operand.shape.dims])
        return buffer

    return {
        name: as_buffer(value) if isinstance(value, Operand) else value
        for name, value in arguments.items()
    }
