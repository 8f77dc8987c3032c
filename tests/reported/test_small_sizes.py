"""With default tails, every schedule serves every size, and an empty output is a no-op."""

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import (
    check,
    grid,
    image,
    noise,
    t,
    u,
    wrap,
    x,
    xi,
    xo,
    y,
    yi,
    yo,
)


def test_output_narrower_than_its_vector():
    """vectorize(x, 16) handles every width from 1 up, on an input with no padding."""
    src, f = hl.ImageParam(hl.Int(32), 1), hl.Func("f")
    f[x] = src[x] * 3 + x
    f.vectorize(x, 16)
    for n in range(35, 0, -1):
        a = noise(n, seed=n)
        src.set(wrap(a))
        check(f, a * 3 + np.arange(n), np.int32)


def test_vectorized_update_at_a_ragged_width():
    """A vectorized update touches each pixel once and reads nothing past the input."""
    a = noise((3, 21))
    f = hl.Func("f")
    f[x, y] = y
    f[x, y] += image(a)[x, y]
    f.update().vectorize(x, 8)
    check(f, a + grid(21, 3)[1], np.int32)


def test_producer_vector_wider_than_the_input():
    """Vectorizing an intermediate stage does not raise the input size that is needed."""
    a = noise((4, 5))
    twice, out = hl.funcs("twice out")
    twice[x, y] = image(a)[x, y] * 2
    out[x, y] = twice[x + 1, y] - twice[x, y]
    twice.compute_root().vectorize(x, 8)
    check(out, 2 * np.diff(a, axis=1))


def test_inner_split_larger_than_the_outer_one():
    """Splitting a loop of 3 by 4 in an update still adds to each element exactly once."""
    f = hl.Func("f")
    f[x] = x
    f[x] += 100
    f.update().split(x, xo, xi, 3).split(xi, t, u, 4).reorder(xo, t, u)
    check(f, np.arange(24) + 100, np.int32)


def test_empty_output_is_a_no_op():
    """A tiled pipeline asked for zero rows or zero columns returns without an error."""
    padded = hl.BoundaryConditions.repeat_edge(image(noise((6, 6))))
    g, f = hl.funcs("g f")
    g[x, y] = padded[x, y] + 1
    f[x, y] = g[x - 1, y] + g[x + 1, y]
    f.tile(x, y, xo, yo, xi, yi, 4, 4)
    g.compute_root()
    for shape in [(0, 6), (6, 0), (0, 0)]:
        check(f, np.zeros(shape, np.int32))


def test_mirrored_read_in_a_guarded_vector():
    """A guarded vector that reads its producer backwards loads only the lanes in use."""
    base, flip, out = hl.funcs("base flip out")
    base[x] = hl.u16(x * 5 + 300)
    flip[x] = base[7 - x]
    out[x] = flip[x] + flip[x + 2]
    flip.compute_at(out, x).vectorize(x, 8, hl.TailStrategy.GuardWithIf)
    base.compute_at(flip, x)
    X = np.arange(11)
    check(out, (7 - X) * 5 + (5 - X) * 5 + 600, np.uint16)
