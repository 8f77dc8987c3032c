"""exp, and the functions that are made from it."""

from __future__ import annotations

import math

from halogen_build.ir.types import F32, F64
from halogen_build.lower.math import coefficients
from halogen_build.lower.math.rounding import shifter
from halogen_build.lower.math.value import Value, horner, multiply_add, odd_series, select

LN2 = math.log(2)
# Below the first exp gives zero, and above the second even half of it is infinite.
_EXP_LIMITS = {F32: (-104, 90), F64: (-746, 711)}


def split_power(x: Value, scale: float) -> tuple[Value, Value]:
    """The whole number n that is nearest to x * scale, and 2**n as `times_power` takes it."""
    offset = shifter(x) + 2 * x.exponent_bias
    shifted = multiply_add(x, scale, offset)
    return shifted - offset, shifted.bits


def times_power(x: Value, power: Value) -> Value:
    """Scales in two steps, since the power itself may be too large or small for a float."""
    first = (power >> 1) << x.fraction_bits
    second = (power << x.fraction_bits) - first
    return x * first.as_float * second.as_float


def less_multiple_of_ln2(x: Value, count: Value) -> Value:
    high, low = coefficients.LN2_PARTS[x.type]
    return multiply_add(count, -low, multiply_add(count, -high, x))


def exp_near_zero(x: Value) -> Value:
    """For |x| up to ln(2) / 2."""
    return horner(x, (1, 1, *coefficients.EXP[x.type]))


def _split_small_power(x: Value) -> tuple[Value, Value]:
    """The whole number n that is nearest to x / ln(2), and 2**(n - 1)."""
    offset = shifter(x) + x.exponent_bias - 1
    shifted = multiply_add(x, 1 / LN2, offset)
    return shifted - offset, (shifted.bits << x.fraction_bits).as_float


def _twice_exp_near_zero(x: Value, table: coefficients.Table) -> Value:
    return horner(x, [2 * each for each in (1, 1, *table[x.type])])


def _moderate_exp(x: Value) -> Value:
    """The same bits as `exp`, for an x whose result is far from overflow and underflow."""
    count, scale = _split_small_power(x)
    return _twice_exp_near_zero(less_multiple_of_ln2(x, count), coefficients.EXP) * scale


def _scaled_exp(x: Value, doublings: int = 0) -> Value:
    """exp(x) * 2**doublings, for an x that is not far below the lower limit."""
    x = x.at_most(_EXP_LIMITS[x.type][1])
    count, power = split_power(x, 1 / LN2)
    return times_power(exp_near_zero(less_multiple_of_ln2(x, count)), power + doublings)


def exp(x: Value) -> Value:
    if max(-x.range.low, x.range.high) < (x.exponent_bias - 2) * LN2:
        return _moderate_exp(x)
    # Here both scale factors are zero. Getting to zero by underflow is slow on many processors.
    vanishing = -2 * x.exponent_bias * LN2
    return _scaled_exp(select(x < _EXP_LIMITS[x.type][0], vanishing, x))


def fast_exp(x: Value) -> Value:
    """Scales 2 * exp(rest) in one step, which covers all but the very smallest results."""
    x = x.at_least(-87.5).at_most(89)
    count, scale = _split_small_power(x)
    rest = multiply_add(count, -LN2, x) if x.machine.has_fma else less_multiple_of_ln2(x, count)
    return _twice_exp_near_zero(rest, coefficients.FAST_EXP) * scale


def sinh(x: Value) -> Value:
    size = abs(x)
    half = _scaled_exp(size, -1)
    small = odd_series(size, size * size, coefficients.SINH)
    return select(size < 1, small, half - 0.25 / half).flip_sign(x.sign_bit)


def cosh(x: Value) -> Value:
    half = _scaled_exp(abs(x), -1)
    return half + 0.25 / half


def tanh(x: Value) -> Value:
    size = abs(x).at_most(20)
    small = odd_series(size, size * size, coefficients.TANH)
    large = 1 - 2 / (_moderate_exp(size + size) + 1)
    return select(size < 0.625, small, large).flip_sign(x.sign_bit)


def erf(x: Value) -> Value:
    size = abs(x).at_most(4)
    small = multiply_add(horner(size * size, coefficients.ERF[x.type]), size, size)
    large = 1 - _moderate_exp(horner(size - 1, coefficients.LOG_ERFC[x.type]))
    return select(size < 1, small, large).flip_sign(x.sign_bit)
