import math
import random
import struct
from fractions import Fraction

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.frontend import terms
from halogen_build.interpret.arithmetic import cast
from halogen_build.ir.types import BF16, F16, F32
from tests.helpers.pipelines import image, same, scalar, x


def test_type_methods():
    byte = hl.UInt(8)
    assert (byte.bits(), byte.bytes(), byte.lanes(), byte.code()) == (8, 1, 1, hl.TypeCode.UInt)
    assert byte.with_bits(16).with_code(hl.TypeCode.Int) == hl.Int(16) != hl.Int(16, 4)
    assert hl.Int(16, 4).element_of() == hl.Int(16)
    assert byte.is_max(255) and byte.is_min(0) and not byte.is_max(254)
    assert hl.Bool().is_uint() and hl.BFloat(16).is_float() and not hl.Float(16).is_bfloat()
    assert [str(each) for each in (hl.Bool(), hl.Handle(), hl.Float(32, 4))] == [
        "bool",
        "handle64",
        "float32x4",
    ]
    assert {hl.Int(32): "usable as a key"}[hl.Int(32)]


def test_extremes_of_types(run):
    f = hl.Func()
    f[()] = (hl.Int(8).min(), hl.UInt(64).max(), hl.Float(32).min(), hl.Bool().max())
    assert [each.item() for each in run(f, [])] == [-128, 2**64 - 1, -math.inf, True]


@pytest.mark.parametrize("type", [hl.Int(7), hl.Float(8), hl.UInt(128), hl.Int(32, 4)], ids=str)
def test_a_type_with_no_values_is_refused(type):
    with pytest.raises(hl.HalideError, match=str(type)):
        hl.cast(type, x)


def test_a_literal_alone_takes_the_first_type_that_holds_it():
    values = [True, -(2**31), 2**31, 2**63, 1.5, np.uint8(3), np.float32(2), np.bool_(True)]
    names = ["bool", "int32", "int64", "uint64", "float32", "int32", "float32", "bool"]
    assert [str(hl.Expr(value).type()) for value in values] == names
    with pytest.raises(hl.HalideError, match="64 bits"):
        hl.Expr(2**64)


def test_a_numpy_scalar_on_the_left_of_an_operator(run):
    f = hl.Func()
    f[x] = (np.int64(10) - hl.u8(x), np.float32(0.5) * x)
    narrow, real = run(f, [3])
    same(narrow, np.array([10, 9, 8], np.uint8))
    same(real, np.array([0, 0.5, 1], np.float32))


def test_other_kinds_of_numbers_and_sequences(run):
    g, f = hl.funcs("g f")
    g[x, hl.Var("y")] = x
    r = hl.RDom(zip([0], np.array([4]), strict=True))
    f[x] = (
        (np.array([1.0, 2.0]) * hl.Expr(x)).sum() + x * Fraction(1, 2),
        hl.mux(x, np.array([5, 6])) + hl.mux(x, range(2)) + g[np.array([10, 0])] + hl.sum(r),
    )
    assert [each.tolist() for each in run(f, [2])] == [[0, 3.5], [21, 23]]


def test_a_float_literal_beside_a_float64_keeps_its_precision(run):
    zero = hl.f64(x)
    f = hl.Func()
    f[x] = (
        zero + 0.1,
        0.1 - zero,
        hl.max(zero, 0.1),
        hl.clamp(zero, 0.1, 0.2),
        hl.select(x == 0, 0.1, zero),
        hl.mux(x, [0.1, zero]),
        hl.lerp(zero, 1, 0.1),
        hl.absd(zero, 0.1),
        hl.cast(hl.Float(64), 0.1),
    )
    assert [each.item() for each in run(f, [1])] == [0.1] * 9
    g = hl.Func()
    g[x] = zero
    g[0] = 0.1
    same(run(g, [2]), np.array([0.1, 1]))


@pytest.mark.parametrize(
    "build",
    [
        lambda byte: byte + 300,
        lambda byte: byte < 300,
        lambda byte: hl.select(x > 0, byte, 300),
        lambda byte: hl.lerp(300, byte, byte),
        lambda byte: hl.clamp(byte, 0, 300),
    ],
)
def test_a_constant_that_does_not_fit_is_an_error(build):
    with pytest.raises(hl.HalideError, match=r"(?s)test_types_and_literals.py:\d+: .*300") as error:
        build(hl.u8(x))
    assert "uint8" in str(error.value)


def test_a_limit_is_accepted_when_its_range_fits():
    wide = scalar(hl.Int(32), 1000)
    assert hl.clamp(hl.u8(x), 0, wide % 100 + 5).type() == hl.UInt(8)
    with pytest.raises(hl.HalideError, match="upper limit"):
        hl.clamp(hl.u8(x), 0, wide % 100 + 157)


@pytest.mark.parametrize("type", [F16, BF16, F32], ids=str)
def test_constants_round_as_casts_do(type):
    rng = random.Random(0)
    reals = [
        math.ldexp(rng.randrange(-(2**26), 2**26), rng.randint(-180, 110)) for _ in range(2000)
    ]
    reals += [
        math.ldexp(odd, shift) for odd in (257, 259, 2049, 2051, 4095) for shift in (-36, 0, 4)
    ]
    wholes = [(rng.getrandbits(9) << rng.randint(0, 54)) + rng.randint(-1, 1) for _ in range(2000)]
    for values in (np.array(reals), np.array(wholes, np.int64)):
        with np.errstate(over="ignore"):
            want = cast(type, values)
        got = [terms.constant(type, value).payload for value in values.tolist()]
        same(np.array(got), want.astype(np.float64))


def test_bfloat16_rounds_to_nearest_even(run):
    bits = [0x3F80_8000, 0x3F81_8000, 0x3F80_8001, 0x7F7F_FFFF, 0x0000_8001]
    values = np.array(struct.unpack("5f", struct.pack("5I", *bits)), np.float32)
    f = hl.Func()
    f[x] = hl.reinterpret(hl.UInt(16), hl.cast(hl.BFloat(16), image(values)[x]))
    same(run(f, [5]), np.array([0x3F80, 0x3F82, 0x3F81, 0x7F80, 0x0001], np.uint16))


def test_python_cannot_branch_on_an_expr():
    f = hl.Func()
    f[x] = x > 0
    for condition in (x > 0, f[x]):
        with pytest.raises(ValueError, match=r"hl\.select"):
            bool(condition)


def test_a_missing_pair_of_brackets_gets_a_hint():
    with pytest.raises(hl.HalideError, match="in brackets"):
        hl.select(hl.f32(x) > 0 & hl.f32(x) < 1, 1, 0)


def test_an_undefined_expr_has_no_value():
    assert not hl.Expr().defined()
    with pytest.raises(hl.HalideError, match="undefined Expr"):
        hl.Expr() + 1


def test_the_text_of_an_expr_stays_short():
    assert repr(hl.u8(x) * 2) == "<halide.Expr of type uint8: (uint8(x) * uint8(2))>"
    doubled = hl.Expr(x)
    for _ in range(2000):
        doubled = doubled + doubled
    assert len(repr(doubled)) < 500
