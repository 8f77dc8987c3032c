"""The constant range of an integer operation, from the ranges of its operands."""

from __future__ import annotations

from typing import Any

from halogen_build.algebra.constants import divide, divide_to_zero
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32, INDEX, Type

Range = tuple[int, int]


def range_of(op: Op, type: Type, args: tuple[Node, ...], payload: Any) -> Range:
    found = unwrapped_range(op, type, args, payload)
    if found is None:
        return type.min, type.max
    low, high = found
    is_unbounded = type is INDEX and op not in (Op.CAST, Op.REINTERPRET)
    if is_unbounded or (type.min <= low and high <= type.max):
        return low, high
    if op is Op.CAST and type is I32 and args[0].type is INDEX:
        # Coordinates are taken to fit.
        return min(max(low, type.min), type.max), max(min(high, type.max), type.min)
    return type.min, type.max


def cannot_wrap(node: Node) -> bool:
    """Whether the node always has the value that it would have in unbounded integers."""
    found = unwrapped_range(node.op, node.type, node.args, node.payload)
    return found is not None and node.type.min <= found[0] and found[1] <= node.type.max


def unwrapped_range(op: Op, type: Type, args: tuple[Node, ...], payload: Any) -> Range | None:
    if op is Op.SUM:
        coefficients, low = payload
        high = low
        for atom, coefficient in zip(args, coefficients, strict=True):
            if coefficient > 0:
                low, high = low + coefficient * atom.low, high + coefficient * atom.high
            else:
                low, high = low + coefficient * atom.high, high + coefficient * atom.low
        return low, high
    if op in (Op.SYMBOL, Op.LOAD, Op.GATHER):
        return payload.low, payload.high
    if op is Op.STRIDED:
        return payload[0].low, payload[0].high
    if op is Op.ACCESS:
        return payload[0].value_range(payload[1])  # type: ignore[no-any-return]
    if op is Op.DELAY:
        return min(each.low for each in args), max(each.high for each in args)
    if op is Op.WITHIN:
        return payload  # type: ignore[no-any-return]
    if op is Op.LANES:
        return min(payload), max(payload)
    if op in (Op.SELECT, Op.PERMUTE, Op.SHUFFLE):
        choices = args if op is Op.SHUFFLE else args[1:]
        return min(each.low for each in choices), max(each.high for each in choices)
    if not args or not args[0].type.is_integer or op is Op.INSTRUCTION:
        return None
    if len(args) == 1 or op is Op.PROMISE_CLAMPED:
        return _unary_range(op, args[0])
    return _binary_range(op, type, *args)


def _unary_range(op: Op, a: Node) -> Range | None:
    if op in (Op.CAST, Op.REINTERPRET, Op.BROADCAST, Op.LIKELY, Op.PROMISE_CLAMPED):
        return a.low, a.high
    if op is Op.ABS:
        return max(a.low, -a.high, 0), max(-a.low, a.high)
    if op in (Op.POPCOUNT, Op.LEADING_ZEROS, Op.TRAILING_ZEROS):
        return 0, a.type.bits
    return None


def _hull(values: list[int]) -> Range:
    return min(values), max(values)


def _binary_range(op: Op, type: Type, a: Node, b: Node) -> Range | None:
    if op in (Op.ADD, Op.SATURATING_ADD, Op.SUB, Op.SATURATING_SUB):
        adds = op in (Op.ADD, Op.SATURATING_ADD)
        ends = [a.low + b.low, a.high + b.high] if adds else [a.low - b.high, a.high - b.low]
        if op in (Op.SATURATING_ADD, Op.SATURATING_SUB):
            ends = [max(min(end, type.max), type.min) for end in ends]
        return _hull(ends)
    if op is Op.MUL:
        low, high = _hull([x * y for x in (a.low, a.high) for y in (b.low, b.high)])
        return (max(low, 0) if a is b else low), high
    if op is Op.MIN:
        return min(a.low, b.low), min(a.high, b.high)
    if op is Op.MAX:
        return max(a.low, b.low), max(a.high, b.high)
    if op in (Op.DIV, Op.DIV_TO_ZERO):
        quotient = divide if op is Op.DIV else divide_to_zero
        divisors = [y for y in (b.low, -1, 0, 1, b.high) if b.low <= y <= b.high]
        return _hull([quotient(x, y) for x in (a.low, a.high) for y in divisors])
    if op in (Op.MOD, Op.MOD_TO_ZERO):
        largest = max(-b.low, b.high, 1) - 1
        if op is Op.MOD:
            return 0, min(largest, a.high) if a.low >= 0 else largest
        return max(-largest, min(a.low, 0)), min(largest, max(a.high, 0))
    if op is Op.ABSD:
        return 0, max(a.high - b.low, b.high - a.low)
    if op is Op.AND and (a.low >= 0 or b.low >= 0):
        return 0, min(each.high for each in (a, b) if each.low >= 0)
    if op in (Op.OR, Op.XOR) and a.low >= 0 and b.low >= 0:
        return 0, (1 << max(a.high, b.high).bit_length()) - 1
    if op in (Op.SHL, Op.SHR):
        counts = [min(y, type.bits) for y in (b.low, b.high)] if b.low >= 0 else [0, type.bits]
        return _hull([x << y if op is Op.SHL else x >> y for x in (a.low, a.high) for y in counts])
    if op in (Op.LT, Op.LE):
        gap = int(op is Op.LT)
        return int(a.high + gap <= b.low), int(a.low + gap <= b.high)
    if op in (Op.EQ, Op.NE) and (a.high < b.low or b.high < a.low):
        return int(op is Op.NE), int(op is Op.NE)
    return None
