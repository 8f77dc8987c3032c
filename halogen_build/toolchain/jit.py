"""Loads compiled pipelines into this process, as Python functions.

The object file comes from the cache, as a library's does. runtime/python/jit.c turns Python objects
into its arguments, so a call runs no Python code.
"""

from __future__ import annotations

import ctypes
import itertools
import os
import weakref
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, TypeAlias

from llvmlite import binding

from halogen_build.analysis.calls import reachable_functions
from halogen_build.pipeline.linkage import extern_symbol
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError, InternalError
from halogen_build.support.target import Target, TargetFeature, get_host_target
from halogen_build.support.target_features import CUDA_PLATFORMS
from halogen_build.toolchain.compile import Compilation, program_key
from halogen_build.toolchain.installed import read_installed, runtime_member
from halogen_build.toolchain.kinds import OutputFileType
from halogen_build.toolchain.llvm_lock import llvm_lock

NativeFunction: TypeAlias = Callable[..., None]

# A Func may be named like a C function, so every pipeline gets this name, in a library of its own.
_SYMBOL = "halogen_jit_pipeline"
_RUNTIME_LIBRARY = "runtime"

# By name, ctypes functions that the pipelines loaded from now on call in place of the runtime's.
stand_ins: dict[str, Any] = {}


class _Binding(ctypes.Structure):
    """halogen_binding, in halogen_python_call.h."""

    _fields_ = (
        ("run", ctypes.c_void_p),
        ("metadata", ctypes.c_void_p),
        ("argument_error", ctypes.py_object),
        ("layout_error", ctypes.py_object),
        ("run_error", ctypes.py_object),
        ("buffer_class", ctypes.py_object),
        ("bound", ctypes.py_object),
    )


class _Linker:
    """The process's one copy of the runtime, and the pipelines that are linked against it."""

    def __init__(self) -> None:
        binding.initialize_native_target()
        binding.initialize_native_asmprinter()
        host = get_host_target()
        has_cuda = host.platform in CUDA_PLATFORMS
        runtime = runtime_member(host.with_feature(TargetFeature.CUDA) if has_cuda else host)
        self._runtime_symbols = [name.removeprefix("_") for name in runtime.symbols]
        # The other linker maps each section apart, and aborts if two land 2 GB from each other.
        self._jit = binding.create_lljit_compiler(use_jit_link=True)
        self._numbers = itertools.count()
        objects = [runtime.data, read_installed("_runtime", f"{host.platform}-python.o")]
        exported = ["halogen_jit_function", "halogen_jit_message", "halide_set_custom_do_par_for"]
        exported += [name for name in self._runtime_symbols if "_profile" in name]
        exported += ["halide_get_num_threads", "halide_set_num_threads"]
        if has_cuda:
            exported += [name for name in runtime.symbols if "_device" in name or "_copy" in name]
        self.runtime = self._link(_RUNTIME_LIBRARY, objects, exported)
        self.take_message = ctypes.PYFUNCTYPE(ctypes.py_object)(self.runtime["halogen_jit_message"])
        # The runtime's threads and fork handlers outlive Python, so it must never be unloaded.
        ctypes.pythonapi.Py_IncRef(ctypes.py_object(self))
        signature = ctypes.PYFUNCTYPE(ctypes.py_object, ctypes.py_object)
        self.make_function = signature(self.runtime["halogen_jit_function"])
        # By fingerprint. An entry, and its machine code, last as long as a function uses them.
        self.loaded: weakref.WeakValueDictionary[str, Any] = weakref.WeakValueDictionary()

    def _link(self, name: str, objects: Sequence[bytes], symbols: Sequence[str]) -> Any:
        builder = binding.JITLibraryBuilder()
        for image in objects:
            builder.add_object_img(image)
        if name != _RUNTIME_LIBRARY:
            for symbol, function in stand_ins.items():
                builder.import_symbol(symbol, ctypes.cast(function, ctypes.c_void_p).value)
            builder.add_jit_library(_RUNTIME_LIBRARY)
        builder.add_current_process()
        for symbol in symbols:
            builder.export_symbol(symbol)
        try:
            return builder.link(self._jit, name)
        except RuntimeError as error:
            raise InternalError(f"The JIT could not link its code: {error}") from None

    def load(self, program: Program, target: Target) -> Any:
        self._check_externs(program, target)
        return self.link_pipeline(compile_for_loading(program, target))

    def link_pipeline(self, image: bytes) -> Any:
        symbols = [f"{_SYMBOL}_argv", f"{_SYMBOL}_metadata"]
        return self._link(f"pipeline {next(self._numbers)}", [image], symbols)

    def _check_externs(self, program: Program, target: Target) -> None:
        for function in reachable_functions(program.outputs):
            extern = function.extern
            if extern is None or extern.symbol in self._runtime_symbols:
                continue
            symbol = extern_symbol(function, target)
            if os.name == "posix" and not hasattr(ctypes.CDLL(None), symbol):
                missing = "C function of that name" if symbol == extern.symbol else symbol
                raise HalideError(
                    f"{function.name} is computed by {extern.symbol}, "
                    f"but this process has no {missing}.",
                    extern.location,
                    "Load its library first, with ctypes.CDLL(path, mode=ctypes.RTLD_GLOBAL).",
                )


_linker = cache(_Linker)


def runtime_function(name: str, result: type[Any] = ctypes.c_void_p) -> Callable[..., int]:
    """One of the runtime's device functions or hooks. Its arguments must be ctypes values."""
    with llvm_lock:
        linker = _linker()
    linker.take_message()  # The first call makes the runtime keep its messages for Python.
    return ctypes.CFUNCTYPE(result)(linker.runtime[name])


def take_runtime_message() -> str:
    """What the runtime last reported on this thread, outside any pipeline."""
    return str(_linker().take_message())


def compile_for_loading(program: Program, target: Target) -> bytes:
    kind = OutputFileType.object
    return Compilation.of_program(program, target, [kind], _SYMBOL).finish()[kind]


def load_compiled(image: bytes, buffer_class: type) -> NativeFunction:
    """As load_function, for what another process has compiled. Nothing is bound."""
    with llvm_lock:
        linker = _linker()
    return _function_of(linker.link_pipeline(image), [], buffer_class)


def load_function(
    program: Program, target: Target, bound: Sequence[Parameter], buffer_class: type
) -> NativeFunction:
    """The program's inputs are a user context, the `bound` Parameters, and then any others.

    The function takes those others, and then the outputs.
    """
    with llvm_lock:
        linker = _linker()
    key = program_key(program, target)
    code = linker.loaded.get(key)
    if code is None:
        code = linker.loaded[key] = linker.load(program, target)
    return _function_of(code, bound, buffer_class)


def _function_of(code: Any, bound: Sequence[Parameter], buffer_class: type) -> NativeFunction:
    metadata = ctypes.CFUNCTYPE(ctypes.c_void_p)(code[f"{_SYMBOL}_metadata"])()
    errors = [HalideError] * 3
    fields = _Binding(code[f"{_SYMBOL}_argv"], metadata, *errors, buffer_class, tuple(bound))
    function: NativeFunction = _linker().make_function((ctypes.addressof(fields), fields, code))
    return function
