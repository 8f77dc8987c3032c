"""Masks, strides, gathers, permutations and reductions across lanes."""

import mmap

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir.node import mask_of
from halogen_build.ir.ops import Op
from tests.helpers.pipelines import c, check, noise, x, xi, xo, y
from tests.optimisations.trials import (
    ARM_32,
    ARM_64,
    AVX,
    AVX2,
    BASELINE,
    BOOL,
    F32,
    F64,
    HOST,
    I8,
    I16,
    I32,
    I64,
    SKYLAKE,
    SSE41,
    U8,
    U16,
    Code,
    agrees,
    source,
    trials,
)

GUARD = hl.TailStrategy.GuardWithIf


def vectorized(value, lanes):
    """The split is kept as written, because a loop that is never partitioned is not swept."""
    f = hl.Func()
    f[x, y] = value
    return f.split(x, xo, xi, lanes, GUARD).vectorize(xi).never_partition(xo)


def copied(type, lanes):
    return vectorized(source(type)[x, y], lanes)


def strided(type, lanes, stride):
    image = source(type)
    taps = [image[stride * x + k, y] for k in (0, 1, abs(stride) + 1)]
    return vectorized(hl.select(taps[0] < taps[1], taps[2], taps[0]), lanes).partition(
        xo, hl.Partition.Auto
    )


def any_stride(type):
    image, f = source(type), hl.Func()
    image.dim(0).set_stride(hl.Expr())
    f[x, y] = image[x, y] + image[x + 1, y] + image[y, x]
    f.output_buffer().dim(0).set_stride(hl.Expr())
    return f.vectorize(x, 8)


def interleaved(type, lanes):
    image, f = source(type, 3), hl.Func()
    f[x, y, c] = image[x, y, 2 - c]
    for buffer in (image, f.output_buffer()):
        buffer.dim(0).set_stride(3).dim(2).set_stride(1).set_bounds(0, 3)
    return f.reorder(c, x, y).bound(c, 0, 3).unroll(c).vectorize(x, lanes)


def woven(type, lanes, count):
    image, g, f = source(type), hl.Func(), hl.Func()
    g[c, x, y] = image[x, y + c]
    f[x, y] = g[x % count, x / count, y]
    g.compute_root().bound(c, 0, count).unroll(c).vectorize(x, lanes)
    return f


def written_backwards(lanes):
    image, g, f = source(I16), hl.Func(), hl.Func()
    r = hl.RDom([(0, 21)])
    g[x, y] = hl.i16(x)
    g[20 - r, y] += image[r, y]
    g[3 * r, y] += image[r, y]
    f[x, y] = g[x, y]
    for stage in (0, 1):
        g.compute_root().update(stage).allow_race_conditions().vectorize(r, lanes, GUARD)
    return f


def rescaled(type, lanes):
    image = source(type)
    taps = image[x / 2, y], image[(3 * x + 1) / 4, y], image[7 - x, y], image[-x / 3, y]
    return vectorized(taps, lanes)


def wrapped(type, lanes):
    image = source(type)
    return vectorized(
        (image[x % 11, y], image[hl.max(x - 9, 9 - x), y], image[x * x % 97, y]), lanes
    )


def looked_up(type, size, lanes, is_stored=False):
    given, table = source(type, 1), hl.Func()
    table[x] = given[x]
    if is_stored:
        table.compute_root()
    return vectorized(table[hl.i32(source(U8)[x, y]) % size], lanes)


def interpolated(type):
    table, at = source(type, 1), hl.i32(source(U16)[x, y]) % 700
    return vectorized(table[at] - table[at + 1], 8).partition(xo, hl.Partition.Auto)


def conditional(type, lanes, is_stored):
    r, g, f = hl.RDom([(0, 37)]), hl.Func(), hl.Func()
    image, gate = source(type), source(I8)
    r.where((gate[r, 0] > 0) | (r > 30))
    g[x, y] = image[x, y]
    g[r, y] = hl.select(r % 3 == 0, image[2 * r, y], image[hl.i32(gate[r, y]) & 7, y])
    f[x, y] = g[x, y]
    g.compute_at(f, y) if is_stored else g.compute_root().parallel(y)
    g.update().vectorize(r, lanes, GUARD)
    return f


def unwritten_lanes(lanes):
    """The lanes that are switched off read stack memory that was never written."""
    r, g, h, f = hl.RDom([(0, 5)]), hl.Func(), hl.Func(), hl.Func()
    g[c, x, y] = hl.i32(source(U8)[x + c, y]) % 8
    r.where((hl.u8(g[r, x, y]) > 2) & (1 << g[r, x, y] != 32))
    h[c, x, y] = c
    h[r, x, y] += hl.i32(hl.f32(g[r, x, y]) * 3)
    f[x, y] = sum(h[k, x, y] * (k + 1) for k in range(5))
    g.compute_at(f, x).unroll(c)
    h.compute_at(f, x).unroll(c).update().vectorize(r, lanes, GUARD)
    return f


def far_apart(type):
    """Both coordinates come from data, so the offsets need the stride."""
    g, at = hl.Func(), hl.i32(source(U8)[x, y])
    volume = source(type)
    volume.dim(0).set_stride(hl.Expr())
    g[x, y] = source(type)[x, y]
    g.compute_root()
    f = hl.Func()
    f[x, y] = volume[at % 7, at / 9 - 5] + g[at % 5 + 1, at / 20] + g[at % 5, at / 20]
    return f


def sines():
    """Some lanes take the branch for large angles. The last bits are not compared."""
    angle = hl.f64(source(I32)[x, y]) * hl.select(x % 5 == 0, hl.f64(2.0**900), 1)
    return vectorized(hl.i32(hl.sin(angle) * 1000), 3)


