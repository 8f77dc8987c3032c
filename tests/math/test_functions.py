"""The formulas of the math functions, evaluated on NumPy with and without fused multiply-adds."""

import math
from functools import cache
from itertools import product

import mpmath
import numpy as np
import pytest

from halogen_build.algebra.graph import Graph
from halogen_build.interpret.arithmetic import dtype_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import F32, F64
from halogen_build.ir.walk import postorder
from halogen_build.lower.math.expand import FUNCTIONS, expand_math
from halogen_build.support.target import Target
from tests.helpers.nodes import are_identical, evaluate
from tests.math.accuracy import (
    CASES,
    allowed_errors,
    any_bits,
    errors,
    special_values,
)
from tests.math.formulas import FUSED, UNFUSED, expanded, run

on_each_target = pytest.mark.parametrize("target", [FUSED, UNFUSED])
on_each_type = pytest.mark.parametrize("type", [F32, F64], ids=str)
CASE = {case.name: case for case in CASES}


def test_every_function_has_a_stated_accuracy():
    assert {*CASE, "fast_sin", "fast_cos"} == set(FUNCTIONS)
    assert all(case.limits for case in CASES)


@on_each_target
@on_each_type
def test_pow_over_the_whole_range_of_results(target, type):
    random, info = np.random.default_rng(2), np.finfo(dtype_of(type))
    count = 20_000 if type is F32 else 500
    x = np.concatenate([np.abs(any_bits(random, type, count)), random.uniform(0.5, 2, count)])
    x = x[np.isfinite(x)].astype(info.dtype)
    y = random.uniform(info.minexp - info.nmant - 3, info.maxexp + 3, len(x)) / np.log2(x)
    y = y.astype(info.dtype)
    found = errors("pow", (x, y), run(target, "pow", type, x, y))
    assert (found <= allowed_errors(CASE["pow"], type, (x, y))).all()


@on_each_target
@on_each_type
def test_pow_of_a_power_of_two_is_exact(target, type):
    y = np.arange(-149, 128)
    assert (run(target, "pow", type, np.full(len(y), -2), y) == (-2.0) ** y).all()


@on_each_target
@on_each_type
@pytest.mark.parametrize(
    "name", ["exp", "log", "pow", "atan2", "asinh", "acosh", "atanh", "tanh", "sin"]
)
def test_knowing_an_operands_range_changes_no_bit(target, type, name):
    """Inlining a producer shows its range, and a schedule must not change a result."""
    graph, random = Graph(), np.random.default_rng(7)
    x, y = (graph.symbol(graph.new_symbol(each, type)) for each in "xy")
    specials = special_values(type)
    values = np.concatenate([specials, random.uniform(-90, 90, 300)], dtype=specials.dtype)
    inputs = {x: values, y: np.resize(specials, len(values))[::-1]}
    ranges = [(0, 1), (0.5, 2), (-86, 86), (-700, 700), (0, math.inf), (-3, -1)]
    known = [graph.clamp(x, *each) for each in ranges]
    known += [graph.const(type, each) for each in (*specials.tolist(), 0.45, -2.2)]
    is_binary = name in ("pow", "atan2")
    for node in known:
        for args in ((node, y), (x, node), (known[1], node)) if is_binary else ((node,),):
            result = expand_math(graph, Target(target), graph.make(Op.MATH, type, args, name))
            general = run(target, name, type, *(evaluate(arg, inputs) for arg in args))
            assert are_identical(evaluate(result, inputs), general).all()


@cache
def nearest_to_quarter_turns(type):
    """For each exponent, the float that continued fractions put nearest a multiple of pi/2."""
    info, found = np.finfo(dtype_of(type)), []
    precision = info.nmant + 1
    with mpmath.workprec(info.maxexp + 300):
        for exponent in range(1 - precision, info.maxexp - precision + 1):
            rest, before, denominator = mpmath.ldexp(2 / mpmath.pi, exponent), 0, 1
            while True:
                rest = 1 / mpmath.frac(rest)
                following = int(rest) * denominator + before
                if following >> precision:
                    break
                before, denominator = denominator, following
            found.append(math.ldexp(denominator, exponent))
    return np.array(found) * np.resize([1, 1, -1], len(found))


