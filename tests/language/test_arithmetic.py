"""Values that Halide leaves undefined or cannot compute, checked against Python's integers."""

import itertools
import math
import random

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import image, same, x


def awkward_pairs(dtype):
    low, high = np.iinfo(dtype).min, np.iinfo(dtype).max
    ends = [each for each in (low, low + 1, -1, 0, 1, 2, high // 2, high - 1, high) if each >= low]
    rng = random.Random(0)
    spread = [rng.randint(low, high) >> rng.randrange(high.bit_length()) for _ in range(200)]
    return [*itertools.product(ends, ends), *zip(spread[::2], spread[1::2], strict=True)]


def inputs(rows, *dtypes):
    columns = zip(*rows, strict=True)
    return [image(np.array(each, dtype))[x] for each, dtype in zip(columns, dtypes, strict=True)]


def saturate(value, dtype):
    return max(np.iinfo(dtype).min, min(value, np.iinfo(dtype).max))


def wrap(value, dtype):
    limits = np.iinfo(dtype)
    return (value - limits.min) % 2**limits.bits + limits.min


@pytest.mark.parametrize("dtype", ["int16", "uint32", "int64", "uint64"])
def test_multiply_and_shift_is_exact(run, dtype):
    bits = np.iinfo(dtype).bits
    counts = [0, 1, bits - 1, bits, bits + 1, 2 * bits - 1]
    rows = [(a, b, q) for a, b in awkward_pairs(dtype) for q in counts]
    a, b, q = inputs(rows, dtype, dtype, "uint8")
    f = hl.Func()
    f[x] = (
        hl.mul_shift_right(a, b, q),
        hl.rounding_mul_shift_right(a, b, q),
        hl.rounding_mul_shift_right(a, b, bits - 1),
    )
    f.vectorize(x, 8)
    floored, rounded, by_constant = (each.tolist() for each in run(f, [len(rows)]))
    assert floored == [saturate(a * b >> q, dtype) for a, b, q in rows]
    assert rounded == [saturate(a * b + (1 << q >> 1) >> q, dtype) for a, b, q in rows]
    assert by_constant == [saturate(a * b + (1 << bits - 2) >> bits - 1, dtype) for a, b, _ in rows]


@pytest.mark.parametrize("dtype", ["int32", "int64", "uint64"])
def test_wide_integers_wrap_and_never_trap(run, dtype):
    rows = awkward_pairs(dtype)
    a, b = inputs(rows, dtype, dtype)

    def truncated(a, b):
        return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1) if b else 0

    cases = [
        (a + b, lambda a, b: a + b),
        (a * b, lambda a, b: a * b),
        (a / b, lambda a, b: (a - a % abs(b)) // b if b else 0),
        (a % b, lambda a, b: a % abs(b) if b else 0),
        (hl.div_round_to_zero(a, b), truncated),
        (hl.mod_round_to_zero(a, b), lambda a, b: a - truncated(a, b) * b if b else 0),
        (hl.halving_add(a, b), lambda a, b: a + b >> 1),
        (hl.rounding_halving_add(a, b), lambda a, b: a + b + 1 >> 1),
        (hl.halving_sub(a, b), lambda a, b: a - b >> 1),
        (hl.saturating_add(a, b), lambda a, b: saturate(a + b, dtype)),
        (hl.saturating_sub(a, b), lambda a, b: saturate(a - b, dtype)),
        (hl.select(a + 1 > a, a, b), lambda a, b: a if wrap(a + 1, dtype) > a else b),
    ]
    f = hl.Func()
    f[x] = tuple(value for value, _ in cases)
    for got, (value, reference) in zip(run(f, [len(rows)]), cases, strict=True):
        assert got.tolist() == [wrap(reference(*row), dtype) for row in rows], value


@pytest.mark.parametrize("dtype", ["int8", "uint8", "int32"])
def test_shifts_by_any_count(run, dtype):
    limits = np.iinfo(dtype)
    rows = list(itertools.product([limits.min, 1, 93, limits.max], range(-128, 128)))
    a, count = inputs(rows, dtype, "int8")
    f = hl.Func()
    f[x] = (a << count, a >> count, hl.rounding_shift_right(a, count))
    f.vectorize(x, 16)
    left, right, rounded = (each.tolist() for each in run(f, [len(rows)]))
    assert left == [wrap(a << n if n >= 0 else a >> -n, dtype) for a, n in rows]
    assert right == [wrap(a >> n if n >= 0 else a << -n, dtype) for a, n in rows]
    assert rounded == [wrap(a + (1 << n - 1) >> n if n > 0 else a << -n, dtype) for a, n in rows]


def test_shifting_a_float_scales_it(run):
    f = hl.Func()
    f[x] = (hl.f64(x) >> 2, hl.f32(x) << 40)
    down, far = run(f, [5], mins=[-2])
    same(down, np.arange(-2, 3) / 4)
    same(far, np.arange(-2, 3, dtype=np.float32) * 2**40)


@pytest.mark.parametrize("dtype", ["uint8", "int16", "int32", "uint32", "int64", "uint64"])
def test_a_float_out_of_range_saturates_and_nan_is_zero(run, dtype):
    values = np.array([np.nan, np.inf, -np.inf, 1e30, -1e30, 2.0**31, 2.0**63, -0.9, 1.9], "f4")
    type = hl.Buffer(np.zeros(1, dtype)).type()
    f = hl.Func()
    f[x] = (hl.cast(type, image(values)[x]), hl.saturating_cast(type, image(values)[x]))
    want = [0] + [saturate(int(max(-1e40, min(each, 1e40))), dtype) for each in values[1:].tolist()]
    assert [each.tolist() for each in run(f, [len(values)])] == [want, want]


def test_a_constant_limit_holds_for_nan(run):
    value = image(np.array([np.nan, 7], np.float32))[x]
    f = hl.Func()
    f[x] = (hl.min(value, 5), hl.min(5, value), hl.max(5, value), hl.clamp(value, 1, 5))
    assert [each.tolist() for each in run(f, [2])] == [[5, 5], [5, 5], [5, 7], [5, 5]]


def test_nan_and_infinity_follow_ieee(run):
    value = image(np.array([np.nan, np.inf, 0], np.float32))[x]
    f = hl.Func()
    f[x] = (value * 0, value - value, value != value, value >= 0, 1 / -value)
    times_zero, difference, unequal, positive, inverse = run(f, [3])
    same(times_zero, np.array([np.nan, np.nan, 0], np.float32))
    same(difference, times_zero)
    assert (unequal.tolist(), positive.tolist()) == ([True, False, False], [False, True, True])
    assert inverse[2] == -math.inf


def test_strict_float_neither_fuses_nor_takes_reciprocals(run):
    values = np.random.RandomState(0).rand(64).astype(np.float32)
    value = image(values)[x]
    f = hl.Func()
    f[x] = hl.strict_float(value * value + value / 3)
    f.vectorize(x, 8)
    same(run(f, [64]), values * values + values / np.float32(3))


@pytest.mark.parametrize("dtype", ["int8", "uint16", "int32", "uint32"])
def test_integer_lerp_rounds_to_nearest(run, dtype):
    full = 2 ** np.iinfo(dtype).bits - 1
    rows = [(a, b, w) for a, b in awkward_pairs(dtype) for w in (0, 1, full // 3, full - 1, full)]
    f = hl.Func()
    f[x] = hl.lerp(*inputs(rows, dtype, dtype, "u" + dtype.lstrip("u")))
    want = [(a * (full - w) + b * w + full // 2) // full for a, b, w in rows]
    assert run(f, [len(rows)]).tolist() == want


def test_bits_of_floats_are_concatenated_and_extracted(run):
    words = np.array([1.5, -2.25], np.float32)
    joined = hl.concat_bits([image(words)[0], image(words)[1]])
    f = hl.Func()
    f[x] = (joined, hl.extract_bits(hl.Float(32), joined, 32 * x))
    wide, narrow = run(f, [2])
    same(wide, words.view(np.float64).repeat(2))
    same(narrow, words)


def test_nothing_is_wider_than_64_bits():
    with pytest.raises(hl.HalideError, match="mul_shift_right"):
        hl.widening_mul(hl.i64(x), hl.i64(x))


def test_select_and_mux_of_tuples(run):
    pair, f = hl.funcs("pair f")
    pair[x] = (x, hl.f32(x) / 2)
    f[x] = (
        *hl.select(x == 0, (7, 7.0), x == 1, pair[x + 10], pair[x]),
        *hl.select((x < 1, x < 2), (1, 1), (0, 0)),
        *hl.mux(x, [(1, 10), (2, 20)]),
        hl.mux(x, hl.select(x > 0, (3, 4), (5, 6))),
    )
    want = [[7, 11, 2], [7, 5.5, 1], [1, 0, 0], [1, 1, 0], [1, 2, 2], [10, 20, 20], [5, 4, 4]]
    assert [each.tolist() for each in run(f, [3])] == want
    with pytest.raises(hl.HalideError, match="equally long"):
        hl.select(x > 0, pair[x], (1, 2, 3))
