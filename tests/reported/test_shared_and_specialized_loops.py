"""compute_with, specialize and fuse, where they meet other directives."""

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import (
    check,
    grid,
    image,
    may_refuse,
    same,
    x,
    y,
    yi,
    yo,
)


def test_sliding_through_loops_joined_by_compute_with():
    """A producer slides along the shared row loop of two outputs computed together."""
    src, lo, hi = hl.funcs("src lo hi")
    src[x, y] = (x * 7 + y * y) % 23
    lo[x, y] = hl.min(src[x, y], src[x, y + 2])
    hi[x, y] = hl.max(src[x, y], src[x, y + 2])
    hi.compute_with(lo, x)
    src.store_root().compute_at(lo, y)
    got = hl.Pipeline([lo, hi]).realize([6, 9])
    X, Y = grid(6, 11)
    s = ((X * 7 + Y * Y) % 23).astype(np.int32)
    same(got[0], np.minimum(s[:-2], s[2:]))
    same(got[1], np.maximum(s[:-2], s[2:]))


def test_compute_with_over_different_regions():
    """Two stages sharing a split loop each cover their own region, even when these differ."""
    p, q, out = hl.funcs("p q out")
    p[x, y] = x + 10 * y
    q[x, y] = x * y
    out[x, y] = p[x, y - 3] + q[x + 2, 2 * y]
    p.compute_root().split(y, yo, yi, 4)
    q.compute_root().split(y, yo, yi, 4).compute_with(p, yo)
    for w, h in [(9, 11), (1, 1)]:
        X, Y = grid(w, h)
        check(out, X + 10 * (Y - 3) + (X + 2) * 2 * Y, np.int32)


def test_specialize_on_negative_values():
    """Specializations on -1, 1 and -2 each run for their own value only."""
    step = hl.Param(hl.Int(32))
    f = hl.Func("f")
    f[x] = image(np.arange(100, dtype=np.int32) ** 2)[50 + step * x]
    f.specialize(step == 1).vectorize(x, 4)
    f.specialize(step == -1).vectorize(x, 4)
    f.specialize(step == -2).unroll(x, 2)
    for s in (-3, -2, -1, 0, 1, 2):
        step.set(s)
        check(f, (50 + s * np.arange(13)) ** 2, np.int32)


def test_fuse_never_reorders_a_serial_update():
    """Fusing two RVars outer-first is refused or keeps the order of an order-dependent update."""
    r = hl.RDom([(0, 3), (0, 4)])
    f = hl.Func("f")
    f[x] = hl.u32(x)
    f[x] = f[x] * 3 + hl.u32(r.x + 5 * r.y)
    want = np.arange(2)
    for j in range(4):
        for i in range(3):
            want = want * 3 + i + 5 * j
    with may_refuse():
        f.update().fuse(r.y, r.x, hl.RVar("both"))
        check(f, want, np.uint32)
