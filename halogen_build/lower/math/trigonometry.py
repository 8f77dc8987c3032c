"""sin, cos and tan.

A float32 angle is measured in half turns and in float64, where a few operations drop the whole
turns from any angle. A large float64 angle needs far more work, so that work is behind a branch.
"""

from __future__ import annotations

import math
from collections.abc import Callable

from halogen_build.ir.types import F32, F64
from halogen_build.lower.math import coefficients
from halogen_build.lower.math.exact import ordered_exact_sum
from halogen_build.lower.math.large_angles import reduce_large_angle
from halogen_build.lower.math.rounding import shifter
from halogen_build.lower.math.value import (
    Value,
    horner,
    multiply_add,
    odd_series,
    select,
    select_rarely,
)

# Up to this, multiples of the parts of pi / 2 are exact.
_LARGE_FLOAT64_ANGLE = 2.0**24
# Below this the sine and tangent of a float64 are the angle itself.
_TINY_FLOAT64_ANGLE = 2.0**-27


def sin(x: Value) -> Value:
    if x.type is F32:
        return _float32_sine(x, phase=0)
    return select(abs(x) < _TINY_FLOAT64_ANGLE, x, _of_float64_angle(x, _sine))


def cos(x: Value) -> Value:
    return _float32_sine(x, phase=0.5) if x.type is F32 else _of_float64_angle(x, _cosine)


def tan(x: Value) -> Value:
    if x.type is F32:
        quadrant, rest = _reduce_float32(x, step=0.5, phase=0)
        sine, cosine = _sine_of_half_turns(rest), _sine_of_half_turns(0.5 - abs(rest))
        return _tangent(quadrant, sine, cosine).cast(F32)
    return select(abs(x) < _TINY_FLOAT64_ANGLE, x, _of_float64_angle(x, _tangent))


def fast_sin(x: Value) -> Value:
    return _fast_sine(x, phase=0)


def fast_cos(x: Value) -> Value:
    return _fast_sine(x, phase=0.5)


def _nearest(half_turns: Value, step: float, phase: float) -> tuple[Value, Value]:
    """The nearest n * step - phase, and an integer with the low bits of n."""
    offset = shifter(half_turns) * step
    shifted = (half_turns + phase if phase else half_turns) + offset
    return (shifted - offset) - phase, shifted.bits


def _negated_if_odd(x: Value, count: Value) -> Value:
    return x.flip_sign(count << (x.type.bits - 1))


def _tangent(quadrant: Value, sine: Value, cosine: Value) -> Value:
    is_even = (quadrant & 1).equals(0)
    return select(is_even, sine, -cosine) / select(is_even, cosine, sine)


def _fast_sine(x: Value, phase: float) -> Value:
    nearest, count = _nearest(x * (1 / math.pi), 1, phase)
    high, low = coefficients.SHORT_PI_PARTS[F32]
    rest = multiply_add(nearest, -low, multiply_add(nearest, -high, x))
    sine = odd_series(rest, rest * rest, coefficients.FAST_SIN)
    return _negated_if_odd(sine.at_least(-1).at_most(1), count)


def _reduce_float32(x: Value, step: float, phase: float) -> tuple[Value, Value]:
    """As `_nearest`, but gives the low bits of n and the half turns that remain, as a float64."""
    wide = x.cast(F64)
    # The leading digits of 1/pi only add whole turns to a large angle, so it uses later ones.
    (_, *first_window), *later_windows = coefficients.INVERSE_PI_WINDOWS
    digits = [wide.like(part) for part in first_window]
    for start, *window in later_windows:
        is_reached = abs(wide) >= start
        digits = [select(is_reached, *choices) for choices in zip(window, digits, strict=True)]
    high, middle, low = digits
    leading = wide * high
    whole_turns = shifter(wide) * 2**12
    leading -= (leading + whole_turns) - whole_turns
    estimate = multiply_add(wide, low, multiply_add(wide, middle, leading))
    nearest, count = _nearest(estimate, step, phase)
    return count, multiply_add(wide, low, multiply_add(wide, middle, leading - nearest))


def _sine_of_half_turns(x: Value) -> Value:
    """To the precision of a float32, for |x| up to 1/2."""
    return x * horner(x * x, coefficients.SIN_OF_HALF_TURNS[F64])


def _float32_sine(x: Value, phase: float) -> Value:
    count, rest = _reduce_float32(x, 1, phase)
    return _negated_if_odd(_sine_of_half_turns(rest), count).cast(F32)


def _of_float64_angle(x: Value, function: Callable[[Value, Value, Value], Value]) -> Value:
    """`function` takes the quadrant, and the sine and cosine of what remains of the angle."""
    usual, rare = (
        function(quadrant, *_float64_sine_and_cosine(high, low))
        for quadrant, high, low in (_reduce_float64(x), reduce_large_angle(x))
    )
    return select_rarely(abs(x) > _LARGE_FLOAT64_ANGLE, rare, usual)


def _reduce_float64(x: Value) -> tuple[Value, Value, Value]:
    """The quadrant, and the radians that remain as a sum of two floats."""
    shifted = multiply_add(x, 2 / math.pi, shifter(x))
    count = shifted - shifter(x)
    first, second, third, last = coefficients.HALF_PI_PARTS[F64]
    # Each sum is exact in this order, because what is added has no larger a last bit.
    rest, error = ordered_exact_sum(multiply_add(count, -first, x), count * -second)
    rest, later_error = ordered_exact_sum(rest, count * -third)
    return shifted.bits, rest, multiply_add(count, -last, error + later_error)


def _float64_sine_and_cosine(high: Value, low: Value) -> tuple[Value, Value]:
    square = high * high
    sine_tail = multiply_add(high * square, horner(square, coefficients.SIN[F64]), low)
    cosine_tail = multiply_add(square * square, horner(square, coefficients.COS[F64]), -high * low)
    return high + sine_tail, multiply_add(square, -0.5, cosine_tail) + 1


def _sine(quadrant: Value, sine: Value, cosine: Value) -> Value:
    return _negated_if_odd(select((quadrant & 1).equals(0), sine, cosine), quadrant >> 1)


def _cosine(quadrant: Value, sine: Value, cosine: Value) -> Value:
    return _sine(quadrant + 1, sine, cosine)
