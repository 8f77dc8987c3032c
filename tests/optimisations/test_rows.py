"""Reductions and scans along a row, which are vectorized where no result can tell."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import For, all_values
from halogen_build.ir.walk import postorder
from tests.helpers import pipelines
from tests.helpers.pipelines import check, noise, scalar, x, xi, y
from tests.optimisations.trials import (
    ARM_64,
    AVX2,
    BASELINE,
    F32,
    HOST,
    I16,
    I32,
    U8,
    Code,
    agrees,
    picture,
    trials,
)


def along(type):
    image = picture(type)
    return image, hl.RDom([(0, image.width())])


def of_each_row(reduce, type):
    (image, r), totals, f = along(type), hl.Func(), hl.Func()
    totals[y] = reduce(image[r.x, hl.clamp(y, 0, image.height() - 1)])
    f[x, y] = totals[y]
    totals.compute_root()
    return f


def counted_and_largest():
    (image, r), totals, f = along(U8), hl.Func(), hl.Func()
    r.where(image[r.x, 0] > 100)
    totals[()] = (0, hl.u8(0))
    totals[()] = (totals[()][0] + 1, hl.max(image[r.x, 0], totals[()][1]))
    f[x, y] = totals[()][0] * 256 + totals[()][1]
    totals.compute_root()
    return f


def triangle():
    """Its where clause leaves most rows with no steps, and with no place in memory."""
    image, totals, f = picture(I32), hl.Func(), hl.Func()
    r = hl.RDom([(0, image.width()), (0, 3000)])
    r.where(r.y < r.x)
    totals[x] = 0
    totals[r.y] += image[r.x, 0]
    f[x, y] = totals.compute_root()[x]
    return f


def regrouped_floats():
    (image, r), total, f = along(U8), hl.Func(), hl.Func()
    total[()] += hl.f32(image[r.x, 0])
    f[x, y] = total[()]
    total.compute_root().update().atomic().vectorize(r.x, 4)
    return f


def factored():
    (image, r), total, f = along(I32), hl.Func(), hl.Func()
    total[()] += image[r.x, 0]
    f[x, y] = total[()]
    outer, inner = hl.RVar("outer"), hl.RVar("inner")
    lanes = total.compute_root().update().split(r.x, outer, inner, 8).rfactor(inner, xi)
    lanes.compute_root().store_in(hl.MemoryType.Heap).vectorize(xi).update().vectorize(xi)
    return f


def running(combine, type):
    (image, r), scan, f = along(type), hl.Func(), hl.Func()
    scan[x, y] = hl.BoundaryConditions.repeat_edge(image)[x, y]
    scan[r.x, y] = combine(scan[r.x - 1, y], scan[r.x, y])
    f[x, y] = scan[x, y]
    scan.compute_root()
    return f


def running_from_an_image():
    (image, r), scan, f = along(U8), hl.Func(), hl.Func()
    scan[x, y] = 0
    scan[r.x, y] = scan[r.x - 1, y] + image[r.x, hl.clamp(y, 0, image.height() - 1)]
    f[x, y] = scan.compute_root()[x, y]
    return f


def second_order(is_down):
    (image, r), scan, f = along(I32), hl.Func(), hl.Func()
    scan[x, y] = (hl.BoundaryConditions.repeat_edge(image)[x, y], x - y)

    def at(back):
        return scan[x, r.x - back] if is_down else scan[r.x - back, y]

    site = (x, r.x) if is_down else (r.x, y)
    scan[site] = (at(0)[0] + 3 * at(1)[0] - at(2)[0], at(1)[0] ^ at(1)[1])
    f[x, y] = scan[x, y][0] + scan[x, y][1]
    update = scan.compute_root().update()
    update.vectorize(x, 8) if is_down else update.unroll(r.x, 2).parallel(y)
    return f


def plus(a, b):
    return a + b


def window_for_each_vector():
    (image, r), total, f = along(U8), hl.Func(), hl.Func()
    total[x, y] += hl.i32(hl.BoundaryConditions.repeat_edge(image)[x + r.x, y])
    f[x, y] = total[x, y]
    total.compute_at(f.split(x, x, xi, 8).vectorize(xi), x).vectorize(x).update().vectorize(x)
    return f


def a_row_at_a_time():
    (image, r), f = along(I32), hl.Func()
    edge = hl.BoundaryConditions.repeat_edge(image)
    f[x, y] = (x, y)
    f[x, y] = (3 * f[x, y][0] + edge[x, r.x], f[x, y][1] ^ f[x, y][0])
    f.update().reorder(x, r.x, y).vectorize(x, 8)
    both = hl.Func()
    both[x, y] = f.compute_root()[x, y][0] - f[x, y][1]
    return both


def reductions_inside_loops(code):
    loops = [each for each in code.each(For) if each.carries_dependence]
    values = all_values(tuple(loops))
    return [n for n in postorder(values) if n.op is Op.REDUCE and n.type.lanes == 1]


@pytest.mark.parametrize(
    "func",
    [lambda: of_each_row(hl.sum, I32), lambda: of_each_row(hl.maximum, F32), regrouped_floats],
)
def test_lanes_are_combined_once_after_the_loop(func):
    code = Code(func())
    assert code.each(Op.REDUCE) and not reductions_inside_loops(code)


def test_sums_stay_in_registers_until_a_masked_tail():
    loop = next(each for each in Code(factored()).each(For) if each.carries_dependence)
    assert [store.targets[0].payload.name.rpartition(".")[2] for store in loop.body] == [
        "accumulator"
    ]


def test_a_pass_over_a_row_takes_four_steps():
    loop = next(each for each in Code(a_row_at_a_time()).each(For) if each.carries_dependence)
    assert sum(node.op is Op.XOR for node in postorder(all_values(loop.body[0].interior))) == 4


def test_a_float_sum_keeps_its_order():
    assert not Code(of_each_row(hl.sum, F32)).each(Op.REDUCE)


def test_a_running_sum_moves_lanes_unless_it_is_of_floats():
    def moves_lanes(code):
        return code.arrays["carried"] and not code.each(Op.GATHER)

    assert moves_lanes(Code(running(plus, I32))) and not moves_lanes(Code(running(plus, F32)))
    assert moves_lanes(Code(running_from_an_image()))


def test_a_scan_reads_back_nothing_that_it_wrote():
    loop = next(each for each in Code(second_order(True)).each(For) if each.carries_dependence)
    sources = [source for store in loop.body for source in store.sources]
    loads = [node for node in postorder(sources) if node.op is Op.LOAD]
    assert len([each for each in loads if "carried" not in each.payload.name]) == 1


def test_several_vectors_of_a_window_are_summed_at_once():
    assert max(each.type.lanes for each in Code(window_for_each_vector()).outputs) == 32


@pytest.mark.parametrize("is_swapped", [False, True])
def test_the_largest_float_is_that_of_the_serial_order(is_swapped):
    rows = np.random.default_rng(0).uniform(-2, -1, (7, 99)).astype(np.float32)
    rows[1, 0], rows[1, 40] = 5, np.nan
    rows[2, -1] = np.nan
    rows[3, [3, 70]] = 0.0, -0.0
    rows[4, [3, 70]] = -0.0, 0.0
    rows[5] = -np.inf
    image, f = hl.ImageParam(F32, 2), hl.Func()
    r = hl.RDom([(0, image.width())])
    f[y] = hl.select(y == 6, float("nan"), -float("inf"))
    f[y] = hl.max(image[r.x, y], f[y]) if is_swapped else hl.max(f[y], image[r.x, y])
    expected = np.float32([-np.inf] * 6 + [np.nan])
    for column in rows.T:
        a, b = (column, expected) if is_swapped else (expected, column)
        expected = np.where(a > b, a, b)
    image.set(hl.Buffer(rows))
    assert np.asarray(f.realize([7])).tobytes() == expected.tobytes()


def test_a_regrouped_minimum_of_nothing_leaves_a_nan():
    f, r = hl.Func(), hl.RDom([(0, scalar(I32, 0))])
    f[y] = float("nan")
    f[y] = hl.min(f[y], hl.f32(r.x))
    f.update().atomic().vectorize(r.x, 8)
    assert np.isnan(f.realize([2])).all()


@pytest.mark.parametrize("side", [9, 301])
@pytest.mark.parametrize("is_unrolled", [False, True])
def test_a_histogram_adds_up_its_copies_into_the_bins_that_exist(side, is_unrolled):
    pixels, f = noise((side, side + 2), np.uint8, 0, 256), hl.Func()
    given = pipelines.image(pixels)
    r = hl.RDom(given)
    r.where(given[r.x, r.y] != 7)
    f[x] = 5
    f[hl.i32(hl.min(given[r.x, r.y], scalar(U8, 99)))] += r.x
    if is_unrolled:
        f.update().unroll(r.x, 3)
    weights = np.where(pixels == 7, 0, np.arange(side + 2))
    check(f, 5 + np.bincount(np.minimum(pixels, 99).ravel(), weights.ravel(), 100), np.int32)


def test_a_histogram_has_copies_of_its_bins():
    (image, r), counts, f = along(U8), hl.Func(), hl.Func()
    counts[x] = 0
    counts[hl.i32(image[r.x, 0])] += 1
    f[x, y] = counts.compute_root()[x]
    assert Code(f).arrays["copies"] == 1


@trials(
    (of_each_row, (hl.sum, I16), AVX2, ARM_64),
    (of_each_row, (hl.product, I32), BASELINE),
    (of_each_row, (hl.minimum, U8), HOST),
    (of_each_row, (hl.maximum, F32), AVX2, ARM_64),
    (counted_and_largest, HOST),
    (triangle, AVX2),
    (regrouped_floats, AVX2),
    (running_from_an_image, HOST),
    (a_row_at_a_time, AVX2, ARM_64),
    (factored, HOST, ARM_64),
    (running, (plus, I32), AVX2, ARM_64),
    (running, (hl.max, U8), HOST),
    (running, (plus, F32), HOST),
    (second_order, (True,), AVX2, ARM_64),
    (second_order, (False,), HOST),
    (window_for_each_vector, AVX2),
)
def test_results(make, arguments, target):
    agrees(make(*arguments), target)
