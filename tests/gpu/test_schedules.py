"""Each way to map loops to the GPU gives the right values at awkward sizes."""

from itertools import pairwise

import numpy as np
import pytest

import halogen_build as hl
from tests.gpu import device
from tests.gpu.support import Blur, check_against_evaluator, compiled, counting
from tests.helpers.pipelines import c, check, grid, image, noise, scalar, t, u, x, xi, xo, y, yi, yo

Memory = hl.MemoryType


def tiled(blur, width=16, height=8):
    return blur.out.gpu_tile(x, y, xo, yo, xi, yi, width, height)


def per_block(blur):
    return blur.rows.compute_at(tiled(blur), xo).gpu_threads(x, y)


def per_row_of_threads(blur):
    return blur.rows.compute_at(tiled(blur), yi).gpu_threads(x)


def sliding_in_a_thread(blur):
    blur.out.split(y, y, t, 8).reorder(t, x, y).gpu_tile(x, y, xi, yi, 8, 2)
    return blur.rows.store_at(blur.out, xi).compute_at(blur.out, t)


def sliding_in_a_block(blur):
    blur.out.split(x, xo, xi, 16).reorder(xi, y, xo).gpu_blocks(xo).gpu_threads(xi)
    blur.rows.store_at(blur.out, xo).compute_at(blur.out, y).gpu_threads(x)


def lanes(blur):
    blur.out.tile(x, y, xo, yo, xi, yi, 12, 4).gpu_blocks(xo, yo).gpu_threads(yi).gpu_lanes(xi)
    blur.rows.compute_at(blur.out, yi).gpu_lanes(x)


def lanes_that_share_registers(blur):
    blur.out.split(x, xo, xi, 30).gpu_blocks(xo, y).gpu_lanes(xi)
    blur.edge.compute_at(blur.out, xo).store_in(Memory.Register).gpu_lanes(hl._0)


def specialized(blur):
    blur.out.specialize(blur.image.width() > 20).gpu_tile(x, y, xi, yi, 16, 4)
    blur.out.vectorize(x, 4)
    blur.rows.compute_root().specialize(blur.image.height() < 50).gpu_tile(x, xi, 32)


SCHEDULES = {
    "tiles": tiled,
    "the largest tile": lambda b: tiled(b, 32, 32),
    "blocks alone": lambda b: b.out.gpu_blocks(x, y),
    "one thread": lambda b: b.out.gpu_single_thread(),
    "a whole row of threads": lambda b: b.out.gpu(y, x),
    "a tile sized at run time": lambda b: tiled(b, scalar(hl.Int(32), 50), 30),
    "fused blocks": lambda b: b.out.fuse(x, y, t).gpu_tile(t, u, 64),
    "vectors": lambda b: b.out.vectorize(x, 4).gpu_tile(x, y, xi, yi, 4, 4),
    "two kernels": lambda b: (tiled(b), b.rows.compute_root().gpu_tile(x, y, xi, yi, 8, 8)),
    "per block": per_block,
    "per block, by one thread": lambda b: b.rows.compute_at(tiled(b), xo),
    "per block, in global memory": lambda b: per_block(b).store_in(Memory.Heap),
    "per row of blocks": lambda b: b.rows.compute_at(tiled(b), yo).gpu_threads(x),
    "per row of threads": per_row_of_threads,
    "per thread": lambda b: b.rows.compute_at(tiled(b), xi).unroll(y),
    "per thread, shared": lambda b: b.rows.compute_at(tiled(b), xi).store_in(Memory.GPUShared),
    "sliding in a thread": sliding_in_a_thread,
    "sliding in a block": sliding_in_a_block,
    "lanes": lanes,
    "lanes that share registers": lanes_that_share_registers,
    "specialized": specialized,
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_blur(name):
    blur = Blur()
    SCHEDULES[name](blur)
    blur.check()


def test_a_producer_per_block_is_in_shared_memory_behind_one_barrier():
    blur = Blur()
    per_block(blur)
    blur.out.never_partition_all()
    ptx = compiled(blur.out)
    assert (ptx.count("bar.sync"), ptx.count("st.shared"), ptx.count("ld.shared")) == (1, 1, 3)


def test_an_unrolled_window_stays_in_registers():
    blur = Blur()
    sliding_in_a_thread(blur).unroll(y)
    blur.out.unroll(t)
    assert ".local" not in compiled(blur.out)
    blur.check()


def test_values_that_no_other_thread_touches_stay_in_registers():
    left, right = noise((20, 37)), noise((37, 45), seed=1)
    a, b = image(left), image(right)
    k, ko, ki = hl.RDom([(0, 37)]), hl.RVar("ko"), hl.RVar("ki")
    product, out = hl.funcs("product out")
    product[x, y] += a[k.x, y] * b[x, k.x]
    out[x, y] = product[x, y]
    out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)
    product.compute_at(out, xo).store_in(Memory.Register).gpu_threads(x, y)
    product.update().split(k.x, ko, ki, 8).reorder(ki, x, y, ko).gpu_threads(x, y)
    ptx = compiled(out)
    assert not any(word in ptx for word in ("bar.sync", "st.shared", ".local"))
    b.in_().compute_at(product, ko).gpu_threads(hl._0, hl._1)
    check(out, left @ right)


