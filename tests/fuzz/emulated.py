"""Runs a case's static library for an Arm target under QEMU."""

import ctypes
import struct
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import halogen_build as hl
from halogen_build.frontend.buffer_memory import offset_range
from halogen_build.toolchain.installed import installed_path
from tests.toolchain.harness import PLATFORMS

EMULATED_TARGETS = ("arm-64-linux", "arm-32-linux")


class Emulated:
    """Bounds queries are answered by the same pipeline, compiled for this machine."""

    def __init__(self, pipeline, inputs, target):
        self._platform = PLATFORMS[target]
        self.query = pipeline.compile_to_callable(inputs, hl.get_host_target())
        self._folder = tempfile.TemporaryDirectory()
        self._program = Path(self._folder.name, "pipeline")
        pipeline.compile_to_static_library(
            str(self._program), inputs, "pipeline", hl.Target(target)
        )
        self._is_linked = False

    def __call__(self, *arguments):
        buffers = [each for each in arguments if isinstance(each, hl.Buffer)]
        if not self._is_linked:
            include = installed_path("_runtime", "include")
            sources = Path(__file__).with_suffix(".c"), f"{self._program}.a"
            self._platform.link(self._program, "-I", include, *sources)
            self._is_linked = True
        request = _words(len(arguments)) + b"".join(map(_encoded, arguments))
        command = [*self._platform.emulator, self._program]
        result = subprocess.run(command, input=request, capture_output=True)
        if result.returncode < 0:
            raise RuntimeError(f"The emulator ended with signal {-result.returncode}.")
        if result.returncode:
            error = hl.HalideError(result.stderr.decode())
            error.code = -result.returncode
            raise error
        reply = result.stdout
        for start, size, _ in map(_memory_of, buffers):
            ctypes.memmove(start, reply, size)
            reply = reply[size:]


def _words(*numbers):
    return struct.pack(f"<{len(numbers)}i", *numbers)


def _memory_of(buffer):
    """Its first address, its size, and how far into it the element at the mins is."""
    array, offsets = np.asarray(buffer), offset_range(buffer.spans)
    origin = -offsets.start * array.itemsize
    return array.ctypes.data - origin, len(offsets) * array.itemsize, origin


def _encoded(argument):
    if not isinstance(argument, hl.Buffer):
        return _words(-1, argument)
    start, size, origin = _memory_of(argument)
    ends_at_guard = start % 4096 > 256  # As it does here.
    shape = [number for span in argument.spans for number in span]
    head = len(argument.spans), argument.element.kind, argument.element.bits
    return _words(*head, *shape, size, ends_at_guard, origin) + ctypes.string_at(start, size)
