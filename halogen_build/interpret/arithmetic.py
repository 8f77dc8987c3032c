"""The operations of ir/ops.py on NumPy arrays.

A bfloat16 is held as the float32 of the same value, and as its bits in a uint16 in buffers.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import numpy as np

from halogen_build.ir.ops import Op
from halogen_build.ir.types import BF16, BOOL, F64, U8, Kind, Type
from halogen_build.pipeline.term import Term

Array: TypeAlias = "np.ndarray[Any, Any]"


@cache
def dtype_of(type: Type) -> np.dtype[Any]:
    if type is BF16:
        return np.dtype(np.float32)
    letter = "b" if type.is_bool else "f" if type.is_float else "i" if type.is_signed else "u"
    return np.dtype(f"{letter}{type.bytes}")


def from_stored(type: Type, stored: Array) -> Array:
    """The values of elements of a buffer."""
    if type is BF16:
        return (stored.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return stored.view(dtype_of(type))


def to_stored(type: Type, values: Array) -> Array:
    return (values.view(np.uint32) >> 16).astype(np.uint16) if type is BF16 else values


def _unsigned(values: Array) -> Array:
    return values.view(f"u{values.itemsize}")


def cast(type: Type, values: Array) -> Array:
    if type is BF16:
        return _nearest_bfloat(values)
    if type.is_integer and values.dtype.kind == "f":
        return _truncate_and_saturate(type, values.astype(np.float64))
    if type.is_bool:
        return (values.astype(np.uint8) & 1).view(np.bool_)
    return values.astype(dtype_of(type))


def _truncate_and_saturate(type: Type, values: Array) -> Array:
    too_large = values >= float(type.max + 1)
    safe = np.where(too_large | np.isnan(values), 0, np.maximum(values, float(type.min)))
    result: Array = np.trunc(safe).astype(dtype_of(type))
    result[too_large] = type.max
    return result


def _nearest_bfloat(values: Array) -> Array:
    exact = values.astype(np.float64)
    if values.dtype.kind in "iu" and values.itemsize == 8:
        # A float64 cannot hold the low bits, so one sticky bit stands for them all.
        magnitude = _unsigned(np.abs(values))
        sticky = np.where(magnitude & 0x7FF, (magnitude >> 11 | 1) << 11, magnitude)
        exact = np.where(magnitude >> 53, np.copysign(sticky.astype(np.float64), exact), exact)
    unit = np.maximum(np.frexp(exact)[1], -125) - 8
    rounded: Array = np.ldexp(np.rint(np.ldexp(exact, -unit)), unit).astype(np.float32)
    return rounded


def _divide(a: Array, b: Array) -> Any:
    if a.dtype.kind == "f":
        return a / b
    floored = a // b
    return floored + ((b < 0) & (floored * b != a))


def _modulo(a: Array, b: Array) -> Any:
    return (a - _divide(a, b) * b) * (b != 0)


def _divide_to_zero(a: Array, b: Array) -> Any:
    floored = a // b
    return floored + (((a < 0) != (b < 0)) & (floored * b != a) & (b != 0))


def _modulo_to_zero(a: Array, b: Array) -> Any:
    return (a - _divide_to_zero(a, b) * b) * (b != 0)


def _saturating(is_sum: bool) -> Callable[[Array, Array], Array]:
    def apply(a: Array, b: Array) -> Array:
        wrapped = a + b if is_sum else a - b
        rises = (b > 0) == is_sum
        ends = np.array([np.iinfo(a.dtype).min, np.iinfo(a.dtype).max], a.dtype)
        overflowed = np.where(rises, wrapped < a, wrapped > a)
        return np.where(overflowed, ends[rises.astype(np.intp)], wrapped)

    return apply


def _shift(is_left: bool) -> Callable[[Array, Array], Any]:
    def apply(a: Array, count: Array) -> Any:
        # Two steps, since a single one may not reach the width.
        total = np.minimum(_unsigned(count), 8 * a.itemsize).astype(a.dtype)
        half = total >> 1
        return a << half << (total - half) if is_left else a >> half >> (total - half)

    return apply


def _bits(values: Array) -> Array:
    """One row for each value, with its lowest bit first."""
    positions = np.arange(8 * values.itemsize, dtype=values.dtype)
    bits: Array = (values[:, None] >> positions) & 1
    return bits


def _leading_run_of_zeros(bits: Array) -> Any:
    return (bits.cumsum(axis=1) == 0).sum(axis=1).astype(bits.dtype)


_OPERATIONS: dict[Op, Callable[..., Any]] = {
    Op.ADD: np.add,
    Op.SUB: np.subtract,
    Op.MUL: np.multiply,
    Op.DIV: _divide,
    Op.MOD: _modulo,
    Op.DIV_TO_ZERO: _divide_to_zero,
    Op.MOD_TO_ZERO: _modulo_to_zero,
    Op.MIN: lambda a, b: np.where(a < b, a, b),
    Op.MAX: lambda a, b: np.where(a > b, a, b),
    Op.ABS: lambda a: np.abs(a) if a.dtype.kind == "f" else _unsigned(np.abs(a)),
    Op.ABSD: lambda a, b: _unsigned(np.maximum(a, b) - np.minimum(a, b)),
    Op.SATURATING_ADD: _saturating(is_sum=True),
    Op.SATURATING_SUB: _saturating(is_sum=False),
    Op.EQ: np.equal,
    Op.NE: np.not_equal,
    Op.LT: np.less,
    Op.LE: np.less_equal,
    Op.SELECT: np.where,
    Op.AND: np.bitwise_and,
    Op.OR: np.bitwise_or,
    Op.XOR: np.bitwise_xor,
    Op.NOT: np.invert,
    Op.SHL: _shift(is_left=True),
    Op.SHR: _shift(is_left=False),
    Op.POPCOUNT: lambda a: _bits(a).sum(axis=1).astype(a.dtype),
    Op.LEADING_ZEROS: lambda a: _leading_run_of_zeros(_bits(a)[:, ::-1]),
    Op.TRAILING_ZEROS: lambda a: _leading_run_of_zeros(_bits(a)),
    Op.SQRT: np.sqrt,
    Op.FLOOR: np.floor,
    Op.CEIL: np.ceil,
    Op.ROUND: np.rint,
    Op.TRUNC: np.trunc,
    Op.LIKELY: lambda value: value,
    Op.STRICT: lambda value: value,
    Op.PROMISE_CLAMPED: lambda value, low, high: value,
    Op.MEMOIZE_TAG: lambda value, *keys: value,
    Op.PRINT: lambda condition, value, *parts: value,
}

# Where one bit does not behave as the lowest of eight.
_OPERATIONS_ON_BOOLS: dict[Op, Callable[..., Any]] = {
    Op.SATURATING_ADD: np.logical_or,
    Op.SATURATING_SUB: np.greater,
    Op.LEADING_ZEROS: np.logical_not,
    Op.TRAILING_ZEROS: np.logical_not,
}
_COUNTING = {Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MOD, Op.ABSD, Op.SHL, Op.SHR, Op.POPCOUNT}


def _math_function(name: str) -> Callable[..., Any]:
    """The exact function in float64, even for a fast_ one."""
    name = name.removeprefix("fast_")
    if name == "erf":
        return np.vectorize(math.erf, otypes=[np.float64])
    numpy_name = "power" if name == "pow" else f"arc{name[1:]}" if name[0] == "a" else name
    function: Callable[..., Any] = getattr(np, numpy_name)
    return function


def operation(term: Term) -> Callable[..., Any]:
    """The function from the values of a term's operands to its own."""
    op, type = term.op, term.type
    if op is Op.CAST:
        return lambda value: cast(type, value)
    if op is Op.REINTERPRET:
        return lambda value: from_stored(type, to_stored(term.args[0].type, value))
    if op is Op.MATH:
        exact = _math_function(term.payload)
        return lambda *values: cast(type, exact(*(cast(F64, each) for each in values)))
    if op is Op.MOD and type.is_float:
        return lambda a, b: cast(type, a - cast(type, b * np.floor(cast(type, a / b))))
    function = _OPERATIONS[op]
    if type.kind is Kind.BFLOAT:
        return lambda *values: cast(type, function(*values))
    if type is BOOL and op in _COUNTING:
        return lambda *values: cast(type, function(*(cast(U8, each) for each in values)))
    return _OPERATIONS_ON_BOOLS.get(op, function) if type is BOOL else function
