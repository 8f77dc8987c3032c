"""Origins, strides and constraints, on inputs and on outputs."""

import itertools

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import c, grid, image, noise, same, wrap, x, y

LAYOUTS = {
    "dense": lambda h, w: noise((h, w)),
    "crop": lambda h, w: noise((h + 3, w + 5))[2 : 2 + h, 3 : 3 + w],
    "upside down": lambda h, w: noise((h, w))[::-1],
    "mirrored": lambda h, w: noise((h, w))[:, ::-1],
    "transposed": lambda h, w: noise((w, h)).T,
    "one channel": lambda h, w: noise((h, w, 3))[:, :, 2],
}
SIZES = [(1, 1), (1, 9), (9, 1), (3, 8), (5, 21)]


def stencil(any_stride):
    source, f = hl.ImageParam(hl.Int(32), 2, "source"), hl.Func("f")
    f[x, y] = source[x, y] * 3 + source[x + 1, y] + x - y
    f.vectorize(x, 8)
    if any_stride:
        source.dim(0).set_stride(hl.Expr())
        f.output_buffer().dim(0).set_stride(hl.Expr())
    return f.compile_to_callable([source])


def expected(a, x0=0, y0=0):
    X, Y = grid(a.shape[1] - 1, a.shape[0], x0, y0)
    return (a[:, :-1] * 3 + a[:, 1:] + X - Y).astype(np.int32)


def test_every_pair_of_layouts_at_any_origin():
    call = stencil(any_stride=True)
    for read, written, (h, w) in itertools.product(LAYOUTS.values(), LAYOUTS.values(), SIZES):
        for mins in [(0, 0), (-7, 13), (2**30, -(2**30) + 50)]:
            a, out = read(h, w + 1), written(h, w)
            call(wrap(a, mins), wrap(out, mins))
            same(out, expected(a, *mins))


def test_zero_strides_repeat_an_input():
    call = stencil(any_stride=True)
    for values in (noise((1, 12)), noise((5, 1)), noise((1, 1))):
        a, out = np.broadcast_to(values, (5, 12)), np.zeros((5, 11), np.int32)
        call(a, out)
        same(out, expected(a))


def test_by_default_only_dimension_0_must_be_dense():
    call = stencil(any_stride=False)
    for name, (h, w) in itertools.product(("dense", "crop", "upside down"), SIZES):
        a, out = LAYOUTS[name](h, w + 1), LAYOUTS[name](h, w)
        call(a, out)
        same(out, expected(a))
    with pytest.raises(hl.HalideError, match=r"(?s)source.*stride|stride.*source"):
        call(LAYOUTS["mirrored"](2, 4), np.zeros((2, 3), np.int32))


def test_interleaved_images_of_any_size():
    """NumPy makes up a stride for an axis of length 1, which no constraint may depend on."""
    source, f = hl.ImageParam(hl.UInt(8), 3), hl.Func()
    f[x, y, c] = source[x, y, 2 - c]
    for side in (source, f.output_buffer()):
        side.dim(0).set_stride(3).dim(2).set_stride(1).set_bounds(0, 3)
    call = f.reorder(c, x, y).unroll(c).vectorize(x, 16).compile_to_callable([source])
    for h, w in SIZES:
        a, out = noise((h, w, 3), np.uint8), np.zeros((h, w, 3), np.uint8)
        call(a.transpose(2, 0, 1), out.transpose(2, 0, 1))
        same(out, a[:, :, ::-1])


def test_constraints_can_tie_buffers_together():
    source, f = hl.ImageParam(hl.Int(32), 2, "source"), hl.Func("f")
    f[x, y] = source[x, y] + source.dim(1).stride() + source.right()
    source.dim(0).set_bounds(0, source.width() / 4 * 4).dim(1).set_stride(source.width())
    f.output_buffer().dim(0).set_bounds(0, source.width())
    call = f.compile_to_callable([source])
    a, out = noise((3, 8)), np.zeros((3, 8), np.int32)
    call(a, out)
    same(out, a + 8 + 7)
    for wrong in [(a[:, :4], out[:, :4]), (noise((3, 6)), out[:, :6]), (a, out[:, :4])]:
        with pytest.raises(hl.HalideError) as caught:
            call(*wrong)
        assert caught.value.code == -8


def test_in_gives_an_input_a_schedule():
    a, f = noise((4, 6)), hl.Func()
    source = image(a)
    f[x, y] = source[y, x]
    source.in_(f).compute_at(f, y)
    same(f.realize([4, 6]), a.T)
