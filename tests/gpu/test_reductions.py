"""Reductions on the GPU: by one thread, by atomics and by rfactor."""

import numpy as np
import pytest

import halogen_build as hl
from tests.gpu.support import check_against_evaluator, compiled
from tests.helpers.pipelines import check, image, noise, same, u, x, xi, xo, y

ro, ri = hl.RVar("ro"), hl.RVar("ri")
VALUES = noise(1000, hi=50)


def histogram(type, update):
    source, r = image(VALUES), hl.RDom([(0, len(VALUES))])
    bins = hl.Func("bins")
    bins[x] = hl.cast(type, 1)
    place = hl.clamp(source[r.x], 0, 50)
    bins[place] = update(bins[place], hl.cast(type, r.x % 7))
    return bins, r


@pytest.mark.parametrize(
    ("type", "update", "instruction"),
    [
        (hl.Int(32), lambda a, b: a + b, "atom.global.add.u32"),
        (hl.UInt(64), lambda a, b: a - b, "atom.global.add.u64"),
        (hl.Float(32), lambda a, b: a + b * 2, "atom.global.add.f32"),
        (hl.Float(64), lambda a, b: a + b, "atom.global.add.f64"),
        (hl.Int(32), hl.max, "atom.global.max.s32"),
        (hl.UInt(32), lambda a, b: a * (2 * b + 1), "cas.b32"),
        (hl.UInt(8), lambda a, b: a + b, "cas.b32"),
        (hl.Float(32), hl.max, "cas.b32"),
    ],
)
def test_atomics(type, update, instruction):
    bins, r = histogram(type, update)
    bins.gpu_tile(x, xi, 16).update().atomic().gpu_tile(r.x, ro, ri, 32)
    assert instruction in compiled(bins)
    check_against_evaluator(bins, 51)


def test_atomics_in_shared_memory():
    bins, r = histogram(hl.Int(32), lambda a, b: a + b)
    part = bins.update().split(r.x, ro, ri, 128).rfactor(ro, u)
    bins.bound(x, 0, 51).gpu_tile(x, xi, 16).update().atomic().reorder(x, ro).gpu(ro, x)
    part.compute_at(bins, ro).gpu_threads(x).update().atomic().gpu_threads(ri)
    assert "atom.shared.add" in compiled(bins)
    check_against_evaluator(bins, 51)


@pytest.mark.parametrize("capability", [30, 61, 86])
def test_atomics_for_other_gpus(capability):
    bins, r = histogram(hl.Float(64), lambda a, b: a + b)
    bins.gpu_tile(x, xi, 16).update().atomic().gpu_tile(r.x, ro, ri, 32)
    target = f"host-cuda-cuda_capability_{capability}"
    assert f".target sm_{capability}" in compiled(bins, target=target)


def test_the_parts_of_a_tuple_are_updated_atomically_one_by_one():
    source, r = image(VALUES), hl.RDom([(0, len(VALUES))])
    f = hl.Func()
    f[()] = 0, 99
    f[()] = f[()][0] + source[r.x], hl.min(f[()][1], source[r.x])
    f.update().atomic().gpu_tile(r.x, ro, ri, 32)
    assert [each[()] for each in f.realize()] == [VALUES.sum(), VALUES.min()]


def test_a_sum_by_threads_then_blocks_then_one_thread():
    source, r = image(VALUES), hl.RDom([(0, len(VALUES))])
    total = hl.Func("total")
    total[()] += source[r.x]
    of_block = total.update().split(r.x, ro, ri, 256).rfactor(ro, u)
    thread = hl.RVar("thread")
    of_thread = of_block.update().split(ri, ri, thread, 32).rfactor(thread, y)
    total.gpu_single_thread().update().gpu_single_thread()
    of_block.compute_root().gpu_tile(u, xi, 32).update().gpu_blocks(u)
    of_thread.compute_at(of_block, u).gpu_threads(y).update().gpu_threads(y)
    assert total.realize()[()] == VALUES.sum()


def test_a_scan_down_each_column_and_an_argmax_in_each_thread():
    pixels = noise((23, 40))
    source, r = image(pixels), hl.RDom([(1, 22)])
    sums, out = hl.funcs("sums out")
    sums[x, y] = source[x, y] - 50
    sums[x, r.x] += sums[x, r.x - 1]
    out[x] = hl.argmax(r, sums[x, r.x])[0]
    sums.compute_root().gpu_tile(x, xo, xi, 16).update().gpu_tile(x, xo, xi, 16)
    out.gpu_tile(x, xi, 16)
    check(out, np.cumsum(pixels - 50, 0)[1:].argmax(0) + 1, np.int32)


def test_an_extent_that_is_on_the_device_is_fetched():
    source, count = hl.Func(), hl.Buffer(hl.Int(32), [1])
    source[x] = x + 4
    count.copy_to_device(hl.DeviceAPI.CUDA)
    source.gpu_single_thread().realize(count)
    f = hl.Func()
    f[x] = hl.sum(x + hl.RDom([(0, count[hl.Expr(0)])]))
    assert count.device_dirty()
    same(f.gpu_tile(x, xi, 8).realize([9]), np.arange(9, dtype=np.int32) * 4 + 6)
