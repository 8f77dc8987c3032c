"""Operations on constants, exactly as ir.ops defines them."""

from __future__ import annotations

import math
import operator
import struct
from collections.abc import Callable
from fractions import Fraction
from typing import Any

from halogen_build.ir.ops import Op
from halogen_build.ir.types import BF16, F16, F32, F64, Type

# Significant bits, and the exponents of the smallest normal value and of infinity.
_FLOAT_FORMATS = {
    F16: (11, -14, 16),
    BF16: (8, -126, 128),
    F32: (24, -126, 128),
    F64: (53, -1022, 1024),
}
_PACKED = {F16: "<e", F32: "<f", F64: "<d"}  # For struct.


def round_to(type: Type, value: float | Fraction) -> float:
    """The nearest value of a float type to a float, an int, or a fraction over a power of two."""
    if value == 0 or (isinstance(value, float) and (type is F64 or not math.isfinite(value))):
        return float(value)
    precision, lowest, overflow = _FLOAT_FORMATS[type]
    numerator, denominator = value.as_integer_ratio()
    exponent = numerator.bit_length() - denominator.bit_length() + 1
    step = max(exponent, lowest + 1) - precision
    denominator <<= max(step, 0)
    steps, remainder = divmod(abs(numerator) << max(-step, 0), denominator)
    steps += 2 * remainder + steps % 2 > denominator
    size = math.inf if steps.bit_length() + step > overflow else math.ldexp(steps, step)
    return size if value > 0 else -size


def bits_of(type: Type, value: Any) -> int:
    """The bits of a constant, as an unsigned number."""
    if not type.is_float:
        return value % (1 << type.bits)  # type: ignore[no-any-return]
    if type is BF16:
        return bits_of(F32, value) >> 16
    return int.from_bytes(struct.pack(_PACKED[type.element], value), "little")


def _from_bits(type: Type, bits: int) -> float | None:
    if not type.is_float:
        return type.wrap(bits) if type.is_integer else None
    if type is BF16:
        return _from_bits(F32, bits << 16)
    value: float = struct.unpack(_PACKED[type.element], bits.to_bytes(type.bytes, "little"))[0]
    # A Python float may not keep the payload of a NaN.
    return None if math.isnan(value) else value


def divide(a: int, b: int) -> int:
    return 0 if b == 0 else a // b if b > 0 else -(a // -b)


def divide_to_zero(a: int, b: int) -> int:
    return 0 if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


_ON_ANY_TYPE: dict[Op, Callable[..., Any]] = {
    Op.ADD: operator.add,
    Op.SUB: operator.sub,
    Op.MUL: operator.mul,
    Op.MIN: lambda a, b: a if a < b else b,
    Op.MAX: lambda a, b: a if a > b else b,
    Op.ABS: abs,
    Op.EQ: operator.eq,
    Op.NE: operator.ne,
    Op.LT: operator.lt,
    Op.LE: operator.le,
}

_ON_INTEGERS: dict[Op, Callable[..., int]] = {
    Op.DIV: lambda _, a, b: divide(a, b),
    Op.MOD: lambda _, a, b: a % abs(b) if b else 0,
    Op.DIV_TO_ZERO: lambda _, a, b: divide_to_zero(a, b),
    Op.MOD_TO_ZERO: lambda _, a, b: a - b * divide_to_zero(a, b) if b else 0,
    Op.ABSD: lambda _, a, b: abs(a - b),
    Op.SATURATING_ADD: lambda type, a, b: max(min(a + b, type.max), type.min),
    Op.SATURATING_SUB: lambda type, a, b: max(min(a - b, type.max), type.min),
    Op.AND: lambda _, a, b: a & b,
    Op.OR: lambda _, a, b: a | b,
    Op.XOR: lambda _, a, b: a ^ b,
    Op.NOT: lambda _, a: ~a,
    Op.SHL: lambda type, a, b: a << min(bits_of(type, b), type.bits),
    Op.SHR: lambda type, a, b: a >> min(bits_of(type, b), type.bits),
    Op.POPCOUNT: lambda type, a: bits_of(type, a).bit_count(),
    Op.LEADING_ZEROS: lambda type, a: type.bits - bits_of(type, a).bit_length(),
    Op.TRAILING_ZEROS: lambda type, a: (a & -a).bit_length() - 1 if a else type.bits,
}

_TO_WHOLE: dict[Op, Callable[[float], int]] = {
    Op.FLOOR: math.floor,
    Op.CEIL: math.ceil,
    Op.ROUND: round,
    Op.TRUNC: math.trunc,
}


def fold(op: Op, type: Type, operand_type: Type, values: list[Any]) -> float | None:
    """The result before it is wrapped or rounded to its type, or None to leave it to LLVM.

    A double has more than twice the precision of the narrower floats, so computing in doubles and
    then rounding gives the same result as rounding once.
    """
    a = values[0]
    if op is Op.CAST:
        if type.is_integer and operand_type.is_float:
            return 0 if math.isnan(a) else int(max(min(a, type.max), type.min))
        return a  # type: ignore[no-any-return]
    if op is Op.REINTERPRET:
        return _from_bits(type, bits_of(operand_type, a))
    if op in _ON_ANY_TYPE:
        return _ON_ANY_TYPE[op](*values)  # type: ignore[no-any-return]
    if operand_type.is_integer:
        return _ON_INTEGERS[op](operand_type, *values) if op in _ON_INTEGERS else None
    if op in _TO_WHOLE and math.isfinite(a):
        return math.copysign(_TO_WHOLE[op](a), a)
    if op is Op.FMA and all(map(math.isfinite, values)):
        exact = Fraction(a) * Fraction(values[1]) + Fraction(values[2])
        return round_to(type, exact) if exact else a * values[1] + values[2]
    if op is Op.DIV and values[1] != 0:
        return float(a / values[1])
    return math.sqrt(a) if op is Op.SQRT and a >= 0 else None
