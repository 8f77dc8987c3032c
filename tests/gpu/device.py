"""The GPU that tests run on: the simulator, or with REAL_GPU=1 the machine's own."""

import ctypes
import hashlib
import os
import subprocess
import tempfile
from functools import cache
from pathlib import Path

import pytest

from tests.helpers.tools import require_tool

SOURCES = Path(__file__).with_name("simulator")
BUILDS = Path(__file__).parents[2] / "build" / "simulator"
IS_REAL = os.environ.get("REAL_GPU") == "1"

simulated_only = pytest.mark.skipif(IS_REAL, reason="it needs the simulator's checks")


@cache
def simulator_folder(compiler="g++", options="-O2"):
    """A folder that holds the simulator under the driver's names."""
    text = b"".join(path.read_bytes() for path in sorted(SOURCES.iterdir()))
    folder = BUILDS / hashlib.sha256(text + f"{compiler} {options}".encode()).hexdigest()[:16]
    if not (folder / "libcuda.so.1").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            flags = f"-std=c++17 {options} -Wall -Werror -shared -fPIC -fvisibility=hidden"
            built = Path(scratch, "libcuda.so.1")
            command = [*flags.split(), "-Wl,-soname,libcuda.so.1", SOURCES / "driver.cpp"]
            subprocess.run([require_tool(compiler), *command, "-o", built], check=True)
            Path(scratch, "libcuda.so").symlink_to("libcuda.so.1")  # The name that Halide opens.
            for name in ("libcuda.so", "libcuda.so.1"):
                os.replace(Path(scratch, name), folder / name)
    return folder


def environment(**variables):
    """For a program that is to find the GPU."""
    path = {} if IS_REAL else {"LD_LIBRARY_PATH": str(simulator_folder())}
    return os.environ | path | variables


@cache
def driver():
    """Loads the driver into this process, where the JIT then finds it by name."""
    return ctypes.CDLL("libcuda.so.1" if IS_REAL else str(simulator_folder() / "libcuda.so.1"))


def count(name):
    """The calls of a driver function so far, or one of the totals in simulator/driver.cpp."""
    total = ctypes.c_int64()
    driver().simulator_count(name.encode(), ctypes.byref(total))
    return total.value


def take_fault():
    """What the simulator last found wrong, or nothing. The device then works again."""
    if IS_REAL:
        return ""
    message = ctypes.create_string_buffer(1000)
    driver().simulator_take_fault(message, len(message))
    return message.value.decode()


class TooLongError(Exception):
    """The kernels would take too long to simulate."""


def watched(function, allows_unwritten_reads=False, most_instructions=-1):
    """The function, run on memory that is full of junk. The simulator's faults are raised."""
    simulator = driver()
    if IS_REAL:
        return function

    def configure(allows_unwritten_reads, most_instructions):
        simulator.simulator_allow_unwritten_reads(allows_unwritten_reads)
        simulator.simulator_limit_instructions(ctypes.c_int64(most_instructions))

    def call(*arguments):
        simulator.simulator_forget_contents()
        configure(allows_unwritten_reads, most_instructions)
        try:
            return function(*arguments)
        finally:
            configure(False, -1)
            if (fault := take_fault()).startswith("too long"):
                raise TooLongError
            assert not fault, fault

    return call
