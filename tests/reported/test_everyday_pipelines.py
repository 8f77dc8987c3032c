"""Pipelines of the kind that people write first."""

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
    scalar,
    t,
    x,
    xi,
    xo,
    y,
    yi,
    yo,
)


@pytest.mark.parametrize("schedule", ["inline", "root", "tiled", "fused_parallel", "store_at"])
def test_three_tap_blur(schedule):
    """A separable blur of x + 2y on 17x13 is the same under each schedule, and 20 at (8, 6)."""
    X, Y = grid(17, 13)
    ramp = (X + 2 * Y).astype(np.uint16)
    src = hl.ImageParam(hl.UInt(16), 2, "src")
    padded = hl.BoundaryConditions.repeat_edge(src)
    across, blur = hl.funcs("across blur")
    across[x, y] = (padded[x - 1, y] + padded[x, y] + padded[x + 1, y]) / 3
    blur[x, y] = (across[x, y - 1] + across[x, y] + across[x, y + 1]) / 3
    if schedule == "root":
        across.compute_root()
    elif schedule == "tiled":
        blur.tile(x, y, xo, yo, xi, yi, 256, 32).vectorize(xi, 8).parallel(yo)
        across.compute_at(blur, xo).vectorize(x, 8)
    elif schedule == "fused_parallel":
        blur.tile(x, y, xo, yo, xi, yi, 8, 4).fuse(xo, yo, t).parallel(t)
        across.compute_at(blur, t)
    elif schedule == "store_at":
        blur.split(y, yo, yi, 8).parallel(yo).vectorize(x, 8)
        across.store_at(blur, yo).compute_at(blur, yi).vectorize(x, 8)
    run = blur.compile_to_callable([src])
    for a in (noise((13, 17), np.uint16, 0, 1000), ramp):
        rows = sum(edge(a, X + d, Y) for d in (-1, 0, 1)) // 3
        got = np.zeros_like(a)
        run(a, got)
        same(got, sum(edge(rows, X, Y + d) for d in (-1, 0, 1)) // 3)
    assert got[6, 8] == 20


def test_box_7x7():
    """A 7x7 RDom centred on the pixel sums its 49 neighbours."""
    a = noise((11, 19), np.uint8, 0, 256)
    padded = hl.BoundaryConditions.repeat_edge(image(a))
    r = hl.RDom([(-3, 7), (-3, 7)])
    box = hl.Func("box")
    box[x, y] = hl.u8(hl.sum(hl.u16(padded[x + r.x, y + r.y])) / 49)
    X, Y = grid(19, 11)
    total = sum(edge(a, X + i, Y + j).astype(int) for i in range(-3, 4) for j in range(-3, 4))
    check(box, total // 49, np.uint8)


def test_int64_histogram():
    """Histogram bins of type int64 count pixels and hold totals beyond 32 bits."""
    a = noise((23, 31), np.uint8, 0, 256)
    src = image(a)
    r = hl.RDom([(0, src.width()), (0, src.height())])
    weight = hl.i64(scalar(hl.Int(32), 1)) << 33
    hist = hl.Func("hist")
    hist[x] = hl.i64(0)
    hist[hl.i32(src[r.x, r.y])] += weight + 1
    check(hist, np.bincount(a.ravel(), minlength=256) * (2**33 + 1), np.int64)


@pytest.mark.parametrize("size", [63, 62, 1])
def test_window_comparison_smaller_than_its_tile(size):
    """Two zero-padded inputs compared over a run-time radius work below the 64x64 tile size."""
    left, right = hl.ImageParam(hl.UInt(8), 2, "left"), hl.ImageParam(hl.UInt(8), 2, "right")
    radius = hl.Param(hl.Int(32), "radius")
    p = hl.BoundaryConditions.constant_exterior(left, 0)
    q = hl.BoundaryConditions.constant_exterior(right, 0)
    r = hl.RDom([(-radius, 2 * radius + 1), (-radius, 2 * radius + 1)])
    cost = hl.Func("cost")
    cost[x, y] = hl.sum(hl.i32(hl.absd(p[x + r.x, y + r.y], q[x + r.x, y + r.y])))
    cost.tile(x, y, xo, yo, xi, yi, 64, 64)
    run = cost.compile_to_callable([left, right, radius])
    a, b = (noise((size, size), np.uint8, 0, 256, seed) for seed in (1, 2))
    for n in (0, 1, 3):
        d = np.pad(abs(a.astype(np.int32) - b), n)
        span = range(2 * n + 1)
        got = np.full((size, size), -1, np.int32)
        run(a, b, n, got)
        same(got, sum(d[j : j + size, i : i + size] for i in span for j in span))


def test_stream_compaction_by_prefix_sum():
    """A prefix sum of the test value > 42 scatters the survivors to the front, in order."""
    values = [0, 10, 99, 76, 5, 200, 88, 15]
    src = image(np.array(values, np.int32))
    before, packed = hl.funcs("before packed")
    scan = hl.RDom([(1, 8)])
    before[x] = 0
    before[scan.x] = before[scan.x - 1] + hl.select(src[scan.x - 1] > 42, 1, 0)
    before.compute_root()
    r = hl.RDom([(0, 8)])
    r.where(src[r.x] > 42)
    packed[x] = -1
    packed[hl.clamp(before[r.x], 0, 7)] = src[r.x]
    kept = [v for v in values if v > 42]
    assert kept == [99, 76, 200, 88]
    check(packed, np.array(kept + [-1] * 4), np.int32)


def test_zero_the_first_100_ones_of_a_4d_func():
    """A running count in storage order clears exactly the first 100 ones of a 4-D 0/1 Func."""
    w, h, d, n = 7, 5, 4, 3
    a = noise((n, d, h, w), np.int32, 0, 2)
    bits, seen, out = hl.funcs("bits seen out")
    bits[x, y, c, t] = image(a)[x, y, c, t]
    r = hl.RDom([(0, w), (0, h), (0, d), (0, n)])
    at = r.x + w * (r.y + h * (r.z + d * r.w))
    seen[x] = 0
    seen[at] = seen[at - 1] + bits[r.x, r.y, r.z, r.w]
    seen.compute_root()
    out[x, y, c, t] = hl.select(seen[x + w * (y + h * (c + d * t))] <= 100, 0, bits[x, y, c, t])
    want = a.copy()
    want.flat[np.flatnonzero(a)[:100]] = 0
    assert a.sum() - want.sum() == 100 and want.any()
    check(out, want)
