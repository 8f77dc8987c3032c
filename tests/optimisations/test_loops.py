"""Unrolling, partitioning, widening and accumulators."""

import math

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import For, If, Store, all_values, walk
from halogen_build.ir.walk import postorder
from tests.helpers.pipelines import c, check, scalar, x, xi, xo, y, yi, yo
from tests.optimisations.trials import (
    ARM_64,
    AVX,
    AVX2,
    BASELINE,
    BOOL,
    F32,
    F64,
    HOST,
    I16,
    I32,
    I64,
    SKYLAKE,
    SSE41,
    U8,
    Code,
    agrees,
    asked_for,
    picture,
    source,
    trials,
)

BC, TAIL = hl.BoundaryConditions, hl.TailStrategy


def zero_outside(image):
    return BC.constant_exterior(image, hl.cast(image.type(), 0))


def short_rows():
    f = hl.Func()
    f[x, y] = source(I32)[x, y] + y
    return f.split(x, xo, xi, 16).vectorize(xi, 8).reorder(xi, y, xo).split(y, yo, yi, 3).unroll(yi)


def nested_vectors(across, down):
    f = hl.Func()
    f[x, y] = source(I16)[x + 1, y] - source(I16)[y, x]
    return f.tile(x, y, xi, yi, across, down).vectorize(xi).vectorize(yi)


def bordered(condition, type, lanes=8):
    edge, f = condition(picture(type)), hl.Func()
    f[x, y] = hl.select(edge[x - 2, y - 1] < edge[x + 3, y], edge[x, y + 1], edge[x + 70, y])
    return f.vectorize(x, lanes).never_partition(y)


def bordered_tiles(condition):
    edge, f = condition(picture(U8)), hl.Func()
    f[x, y] = edge[2 * x - 1, y] + edge[x / 2 - 1, y / 3] + edge[9 - x, y + 1] + edge[x / -3, y]
    return f.tile(x, y, xo, yo, xi, yi, 24, 5).vectorize(xi, 8).parallel(yo)


def triangle():
    r, f = hl.RDom([(0, 21), (0, 9)]), hl.Func()
    r.where(2 * r.x + 3 < 5 * r.y)
    r.where((r.x + 1) / 3 >= r.y - 6)
    f[x, y] = 1
    f[r.x, y] += source(I32)[r.x, r.y] * y
    f.update().vectorize(r.x, 4, TAIL.GuardWithIf)
    g = hl.Func()
    g[x, y] = f[x, y]
    return g


def unscheduled(type):
    f = hl.Func()
    f[x, y] = source(type)[x, y] > source(type)[x + 1, y]
    return f


def narrow_vectors(tail):
    """A reduction is not swept, which leaves it to be widened."""
    r, f = hl.RDom([(0, 200)]), hl.Func()
    image = source(F32)
    f[x, y] = 0.0
    f[x, y] += image[x + r % 3, y]
    f.update().split(x, xo, xi, 4, tail).vectorize(xi).reorder(xi, r, xo)
    return f


def window_sum(lanes, type=I32):
    r, f, edge = hl.RDom([(-2, 140)]), hl.Func(), BC.repeat_edge(picture(type))
    f[x, y] = hl.cast(type, 1), hl.cast(type, 0)
    f[x, y] = f[x, y][0] + edge[x + r, y], hl.max(f[x, y][1], f[x, y][0])
    f.update().split(x, xo, xi, lanes).reorder(xi, r, xo).vectorize(xi).unroll(y, 2)
    return f


def column_sum(width):
    """The loop over r has an interior, and only there is the tail's mask gone."""
    r, f = hl.RDom([(-3, 140)]), hl.Func()
    f[x, y] = 0
    f[x, y] += BC.constant_exterior(source(I32), 1, [(hl.Expr(), hl.Expr()), (0, 20)])[x, y + r]
    f.bound(x, 0, width).update().split(x, xo, xi, 8).reorder(xi, r, xo).vectorize(xi)
    return f


def folded_sum():
    r, f, g = hl.RDom([(0, 140)]), hl.Func(), hl.Func()
    g[x, y] = 0
    g[x, y] += source(I32)[x + r % 5, y]
    f[x, y] = g[x, y] + g[x + 3, y]
    f.split(x, xo, xi, 8).vectorize(xi)
    g.store_at(f, y).compute_at(f, xo).fold_storage(x, 16)
    g.update().split(x, xo, xi, 8).reorder(xi, r, xo).vectorize(xi)
    return f


def planar_sum():
    r, f, image = hl.RDom([(0, 131), (0, 2)]), hl.Func(), source(U8, 3)
    r.where(r.x != 7)
    f[x, y, c] = hl.u64(c)
    f[x, y, c] += hl.u64(image[x + r.y, y + r.x % 2, c])
    f.specialize(f.output_buffer().width() > 16).vectorize(x, 16)
    f.bound(c, 0, 3).update().reorder(c, r.x, r.y, x).unroll(c)
    return f


