"""Blocks of registers: their tails, their transposition and their coordinates."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir.node import mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import For, If, Prefetch, Store, all_values, walk
from halogen_build.ir.walk import postorder
from tests.helpers.pipelines import c, x, xi, xo, y, yi, yo
from tests.optimisations.trials import (
    ARM_64,
    AVX2,
    F32,
    F64,
    HOST,
    SSE41,
    U8,
    U16,
    Code,
    agrees,
    picture,
    source,
    trials,
)

SIZES = [(1, 1), (5, 3), (16, 4), (17, 5), (23, 16), (33, 35), (70, 9)]


def product(is_threaded=False, steps=None):
    sums, f, r = hl.Func(), hl.Func(), hl.RDom([(0, steps or picture(U16).width())])
    sums[x, y] += source(U16)[r.x, y] * source(U16)[x, r.x + 1]
    f[x, y] = sums[x, y]
    f.tile(x, y, xo, yo, xi, yi, 16, 4).vectorize(xi, 8).unroll(xi).unroll(yi)
    sums.compute_at(f, xo).vectorize(x, 8).unroll(x).unroll(y)
    sums.update().reorder(x, y, r.x).vectorize(x, 8).unroll(x).unroll(y)
    return f.parallel(yo) if is_threaded else f


def turned(type, side):
    block, f = hl.Func(), hl.Func()
    block[x, y] = source(type)[x, y]
    f[x, y] = block[y, x]
    block.compute_at(f, xo).vectorize(x).unroll(y)
    return f.tile(x, y, xo, yo, xi, yi, side, side).vectorize(xi).unroll(yi)


def turned_on_the_way_out(type, side):
    block, f = hl.Func(), hl.Func()
    block[x, y] = source(type)[y, x]
    f[x, y] = block[x, y]
    block.compute_at(f, xo).vectorize(y).unroll(x)
    return f.tile(x, y, xo, yo, xi, yi, side, side).vectorize(xi).unroll(yi)


def plainly_turned(type, is_tiled):
    f = hl.Func()
    f[x, y] = source(type)[y, x] + source(type)[x, y]
    return f.tile(x, y, xi, yi, 32, 32).vectorize(xi, 8) if is_tiled else f


def interleaved(type):
    pixels, scaled, f = hl.Func(), hl.Func(), hl.Func()
    pixels[x, y, c] = source(type, 3)[x, y, c]
    brighter = hl.max(pixels[x, y, c], pixels[x + 1, y, c])
    scaled[x, y, c] = brighter * hl.cast(type, c + 1) + source(type)[x, y]
    f[x, y, c] = scaled[x, y, c]
    for each in (pixels, scaled):
        each.compute_root().bound(c, 0, 3).reorder_storage(c, x, y).reorder(c, x, y).unroll(c)
    return f


def doubled(type, is_stored):
    small, f = hl.Func(), hl.Func()
    small[x, y] = source(type)[x, y]
    f[x, y] = small[x / 2 - 1 + 2 * (x % 2), y] - small[x / 2, y]
    if is_stored:
        small.compute_root()
    return f.vectorize(x, 8)


def resampled_rows():
    rows, f = hl.Func(), hl.Func()
    edge = hl.BoundaryConditions.repeat_edge(picture(U8))
    rows[x, y] = edge[x, hl.i32(hl.floor((y + 0.5) * 0.75 - 2))]
    f[x, y] = rows[x, y]
    rows.compute_at(f, xo).store_in(hl.MemoryType.Heap).vectorize(x).unroll(y)
    return f.tile(x, y, xo, yo, xi, yi, 16, 8).vectorize(xi).unroll(yi)


def test_the_last_block_of_a_large_image_is_a_whole_one():
    (loop,) = (each for each in Code(product()).each(For) if each.interior)
    assert not any(isinstance(each, If) for each in walk(loop.interior))
    assert not any(n.op is Op.LOAD and mask_of(n) for n in postorder(all_values(loop.interior)))
    first, end = loop.interior_range
    assert first.constant == 0 and loop.extent in end.args


def test_a_block_over_a_short_sum_is_kept_as_scheduled():
    assert Code(product(steps=32)).arrays["accumulator"] >= 4


def test_a_block_is_not_computed_twice_in_place():
    image, doubled, f = hl.ImageParam(U16, 2), hl.Func(), hl.Func()
    doubled[x, y] = 2 * image[x, y]
    f[x, y] = doubled[x, y] + 1
    f.tile(x, y, xo, yo, xi, yi, 8, 2).vectorize(xi).unroll(yi)
    doubled.compute_at(f, xo).store_in(hl.MemoryType.Heap)
    pixels = np.arange(5 * 21, dtype=np.uint16).reshape(5, 21)
    expected = 2 * pixels + 1
    f.compile_to_callable([image])(pixels, pixels)
    assert (pixels == expected).all()


@pytest.mark.parametrize(
    ("site", "promise"),
    [
        (x, lambda tile: tile.align_bounds(x, 8).bound_extent(x, 8)),
        (hl.i32(hl.floor(x * 0.25)), lambda tile: tile.bound_storage(x, 2)),
    ],
    ids=["aligned", "rescaled"],
)
def test_a_block_is_not_moved_to_where_it_needs_more_than_was_promised(site, promise):
    tile, f = hl.Func(), hl.Func()
    tile[x, y] = x + 100 * y
    f[x, y] = tile[site, y]
    expected = np.asarray(f.realize([21, 5]))
    f.tile(x, y, xo, yo, xi, yi, 8, 2).vectorize(xi).unroll(yi)
    promise(tile.compute_at(f, xo))
    assert (np.asarray(f.realize([21, 5])) == expected).all()


def test_a_square_of_floats_is_transposed_in_three_rounds():
    (loop,) = (each for each in Code(turned(F32, 8)).each(For) if each.interior)
    shuffles = [n for n in postorder(all_values(loop.interior)) if n.op is Op.SHUFFLE]
    crossing = [n for n in shuffles if any(p % 8 // 4 != i // 4 for i, p in enumerate(n.payload))]
    assert (len(shuffles), len(crossing)) == (24, 8)


def test_a_plain_transposition_loads_whole_vectors():
    (loop,) = (each for each in Code(plainly_turned(F32, True)).each(For) if each.interior)
    assert not any(node.op is Op.GATHER for node in postorder(all_values(loop.interior)))


def test_channels_that_are_treated_alike_stay_interleaved():
    loop = [each for each in Code(interleaved(F32)).each(For) if each.interior][1]
    larger = [node for node in postorder(all_values(loop.interior)) if node.op is Op.MAX]
    assert {arg.op for node in larger if node.type.is_float for arg in node.args} == {Op.LOAD}


@pytest.mark.parametrize("is_stored", [False, True])
def test_the_taps_of_an_upsampling_are_not_gathered(is_stored):
    loop = [each for each in Code(doubled(F32, is_stored)).each(For) if each.interior][-1]
    assert not any(node.op is Op.GATHER for node in postorder(all_values(loop.interior)))


def test_the_next_tile_is_prefetched_before_the_loads_of_this_one():
    (loop,) = (each for each in Code(turned(F32, 8)).each(For) if each.interior)
    kinds = [type(each) for each in walk(loop.interior) if isinstance(each, Prefetch | Store)]
    assert kinds[:9] == [Prefetch] * 8 + [Store]


def test_a_warp_prefetches_where_it_is_heading():
    image, f = picture(F32), hl.Func()
    f[x, y] = hl.BoundaryConditions.repeat_edge(image)[x - y / 4, y + x / 3]
    fetched = {each.address.payload.name for each in Code(f.vectorize(x, 8)).each(Prefetch)}
    assert image.name() in fetched
    agrees(f, AVX2, SIZES)


def test_the_float_coordinates_of_a_block_are_found_together():
    assert 8 in {node.type.lanes for node in Code(resampled_rows()).each(Op.FLOOR)}


@trials(
    (product, AVX2, ARM_64),
    (product, (True,), HOST),
    (turned, (F32, 8), AVX2, SSE41),
    (turned, (F32, 16), HOST),
    (turned, (U16, 16), AVX2),
    (turned_on_the_way_out, (F64, 8), HOST),
    (turned_on_the_way_out, (F32, 8), AVX2),
    (plainly_turned, (F32, True), AVX2, ARM_64),
    (plainly_turned, (U8, False), HOST),
    (interleaved, (U8,), AVX2, ARM_64),
    (interleaved, (F32,), HOST),
    (doubled, (F32, False), AVX2, ARM_64),
    (doubled, (U8, True), HOST, SSE41),
    (resampled_rows, AVX2, ARM_64),
)
def test_results(make, arguments, target):
    agrees(make(*arguments), target, SIZES[::2] if target == ARM_64 else SIZES)


@pytest.mark.parametrize("radius", [1, 200])
def test_a_tile_is_right_whether_or_not_it_fits_the_stack(radius):
    reach, tile, f = hl.Param(hl.Int(32), "reach", radius), hl.Func(), hl.Func()
    tile[x, y] = x + 1000 * y
    f[x, y] = tile[x - reach, y - reach] + tile[x + reach, y + reach]
    tile.compute_at(f.tile(x, y, xo, yo, xi, yi, 8, 8), xo)
    rows, columns = np.indices((9, 17))
    assert (np.asarray(f.realize([17, 9])) == 2 * (columns + 1000 * rows)).all()


def planes(shares_a_read):
    image, f = source(F32, 3), hl.Func()
    f[x, y, c] = hl.max(image[x - 1, y, c], image[x + 1, y + 1, 0 if shares_a_read else c])
    return f.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 8)


@pytest.mark.parametrize("shares_a_read", [False, True])
def test_planes_are_computed_together_only_if_they_share_a_read(shares_a_read):
    loops = [each.symbol.name for each in Code(planes(shares_a_read)).each(For)]
    assert any(name.endswith(".c") for name in loops) != shares_a_read
    agrees(planes(shares_a_read), AVX2, SIZES)


def test_the_rows_of_a_tall_block_are_reached_by_stepping(tmp_path):
    f, path = turned(U8, 16), tmp_path / "f.s"
    f.compile_to_assembly(str(path), f.infer_arguments(), "f", hl.Target(AVX2))
    blocks = path.read_text().split(".LBB")
    interior = min((each for each in blocks if each.count("punpck") >= 32), key=len)
    assert sum("movq" in line and "(%rsp)" in line for line in interior.splitlines()) < 12
    agrees(f, AVX2, SIZES)
