"""Evaluates the scalar values of lowered code, for all iterations of the loops around at once.

Each open loop is one axis of NumPy's arrays, so a value takes room only for the loops that it
depends on. What depends on memory or on a call is not known, and is None.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np

from halogen_build.interpret.arithmetic import Array, cast, dtype_of, operation
from halogen_build.ir.node import READS_MEMORY, Node, Symbol
from halogen_build.ir.ops import STRICT_MATH, Op
from halogen_build.ir.types import F64, HANDLE
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.term import Term

_LARGEST_ARRAY = 1 << 23
_BIT_COUNTS = (Op.POPCOUNT, Op.LEADING_ZEROS, Op.TRAILING_ZEROS)


def can_combine(arrays: Sequence[Array]) -> bool:
    if math.prod(each.size for each in arrays) <= _LARGEST_ARRAY:
        return True
    return math.prod(np.broadcast_shapes(*{each.shape for each in arrays})) <= _LARGEST_ARRAY


class Values:
    def __init__(self) -> None:
        self._symbols: dict[Symbol, Array | None] = {}
        self._known: dict[Node, Array | None] = {}
        # For each open scope, the bits of the symbols that it binds and the values that use them.
        self._bound = [0]
        self._users: list[list[Node]] = [[]]

    def bind(self, symbol: Symbol, value: Array | None) -> None:
        if self._bound[-1] & symbol.bit:
            self._known = {n: v for n, v in self._known.items() if not n.depends & symbol.bit}
        self._symbols[symbol] = value
        self._bound[-1] |= symbol.bit

    def bind_number(self, symbol: Symbol, number: float) -> None:
        self.bind(symbol, np.array([number]).astype(dtype_of(symbol.type)))

    @contextmanager
    def scope(self) -> Iterator[None]:
        self._bound.append(0)
        self._users.append([])
        yield
        bits = self._bound.pop()
        self._symbols = {s: value for s, value in self._symbols.items() if not s.bit & bits}
        for node in self._users.pop():
            self._known.pop(node, None)

    def number(self, node: Node) -> int | float | None:
        """A value that depends on no loop."""
        value = self(node)
        return None if value is None or value.size > 1 else value.item()

    def __call__(self, root: Node) -> Array | None:
        if root.depends & READS_MEMORY:
            return None
        for node in postorder((root,), self._known.__contains__):
            self._known[node] = self._compute(node)
            depth = len(self._bound) - 1
            while depth and not node.depends & self._bound[depth]:
                depth -= 1
            self._users[depth].append(node)
        return self._known[root]

    def _compute(self, node: Node) -> Array | None:
        op, type = node.op, node.type
        if type.lanes > 1 or type is HANDLE or op in (Op.UNDEF, *_BIT_COUNTS):
            return None
        if op is Op.SYMBOL:
            return self._symbols.get(node.payload)
        if op is Op.CONST:
            fits = type.is_float or type.min <= node.payload <= type.max
            return np.array([node.payload], dtype_of(type)) if fits else None
        args = [value for arg in node.args if (value := self._known[arg]) is not None]
        if len(args) < len(node.args) or not can_combine(args):
            return None
        result: Array
        if op is Op.SUM:
            scales, constant = node.payload
            result = sum((a * k for a, k in zip(args, scales, strict=True)), np.array([constant]))
        elif op is Op.FMA:
            result = cast(type, cast(F64, args[0]) * args[1] + args[2])
        else:
            name = node.payload.removeprefix(STRICT_MATH) if op is Op.MATH else None
            term = Term(op, type, (Term(Op.UNDEF, node.args[0].type),), name)
            with np.errstate(all="ignore"):
                result = operation(term)(*args)
        return result
