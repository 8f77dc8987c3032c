"""Fused producers, jammed rows, carried values and regrouped sums."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir.statements import For
from tests.helpers.pipelines import c, noise, same, x, xi, xo, y, yi, yo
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
    I16,
    I32,
    I64,
    SKYLAKE,
    SSE41,
    U8,
    U16,
    Code,
    agrees,
    picture,
    runnable,
    source,
    trials,
)

BC = hl.BoundaryConditions


def bare(image):
    return image


def seven_outside(image):
    return BC.constant_exterior(image, hl.cast(image.type(), 7))


def extended(condition, type, dimensions=2):
    return condition((source if condition is bare else picture)(type, dimensions))


def in_tiles(f, *producers):
    f.tile(x, y, xo, yo, xi, yi, 256, 13).vectorize(xi, 8).parallel(yo)
    for each in producers:
        each.compute_at(f, xo).vectorize(x, 8)
    return f


def sliding(f, *producers):
    f.split(y, yo, yi, 10).vectorize(x, 8).parallel(yo)
    for each in producers:
        each.store_at(f, yo).compute_at(f, yi).vectorize(x, 8)
    return f


def at_root(f, *producers):
    for each in producers:
        each.compute_root()
    return f


def blur(condition, type, schedule=in_tiles):
    edge, columns, f = extended(condition, type), hl.Func("columns"), hl.Func()
    wide = I32 if type.bits() < 32 else type
    columns[x, y] = sum(hl.cast(wide, edge[x, y + k]) * (3 - abs(k)) for k in range(-2, 3))
    f[x, y] = hl.cast(type, sum(columns[x + k, y] * (3 - abs(k)) for k in range(-2, 3)))
    return schedule(f, columns)


def box(condition, type):
    edge, f = extended(condition, type), hl.Func()
    taps = (hl.i32(edge[x + i, y + j]) * (i * j - 2) for j in range(-1, 2) for i in range(-2, 3))
    f[x, y] = sum(taps) >> 1
    return f


def chain(condition, schedule):
    stages = [extended(condition, I16)]
    for reach in (1, 3, 2):
        last, g = stages[-1], hl.Func()
        g[x, y] = (
            hl.max(last[x - reach, y], last[x + 1, y - 1]) - last[x, y + reach] + hl.i16(x * y)
        )
        stages.append(g)
    return schedule(stages[-1], *stages[1:-1])


def tall(type):
    image, f = source(type), hl.Func()
    columns = [hl.max(*(image[x + i, y + j] for j in range(5))) for i in range(3)]
    f[x, y] = hl.min(*columns)
    return f


def far_taps(reach):
    """The taps are a whole vector apart, or just more."""
    image, g, f = source(F32), hl.Func(), hl.Func()
    g[x, y] = hl.max(image[x, y] * image[x, y + 1], image[x, y + 2]) + image[x, y + 3]
    f[x, y] = g[x, y] + g[x + 1, y] + g[x + reach, y]
    return f


def tupled(schedule):
    image, g, f = extended(BC.repeat_edge, U8), hl.Func(), hl.Func()
    g[x, y] = image[x, y - 1] < image[x, y + 1], hl.i64(image[x, y]) * image[x, y + 1] << 30
    f[x, y] = hl.select(g[x - 1, y][0], g[x + 1, y][1], g[x, y][1]), g[x, y][0] ^ g[x + 2, y + 1][0]
    return schedule(f, g)


def small_reduction(condition):
    r, edge, f = hl.RDom([(-1, 3), (-2, 4)]), extended(condition, U8), hl.Func()
    r.where(r.x + r.y != 0)
    f[x, y] = hl.maximum(edge[x + r.x, y + r.y]) + hl.sum(hl.u16(edge[x + r.y, y + r.x]))
    return f.vectorize(x, 16)


def updated():
    image, f = source(I32), hl.Func()
    f[x, y] = x, y
    column = [image[x + k, y] * image[x + k, y + 1] + image[x + k, y + 2] for k in range(3)]
    f[x, y] = f[x, y][1] + sum(column), f[x, y][0] * 3
    return f


def coloured(is_interleaved):
    image, g, f = picture(U8, 3), hl.Func(), hl.Func()
    edge = BC.repeat_edge(image)
    g[x, y, c] = hl.u16(edge[x, y - 1, c]) + edge[x, y, c] + edge[x, y + 1, 2 - c]
    f[x, y, c] = hl.u8((g[x - 1, y, c] + g[x, y, c] + g[x + 1, y, c]) / 9)
    if is_interleaved:
        for buffer in (image, f.output_buffer()):
            buffer.dim(0).set_stride(3).dim(2).set_stride(1).set_bounds(0, 3)
    f.bound(c, 0, 3).reorder(c, x, y).unroll(c).vectorize(x, 16)
    g.compute_at(f, y).vectorize(x, 16)
    return f


def through_a_table():
    image, table, g, f = source(U8), source(I16, 1), hl.Func(), hl.Func()
    g[x, y] = table[hl.i32(image[x, y]) + image[x, y + 1]]
    f[x, y] = (
        g[x - 1, y]
        + g[x + 1, y + 1]
        + g[x, y + 2]
        + table[hl.i32(image[x, y]) - image[x + 1, y] + y]
    )
    return in_tiles(f, g)


def resampled():
    edge, g, f = extended(BC.repeat_edge, I16), hl.Func(), hl.Func()
    g[x, y] = edge[x, 2 * y - 1] + edge[x, 2 * y] * 2 + edge[x, 2 * y + 1]
    f[x, y] = (
        g[2 * x - 1, y]
        + g[2 * x, y]
        + g[2 * x + 1, y]
        + edge[x / 2, y / 2]
        + edge[x / 2 + 1, y / 2]
    )
    return in_tiles(f, g)


def specialized():
    f = blur(BC.repeat_edge, U8, sliding)
    f.specialize(f.output_buffer().height() == 1)
    f.specialize(f.output_buffer().width() == 64)
    return f


def folded():
    image, g, f = source(U16), hl.Func(), hl.Func()
    g[x, y] = sum(image[x + i, y + j] * (i + 1) for i in range(3) for j in range(3))
    f[x, y] = g[x, y - 1] + g[x + 1, y + 2]
    g.store_root().compute_at(f, yo).fold_storage(y, 8)
    return f.split(y, yo, yi, 5)


def test_a_producer_inside_a_tile_is_fused_and_one_at_the_root_is_stored():
    assert not Code(blur(bare, U8)).arrays["columns"]
    assert Code(blur(bare, U8, at_root)).arrays["columns"]


def test_the_literal_switch_stores_every_producer_and_carries_nothing(monkeypatch):
    monkeypatch.setenv("HALOGEN_LITERAL", "1")
    assert set(Code(blur(bare, U8)).arrays) == {"columns"}


def test_a_small_reduction_becomes_an_expression():
    assert not any(loop.carries_dependence for loop in Code(small_reduction(bare)).each(For))


@pytest.mark.parametrize("make", [lambda: blur(bare, F32), lambda: box(bare, I32)])
def test_columns_are_carried_along_a_row(make):
    assert Code(make(), SKYLAKE).arrays["carried"]


def test_rows_that_share_reads_are_jammed():
    code = Code(blur(bare, F32), SKYLAKE)
    assert len({place.args[0] for place in code.outputs if len(place.args) == 1}) > 1


@pytest.mark.parametrize("target", [BASELINE, HOST])
def test_a_sweep_in_place_changes_each_element_once(target):
    image, other, f = source(I32), source(I32), hl.Func()
    f[x, y] = image[x, y] * 3 + sum(other[x, y + k] for k in range(6))
    run = f.compile_to_callable([image, other], hl.Target(runnable(target)))
    for width, height in [(1, 1), (5, 3), (17, 7), (37, 9), (64, 8)]:
        pixels, added = noise((height, width)), noise((height + 5, width), seed=1)
        expected = pixels * 3 + sum(added[k : k + height] for k in range(6))
        run(pixels, added, pixels)
        same(pixels, expected)


@pytest.mark.parametrize("target", [BASELINE, HOST])
def test_an_input_may_repeat_one_row_or_one_column(target):
    image, f = source(I32), hl.Func()
    image.dim(0).set_stride(hl.Expr())
    f[x, y] = sum(image[x + i, y + j] for i in range(3) for j in range(3))
    run = f.compile_to_callable([image], hl.Target(runnable(target)))
    for shape in [(1, 69), (9, 1), (1, 1)]:
        pixels, found = np.broadcast_to(noise(shape), (9, 69)), noise((7, 67))
        run(pixels, found)
        same(found, sum(pixels[j : j + 7, i : i + 67] for i in range(3) for j in range(3)))


@trials(
    (blur, (bare, U8), BASELINE, HOST),
    (blur, (BC.repeat_edge, U8), AVX2, ARM_64),
    (blur, (BC.repeat_edge, F32, sliding), SKYLAKE),
    (blur, (BC.mirror_image, U16, sliding), SSE41),
    (blur, (BC.mirror_interior, I64), AVX2),
    (blur, (BC.repeat_image, F64), AVX),
    (blur, (seven_outside, I16), HOST, ARM_32),
    (blur, (bare, F32, at_root), AVX),
    (tall, (hl.Float(16),), HOST),
    (tall, (BOOL,), AVX2),
    (box, (bare, U8), AVX2),
    (box, (BC.repeat_edge, I16), HOST),
    (box, (seven_outside, U8), SSE41),
    (chain, (bare, sliding), HOST),
    (chain, (BC.repeat_edge, in_tiles), AVX2),
    (far_taps, (4,), BASELINE),
    (far_taps, (8,), AVX2),
    (far_taps, (17,), SKYLAKE),
    (tupled, (in_tiles,), AVX2),
    (tupled, (sliding,), HOST),
    (small_reduction, (bare,), HOST),
    (small_reduction, (BC.repeat_edge,), SSE41),
    (updated, AVX2),
    (coloured, (False,), SKYLAKE),
    (coloured, (True,), AVX2),
    (through_a_table, HOST),
    (resampled, AVX2),
    (specialized, BASELINE),
    (folded, HOST),
)
def test_results(make, arguments, target):
    agrees(make(*arguments), target)
