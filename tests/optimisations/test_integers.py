"""The instructions that are chosen for narrow integers, and their results."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir.node import mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import For
from tests.helpers.pipelines import c, check, image, noise, x, y
from tests.optimisations import fixed_point
from tests.optimisations.trials import (
    ARM_64,
    ARM_DOT,
    AVX2,
    HOST,
    I8,
    I16,
    I32,
    SKYLAKE,
    SSE41,
    U8,
    U16,
    Code,
    agrees,
    picture,
    source,
    targets,
    trials,
)

ZEN_4 = "x86-64-linux-avx512_zen4"


def func_of(*values):
    f = hl.Func()
    f[x, y] = values
    return f


def colours():
    given = source(U8)
    r, g, b = (hl.i32(given[3 * x + i, y]) for i in range(3))
    return func_of(
        hl.u8_sat((8192 * r - 6860 * g - 1332 * b + 2105344) >> 14),
        hl.u8_sat((298 * (r - 16) + 409 * (b - 128) + 128) >> 8),
    )


def upsampled():
    return func_of(hl.u8_sat(hl.i32(source(U8)[x / 2, y]) * 300 - source(U8)[x, y]))


def toned():
    given = source(U8)
    r, g, b = (hl.f32(given[3 * x + i, y]) for i in range(3))
    return func_of(hl.u8(r * 1.5 - g + b * 0.25), hl.u16(r * g * b), hl.u8((r - g) / (r - g)))


def curved(type):
    return func_of(source(type, 1)[hl.i32(source(U16)[x, y] >> 4)])


def blocks():
    a, b, r = source(U8), source(U8), hl.RDom([(0, 8), (0, 8)])
    at = 8 * x + r.x, y + r.y
    return func_of(hl.sum(hl.u16(hl.absd(a[at], b[at])))).vectorize(x, 16)


def halved():
    given = source(U8)
    total = sum(hl.u16(given[2 * x + i, 2 * y + j]) for j in (0, 1) for i in (0, 1))
    return func_of(hl.u8((total + 2) / 4))


def filtered():
    given, taps = source(U8), source(I8, 1)
    return func_of(sum(hl.i32(given[x + i, y]) * taps[i] for i in range(7)))


def edges():
    given = hl.BoundaryConditions.repeat_edge(picture(U8))
    down = hl.Func()
    down[x, y] = hl.i32(given[x, y - 1]) - 2 * given[x, y] + given[x, y + 1]
    return func_of(hl.u8_sat(hl.abs(down[x + 1, y] - down[x - 1, y]) + hl.abs(down[x, y])))


def idioms():
    a, b = (hl.i32(source(U8)[x, y]) for _ in "ab")
    p, q = (hl.i32(source(I16)[x, y]) for _ in "pq")
    return func_of(
        *(hl.u8((a + b + 1) >> 1), hl.u8_sat(a - b), hl.u8((a * b + 127) / 255)),
        *(hl.i16((p * 23170 + 16384) >> 15), hl.i16((p * q) >> 16), hl.i16_sat((p * q) >> 15)),
    )


def summed(term, type=I32, second=U8, is_across=True):
    f, r = hl.Func(), hl.RDom([(0, 131)])
    a, b = hl.cast(type, source(U8)[r.x, y]), hl.cast(type, source(second)[r.x + x, y])
    f[x, y] = hl.cast(type, 0)
    f[x, y] += hl.cast(type, term(a, b))
    f.update().atomic().vectorize(r.x, 64) if is_across else f.update().vectorize(x, 16)
    return f


def product(a, b):
    return a * b


def instructions(func, target):
    return " ".join(node.payload for node in Code(func, target).each(Op.INSTRUCTION))


@pytest.mark.parametrize(
    ("make", "arguments", "target", "names"),
    [
        (colours, (), AVX2, "pmadd.wd packssdw packusdw packuswb"),
        (colours, (), ARM_64, "smull sqrshrn sqxtun"),
        (toned, (), AVX2, "packuswb"),
        (halved, (), AVX2, "pmadd.ub.sw"),
        (filtered, (), ZEN_4, "vpdpbusd"),
        (idioms, (), SSE41, "pavg.b pmul.hr.sw pmulh.w"),
        (idioms, (), ARM_64, "sqrdmulh sqshrn"),
        (summed, (hl.absd,), AVX2, "psad.bw"),
        (summed, (hl.absd,), ARM_64, "uaddlp"),
        (summed, (product,), AVX2, "pmadd.wd"),
        (summed, (product,), ARM_DOT, "udot"),
        (summed, (product, I32, I8), ZEN_4, "vpdpbusd"),
        (summed, (product, I32, I8, False), ZEN_4, "vpdpbusd"),
    ],
)
def test_the_instruction_is_chosen(make, arguments, target, names):
    found = instructions(make(*arguments), target)
    assert [name for name in names.split() if name not in found] == []


@pytest.mark.parametrize("make", [colours, edges])
def test_packing_does_the_work_of_a_clamp(make):
    limits = [node for op in (Op.MIN, Op.MAX) for node in Code(make()).each(op)]
    assert not [
        node for node in limits if node.type.lanes > 1 and node.args[1].constant in (0, 255)
    ]


def test_bytes_are_carried_along_a_row_unless_they_are_multiplied_in_pairs():
    assert Code(edges(), SKYLAKE).arrays["carried"]
    assert not Code(filtered(), SKYLAKE).arrays["carried"]


def test_rows_that_share_nothing_are_not_jammed():
    f, yo = colours(), hl.Var()
    f.split(y, yo, y, 32).parallel(yo)
    assert len({each.args[0] for each in Code(f).outputs if not mask_of(each)}) == 2


def test_the_columns_of_a_block_share_their_loads():
    loops = [each for each in Code(blocks()).each(For) if each.extent.constant == 8]
    assert {each.symbol.name.rpartition(".")[2] for each in loops} == {"y"}


def test_interleaved_pixels_that_may_be_changed_in_place_are_stored_whole():
    pixels = noise((2, 70, 4), np.uint8, 0, 256)
    given, f = source(U8, 3), hl.Func()
    given.set(hl.Buffer(pixels.transpose(2, 0, 1)))
    f[x, y, c] = hl.u8(hl.u16(given[x, y, c]) * hl.u16(200) >> 8)
    for buffer in (given, f.output_buffer()):
        buffer.dim(0).set_stride(4).dim(2).set_stride(1).set_bounds(0, 4)
    f.reorder(c, x, y).unroll(c).vectorize(x, 32)
    assert {each.op for each in Code(f).outputs} == {Op.LOAD}
    result = np.zeros_like(pixels)
    f.realize(hl.Buffer(result.transpose(2, 0, 1)))
    np.testing.assert_array_equal(result, pixels.astype(int) * 200 >> 8)


def test_sums_of_products_are_right_at_the_ends_of_their_types():
    ends = {np.uint8: (0, 255), np.int16: (-32768, 32767), np.uint16: (0, 65535)}
    for type, pair in ends.items():
        values = np.random.RandomState(0).choice(pair, (1, 203)).astype(type)
        given, wide = image(values), values.astype(np.int64)
        weights = [(64, 64), (127, 2), (-128, -1), (32767, 32767), (-32768, -32768), (32768, 3)]
        sums = [hl.i32(given[x, y]) * a + hl.i32(given[x + 1, y]) * b for a, b in weights]
        wanted = [(wide[:, :-1] * a + wide[:, 1:] * b).astype(np.int32) for a, b in weights]
        f = hl.Func()
        f[x, y] = sum((each ^ (each >> 7)) for each in sums)
        check(f, sum(each ^ (each >> 7) for each in wanted))


@trials(
    (colours, AVX2, ARM_64),
    (upsampled, AVX2),
    (toned, AVX2),
    (blocks, AVX2),
    (curved, (U8,), AVX2),
    (curved, (I16,), ARM_64),
    (halved, SKYLAKE),
    (filtered, HOST),
    (edges, AVX2),
    (idioms, SSE41, ARM_64),
    (summed, (hl.absd, U16), AVX2, ARM_64),
    (summed, (hl.absd, U8), HOST),
    (summed, (product,), ARM_DOT),
    (summed, (product, I32, I8), HOST, ARM_DOT),
    (summed, (product, I32, I8, False), AVX2),
)
def test_results(make, arguments, target):
    agrees(make(*arguments), target, [(1, 1), (31, 2), (65, 3), (130, 2)])


@pytest.mark.parametrize(("seed", "target"), list(enumerate(targets(AVX2, HOST, ARM_64))))
@pytest.mark.parametrize("kind", fixed_point.KINDS)
def test_random_fixed_point(kind, seed, target):
    agrees(kind(seed), target, [(5, 2), (131, 3), (192, 2)])
