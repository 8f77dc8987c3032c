"""Rounding to whole numbers."""

from __future__ import annotations

from halogen_build.ir.ops import Op
from halogen_build.lower.math.value import Value, multiply_add, select

ROUNDING_OPS = frozenset((Op.FLOOR, Op.CEIL, Op.ROUND, Op.TRUNC))


def shifter(x: Value) -> float:
    """Adding this to a small float rounds it, and leaves the integer in the low bits of the sum."""
    return 1.5 * 2.0**x.fraction_bits


def to_whole(op: Op, x: Value) -> Value:
    """FLOOR, CEIL, ROUND or TRUNC."""
    if x.machine.has_rounding:
        return x.apply(op)
    if op is Op.CEIL:
        return -to_whole(Op.FLOOR, -x)
    size, always_whole = abs(x), 2.0**x.fraction_bits
    nearest = select(size < always_whole, (size + always_whole) - always_whole, size)
    if op is Op.TRUNC:
        return _not_above(nearest, size).flip_sign(x.sign_bit)
    nearest = nearest.flip_sign(x.sign_bit)
    return nearest if op is Op.ROUND else _not_above(nearest, x)


def _not_above(nearest: Value, x: Value) -> Value:
    return nearest - select(nearest > x, x.like(1), 0)


def less_nearest_even(x: Value) -> Value:
    """x less the nearest even number, exactly."""
    return multiply_add(to_whole(Op.ROUND, x * 0.5), -2, x)
