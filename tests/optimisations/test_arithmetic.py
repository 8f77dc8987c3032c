"""Narrowing, planes, division and casts."""

import itertools
import math

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir.ops import Op
from tests.helpers.pipelines import check, image, noise, x, y
from tests.optimisations.trials import (
    ARM_64,
    AVX2,
    BASELINE,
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
    U32,
    U64,
    Code,
    agrees,
    runnable,
    source,
    targets,
    trials,
)


def func_of(value):
    f = hl.Func()
    f[x, y] = value
    return f


def average():
    given = source(U8)
    return func_of(hl.u8((hl.i32(given[x, y]) + given[x + 1, y] + given[x + 2, y] + 1) / 3))


def widened_bytes(type, wide):
    a, b = (hl.cast(wide, source(type)[x, y]) for _ in range(2))
    values = [(a - b) / 3, (a * b) % 7, (a - b) >> 2, (a << 9) >> 3, hl.abs(a - b), hl.absd(a, -b)]
    values += [a * b * 5, hl.min(a * 200, b - 9), hl.select(a - b < 3, ~a, b ^ x), (a * 128) / b]
    values += [hl.u8(a * b * b + y), hl.u8_sat(a * 3 - b), hl.f32(a * b), a * 256 < b * 257]
    return func_of(tuple(values))


def planes(type, count):
    at = hl.i32(source(U8)[x, y]) % count
    volume = source(type, 3)
    return func_of((volume[x, y, at - 1], volume[x / 2, y, at]))


def hashed_coordinates():
    """Once the producers are fused, this data looks like coordinates. It must still wrap."""
    g, h = hl.Func(), hl.Func()
    g[x, y] = x + y
    h[x, y] = g[x, y] * 1103515245 + 12345
    f = func_of(source(I16, 1)[h[x, y] / 7 % 100] + h[x + 1, y] / 5)
    for producer in (g, h):
        producer.compute_at(f, y)
    return f


def test_sums_of_bytes_are_done_in_16_bits():
    sums = [node for node in Code(average()).each(Op.ADD) if node.type.lanes > 1]
    assert {node.type.bits for node in sums} == {16}


@pytest.mark.parametrize("is_inside", [True, False])
def test_a_difference_that_wraps_in_16_bits_does_not_enlarge_a_table(is_inside):
    pixels, table, g = noise((3, 70), np.uint8, 0, 256), noise((256,), np.int16), hl.Func()
    given = image(pixels)
    g[x, y] = (hl.i32(given[x, y]) - given[x + 1, y] + 255) / 2
    f = func_of(image(table)[g[x, y]])
    g.compute_at(f, y) if is_inside else g.compute_root()
    check(f, table[(pixels[:, :-1].astype(int) - pixels[:, 1:] + 255) // 2])


def test_a_few_planes_are_selected_among_and_many_are_gathered():
    assert not Code(planes(F32, 4)).each(Op.GATHER)
    assert Code(planes(F32, 40)).each(Op.GATHER)


@pytest.mark.parametrize("is_fixed", [False, True])
def test_planes_that_bounds_inference_rules_out_are_not_read(is_fixed):
    volume, picks = noise((2, 1, 3000), np.uint8), noise((1, 3000), np.uint8)
    first = hl.i32(image(np.zeros(1, np.uint8))[0]) % 3 if is_fixed else hl.clamp(y, 0, 2)
    f = func_of(image(volume)[x, y, hl.i32(image(picks)[x, y]) % 2 + first])
    check(f, np.where(picks % 2, volume[1], volume[0]))


@trials(
    (hashed_coordinates, HOST),
    (average, BASELINE),
    (widened_bytes, (U8, I32), AVX2),
    (widened_bytes, (I8, I32), HOST),
    (widened_bytes, (I8, I64), SSE41),
    (planes, (F32, 4), AVX2),
    (planes, (U8, 11), SKYLAKE),
    (planes, (I64, 5), HOST),
)
def test_results(make, arguments, target):
    agrees(make(*arguments), target)


def extremes(type):
    if type.is_float():
        sizes = [
            0,
            0.5,
            1,
            math.inf,
            *(2.0**n + d for n in (7, 8, 15, 16, 31, 32, 63, 64) for d in (-1, -0.5, 0)),
        ]
        sizes += [2.0**n * (1 - 2.0**-24) for n in (31, 32, 63, 64)]
        return np.array([*sizes, *(-size for size in sizes), math.nan], str(type))
    near = [
        sign * 2**n + d
        for n in (0, 2, 7, 15, 23, 24, 31, 32, 63)
        for d in (-1, 0, 1)
        for sign in (1, -1)
    ]
    return np.unique(np.array([each % 2**64 for each in near], np.uint64).astype(str(type)))


@pytest.mark.parametrize("target", targets(BASELINE, HOST))
def test_division_of_extremes(target):
    values = []
    for type in (I8, U8, I16, U16, I32, U32, I64, U64):
        table = hl.Buffer(extremes(type))
        a, b = table[x % table.width()], table[y % table.width()]
        values += [a / b, a % b, hl.div_round_to_zero(a, b), hl.mod_round_to_zero(a, b), a / 7]
        if type.is_int():
            values += [a / -4, a % -7, hl.div_round_to_zero(a, hl.cast(type, 4))]
        if type.bits() > 16:
            values += [
                (a >> type.bits() - 23) / (b & 0x7FFFFF),
                (a >> type.bits() - 32) % (b & 0xFFFF),
            ]
    agrees(
        func_of(tuple(hl.reinterpret(e.type(), e) for e in values))
        .vectorize(x, 4)
        .never_partition_all(),
        target,
        [(55, 55)],
    )


@pytest.mark.parametrize("target", targets(BASELINE, HOST, ARM_64))
def test_casts_of_extremes(target):
    integers, floats = (I8, U8, I16, U16, I32, U32, I64, U64), (F32, F64)
    pairs = [*itertools.product(floats, integers), *itertools.product(integers[4:], floats)]
    values = []
    for given, wanted in pairs:
        table = hl.Buffer(extremes(given))
        values.append(hl.cast(wanted, table[x % table.width()]))
    agrees(func_of(tuple(values)).vectorize(x, 4).never_partition_all(), target, [(67, 1)])


@pytest.mark.parametrize("target", [BASELINE, HOST])
def test_division_of_every_16_bit_value_by_constants(target):
    every = np.arange(1 << 16, dtype=np.uint16)
    given, values, expected = image(every)[x], [], []
    for type, drop in itertools.product((U16, I16, I32), (0, 3, 7)):
        for divisor in (3, 7, 9, 100, 255, 641, 32767, -5)[: 8 - type.is_uint()]:
            values.append(hl.i32((hl.cast(type, given) >> drop) / divisor))
            quotient = (every.astype(str(type)).astype(int) >> drop) // abs(divisor)
            expected.append(quotient * np.sign(divisor))
    found = func_of(tuple(values)).realize([len(every), 1], hl.Target(runnable(target)))
    np.testing.assert_array_equal([np.asarray(each)[0] for each in found], expected)