def test_a_chain_reuses_shared_memory():
    """Each of the eight stages takes 16 KiB or more."""
    chain = [hl.Func() for _ in range(9)]
    chain[0][x] = x * x
    for before, after in pairwise(chain):
        after[x] = before[x - 1] ^ (before[x + 1] * 3)
        before.compute_at(chain[-1], xo).split(x, x, xi, 64).gpu_threads(xi)
    chain[-1].split(x, xo, x, 4096).split(x, x, xi, 64).gpu(xo, xi)
    check_against_evaluator(chain[-1], 5000)


def test_more_shared_memory_than_a_block_gets_unasked():
    table, out = hl.funcs("table out")
    table[x] = x * 7
    out[x] = table[x * 37 % 15_000]
    out.gpu_tile(x, xo, xi, 64)
    table.compute_at(out, xo).split(x, x, xi, 64).gpu_threads(xi)
    check(out, np.arange(70) * 37 % 15_000 * 7, np.int32)


@pytest.mark.parametrize("radius", [2, 30_000])
def test_a_region_sized_at_run_time_moves_to_global_memory_when_it_must(radius):
    reach = scalar(hl.Int(32), radius)
    squares, out = hl.funcs("squares out")
    squares[x] = x * x
    out[x] = squares[x + reach] - squares[x - reach]
    out.gpu_tile(x, xo, xi, 32)
    squares.compute_at(out, xo).gpu_threads(x)
    assert "st.shared" in compiled(out)
    check(out, np.arange(40) * 4 * radius, np.int32)


@device.simulated_only
def test_global_memory_for_blocks_does_not_grow_with_the_grid():
    """Each of 3,000 blocks has 200 KB, which is more in all than the simulator has."""
    table, out = hl.funcs("table out")
    table[x] = x * 7
    out[x, y] = table[x + y] + table[x + y + 1]
    out.gpu_blocks(x, y)
    table.compute_at(out, x).bound_storage(x, 50_000).store_in(Memory.Heap)
    X, Y = grid(60, 50)
    check(out, 14 * (X + Y) + 7, np.int32)


@pytest.mark.parametrize("axis", range(3))
def test_a_grid_may_be_longer_than_one_launch(axis):
    f = hl.Func()
    f[x, y, c] = x + 2 * y + 3 * c
    f.gpu_blocks(x, y, c)
    shape = [1, 1, 1]
    shape[2 - axis] = 70_000
    check(f, np.arange(70_000).reshape(shape) * (axis + 1), np.int32)


@pytest.mark.parametrize("start", [-(2**31) + 10, -(2**27), 2**24 - 5, 2**31 - 200])
def test_coordinates_may_be_anywhere(start):
    """The image is at the other end of the range, so its distance does not fit in 32 bits."""
    pixels = noise(50)
    near, far = (image(pixels, [at]) for at in (start + 20, -start - 100))
    f = hl.Func()
    edges = [hl.BoundaryConditions.repeat_edge(each) for each in (near, far)]
    f[x] = edges[0][x + 1] * 100 + edges[1][x] + x % 3
    f.gpu_tile(x, xi, 16)
    X = np.arange(100) + start
    wanted = [pixels[np.clip(at, 0, 49)] for at in (X + 1 - start - 20, X + start + 100)]
    check(f, wanted[0] * 100 + wanted[1] + X % 3, np.int32, [start])


def test_more_invariants_than_a_kernel_can_be_given():
    gain = scalar(hl.Int(32), 3)
    f = hl.Func()
    f[x] = sum((x + k) ^ (gain * k) for k in range(320))
    check_against_evaluator(f.gpu_tile(x, xi, 8), 9)


@device.simulated_only
def test_full_blocks_run_unguarded():
    def instructions(partition):
        blur = Blur((256, 128))
        blur.out.vectorize(x, 2)
        tiled(blur).partition(xo, partition).partition(yo, partition)
        with counting("instructions") as grown:
            blur.out.realize([256, 128])
        return grown["instructions"]

    assert instructions(hl.Partition.Auto) < 0.9 * instructions(hl.Partition.Never)


@pytest.mark.parametrize(("dtype", "access"), [("float32", "v4.b32"), ("uint8", "b32")])
def test_vectors_move_whole_where_they_are_aligned(dtype, access):
    source = image(noise((4, 64), dtype))
    f = hl.Func()
    f[x, y] = source[x, y] + 1
    f.vectorize(x, 4).gpu_tile(x, y, xi, yi, 4, 2)
    ptx = compiled(f)
    assert f"ld.global.nc.{access}" in ptx and f"st.global.{access}" in ptx
    for width, skipped in ((64, 0), (64, 1), (61, 0)):
        pixels = noise((4, width), dtype)
        source.set(hl.Buffer(pixels))
        out = hl.Buffer(source.type(), [width - 4 * skipped, 4])
        out.set_min([skipped, 0])
        f.realize(out)
        np.testing.assert_array_equal(out, pixels[:, skipped:][:, : out.width()] + 1)


def test_a_tuple_and_a_constant_image():
    table = hl.Buffer(noise(16))
    f = hl.Func()
    f[x, y] = table[(x + y) % 16], hl.f64(x) / 4, x < y
    check_against_evaluator(f.gpu_tile(x, y, xi, yi, 8, 8), 19, 11)


def test_funcs_share_a_kernel():
    f, g, out = hl.funcs("f g out")
    f[x, y], g[x, y] = x + y, x * y
    out[x, y] = f[x + 1, y] + g[x, y - 1]
    for each in (f, g):
        each.compute_root().gpu_tile(x, y, xo, yo, xi, yi, 8, 4)
    g.compute_with(f, xi)
    assert compiled(out).count(".entry") == 1
    X, Y = grid(21, 9)
    check(out, X + 1 + Y + X * (Y - 1), np.int32)