def many_rows():
    r, f, edge = hl.RDom([(-2, 140)]), hl.Func(), BC.repeat_edge(picture(I32))
    f[x, y] = 0
    f[x, y] += edge[x, y + r]
    f.update().tile(x, y, xo, yo, xi, yi, 8, 8).reorder(xi, yi, r, xo, yo).vectorize(xi).unroll(yi)
    return f


def test_a_forwarded_store_is_known_only_inside_its_loop():
    """The loop's sine repeats instructions from outside it, but of an operand from inside."""
    angle, f, g = scalar(F64, 1e22), hl.Func(), hl.Func()
    g[x] = angle
    f[x, y, c] = hl.f32(hl.sin(angle) + hl.sin(g[x]))
    g.compute_at(f, x).store_in(hl.MemoryType.Heap)
    check(f, np.full((2, 2, 3), 2 * math.sin(1e22), np.float32))


def test_short_loops_and_the_narrower_of_two_vectorized_loops_are_unrolled():
    code = Code(nested_vectors(8, 2))
    assert {place.type.lanes for place in code.outputs} <= {8, 16}
    assert not [loop for loop in code.each(For) if loop.extent.constant in (2, 8)]


@pytest.mark.parametrize("condition", [BC.repeat_edge, BC.mirror_image, zero_outside])
def test_the_interior_has_only_whole_dense_vectors(condition):
    (loop,) = [each for each in Code(bordered(condition, I32)).each(For) if each.interior]
    reads = [n for n in postorder(all_values(loop.interior)) if n.type.lanes > 1 and n.payload]
    assert {node.op for node in reads} & {Op.LOAD, Op.GATHER, Op.PERMUTE} == {Op.LOAD}
    assert not any(isinstance(each, If) for each in walk(loop.interior))


def test_never_partition_leaves_no_interior():
    f = bordered(BC.repeat_edge, I32).never_partition_all()
    assert not any(loop.interior for loop in Code(f).each(For))


@pytest.mark.parametrize(("target", "lanes"), [(AVX2, 8), (SKYLAKE, 16)])
def test_vectors_fill_a_register(target, lanes):
    places = Code(narrow_vectors(TAIL.GuardWithIf), target).outputs
    assert all(place.type.lanes % lanes == 0 for place in places)


def test_the_literal_switch_keeps_the_width_that_was_written(monkeypatch):
    monkeypatch.setenv("HALOGEN_LITERAL", "1")
    assert {e.type.lanes for e in Code(narrow_vectors(TAIL.GuardWithIf)).outputs} == {1, 4}


@pytest.mark.parametrize("tail", [TAIL.RoundUp, TAIL.RoundUpAndBlend, TAIL.ShiftInwardsAndBlend])
def test_widening_keeps_the_sizes_that_an_explicit_tail_accepts(tail):
    f = narrow_vectors(tail)
    image = f.infer_arguments()[0]
    asked = asked_for(f, [12, 2], AVX2)
    assert asked[f.name()] == [(0, 12), (0, 2)]
    assert asked[image.name] == [(0, 14), (0, 2)]


def test_a_reduction_loop_writes_only_accumulators():
    code = Code(window_sum(8))
    loops = [loop for loop in code.each(For) if loop.carries_dependence]
    stores = [each for each in walk(tuple(loops)) if isinstance(each, Store)]
    assert code.arrays["accumulator"]
    assert any(store.targets[0].payload.name.endswith("accumulator") for store in stores)


@trials(
    (short_rows, AVX2),
    (nested_vectors, (8, 2), SSE41),
    (nested_vectors, (3, 5), HOST),
    (bordered, (BC.repeat_edge, U8), SSE41, HOST, ARM_64),
    (bordered, (BC.repeat_edge, I64, 3), AVX),
    (bordered, (BC.repeat_image, I16), AVX2),
    (bordered, (BC.mirror_image, F32), SKYLAKE),
    (bordered, (BC.mirror_interior, U8, 5), HOST),
    (bordered, (zero_outside, F64), BASELINE),
    (bordered, (zero_outside, BOOL), AVX2),
    (bordered_tiles, (BC.repeat_edge,), HOST),
    (bordered_tiles, (BC.mirror_interior,), AVX2),
    (triangle, AVX),
    (unscheduled, (U8,), BASELINE),
    (unscheduled, (F64,), HOST),
    (narrow_vectors, (TAIL.GuardWithIf,), SKYLAKE),
    (window_sum, (8,), AVX2),
    (window_sum, (3, I16), BASELINE),
    (many_rows, AVX2),
    (folded_sum, HOST),
    (planar_sum, AVX2),
)
def test_results(make, arguments, target):
    agrees(make(*arguments), target)


@trials((column_sum, (100,), AVX2), (column_sum, (21,), BASELINE))
def test_a_place_written_with_and_without_a_mask_gets_no_two_accumulators(make, arguments, target):
    agrees(make(*arguments), target, [(*arguments, 9)] * 2, mins=[(0, 0)])
