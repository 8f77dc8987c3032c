"""asin, acos, atan and atan2."""

from __future__ import annotations

from halogen_build.lower.math import coefficients
from halogen_build.lower.math.value import Value, multiply_add, odd_series, select


def _supplement(half_turns: float, angle: Value) -> Value:
    """half_turns * pi - angle"""
    high, low = coefficients.PI_PARTS[angle.type]
    return half_turns * high - (angle - half_turns * low)


def _small_angle(size: Value) -> tuple[Value, Value]:
    """Whether the size is above 1/2, and then its acos, or else its asin."""
    is_large = size > 0.5
    square = select(is_large, multiply_add(size, -0.5, 0.5), size * size)
    angle = odd_series(select(is_large, square.sqrt(), size), square, coefficients.ASIN)
    return is_large, select(is_large, angle + angle, angle)


def asin(x: Value) -> Value:
    is_large, angle = _small_angle(abs(x))
    return select(is_large, _supplement(0.5, angle), angle).flip_sign(x.sign_bit)


def acos(x: Value) -> Value:
    is_large, angle = _small_angle(abs(x))
    near_ends = select(x < 0, _supplement(1, angle), angle)
    return select(is_large, near_ends, _supplement(0.5, angle.flip_sign(x.sign_bit)))


def _first_quadrant(is_steep: Value, slope: Value) -> Value:
    """The slope is at most 1, and against the y axis if the angle is steep."""
    angle = odd_series(slope, slope * slope, coefficients.ATAN)
    return select(is_steep, _supplement(0.5, angle), angle)


def atan(x: Value) -> Value:
    size = abs(x)
    is_steep = size > 1
    return _first_quadrant(is_steep, select(is_steep, 1 / size, size)).flip_sign(x.sign_bit)


def atan2(y: Value, x: Value) -> Value:
    rise, run = abs(y), abs(x)
    is_steep = rise > run
    slope = select(is_steep, run, rise) / select(is_steep, rise, run)
    # Two zeros or two infinities have no quotient.
    slope = select(rise.equals(run), select(run.equals(0), run, 1), slope)
    angle = _first_quadrant(is_steep, slope)
    return select(x.bits < 0, _supplement(1, angle), angle).flip_sign(y.sign_bit)