def across_lanes(type, lanes):
    r, image, f = hl.RDom([(0, 37)]), source(type), hl.Func()
    f[x, y] = image[x, y], image[x, y], image[x, y] > 0
    total, least, every = f[x, y]
    f[x, y] = total - image[x + r, y], hl.min(least, image[r, y]), every & (image[x + r, y] != 3)
    f.update().atomic().vectorize(r, lanes)
    return f


def memory_in_lanes(lanes):
    r, g, f = hl.RDom([(1, 4)]), hl.Func(), hl.Func()
    g[c, x, y] = source(I16)[x + c, y]
    g[r, x, y] += g[r - 1, x, y]
    f[x, y] = g[hl.i32(source(U8)[x, y]) % 5, x, y]
    g.compute_at(f, xi)
    return f.split(x, xo, xi, lanes).vectorize(xi)


def test_a_tail_is_a_masked_vector():
    (place,) = Code(copied(U8, 32)).outputs
    assert (place.type.lanes, mask_of(place).op) == (32, Op.FIRST_LANES)


@pytest.mark.parametrize("make", [lambda: strided(U8, 32, 2), lambda: interleaved(U8, 32)])
def test_small_strides_become_dense_accesses_and_shuffles(make):
    code = Code(make())
    assert code.each(Op.SHUFFLE)
    assert not code.each(Op.GATHER)


@pytest.mark.parametrize("make", [lambda: rescaled(U8, 32), lambda: looked_up(U8, 16, 32)])
def test_lanes_that_lie_close_are_permuted_where_the_target_can(make):
    assert Code(make(), AVX2).each(Op.PERMUTE)
    assert not Code(make(), AVX2).each(Op.GATHER)
    assert not Code(make(), BASELINE).each(Op.PERMUTE)


def test_gathers_of_neighbours_are_paired():
    gathers = Code(interpolated(U8)).each(Op.GATHER)
    assert any(node.type.lanes == 2 * node.args[1].type.lanes for node in gathers)


def test_a_gather_reaches_offsets_that_do_not_fit_in_32_bits():
    step, rows, columns = 1 << 30, noise((2, 37), np.uint8, 0, 4), noise((2, 37), np.uint8, 0, 8, 1)
    memory = mmap.mmap(-1, 3 * step + 8)  # Only the four pages that are used cost anything.
    table = np.ndarray((4, 8), np.uint8, memory, strides=(step, 1))
    table[...] = noise((4, 8), seed=2)
    given, f = source(U8), hl.Func()
    given.set(hl.Buffer(table))
    across, down = (hl.i32(hl.Buffer(each)[x, y]) for each in (columns, rows))
    f[x, y] = given[across % 8, down % 4]
    check(f.vectorize(x, 8), table[rows, columns])


def test_an_atomic_update_is_reduced_across_lanes():
    assert {node.payload for node in Code(across_lanes(I32, 8)).each(Op.REDUCE)} >= {Op.ADD, Op.MIN}


@trials(
    (copied, (BOOL, 7), BASELINE, SKYLAKE),
    (copied, (U8, 200), AVX2),
    (copied, (I64, 40), SSE41),
    (copied, (F32, 3), AVX, ARM_32),
    (strided, (U8, 32, 2), AVX2),
    (strided, (U16, 7, 3), HOST),
    (strided, (F32, 16, 6), AVX),
    (strided, (I64, 4, -1), BASELINE),
    (strided, (BOOL, 16, 4), SKYLAKE),
    (strided, (I16, 8, -3), SSE41),
    (any_stride, (U8,), BASELINE),
    (any_stride, (F64,), HOST),
    (interleaved, (U8, 16), AVX2, ARM_64),
    (interleaved, (F32, 5), SKYLAKE),
    (woven, (U16, 8, 6), AVX2),
    (woven, (BOOL, 3, 4), HOST),
    (written_backwards, (8,), SSE41),
    (rescaled, (U8, 32), AVX2, HOST),
    (rescaled, (U16, 13), SKYLAKE, ARM_64),
    (rescaled, (F32, 8), AVX),
    (rescaled, (I64, 16), HOST),
    (wrapped, (U8, 16), SSE41),
    (wrapped, (F32, 16), AVX2, HOST),
    (wrapped, (I16, 11), SKYLAKE),
    (looked_up, (U8, 256, 64), AVX2, HOST, ARM_64),
    (looked_up, (U8, 100, 24, True), SSE41),
    (looked_up, (U16, 200, 32), SKYLAKE),
    (looked_up, (F32, 13, 16, True), AVX2),
    (looked_up, (F64, 3, 9), AVX, HOST),
    (looked_up, (BOOL, 5, 16), HOST),
    (looked_up, (hl.Float(16), 9, 16), AVX2),
    (interpolated, (U8,), BASELINE),
    (interpolated, (F32,), HOST),
    (conditional, (U8, 16, True), BASELINE),
    (conditional, (I64, 5, False), AVX2),
    (conditional, (BOOL, 8, False), SKYLAKE),
    (unwritten_lanes, (8,), AVX2, HOST),
    (far_apart, (U8,), SSE41),
    (far_apart, (F32,), HOST),
    (sines, ARM_64, ARM_32),
    (across_lanes, (I32, 8), AVX2),
    (across_lanes, (F32, 7), BASELINE),
    (across_lanes, (U8, 64), HOST),
    (memory_in_lanes, (6,), AVX2),
)
def test_results(make, arguments, target):
    agrees(make(*arguments), target)
