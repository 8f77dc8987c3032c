"""Compiles a program for a target, and calls it here or under QEMU."""

from __future__ import annotations

import ctypes
from dataclasses import replace
from typing import Protocol

from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.hints import USER_CONTEXT
from halogen_build.pipeline.program import Program
from halogen_build.support.target import Target, TargetFeature, get_host_target
from halogen_build.toolchain.jit import load_function, runtime_function
from halogen_build.trial.emulation import EmulatedLibrary
from halogen_build.trial.guarded_scratch import guarded_scratch

_POINTER, _INT = ctypes.c_void_p, ctypes.c_int
_TASK = ctypes.CFUNCTYPE(_INT, _POINTER, _INT, _POINTER)


class Library(Protocol):
    def __call__(
        self, *arguments: object, is_backwards: bool = False, seconds: float | None = None
    ) -> None: ...


def is_native(target: Target) -> bool:
    host = get_host_target()
    return target.platform == host.platform and host.features_all_of(target.processor_features)


def load_library(program: Program, target: Target) -> Library:
    return (NativeLibrary if is_native(target) else EmulatedLibrary)(program, target)


class NativeLibrary:
    """Its scratch memory is guarded too. The caller's process is the one that can be timed out."""

    def __init__(self, program: Program, target: Target) -> None:
        if program.user_context is None:
            inputs = [USER_CONTEXT, *program.inputs]
            program = replace(program, inputs=inputs, user_context=USER_CONTEXT)
        target = target.with_feature(TargetFeature.JIT).with_feature(TargetFeature.UserContext)
        with guarded_scratch():
            self._function = load_function(program, target, [], Buffer)
        self._set_parallel_loop = runtime_function("halide_set_custom_do_par_for")

    def __call__(
        self, *arguments: object, is_backwards: bool = False, seconds: float | None = None
    ) -> None:
        self._set_parallel_loop(_RUN_BACKWARDS if is_backwards else None)
        try:
            self._function(*arguments)
        finally:
            self._set_parallel_loop(None)


def _run_backwards(context: int, task: int, first: int, extent: int, closure: int) -> int:
    codes = (_TASK(task)(context, first + index, closure) for index in reversed(range(extent)))
    return next(filter(None, codes), 0)


_RUN_BACKWARDS = ctypes.CFUNCTYPE(_INT, _POINTER, _POINTER, _INT, _INT, _POINTER)(_run_backwards)
