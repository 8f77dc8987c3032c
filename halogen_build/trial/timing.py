"""Times calls side by side, and the copy that moves as much memory as each does."""

from __future__ import annotations

import ctypes
import statistics
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import NamedTuple

import numpy

from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.func import Func
from halogen_build.frontend.image_param import ImageParam
from halogen_build.frontend.type import UInt
from halogen_build.frontend.var import Var
from halogen_build.support.target import get_host_target
from halogen_build.toolchain.jit import NativeFunction, runtime_function

Call = Callable[[], None]

ROUNDS = 7
_SHORTEST_BATCH = 20e-6  # Seconds. Reading the clock would be much of anything shorter.
_COPY_TASK_BYTES = 1 << 16


class Timing(NamedTuple):
    """In seconds for one call. Half of the measurements lie between the quartiles."""

    quickest: float
    lower_quartile: float
    median: float
    upper_quartile: float
    measurements: int

    @property
    def spread(self) -> float:
        """Half the distance between the quartiles, as a part of the median."""
        return (self.upper_quartile - self.lower_quartile) / 2 / self.median


class Entrant(NamedTuple):
    call: Call
    threads: int
    seconds: float  # To spend on it in all.


def time_calls(call: Call, seconds: float, fewest: int) -> list[float]:
    """The seconds of each call, or for quick calls the mean of each batch."""
    times: list[float] = []
    batch, end = 1, time.perf_counter() + seconds
    while len(times) < fewest or time.perf_counter() < end:
        start = time.perf_counter()
        for _ in range(batch):
            call()
        taken = time.perf_counter() - start
        if taken < _SHORTEST_BATCH:
            batch *= 2
        else:
            times.append(taken / batch)
    return times


def time_in_turns(entrants: Sequence[Entrant], on_round: Callable[[int], None]) -> list[Timing]:
    """Each has a turn in every round, so a machine that changes speed affects all alike."""
    times: list[list[float]] = [[] for _ in entrants]
    for number in range(1, ROUNDS + 1):
        on_round(number)
        for (call, threads, seconds), measured in zip(entrants, times, strict=True):
            set_thread_count(threads)
            turn = time_calls(call, seconds / ROUNDS, fewest=1)
            measured += turn[1:] or turn  # The first finds the caches full of another's data.
    return list(map(_timing, times))


def _timing(times: list[float]) -> Timing:
    lower, median, upper = statistics.quantiles(times, method="inclusive")
    return Timing(min(times), lower, median, upper, len(times))


def thread_count() -> int:
    return runtime_function("halide_get_num_threads", ctypes.c_int)()


def set_thread_count(threads: int) -> None:
    runtime_function("halide_set_num_threads", ctypes.c_int)(ctypes.c_int(threads))


def copy_moving(total_bytes: int) -> Call:
    """A parallel copy that reads half of so many bytes, and writes the other half."""
    rows = max(round(total_bytes / 2 / _COPY_TASK_BYTES), 1)
    source, copy = (Buffer(UInt(8), [total_bytes // 2 // rows, rows]) for _ in range(2))
    numpy.asarray(source).fill(1)  # Pages that have never been written would all be one page.
    return partial(_copier(), source, copy)


@cache
def _copier() -> NativeFunction:
    x, y, source, copy = Var("x"), Var("y"), ImageParam(UInt(8), 2, "source"), Func("copy")
    copy[x, y] = source[x, y]
    copy.vectorize(x, 64).parallel(y)
    return copy.compile_to_callable([source], get_host_target())
