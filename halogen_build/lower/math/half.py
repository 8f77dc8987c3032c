"""Conversions to and from float16 and bfloat16, which the code generator only moves about."""

from __future__ import annotations

from halogen_build.ir.types import BF16, F16, F32, F64, I32, I64, INDEX, U16, Type
from halogen_build.lower.math.value import Value, select

HALF_TYPES = (F16, BF16)

_DROPPED_BITS = 13  # Of a float32's fraction, in a float16.
_BIAS_DIFFERENCE = (127 - 15) << 23
_SMALLEST_NORMAL = 2.0**-14
_INFINITY, _QUIET_NAN = 0x7C00, 0x7E00
_FLOAT32_INFINITY, _FLOAT32_QUIET_NAN = 0x7F800000, 0x7FC00000
_BFLOAT_QUIET_BIT = 0x40


def widen(x: Value) -> Value:
    """A 16-bit float as a float32. Any other value stays as it is."""
    if x.type not in HALF_TYPES:
        return x
    if x.type is F16 and x.machine.converts_float16:
        return x.cast(F32)
    bits = x.reinterpret(U16).cast(I32)
    if x.type is BF16:
        return (bits << 16).as_float
    size = bits & 0x7FFF
    aligned = size << _DROPPED_BITS
    normal = aligned + _BIAS_DIFFERENCE
    denormal = ((normal + (1 << 23)).as_float - _SMALLEST_NORMAL).bits
    special = aligned | select(size > _INFINITY, size.like(_FLOAT32_QUIET_NAN), _FLOAT32_INFINITY)
    wide = select(size < 1 << 10, denormal, select(size < _INFINITY, normal, special))
    return (wide | ((bits ^ size) << 16)).as_float


def narrow(type: Type, x: Value) -> Value:
    """An integer, a float32 or a float64 as a 16-bit float, rounded once."""
    x = _to_float32(type, x)
    if type is F16 and x.machine.converts_float16:
        return x.cast(F16)
    bits = _float16_bits(x) if type is F16 else _bfloat16_bits(x)
    return bits.cast(U16).reinterpret(type)


def _shift_to_nearest_even(bits: Value, count: int) -> Value:
    return (bits + ((1 << (count - 1)) - 1) + ((bits >> count) & 1)) >> count


def _bfloat16_bits(x: Value) -> Value:
    quiet_nan = (x.bits >> 16) | _BFLOAT_QUIET_BIT
    return select(x.differs(x), quiet_nan, _shift_to_nearest_even(x.bits, 16))


def _float16_bits(x: Value) -> Value:
    size = abs(x)
    normal = _shift_to_nearest_even(size.bits - _BIAS_DIFFERENCE, _DROPPED_BITS).at_most(_INFINITY)
    # The last bit of a float32 just above 1/2 is worth as much as that of a denormal float16.
    denormal = (size + 0.5).bits - size.like(0.5).bits
    quiet_nan = ((size.bits >> _DROPPED_BITS) & 0x3FF) | _QUIET_NAN
    bits = select(x.differs(x), quiet_nan, select(size < _SMALLEST_NORMAL, denormal, normal))
    return bits | ((x.bits >> 16) & 0x8000)


def _to_float32(final: Type, x: Value) -> Value:
    """Rounds to odd: an inexact result is then never a tie, so it can be rounded again."""
    if x.type.is_integer:
        largest = max(-x.node.low, x.node.high)
        # An integer too long for a float32 is infinite as a float16.
        if final is F16 or largest <= 1 << 24:
            return x.cast(F32)
        if largest > 1 << 53:
            x = _shortened(x.cast(I64) if x.type is INDEX else x)
        x = x.cast(F64)
    if x.type is F32:
        return x
    nearest = x.cast(F32)
    back = nearest.cast(F64)
    towards_zero = nearest.bits - (abs(back) > abs(x)).cast(I32)
    return (towards_zero | back.differs(x).cast(I32)).as_float


def _shortened(x: Value) -> Value:
    """A 64-bit integer rounded to odd, if that is needed to fit it in a float64."""
    spare = (1 << 11) - 1
    odd = (x | ((x & spare) + spare)) & ~spare
    return select(abs(x.cast(F64)) < 2.0**53, x, odd)
