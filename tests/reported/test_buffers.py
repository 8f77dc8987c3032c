"""Layouts, origins, sizes and lifetimes of the caller's memory."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import (
    c,
    check,
    edge,
    grid,
    image,
    noise,
    same,
    wrap,
    x,
    y,
)


def test_input_with_negative_strides():
    """A NumPy view flipped on both axes is read in its own order once any stride is allowed."""
    a = noise((6, 11))[::-1, ::-1]
    src, f = image(a), hl.Func("f")
    src.dim(0).set_stride(hl.Expr())
    f[x, y] = src[x, y] + x
    f.vectorize(x, 4)
    check(f, a + np.arange(11), np.int32)


def test_interleaved_input_and_output():
    """Pixels stored channel-innermost can be both read and written through stride constraints."""
    a, got = noise((5, 19, 3), np.uint8, 0, 256), np.zeros((5, 19, 3), np.uint8)
    src, f = image(a.transpose(2, 0, 1)), hl.Func("f")
    f[x, y, c] = src[x, y, 2 - c] + hl.u8(c)
    for side in (src, f.output_buffer()):
        side.dim(0).set_stride(3)
        side.dim(2).set_stride(1)
    f.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 8)
    f.realize(wrap(got.transpose(2, 0, 1)))
    same(got, a[:, :, ::-1] + np.arange(3, dtype=np.uint8))


def test_boundary_of_a_cropped_input():
    """repeat_edge follows the edges of a crop whose origin is not zero."""
    part = noise((12, 12))[3:8, 2:9]
    f = hl.Func("f")
    f[x, y] = hl.BoundaryConditions.repeat_edge(image(part, mins=(2, 3)))[x, y]
    X, Y = grid(14, 12, -1, -1)
    check(f, edge(part, X - 2, Y - 3), mins=(-1, -1))


def test_input_larger_than_2_gib():
    """With large buffers on, rows past the 2 GiB offset are addressed correctly."""
    a = np.zeros((2100, 1 << 20), np.uint8)  # only the pages touched below become resident
    a[::100, :8] = noise((21, 8), np.uint8, 1, 256)
    a[-1, :8] = 9
    src, f = image(a), hl.Func("f")
    f[x, y] = src[x, y * 100] + src[x, 2099]
    target = hl.get_jit_target_from_environment().with_feature(hl.TargetFeature.LargeBuffers)
    same(f.realize([8, 21], target), a[::100, :8] + a[-1, :8])


def test_every_numpy_element_type_round_trips():
    """Arrays of each fixed-width NumPy type, uint64 included, pass through unchanged."""
    for name in ["bool", "i1", "u1", "i2", "u2", "i4", "u4", "i8", "f2", "f4", "f8", "u8"]:
        a, f = noise(5, name, 0, 9), hl.Func()
        f[x] = wrap(a)[4 - x]
        same(f.realize([5]), a[::-1])


def test_func_keeps_a_temporary_array_alive():
    """An array that a definition reads stays valid after the caller drops it."""
    f = hl.Func("f")
    f[x] = hl.Buffer(np.arange(50, dtype=np.int32))[x] + 1
    reusers = [np.full(50, -9, np.int32) for _ in range(20)]
    check(f, np.arange(50) + 1, np.int32)
    assert all((array == -9).all() for array in reusers)


def test_too_small_an_input_is_an_error():
    """A stencil that really reads past its input raises instead of returning values."""
    src, f = image(noise(8)), hl.Func("f")
    f[x] = src[x] + src[x + 1]
    f.vectorize(x, 4)
    with pytest.raises(hl.HalideError):
        f.realize([8])
