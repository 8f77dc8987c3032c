"""Values that a sliding window keeps are never lost, overwritten or updated twice."""

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import (
    check,
    edge,
    grid,
    image,
    noise,
    x,
    y,
)


def test_sliding_through_downsample_and_upsample():
    """Stages at three resolutions, all sliding down the output's rows, match the plain result."""
    a = noise((19, 6))
    padded = hl.BoundaryConditions.repeat_edge(image(a))
    base, half, back, out = hl.funcs("base half back out")
    base[x, y] = padded[x, y] + 1
    half[x, y] = base[x, 2 * y - 1] + 2 * base[x, 2 * y + 1]
    back[x, y] = half[x, y / 2 - 1] + 3 * half[x, y / 2 + 1] - base[x, y + 2]
    out[x, y] = back[x, y - 2] + 5 * back[x, y + 1] + half[x, y / 2]
    for stage in (base, half, back):
        stage.store_root().compute_at(out, y)
    X, Y = grid(6, 19)

    def half_at(j):
        return edge(a + 1, X, 2 * j - 1) + 2 * edge(a + 1, X, 2 * j + 1)

    def back_at(j):
        return half_at(j // 2 - 1) + 3 * half_at(j // 2 + 1) - edge(a + 1, X, j + 2)

    check(out, back_at(Y - 2) + 5 * back_at(Y + 1) + half_at(Y // 2))


def test_sliding_backwards_over_a_vectorized_update():
    """The vector tail of an update is not applied again to values kept from earlier iterations."""
    acc, out = hl.funcs("acc out")
    acc[x] = x * x
    acc[x] = acc[x] * 3 + 1
    out[x] = acc[30 - x] + acc[32 - x]
    acc.store_root().compute_at(out, x).update().vectorize(x, 4)
    X = np.arange(16)
    check(out, 3 * ((30 - X) ** 2 + (32 - X) ** 2) + 2, np.int32)


def test_sliding_vector_stage_over_a_per_pixel_producer():
    """A sliding stage's vector tail never replaces kept values with ones from uncomputed input."""
    base, mid, out = hl.funcs("base mid out")
    base[x] = x * x + 7
    mid[x] = base[x] + base[x + 1]
    out[x] = mid[x] * 2 + mid[x + 3]
    base.compute_at(out, x)
    mid.store_root().compute_at(out, x).vectorize(x, 4)
    m = np.arange(23) ** 2 + np.arange(1, 24) ** 2 + 14
    check(out, m[:-3] * 2 + m[3:], np.int32)


def test_sliding_producer_inside_a_sliding_reduction():
    """Two nested store_root stages, one a reduction, keep every value they reuse."""
    a = noise((12, 14))
    padded = hl.BoundaryConditions.repeat_edge(image(a))
    sq, acc, out = hl.funcs("sq acc out")
    r = hl.RDom([(-1, 3), (0, 4)])
    sq[x, y] = padded[x, y] * padded[x, y]
    acc[x, y] = 1
    acc[x, y] += sq[x + r.x, y + r.y]
    out[x, y] = acc[x, y] - acc[x, y - 1]
    acc.store_root().compute_at(out, y)
    sq.store_root().compute_at(acc, x)
    X, Y = grid(14, 12)
    check(out, sum(edge(a * a, X + i, Y + 3) - edge(a * a, X + i, Y - 1) for i in (-1, 0, 1)))


def test_window_sliding_backwards_over_a_vectorized_producer():
    """A window moving right to left is not overwritten by its producer's vector tail."""
    table, mid, out = hl.funcs("table mid out")
    table[x] = x * x + 1
    mid[x] = table[x] * 2
    out[x] = mid[50 - x] + 3 * mid[52 - x]
    table.compute_at(out, x).store_root()
    mid.store_root().compute_at(out, x).vectorize(x, 4)
    X = np.arange(37)
    check(out, 2 * ((50 - X) ** 2 + 1) + 6 * ((52 - X) ** 2 + 1), np.int32)


def test_fold_storage_follows_reorder_storage():
    """fold_storage applies to the named dimension after reorder_storage has moved it."""
    g, f = hl.funcs("g f")
    g[x, y] = x * 100 + y * y
    f[x, y] = g[x, y - 1] + g[x + 1, y + 1]
    g.store_root().compute_at(f, y).reorder_storage(y, x).fold_storage(y, 3)
    X, Y = grid(9, 14)
    check(f, X * 100 + (Y - 1) ** 2 + (X + 1) * 100 + (Y + 1) ** 2, np.int32)
