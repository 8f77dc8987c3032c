"""Links a pipeline's static library for another Linux machine, and calls it under QEMU."""

from __future__ import annotations

import ctypes
import mmap
import os
import shutil
import struct
import subprocess
import tempfile
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.buffer_memory import offset_range
from halogen_build.interpret.arithmetic import dtype_of, to_stored
from halogen_build.ir.types import Type
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target, TargetFeature
from halogen_build.toolchain.files import write_files
from halogen_build.toolchain.installed import installed_path
from halogen_build.toolchain.kinds import OutputFileType
from halogen_build.toolchain.outputs import Variant, library_files
from halogen_build.toolchain.workers import WorkerDiedError
from halogen_build.trial.isolation import TimeLimitError


class Tools(NamedTuple):
    compiler: str
    emulator: str


TOOLS = {
    "x86-64-linux": Tools("x86_64-linux-gnu-gcc", "qemu-x86_64"),
    "arm-64-linux": Tools("aarch64-linux-gnu-gcc", "qemu-aarch64"),
    "arm-32-linux": Tools("arm-linux-gnueabihf-gcc", "qemu-arm"),
}


class CannotRunError(HalideError):
    """This machine lacks something that it needs to run the code."""


class RefusedError(HalideError):
    """The pipeline returned an error. As the JIT's errors do, this has its code."""

    code = 0


def require_tools(target: Target) -> Tools:
    if target.platform not in TOOLS:
        raise CannotRunError(f"QEMU runs only Linux programs, and this is for {target.os.value}.")
    tools = TOOLS[target.platform]
    if missing := [name for name in tools if not shutil.which(name)]:
        verb = "are" if missing[1:] else "is"
        raise CannotRunError(f"{' and '.join(missing)} {verb} not installed.")
    return tools


class EmulatedLibrary:
    """It is called as a Callable is, with numbers and Buffers. It answers no bounds queries."""

    def __init__(self, program: Program, target: Target) -> None:
        compiler, self._emulator = require_tools(target)
        self._program = program
        target = target.without_feature(TargetFeature.NoRuntime)
        target = target.without_feature(TargetFeature.CPlusPlusMangling)
        with tempfile.TemporaryDirectory() as folder:
            library, executable = (os.path.join(folder, name) for name in ("pipeline.a", "caller"))
            variant = Variant(replace(program, name="pipeline"), target)
            write_files(library_files([variant], {OutputFileType.static_library: library}).contents)
            sources = os.path.join(os.path.dirname(__file__), "emulated_caller.c"), library
            options = "-I", installed_path("_runtime", "include"), "-static", "-pthread", "-lm"
            linked = subprocess.run(
                [compiler, *sources, *options, "-s", "-o", executable], capture_output=True
            )
            if linked.returncode:
                message = linked.stderr.decode(errors="replace").strip()
                raise CannotRunError(f"{compiler} could not link a program: {message}")
            with open(executable, "rb") as file:
                self._executable = file.read()

    def __call__(
        self, *arguments: object, is_backwards: bool = False, seconds: float | None = None
    ) -> None:
        """`is_backwards` runs the tasks of each parallel loop on one thread, from the last."""
        arguments = (0, *arguments) if self._program.user_context else arguments
        request = _words(is_backwards, len(arguments))
        for parameter, argument in zip(self._program.arguments, arguments, strict=True):
            request += _encoded(parameter.type, argument)
        reply = self._run(request, seconds)
        (code,), data = struct.unpack_from("<i", reply.stdout), reply.stdout[4:]
        if code:
            message = reply.stderr.decode(errors="replace").strip()
            error = RefusedError(message.replace("pipeline", self._program.name, 1))
            error.code = code
            raise error
        for start, size, _ in (_memory_of(each) for each in arguments if isinstance(each, Buffer)):
            ctypes.memmove(start, data, size)
            data = data[size:]

    def _run(self, request: bytes, seconds: float | None) -> subprocess.CompletedProcess[bytes]:
        # In a folder of its own, since QEMU writes a core file where it crashes.
        with tempfile.TemporaryDirectory() as folder:
            path = os.path.join(folder, "caller")
            write_files({path: self._executable})
            os.chmod(path, 0o700)
            command = self._emulator, "-cpu", "max", path
            try:
                reply = subprocess.run(
                    command, input=request, capture_output=True, cwd=folder, timeout=seconds
                )
            except subprocess.TimeoutExpired:
                raise TimeLimitError.after(seconds) from None
        if reply.returncode < 0:
            raise WorkerDiedError.of(reply.returncode)
        if reply.returncode:
            message = reply.stderr.decode(errors="replace").strip()
            raise CannotRunError(f"{self._emulator} could not run the program. {message}".strip())
        return reply


def _words(*numbers: int) -> bytes:
    return struct.pack(f"<{len(numbers)}i", *numbers)


def _memory_of(buffer: Buffer) -> tuple[int, int, int]:
    """Its first address, its size, and how far into it the element at the mins is."""
    array, offsets = np.asarray(buffer), offset_range(buffer.spans)
    origin = -offsets.start * array.itemsize
    return array.ctypes.data - origin, len(offsets) * array.itemsize, origin


def _encoded(type: Type, argument: object) -> bytes:
    if not isinstance(argument, Buffer):
        value = to_stored(type, np.array([argument or 0], dtype_of(type)))
        return _words(-1) + value.tobytes().ljust(8, b"\0")
    start, size, origin = _memory_of(argument)
    ends_at_guard = (start + size) % mmap.PAGESIZE == 0  # As it does here.
    shape = [number for span in argument.spans for number in span]
    head = len(argument.spans), type.kind, type.bits
    return _words(*head, *shape, size, ends_at_guard, origin) + ctypes.string_at(start, size)
