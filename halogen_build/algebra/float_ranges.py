"""Constant bounds of floats, which spare a cast to an integer its tests for overflow and NaN."""

from __future__ import annotations

import math
from itertools import product
from typing import NamedTuple

from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op

_DEEPEST = 6
# More than any rounding of a float32 can add.
_SLACK = 2.0**-20


class FloatRange(NamedTuple):
    low: float
    high: float
    may_be_nan: bool

    @property
    def is_finite(self) -> bool:
        return not self.may_be_nan and math.isfinite(self.high - self.low)


_ANYTHING = FloatRange(-math.inf, math.inf, True)


def float_range(node: Node, depth: int = _DEEPEST) -> FloatRange:
    op = node.op
    if node.type.bits < 32:
        return _ANYTHING
    if node.constant is not None:
        return (
            _ANYTHING
            if math.isnan(node.constant)
            else FloatRange(node.constant, node.constant, False)
        )
    if op is Op.CAST and node.args[0].type.is_integer:
        return _rounded([node.args[0].low, node.args[0].high])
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
    if op in (Op.SELECT, Op.BROADCAST):
        return FloatRange(min(a.low, b.low), max(a.high, b.high), a.may_be_nan or b.may_be_nan)
    if op in _TO_WHOLE and math.isfinite(a.high - a.low):
        return FloatRange(math.floor(a.low), math.ceil(a.high), a.may_be_nan)
    if op in _TO_WHOLE or not all(each.is_finite for each in args):
        return _ANYTHING
    return _rounded([_ARITHMETIC[op](*ends) for ends in product(*(each[:2] for each in args))])


def _rounded(values: list[float]) -> FloatRange:
    low, high = min(values), max(values)
    if max(-low, high) > 2.0**100:
        return _ANYTHING
    return FloatRange(low - abs(low) * _SLACK, high + abs(high) * _SLACK, False)


_TO_WHOLE = (Op.FLOOR, Op.CEIL, Op.ROUND, Op.TRUNC)
_ARITHMETIC = {
    Op.ADD: lambda a, b: a + b,
    Op.SUB: lambda a, b: a - b,
    Op.MUL: lambda a, b: a * b,
    Op.FMA: lambda a, b, c: a * b + c,
}
_KNOWN = {Op.MIN, Op.MAX, Op.SELECT, Op.BROADCAST, *_TO_WHOLE, *_ARITHMETIC}
