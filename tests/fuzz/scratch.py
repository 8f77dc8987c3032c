"""Stands in for the runtime's scratch memory, with blocks that are guarded and full of junk."""

import contextlib
import ctypes
from collections import defaultdict
from unittest import mock

from llvmlite import binding

from tests.helpers.guard_pages import guarded_empty

# As halogen_abi.h promises: the alignment of a block, and how much may be read on each side.
_ALIGNMENT = 128
_MARGIN = 256
_JUNK = 0xA5
_JUNK_MARGIN = bytes([_JUNK]) * _MARGIN

overruns = []  # The names of the Funcs whose margins were written to.
_in_use = {}
_spare = defaultdict(list)


@ctypes.CFUNCTYPE(
    ctypes.c_int, ctypes.c_void_p, ctypes.c_int64, ctypes.c_char_p, ctypes.POINTER(ctypes.c_void_p)
)
def _acquire(frame, size, name, block):
    room = -(-size // _ALIGNMENT) * _ALIGNMENT + 2 * _MARGIN
    try:
        memory, start = _spare[room].pop()
    except IndexError:
        memory = guarded_empty([room], "uint8", "end" if len(_spare) % 2 else "start")
        start = memory.ctypes.data
    ctypes.memset(start, _JUNK, room)
    block[0] = start + _MARGIN
    _in_use[start + _MARGIN] = memory, size, name
    return 0


@ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_void_p)
def _release(frame, block):
    if block:
        memory, size, name = _in_use.pop(block)
        if any(
            ctypes.string_at(at, _MARGIN) != _JUNK_MARGIN for at in (block - _MARGIN, block + size)
        ):
            overruns.append(name.decode())
        _spare[len(memory)].append((memory, block - _MARGIN))


class _Builder(binding.JITLibraryBuilder):
    def add_jit_library(self, name):
        """Only a pipeline is linked against another library, the runtime."""
        for symbol, function in (("halogen_acquire", _acquire), ("halogen_release", _release)):
            self.import_symbol(symbol, ctypes.cast(function, ctypes.c_void_p).value)
        return super().add_jit_library(name)


@contextlib.contextmanager
def guarded_scratch():
    """Applies to the pipelines that are compiled inside it."""
    with mock.patch.object(binding, "JITLibraryBuilder", _Builder):
        yield
