"""Checks the names that users give, and makes up the rest from the user's program alone."""

from __future__ import annotations

import dis
import re
import sys
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from types import CodeType

from halogen_build.frontend.python_errors import WrongTypeError, WrongValueError

_counts: Counter[str] = Counter()


def checked_name(name: str | None, owner: str) -> str:
    """Any text will do that a C string can hold. `owner` is such as "a Func"."""
    if name is None:
        return ""
    if not isinstance(name, str):
        raise WrongTypeError(f"The name of {owner} must be a string, but it is {name!r}.")
    if not name.isprintable() and re.search("[\0\ud800-\udfff]", name):
        raise WrongValueError(f"{name!r} cannot name {owner}: it has a null, or is not Unicode.")
    return name


def words_of(names: str, maker: str) -> list[str]:
    if not isinstance(names, str) or ("," in names and re.search(r",\S", names)):
        raise WrongTypeError(
            f"hl.{maker} takes one string of names with spaces between them, not {names!r}.",
            f'Write it as a, b = hl.{maker}("a b").',
        )
    return names.split()


def next_number(series: str) -> int:
    """0, then 1, and so on, counted apart for each series."""
    _counts[series] += 1
    return _counts[series] - 1


def unique_name(stem: str) -> str:
    """The stem the first time that it is asked for, then stem$1, stem$2 and so on."""
    number = next_number(stem)
    return f"{stem}${number}" if number else stem


@contextmanager
def naming_scope() -> Iterator[None]:
    """Forgets on leaving the numbers given out inside.

    Around the whole run of a generator, it keeps names and random streams independent of the
    generators that ran earlier. What is made inside must not be mixed with what is made later.
    """
    before = _counts.copy()
    try:
        yield
    finally:
        _counts.clear()
        _counts.update(before)


def assigned_name() -> str | None:
    """The variable or attribute that will receive the result of the function that calls this."""
    frame = sys._getframe(2)
    instructions, offsets = _instructions(frame.f_code)
    start = bisect_right(offsets, frame.f_lasti)
    return _follow_to_store(instructions[start : start + 200])


@lru_cache(maxsize=64)
def _instructions(code: CodeType) -> tuple[list[dis.Instruction], list[int]]:
    instructions = list(dis.get_instructions(code))
    return instructions, [each.offset for each in instructions]


_STORES = ("STORE_FAST", "STORE_NAME", "STORE_GLOBAL", "STORE_DEREF")
_ROTATIONS = {"ROT_TWO": 2, "ROT_THREE": 3}


def _follow_to_store(instructions: Sequence[dis.Instruction]) -> str | None:
    """Follows the value on top of the stack, as in `a = self.a = value` or `a, b = value, c`."""
    depth = 0  # How many values lie above it.
    packed = 0  # The length of the tuple that it has just been put in.
    for instruction in instructions:
        name, operand = instruction.opname, instruction.argval
        if name in ("COPY", "DUP_TOP") and depth == 0:
            continue
        if packed:
            if name != "UNPACK_SEQUENCE":
                return None
            depth, packed = packed - 1 - depth, 0
        elif name == "BUILD_TUPLE" and depth < operand:
            packed = operand
        elif name == "SWAP":
            depth = {0: operand - 1, operand - 1: 0}.get(depth, depth)
        elif name in _ROTATIONS and depth < _ROTATIONS[name]:
            depth = (depth - 1) % _ROTATIONS[name]
        elif name == "STORE_FAST_STORE_FAST" and depth < 2:
            return str(operand[depth])
        elif name.startswith(_STORES) and depth == 0:
            return operand if isinstance(operand, str) else str(operand[0])
        elif name == "STORE_ATTR" and depth == 1:
            return str(operand)
        elif "JUMP" in name or (name in ("LOAD_ATTR", "LOAD_METHOD") and depth == 0):
            return None
        elif name not in ("NOP", "EXTENDED_ARG"):
            depth += dis.stack_effect(instruction.opcode, instruction.arg)
            # Any other instruction leaves its result on top, so at depth 0 it has used the value.
            if depth < (0 if name.startswith("STORE_") else 1):
                return None
    return None
