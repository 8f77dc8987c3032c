"""Sums and products together with their rounding errors, for twice a float's precision.

Every product here is exact or already fused, so it does no harm if a GPU's driver fuses more.
"""

from __future__ import annotations

from halogen_build.lower.math.value import Value, multiply_add


def exact_sum(a: Value, b: Value) -> tuple[Value, Value]:
    total = a + b
    from_b = total - a
    return total, (a - (total - from_b)) + (b - from_b)


def ordered_exact_sum(larger: Value, smaller: Value) -> tuple[Value, Value]:
    """The first operand may also be zero."""
    total = larger + smaller
    return total, (larger - total) + smaller


def halves(x: Value) -> tuple[Value, Value]:
    """Two floats that add up to x, each short enough that products of them are exact."""
    step = 1 << (x.fraction_bits // 2 + 1)
    high = ((x.bits + step // 2) & -step).as_float
    return high, x - high


def exact_product(a: Value, b: Value | float) -> tuple[Value, Value]:
    if a.machine.has_fma:
        product = multiply_add(a, b, 0)
        return product, multiply_add(a, b, -product)
    (a_high, a_low), (b_high, b_low) = halves(a), halves(a.like(b))
    product, error = ordered_exact_sum(a_high * b_high, a_high * b_low + a_low * b_high)
    return product, error + a_low * b_low
