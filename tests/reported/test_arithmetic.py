"""Operations at the edges of their types."""

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import (
    check,
    grid,
    image,
    noise,
    same,
    x,
    y,
)


def test_int8_division_and_remainder_of_all_pairs():
    """Division is Euclidean, by zero gives zero, and -128 / -1 wraps."""
    A, B = grid(256, 256, -128, -128)
    p, q = image(A.astype(np.int8)), image(B.astype(np.int8))
    div, mod = hl.funcs("div mod")
    div[x, y] = p[x, y] / q[x, y]
    mod[x, y] = p[x, y] % q[x, y]
    div.vectorize(x, 16)
    safe = np.where(B == 0, 1, B)
    rem = A % abs(safe)
    check(div, np.where(B == 0, 0, (A - rem) // safe), np.int8)
    check(mod, rem, np.int8)


def test_right_shift_by_31_gives_the_sign():
    """A signed shift right by one less than the width is -1 or 0."""
    a = np.array([-(2**31), -(2**30), -2, -1, 0, 1, 2**30, 2**31 - 1], np.int32)
    f = hl.Func("f")
    f[x] = image(a)[x] >> 31
    check(f, -(a < 0).astype(np.int32))


def test_saturating_cast_from_float():
    """Floats out of range clamp to the integer type's ends, and the rest truncate."""
    a = np.array([-3e38, -(2.0**31), -129.5, -0.9, 0.9, 255.9, 2.0**31, 2.0**32, 3e38], np.float32)
    for type_, dtype in [(hl.UInt(8), np.uint8), (hl.Int(32), np.int32), (hl.UInt(32), np.uint32)]:
        f, ends = hl.Func(), np.iinfo(dtype)
        f[x] = hl.saturating_cast(type_, image(a)[x])
        f.vectorize(x, 4)
        check(f, np.array([min(max(int(v), ends.min), ends.max) for v in a]), dtype)


def test_uint8_lerp_rounds_to_nearest():
    """An 8-bit lerp is exact at weights 0 and 255 and rounds to nearest between."""
    a, b = noise(64, np.uint8, 0, 256, 1), noise(64, np.uint8, 0, 256, 2)
    f = hl.Func("f")
    f[x, y] = hl.lerp(image(a)[x], image(b)[x], hl.u8(y))
    f.vectorize(x, 16)
    w = np.arange(256)[:, None]
    check(f, (a * (255 - w) + b * w + 127) // 255, np.uint8)


def test_subtracting_a_wrapped_unsigned_value():
    """Widening a wrapped uint8 before subtracting it gives the same in vectors as in scalars."""
    a, b = noise(32, np.uint8, 0, 256, 1), noise(32, np.uint8, 0, 256, 2)
    f = hl.Func("f")
    f[x] = hl.i16(image(a)[x]) - hl.i16(hl.u8(-hl.i16(image(b)[x] / 2)))
    f.vectorize(x, 16)
    check(f, a.astype(int) - (-(b // 2).astype(int)) % 256, np.int16)


def test_float64_to_float16_rounds_once():
    """A double just beside a float16 tie goes to the nearer side, not through float32."""
    ties = 1 + (2 * np.arange(8) + 1) * 2.0**-11
    a = np.concatenate([ties + 2.0**-40, ties - 2.0**-40])
    f = hl.Func("f")
    f[x] = hl.reinterpret(hl.UInt(16), hl.cast(hl.Float(16), image(a)[x]))
    check(f, 0x3C00 + np.concatenate([np.arange(8) + 1, np.arange(8)]), np.uint16)


def test_select_of_nan_under_strict_float():
    """With strict floats, a select with a NaN arm yields NaN only where its condition holds."""
    a = np.array([1, np.nan, -2, np.inf, np.nan, 0], np.float32)
    src, f = image(a), hl.Func("f")
    f[x] = hl.select(hl.is_nan(src[x]), hl.f32(float("nan")), hl.f32(5))
    target = hl.get_jit_target_from_environment().with_feature(hl.TargetFeature.StrictFloat)
    same(f.realize([6], target), np.where(np.isnan(a), np.nan, 5).astype(np.float32))
