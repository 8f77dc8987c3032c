"""Stands in for the runtime's scratch memory, with blocks that are guarded and full of junk."""

from __future__ import annotations

import ctypes
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from halogen_build.frontend.buffer_memory import Array
from halogen_build.toolchain import jit
from halogen_build.trial.guard_pages import guarded_empty

OUT_OF_MEMORY = -11  # The error code for a block that is too large to fill.

# As halogen_abi.h promises: the alignment of a block, and how much may be read on each side.
_ALIGNMENT = 128
_MARGIN = 256
_JUNK = 0xA5
_JUNK_MARGIN = bytes([_JUNK]) * _MARGIN
_MOST_BYTES = 1 << 28

overruns: list[str] = []  # The names of the Funcs whose margins were written to.
_in_use: dict[int, tuple[Array, int, bytes]] = {}
_spare: dict[int, list[tuple[Array, int]]] = defaultdict(list)


def _acquire(frame: int, size: int, name: bytes, block: Any) -> int:
    if not 0 <= size <= _MOST_BYTES:
        block[0] = None
        return OUT_OF_MEMORY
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


def _release(frame: int, block: int | None) -> None:
    if block:
        memory, size, name = _in_use.pop(block)
        if any(
            ctypes.string_at(at, _MARGIN) != _JUNK_MARGIN for at in (block - _MARGIN, block + size)
        ):
            overruns.append(name.decode())
        _spare[len(memory)].append((memory, block - _MARGIN))


_POINTER = ctypes.c_void_p
_STAND_INS = {
    "halogen_acquire": ctypes.CFUNCTYPE(
        ctypes.c_int, _POINTER, ctypes.c_int64, ctypes.c_char_p, ctypes.POINTER(_POINTER)
    )(_acquire),
    "halogen_release": ctypes.CFUNCTYPE(None, _POINTER, _POINTER)(_release),
}


@contextmanager
def guarded_scratch() -> Iterator[None]:
    """Applies to the pipelines that the JIT loads inside it."""
    jit.stand_ins.update(_STAND_INS)
    try:
        yield
    finally:
        jit.stand_ins.clear()