@on_each_target
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
@on_each_type
def test_angles_beside_zeros_and_poles_keep_their_precision(target, name, type):
    x = nearest_to_quarter_turns(type)
    assert errors(name, (x,), run(target, name, type, x)).max() <= CASE[name].limits[type]


@on_each_target
@pytest.mark.parametrize(
    ("name", "type"),
    [
        *product(("sin", "cos", "tanh"), (F32, F64)),
        ("erf", F32),
        ("fast_sin", F32),
        ("fast_cos", F32),
    ],
    ids=str,
)
def test_bounded_functions_stay_bounded(target, name, type):
    # Bounds inference relies on this when such a value becomes a subscript.
    random = np.random.default_rng(3)
    offsets = random.normal(0, 1, 20_000) * 10 ** random.uniform(-10, -3, 20_000)
    peaks = random.integers(-9, 9, 20_000) * math.pi / 2 + offsets
    x = np.concatenate([any_bits(random, type, 20_000), peaks], dtype=dtype_of(type))
    assert np.abs(run(target, name, type, x[np.isfinite(x)])).max() == 1


@on_each_target
@pytest.mark.parametrize("name", ["sin", "cos", "tan"])
def test_float64_angles_of_every_exponent(target, name):
    exponents = np.concatenate([np.arange(1024), np.repeat(np.arange(22, 26), 50)])
    random = np.random.default_rng(8)
    x = np.ldexp(random.uniform(1, 2, len(exponents)), exponents)
    x = np.concatenate(
        [x * random.choice((-1, 1), len(x)), np.nextafter(2.0**24, [0, 2**24, 2**25])]
    )
    assert errors(name, (x,), run(target, name, F64, x)).max() <= CASE[name].limits[F64]


@on_each_target
def test_fast_forms_are_right_at_their_ends(target):
    x = [-math.inf, -1e30, -88, 0, 88.8, 1e30, math.inf, math.nan]
    expected = [0, 0, 0, 1, math.inf, math.inf, math.inf, math.nan]
    np.testing.assert_array_equal(run(target, "fast_exp", F32, x), expected)
    assert run(target, "fast_log", F32, [1]) == 0
    assert run(target, "fast_pow", F32, [0, 1, 5], [2.2, 2.2, 0]).tolist() == [0, 1, 1]


@pytest.mark.parametrize("name", FUNCTIONS)
def test_strict_float_gives_the_same_bits_on_every_target(name):
    random = np.random.default_rng(5)
    count = 2 if name in ("pow", "fast_pow", "atan2") else 1
    for type in CASE[name].limits if name in CASE else [F32]:
        operands = [random.uniform(-3, 3, 500).round(decimals) for decimals in (9, 1)[:count]]
        first, *others = (
            run(f"{target}-strict_float", name, type, *operands)
            for target in (UNFUSED, FUSED, "arm-32-linux", "arm-64-linux")
        )
        assert all(are_identical(first, other).all() for other in others)


@on_each_type
@pytest.mark.parametrize(
    ("op", "reference"),
    [(Op.FLOOR, np.floor), (Op.CEIL, np.ceil), (Op.ROUND, np.rint), (Op.TRUNC, np.trunc)],
)
def test_rounding_without_the_instruction(type, op, reference):
    edge = 2.0 ** np.finfo(dtype_of(type)).nmant
    near = np.add.outer([0, edge / 2, edge, -edge, 2 * edge], np.arange(-9, 9, 0.25)).ravel()
    parts = [near, special_values(type), any_bits(np.random.default_rng(6), type, 5_000)]
    x = np.concatenate(parts, dtype=dtype_of(type))
    (symbol,), result = expanded(UNFUSED, op, type, (type,))
    assert all(node.op is not op for node in postorder((result,)))
    with np.errstate(invalid="ignore"):
        assert are_identical(evaluate(result, {symbol: x}), reference(x)).all()
    assert expanded(FUSED, op, type, (type,))[1].op is op


@on_each_target
@on_each_type
def test_remainder_takes_the_sign_of_the_divisor(target, type):
    symbols, result = expanded(target, Op.MOD, type, (type, type))
    operands = np.array([[-7.5, 7.5, 49, 5.25], [2, -2, 49, 2]], dtype_of(type))
    found = evaluate(result, dict(zip(symbols, operands, strict=True)))
    assert found.tolist() == [0.5, -0.5, 0, 1.25]
