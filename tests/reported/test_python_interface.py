"""Where Python's own rules meet those of the language."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import (
    c,
    check,
    image,
    may_refuse,
    noise,
    same,
    wrap,
    x,
    y,
)


def test_literals_take_the_other_operands_type():
    """An int literal keeps uint8 arithmetic in uint8, and a float literal means float32."""
    a = np.array([0, 100, 200, 255], np.uint8)
    src, narrow, real = hl.funcs("src narrow real")
    src[x] = image(a)[x]
    narrow[x] = 100 + src[x] * 2
    real[x] = src[x] * 0.5
    same(narrow.realize([4]), a * np.uint8(2) + np.uint8(100))
    same(real.realize([4]), a * np.float32(0.5))


def test_numpy_float32_scalar_keeps_its_value():
    """A NumPy float32 scalar becomes a float32 constant, not a bool or an integer."""
    f = hl.Func("f")
    f[x] = x + hl.Expr(np.float32(2.75))
    same(f.realize([3]), np.array([2.75, 3.75, 4.75], np.float32))


def test_chained_comparison_raises():
    """2 < x < 5 and (x > 2) and (x < 5) raise, while & gives the intended mask."""
    with pytest.raises((ValueError, TypeError)):
        hl.select(2 < x < 5, 1, 0)
    with pytest.raises((ValueError, TypeError)):
        hl.select((x > 2) and (x < 5), 1, 0)
    f = hl.Func("f")
    f[x] = hl.select((x > 2) & (x < 5), 1, 0)
    check(f, np.array([0, 0, 0, 1, 1, 0]), np.int32)


def test_numpy_axes_are_reversed():
    """array[c, y, x] is buffer[x, y, c], going in and coming out."""
    a = noise((2, 3, 5))
    buf, f = wrap(a), hl.Func("f")
    assert (buf.width(), buf.height(), buf.channels()) == (5, 3, 2)
    assert buf[4, 1, 0] == a[0, 1, 4]
    f[x, y, c] = buf[x, y, c] + 1000 * x
    same(f.realize([5, 3, 2]), a + 1000 * np.arange(5, dtype=np.int32))


def test_reflected_operators_keep_operand_order():
    """With a number on the left, **, -, // and % use it as the left operand."""
    f, v = hl.Func("f"), hl.f32(x)
    f[x] = (2**v, 10 - x, 20 // (x + 1), 20 % (x + 1))
    got, X = f.realize([6]), np.arange(6, dtype=np.int32)
    np.testing.assert_allclose(np.asarray(got[0]), 2.0**X, rtol=1e-5)
    for i, want in enumerate([10 - X, 20 // (X + 1), 20 % (X + 1)], 1):
        same(got[i], want)


def test_output_named_like_its_input():
    """A Func that shares its name with an ImageParam is refused or kept distinct from it."""
    a = noise(6, lo=1)
    with may_refuse():
        f = hl.Func("picture")
        src = hl.ImageParam(hl.Int(32), 1, "picture")
        src.set(wrap(a))
        f[x] = src[x] * 2
        check(f, a * 2)
