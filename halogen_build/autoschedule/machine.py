"""The machine that a schedule is for. Costs are in cycles of one core, and only rank schedules."""

from __future__ import annotations

import math
from collections.abc import Collection
from dataclasses import dataclass

from halogen_build.support.target import Target, TargetArch, TargetFeature

MOST_CHANNELS = 4
CYCLES_FOR_A_TASK = 1000  # To claim it, and for the prefetcher to find its rows.
CYCLES_TO_WAKE_THREADS = 8000
CYCLES_TO_LAUNCH = 400_000  # A GPU's pause between kernels, in the same units as its work.
SHARED_BYTES = 40 << 10
_VECTOR_CYCLES = 0.4
# The bytes that each level of memory holds for one core, and the cycles to move one.
_LEVELS = (
    (24 << 10, 0.012),
    (256 << 10, 0.03),
    (600 << 10, 0.042),
    (16 << 20, 0.1),
    (math.inf, 0.25),
)


@dataclass(frozen=True)
class Machine:
    vector_bytes: int
    registers: int
    parallelism: int
    is_gpu: bool
    may_regroup_floats: bool

    @staticmethod
    def of(target: Target, parallelism: int, is_gpu: bool) -> Machine:
        has_many = target.vector_bytes == 64 or (target.arch, target.bits) == (TargetArch.ARM, 64)
        is_strict = target.has_feature(TargetFeature.StrictFloat)
        vector_bytes = 64 if is_gpu else target.vector_bytes
        return Machine(vector_bytes, 32 if has_many else 16, parallelism, is_gpu, not is_strict)

    def lanes(self, sizes: Collection[int]) -> int:
        """Enough for the widest values to fill a register, and the narrowest a small one."""
        lanes = self.vector_bytes // max(sizes)
        return max(lanes, min(16 // min(sizes), 4 * lanes))

    def arithmetic(self, work: float) -> float:
        return _VECTOR_CYCLES * work / self.vector_bytes

    def load(self, size: int, stride: float | None) -> float:
        """For each lane. With no stride it is a gather."""
        if stride is None:
            return 0.3 if self.is_gpu else 0.8
        if stride == 0:
            return 0.01
        return self.arithmetic(size) * (2 if stride == 1 else 3 + 2 * min(stride, 8))

    def traffic(self, working_set: float) -> float:
        """For each byte that is written and read again, with so many in use between."""
        return 2 * next(cycles for size, cycles in _LEVELS if working_set <= size)

    def time(self, cycles: float, tasks: int) -> tuple[float, bool]:
        """The time for work that can be divided into tasks, and whether threads shorten it."""
        if self.is_gpu:
            return cycles + CYCLES_TO_LAUNCH, True
        # The last task of each thread ends at a different time.
        share = min(1 / self.parallelism + 0.5 / tasks, 1) if tasks > 1 else 1
        share = max(share, 1 / tasks)
        threaded = (cycles + tasks * CYCLES_FOR_A_TASK) * share + CYCLES_TO_WAKE_THREADS
        return min(cycles, threaded), threaded < cycles


def power_of_two_within(number: float) -> int:
    return 1 << max(int(number), 1).bit_length() - 1
