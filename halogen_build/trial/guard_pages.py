"""Arrays next to memory that cannot be touched, so that a stray access is a crash."""

from __future__ import annotations

import ctypes
import math
import mmap
from collections.abc import Sequence
from functools import cache

import numpy as np
from numpy.typing import DTypeLike

from halogen_build.frontend.buffer_memory import Array, address_of

_GUARD_BYTES = 16 * mmap.PAGESIZE


@cache
def _libc() -> ctypes.CDLL:
    return ctypes.CDLL(None, use_errno=True)


def guarded_empty(shape: Sequence[int], dtype: DTypeLike, side: str = "end") -> Array:
    """A dense array between two guards. Its "start" or its "end" touches one."""
    size = math.prod(map(int, shape)) * np.dtype(dtype).itemsize
    room = max(1, -(-size // mmap.PAGESIZE)) * mmap.PAGESIZE
    memory = mmap.mmap(-1, room + 2 * _GUARD_BYTES, mmap.MAP_PRIVATE)
    protect = _libc().mprotect
    for offset in (0, _GUARD_BYTES + room):
        if protect(ctypes.c_void_p(address_of(memory) + offset), ctypes.c_size_t(_GUARD_BYTES), 0):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    start = _GUARD_BYTES + (room - size if side == "end" else 0)
    return np.ndarray(shape, dtype, memory, start)


def guarded(array: Array, side: str = "end") -> Array:
    """A copy of the array between two guards."""
    copy = guarded_empty(array.shape, array.dtype, side)
    copy[...] = array
    return copy
