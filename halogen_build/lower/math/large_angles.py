"""Drops the whole turns from a float64 angle of 2**20 or more, in 64-bit integers.

Such an angle is a whole number times a power of two. The power only moves the point in the digits
of 1 / (2 * pi), and the digits before the point make whole turns. So 192 digits are enough, and the
exponent says which.
"""

from __future__ import annotations

from halogen_build.ir.types import I64, U64
from halogen_build.lower.math import coefficients
from halogen_build.lower.math.exact import exact_product, exact_sum
from halogen_build.lower.math.rounding import shifter
from halogen_build.lower.math.value import Value, multiply_add, select

_FIRST_EXPONENT = 1023 + 20  # Its window starts at the first digit of the table.
_PIECE_BITS = 42


def reduce_large_angle(x: Value) -> tuple[Value, Value, Value]:
    """The quadrant, and the radians that remain as a sum of two floats."""
    high, low = _fraction_of_a_turn(abs(x).reinterpret(U64))
    quadrant = (high + (1 << 61)) >> 62
    high -= quadrant << 62
    pieces = high.cast(I64) >> 20, (high << 22 | low >> _PIECE_BITS), low
    first = _scaled(x, pieces[0], 1)
    second, third = (_scaled(x, pieces[i] & (1 << _PIECE_BITS) - 1, i + 1) for i in (1, 2))
    rest, error = exact_sum(first, second)
    rest, rest_low = exact_sum(rest, error + third)
    # This makes NaN of an infinite angle.
    rest_low += x - x
    pi_high, pi_low = coefficients.PI_PARTS[x.type]
    radians, error = exact_product(rest, pi_high)
    error = multiply_add(rest, pi_low, multiply_add(rest_low, pi_high, error))
    quadrant = select(x < 0, 0 - quadrant, quadrant).cast(I64)
    return quadrant, radians.flip_sign(x.sign_bit), error.flip_sign(x.sign_bit)


def _fraction_of_a_turn(bits: Value) -> tuple[Value, Value]:
    """Its first 128 bits, as two words."""
    whole = bits & (1 << 52) - 1 | 1 << 52
    first, second, third = _window((bits >> 52) - _FIRST_EXPONENT)
    middle = whole * second
    low = middle + _upper_half_of_product(whole, third)
    return whole * first + _upper_half_of_product(whole, second) + (low < middle).cast(U64), low


def _window(start: Value) -> list[Value]:
    """Three words of digits. Selects pick them, since a formula has no memory to hold a table."""
    words = [start.like(word) for word in coefficients.TURNS_IN_A_RADIAN]
    for step in (8, 4, 2, 1):
        stays = (start & 64 * step).equals(0)
        words = [select(stays, *pair) for pair in zip(words, words[step:], strict=False)]
    shift = start & 63
    return [words[i] << shift | words[i + 1] >> 1 >> 63 - shift for i in range(3)]


def _upper_half_of_product(a: Value, b: Value) -> Value:
    mask = (1 << 32) - 1
    crossed = (a & mask) * (b >> 32) + ((a & mask) * (b & mask) >> 32)
    other = (a >> 32) * (b & mask) + (crossed & mask)
    return (a >> 32) * (b >> 32) + (crossed >> 32) + (other >> 32)


def _scaled(x: Value, piece: Value, place: int) -> Value:
    """In half turns. A cast from 64 bits would be a library call on some targets."""
    offset = x.like(shifter(x))
    return ((offset.bits + piece.cast(I64)).as_float - offset) * 2.0 ** (-1 - _PIECE_BITS * place)
