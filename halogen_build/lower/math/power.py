"""pow: the exponential of a product that must be more precise than a float."""

from __future__ import annotations

import math

from halogen_build.ir.ops import Op
from halogen_build.ir.types import F32, F64
from halogen_build.lower.math import coefficients
from halogen_build.lower.math.exact import exact_product, exact_sum, halves, ordered_exact_sum
from halogen_build.lower.math.exponential import (
    LN2,
    exp_near_zero,
    fast_exp,
    less_multiple_of_ln2,
    split_power,
    times_power,
)
from halogen_build.lower.math.logarithm import fast_log, split_exponent, with_ends_of_log
from halogen_build.lower.math.rounding import less_nearest_even, to_whole
from halogen_build.lower.math.value import Value, horner, multiply_add, nan_if, select


def pow(x: Value, y: Value) -> Value:
    size = x if x.range.low > 0 else abs(x)
    result = _float32_power(size, y) if x.type is F32 else _float64_power(size, y)
    # With a moderate exponent, the formulas give 1 for a base of 1 by themselves.
    is_moderate = y.range.is_finite and abs(y).range.high < 2.0**64
    result = select(y.equals(0) if is_moderate else y.equals(0) | size.equals(1), 1, result)
    if size is x:
        return result
    is_odd = abs(less_nearest_even(y)).equals(1)
    result = result.flip_sign(x.bits & select(is_odd, x.like(-0.0).bits, 0))
    if x.range.low == 0:
        return result
    # As two float comparisons, LLVM would make a test of class that takes nine instructions.
    is_finite_and_negative = x.bits - 1 < x.like(-math.inf).bits - 1
    return nan_if(to_whole(Op.ROUND, y).differs(y) & is_finite_and_negative, result)


def fast_pow(x: Value, y: Value) -> Value:
    return select(x.equals(0), 0, fast_exp(fast_log(x) * y))


def _float32_power(x: Value, y: Value) -> Value:
    """2**(y * e + y * log2(1 + f)). The first product is exact, so the size of x costs nothing."""
    exponent, f = split_exponent(x)
    near_one = f * horner(f, coefficients.LOG2[F32])
    estimate = y * with_ends_of_log(x, exponent + near_one)
    count, power = split_power(estimate, 1)
    if x.machine.has_fma:
        rest = multiply_add(y, exponent, -count)
    else:
        high, low = halves(y)
        rest = (high * exponent - count) + low * exponent
    result = horner(multiply_add(y, near_one, rest), (1, *coefficients.EXP2[F32]))
    return _saturated(estimate, -151, 129, times_power(result, power))


def _float64_power(x: Value, y: Value) -> Value:
    high, low = _precise_log(x)
    estimate = y * with_ends_of_log(x, high)
    count, power = split_power(estimate, 1 / LN2)
    product, error = exact_product(y, high)
    rest = less_multiple_of_ln2(product, count) + multiply_add(y, low, error)
    return _saturated(estimate, -746, 710, times_power(exp_near_zero(rest), power))


def _saturated(estimate: Value, lowest: float, highest: float, result: Value) -> Value:
    return select(estimate < lowest, 0, select(estimate > highest, math.inf, result))


def _precise_log(x: Value) -> tuple[Value, Value]:
    """Two float64s that add up to e * ln(2) + 2*s + 2/3 * s**3 + ..., where s is f / (2 + f)."""
    exponent, f = split_exponent(x)
    inverse = 1 / (f + 2)
    s = multiply_add(f, inverse, 0) if x.machine.has_fma else f / (f + 2)
    product, error = exact_product(s, f)
    s_low = (((f - (s + s)) - product) - error) * inverse

    square, square_low = exact_product(s, s)
    cube, cube_low = exact_product(square, s)
    cube_low = multiply_add(square_low, s, cube_low)
    two_thirds, two_thirds_low = coefficients.TWO_THIRDS_PARTS[F64]
    second, tail = exact_product(cube, two_thirds)
    later_terms = multiply_add(square, horner(square, coefficients.LOG_TAIL[F64]), two_thirds_low)
    tail = multiply_add(cube, later_terms, multiply_add(cube_low, two_thirds, tail))
    tail = multiply_add(s_low, horner(square, (2, 2, 2)), tail)

    ln2_high, ln2_low = coefficients.LN2_PARTS[F64]
    total, first_error = ordered_exact_sum(exponent * ln2_high, s + s)
    total, second_error = exact_sum(total, second)
    tail = multiply_add(exponent, ln2_low, tail) + (first_error + second_error)
    return ordered_exact_sum(total, tail)
