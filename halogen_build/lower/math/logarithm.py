"""log, and the functions that are made from it."""

from __future__ import annotations

import math

from halogen_build.ir.types import F32, I32
from halogen_build.lower.math import coefficients
from halogen_build.lower.math.exponential import LN2
from halogen_build.lower.math.value import Value, horner, multiply_add, nan_if, select


def _split_normal(x: Value) -> tuple[Value, Value]:
    lowest = x.like(math.sqrt(0.5)).bits
    offset = x.bits - lowest
    mantissa = ((offset & ((1 << x.fraction_bits) - 1)) + lowest).as_float
    # Few processors shift or convert signed 64-bit lanes, so the exponent comes from the top word.
    spare_bits = x.type.bits - 32
    exponent = (offset >> spare_bits).cast(I32) >> (x.fraction_bits - spare_bits)
    return exponent.cast(x.type), mantissa - 1


def split_exponent(x: Value) -> tuple[Value, Value]:
    """(e, f) such that a positive x is 2**e * (1 + f), with 1 + f within sqrt(2) times of 1."""
    is_denormal = x < 2.0 ** (1 - x.exponent_bias)
    # The bits that it would have if the field of the exponent could be negative.
    normalised = (x * 2.0**x.fraction_bits).bits - (x.fraction_bits << x.fraction_bits)
    return _split_normal(select(is_denormal, normalised, x.bits).as_float)


def with_ends_of_log(x: Value, logarithm: Value) -> Value:
    """Puts right the logarithm, to any base, of zero, infinity and NaN."""
    if not x.range.is_finite:
        logarithm = select(x < math.inf, logarithm, x)
    return select(x.equals(0), -math.inf, logarithm)


def _log_of_parts(exponent: Value, f: Value) -> Value:
    if f.type is F32:
        near_one = multiply_add(f * f, horner(f, coefficients.LOG[F32]), f)
        return multiply_add(exponent, LN2, near_one)
    # log(1 + f) is 2 * atanh(s), whose series is far shorter, and 2 * s is f - s * f.
    s = f / (f + 2)
    square = s * s
    shortfall = multiply_add(-square, horner(square, coefficients.LOG_BY_ATANH[f.type]), f)
    high, low = coefficients.LN2_PARTS[f.type]
    return multiply_add(exponent, high, f - multiply_add(s, shortfall, exponent * -low))


def log(x: Value) -> Value:
    return nan_if(x < 0, with_ends_of_log(x, _log_of_parts(*split_exponent(x))))


def fast_log(x: Value) -> Value:
    exponent, f = _split_normal(x)
    near_one = multiply_add(f * f, horner(f, coefficients.FAST_LOG[x.type]), f)
    return multiply_add(exponent, LN2, near_one)


def _log_of_one_plus(x: Value, doublings: Value | float = 0) -> Value:
    """log((1 + x) * 2**doublings), for an x that is not negative."""
    rounded = x + 1
    exponent, fraction = _split_normal(rounded)
    lost = (x - (rounded - 1)) / rounded
    return select(x < math.inf, _log_of_parts(exponent + doublings, fraction) + lost, x)


def _log_of_sum_with_root(x: Value, excess: Value) -> Value:
    """log(1 + excess), where 1 + excess tends to 2 * x but overflows long before x does."""
    is_large = x > 2.0 ** (x.fraction_bits + 2)
    return _log_of_one_plus(select(is_large, x, excess), select(is_large, x.like(1), 0))


def asinh(x: Value) -> Value:
    size = abs(x)
    excess = size + size * size / (multiply_add(size, size, 1).sqrt() + 1)
    return _log_of_sum_with_root(size, excess).flip_sign(x.sign_bit)


def acosh(x: Value) -> Value:
    above = x - 1
    excess = above + multiply_add(above, above, above + above).sqrt()
    return nan_if(x < 1, _log_of_sum_with_root(x, excess))


def atanh(x: Value) -> Value:
    size = abs(x)
    result = _log_of_one_plus((size + size) / (1 - size)) * 0.5
    return nan_if(size > 1, result).flip_sign(x.sign_bit)
