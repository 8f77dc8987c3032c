"""Reads what the JIT's runtime has recorded under the target feature profile."""

from __future__ import annotations

import ctypes
from ctypes import POINTER, c_char_p, c_int, c_uint64
from typing import NamedTuple

from halogen_build.toolchain.jit import NativeFunction, runtime_function

_HEAP_FIELDS = ("time", "memory_current", "memory_peak", "memory_total")
_THREAD_FIELDS = ("active_threads_numerator", "active_threads_denominator")


class _FuncStats(ctypes.Structure):
    """halide_profiler_func_stats"""

    _fields_ = (
        *((name, c_uint64) for name in (*_HEAP_FIELDS, "stack_peak", *_THREAD_FIELDS)),
        ("name", c_char_p),
        ("num_allocs", c_int),
    )


class _PipelineStats(ctypes.Structure):
    """halide_profiler_pipeline_stats"""

    _fields_ = (
        *((name, c_uint64) for name in (*_HEAP_FIELDS, *_THREAD_FIELDS)),
        ("name", c_char_p),
        ("funcs", POINTER(_FuncStats)),
        ("next", ctypes.c_void_p),
        *((name, c_int) for name in ("num_funcs", "runs", "samples", "num_allocs")),
    )


class FuncProfile(NamedTuple):
    """The figures of one call, on average."""

    name: str
    seconds: float | None  # None if the remark says why it has no time of its own.
    remark: str
    threads: float | None  # None if no sample fell in it.
    heap_peak_bytes: int
    allocations: float
    stack_bytes: int


class ReportingFunction:
    """Prints the report after each call, as Halide's JIT does."""

    def __init__(self, silent: NativeFunction) -> None:
        self.silent = silent

    def __call__(self, *args: object, **kwargs: object) -> None:
        self.silent(*args, **kwargs)
        runtime_function("halogen_profile_report_and_reset")()


def take_profile(pipeline: str) -> list[FuncProfile]:
    """What the silent calls since the last reset have recorded. It resets the profiler."""
    address = runtime_function("halide_profiler_get_pipeline_state")(c_char_p(pipeline.encode()))
    funcs = []
    if address:
        stats = _PipelineStats.from_address(address)
        funcs = [_func_profile(stats, position) for position in range(stats.num_funcs)]
    runtime_function("halide_profiler_reset")()
    return funcs


def _func_profile(stats: _PipelineStats, position: int) -> FuncProfile:
    func = stats.funcs[position]
    address = runtime_function("halogen_profiler_remark")(ctypes.byref(stats), c_int(position))
    remark = ctypes.string_at(address).decode()
    weight = func.active_threads_denominator
    return FuncProfile(
        func.name.decode(),
        None if remark else func.time / stats.runs / 1e9,
        remark,
        func.active_threads_numerator / weight if weight else None,
        func.memory_peak,
        func.num_allocs / stats.runs,
        func.stack_peak,
    )
