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
def simulator_folder():
    """A folder that holds the simulator under the driver's names."""
    text = b"".join(path.read_bytes() for path in sorted(SOURCES.iterdir()))
    folder = BUILDS / hashlib.sha256(text).hexdigest()[:16]
    if not (folder / "libcuda.so.1").exists():
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder) as scratch:
            flags = "-std=c++17 -O2 -Wall -Werror -shared -fPIC -fvisibility=hidden"
            built = Path(scratch, "libcuda.so.1")
            command = [*flags.split(), "-Wl,-soname,libcuda.so.1", SOURCES / "driver.cpp"]
            subprocess.run([require_tool("g++"), *command, "-o", built], check=True)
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


def watched(function, allows_unwritten_reads=False):
    """The function, run on memory that is full of junk. The simulator's faults are raised."""
    driver()
    if IS_REAL:
        return function

    def call(*arguments):
        driver().simulator_forget_contents()
        driver().simulator_allow_unwritten_reads(allows_unwritten_reads)
        try:
            return function(*arguments)
        finally:
            driver().simulator_allow_unwritten_reads(False)
            fault = take_fault()
            assert not fault, fault

    return call
