"""The choices that a schedule makes and that statements carry."""

from __future__ import annotations

from enum import Enum

from halogen_build.support.numbered_enum import NumberedEnum


class LoopStyle(Enum):
    SERIAL = "for"
    PARALLEL = "parallel"
    VECTORIZED = "vectorized"
    UNROLLED = "unrolled"
    GPU_BLOCK = "gpu_block"
    GPU_THREAD = "gpu_thread"
    GPU_LANE = "gpu_lane"

    @property
    def uses_threads(self) -> bool:
        return self is LoopStyle.PARALLEL or self.is_on_gpu

    @property
    def is_on_gpu(self) -> bool:
        return self in (LoopStyle.GPU_BLOCK, LoopStyle.GPU_THREAD, LoopStyle.GPU_LANE)


class Partition(NumberedEnum):
    Auto = 0
    Never = 1
    Always = 2


class MemoryType(NumberedEnum):
    Auto = 0
    Heap = 1
    Stack = 2
    Register = 3
    GPUShared = 4
    GPUTexture = 5
    LockedCache = 6
    VTCM = 7
