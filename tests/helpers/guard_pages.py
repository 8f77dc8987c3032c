"""Arrays next to memory that cannot be touched, so that a stray access is a crash."""

import ctypes
import mmap

import numpy as np

_GUARD_BYTES = 16 * mmap.PAGESIZE
_libc = ctypes.CDLL(None, use_errno=True)
_libc.mprotect.argtypes = [ctypes.c_void_p, ctypes.c_size_t, ctypes.c_int]


def guarded_empty(shape, dtype, side="end"):
    """A dense array between two guards. Its "start" or its "end" touches one."""
    count = int(np.prod(shape, dtype=np.int64))
    size = count * np.dtype(dtype).itemsize
    room = max(1, -(-size // mmap.PAGESIZE)) * mmap.PAGESIZE
    memory = mmap.mmap(-1, room + 2 * _GUARD_BYTES)
    address = np.frombuffer(memory, np.uint8).ctypes.data
    for offset in (0, _GUARD_BYTES + room):
        if _libc.mprotect(address + offset, _GUARD_BYTES, 0):
            raise OSError(ctypes.get_errno(), "mprotect failed")
    start = _GUARD_BYTES + (room - size if side == "end" else 0)
    return np.ndarray(shape, dtype, memory, start)


def guarded(array, side="end"):
    """A copy of the array between two guards."""
    copy = guarded_empty(array.shape, array.dtype, side)
    copy[...] = array
    return copy
