"""Constant bounds of floats, which spare casts and math functions some tests for special cases.

Rounding never swaps two values, so the same operations on the ends give ends that hold.
"""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple

from halogen_build.algebra.constants import fold, round_to
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op

_DEEPEST = 6
_TO_WHOLE = (Op.FLOOR, Op.CEIL, Op.ROUND, Op.TRUNC)
_KNOWN = {
    Op.ADD,
    Op.SUB,
    Op.MUL,
    Op.FMA,
    Op.ABS,
    Op.MIN,
    Op.MAX,
    Op.SELECT,
    Op.BROADCAST,
    *_TO_WHOLE,
}


class FloatRange(NamedTuple):
    low: float
    high: float
    may_be_nan: bool

    @property
    def is_finite(self) -> bool:
        return not self.may_be_nan and math.isfinite(self.high - self.low)


_ANYTHING = FloatRange(-math.inf, math.inf, True)


def float_range(node: Node, depth: int = _DEEPEST) -> FloatRange:
    op, type = node.op, node.type.element
    if node.type.bits < 32:
        return _ANYTHING
    if node.constant is not None:
        return (
            _ANYTHING
            if math.isnan(node.constant)
            else FloatRange(node.constant, node.constant, False)
        )
    if op is Op.CAST and node.args[0].type.is_integer:
        return FloatRange(
            round_to(type, node.args[0].low), round_to(type, node.args[0].high), False
        )
    if depth == 0 or op not in _KNOWN:
        return _ANYTHING
    args = [float_range(arg, depth - 1) for arg in node.args[op is Op.SELECT :]]
    a, b = args[0], args[-1]
    if op in (Op.MIN, Op.MAX):
        # A NaN in the first operand gives the second.
        pick = min if op is Op.MIN else max
        low, high = pick(a.low, b.low), pick(a.high, b.high)
        if a.may_be_nan:
            low, high = min(low, b.low), max(high, b.high)
        return FloatRange(low, high, b.may_be_nan)
    if op is Op.ABS:
        return FloatRange(max(a.low, -a.high, 0), max(-a.low, a.high), a.may_be_nan)
    if op in (Op.SELECT, Op.BROADCAST):
        return FloatRange(min(a.low, b.low), max(a.high, b.high), a.may_be_nan or b.may_be_nan)
    may_be_nan = any(each.may_be_nan for each in args)
    if not all(math.isfinite(each.high - each.low) for each in args):
        return _ANYTHING
    corners = (fold(op, type, type, list(ends)) for ends in product(*(each[:2] for each in args)))
    values = [round_to(type, corner) for corner in corners if corner is not None]
    return FloatRange(min(values), max(values), may_be_nan)
