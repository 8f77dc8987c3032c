"""Programs that are long, deep or heavily inlined still compile."""

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import (
    check,
    grid,
    image,
    noise,
    x,
    xi,
    xo,
    y,
    yi,
    yo,
)


def test_chain_of_40_root_stages():
    """A long chain of stored stencil stages compiles."""
    want = noise(20 + 40, np.uint32)
    f = image(want)
    for _ in range(40):
        g = hl.Func()
        g[x] = f[x] * 3 + f[x + 1]
        f, want = g.compute_root(), want[:-1] * 3 + want[1:]
    check(f, want)


def test_eight_inlined_stencils():
    """Inlining eight three-tap stages shares work instead of expanding 3**8 reads."""
    want = noise(10 + 16, np.uint32)
    f = image(want)
    for _ in range(8):
        g = hl.Func()
        g[x] = (f[x] + f[x + 1] * 5) ^ f[x + 2]
        f, want = g, (want[:-2] + want[1:-1] * 5) ^ want[2:]
    check(f, want)


def test_sum_of_1200_terms():
    """An expression deeper than Python's default recursion limit compiles."""
    a = noise(1204, np.uint32)
    src, f = image(a), hl.Func("f")
    e = hl.u32(0)
    for i in range(1200):
        e = e + src[x + i]
    f[x] = e
    check(f, np.array([a[i : i + 1200].sum() for i in range(4)]), np.uint32)


def test_unrolled_16x16_tile():
    """Unrolling 256 copies of a body compiles."""
    f = hl.Func("f")
    f[x, y] = x * y + 1
    f.tile(x, y, xo, yo, xi, yi, 16, 16).unroll(xi).unroll(yi)
    X, Y = grid(35, 18)
    check(f, X * Y + 1, np.int32)
