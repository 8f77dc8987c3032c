"""Indices whose ranges are easy to get wrong."""

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import (
    check,
    grid,
    image,
    noise,
    scalar,
    x,
    y,
)


def test_index_that_wraps_in_uint8():
    """An index summed in uint8 wraps, and the producer covers the wrapped range."""
    a = noise(64, np.uint8, 0, 256)
    table, f = hl.funcs("table f")
    table[x] = x * x
    f[x] = table[hl.i32(hl.min(image(a)[x], hl.u8(120)) + 200)]
    table.compute_root()
    check(f, ((np.minimum(a, 120).astype(int) + 200) % 256) ** 2, np.int32)


def test_data_dependent_index_under_a_vector_tail():
    """Lanes past the end of a stored index Func are never used as addresses."""
    where, table, look, out = hl.funcs("where table look out")
    where[x] = hl.clamp(x * 3 + 5_000_000, 5_000_000, 5_000_020)
    table[x] = x % 1000
    look[x] = 0
    look[x] += table[where[x]]
    out[x] = look[x]
    where.compute_root()
    table.compute_root()
    look.compute_root().update().vectorize(x, 32)
    check(out, np.minimum(np.arange(9) * 3, 20), np.int32)


def test_clamp_to_a_narrow_parameter():
    """A clamp whose limit is computed from an int16 Param bounds the read by its actual value."""
    a = noise(12)
    rows, f = scalar(hl.Int(16), 4), hl.Func("f")
    f[x] = image(a)[hl.clamp(x, 0, rows * 3 - 1)]
    check(f, a[np.minimum(np.arange(40), 11)])


def test_index_from_a_truncating_remainder():
    """An index made with mod_round_to_zero has finite bounds on both sides of zero."""
    table, f = hl.funcs("table f")
    table[x] = x * x * x
    f[x] = table[hl.mod_round_to_zero(x - 7, 4)]
    table.compute_root()
    check(f, np.fmod(np.arange(15) - 7, 4) ** 3, np.int32)


def test_small_tile_of_a_huge_canvas():
    """A small buffer whose origin times its row stride exceeds 32 bits is addressed correctly."""
    a, mins = noise((4, 3000)), (500_000, 1_000_000)
    src, f = image(a, mins), hl.Func("f")
    f[x, y] = src[x, y + 1] - src[x + 1, y]
    check(f, a[1:, :-1] - a[:-1, 1:], mins=mins)


def test_upsample_across_the_origin():
    """x / 3 and x % 3 round down for negative x, in values and in the region computed."""
    coarse, fine = hl.funcs("coarse fine")
    coarse[x, y] = 100 * x + y
    fine[x, y] = coarse[x / 3, y / 2] + x % 3
    coarse.compute_at(fine, y)
    fine.vectorize(x, 4)
    X, Y = grid(15, 7, -8, -3)
    check(fine, 100 * (X // 3) + Y // 2 + X % 3, np.int32, mins=(-8, -3))
