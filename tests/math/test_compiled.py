"""The math functions as users get them: compiled, for this machine and for the simulated GPU."""

import platform
import re
from functools import cache

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.interpret.arithmetic import dtype_of, from_stored
from halogen_build.ir.types import BF16, F16, F32, F64
from tests.gpu import device
from tests.helpers.nodes import are_identical
from tests.helpers.pipelines import grid, image, x, xi, xo, y
from tests.language.running import evaluated
from tests.math.accuracy import CASES, allowed_errors, by_numpy, errors, samples, special_values
from tests.math.formulas import UNFUSED, run

# The oldest x86 has no fused multiply-add, rounding or float16 instructions.
OLDEST = "x86-64-linux" if platform.machine() == "x86_64" else "host-strict_float"
TARGETS = ("host", OLDEST, "host-cuda")
on_each_type = pytest.mark.parametrize("type", [F32, F64], ids=str)


def realize(values, count, target="host", lanes=8):
    """An array for each Expr of x."""
    f = hl.Func()
    f[x] = tuple(values)
    if "cuda" in target:
        buffers = device.watched(f.gpu_tile(x, xo, xi, 64).realize)([count], hl.Target(target))
    else:
        buffers = (f.vectorize(x, lanes) if lanes > 1 else f).realize([count], hl.Target(target))
    return [np.array(each) for each in buffers]


@cache
def results(type, target, lanes=8, wrap=hl.Expr):
    """By name, the operands and the results of every function, all from one pipeline."""
    cases = [case for case in CASES if type in case.limits]
    sampled = [samples(case, type, 20_000 if type is F32 else 300) for case in cases]
    count = max(len(operands[0]) for operands in sampled)
    rows = [np.resize(each, count) for operands in sampled for each in operands]
    table, row = image(np.array(rows)), iter(range(len(rows)))
    calls = [getattr(hl, c.name)(*(table[x, next(row)] for _ in c.intervals)) for c in cases]
    found = realize(map(wrap, calls), count, target, lanes)
    return {
        case.name: (operands, values[: len(operands[0])])
        for case, operands, values in zip(cases, sampled, found, strict=True)
    }


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    ("case", "type"),
    [pytest.param(case, type, id=f"{case.name}-{type}") for case in CASES for type in case.limits],
)
def test_error_is_within_the_stated_ulps(case, type, target):
    operands, found = results(type, target)[case.name]
    is_wrong = errors(case.name, operands, found) > allowed_errors(case, type, operands)
    assert not is_wrong.any(), (np.transpose(operands)[is_wrong][:5], found[is_wrong][:5])


@on_each_type
@pytest.mark.parametrize(("target", "lanes"), [("host", 1), ("host-cuda", 8)])
def test_the_schedule_changes_no_bit(type, target, lanes):
    for name, (_, found) in results(type, target, lanes).items():
        assert are_identical(found, results(type, "host")[name][1]).all(), name


@on_each_type
def test_strict_float_around_a_call_gives_the_bits_of_a_target_that_cannot_fuse(type):
    for name, (operands, found) in results(type, "host", wrap=hl.strict_float).items():
        assert are_identical(found, run(UNFUSED, name, type, *operands)).all(), name


@on_each_type
@pytest.mark.parametrize("target", TARGETS)
def test_rounding_and_roots_are_exact(type, target):
    values = np.concatenate([special_values(type), np.arange(-9, 9, 0.25)], dtype=dtype_of(type))
    functions = {hl.floor: np.floor, hl.ceil: np.ceil, hl.round: np.rint, hl.trunc: np.trunc}
    functions |= {hl.sqrt: np.sqrt}
    given = image(values)[x]
    found = realize([function(given) for function in functions], len(values), target)
    with np.errstate(invalid="ignore"):
        for result, reference in zip(found, functions.values(), strict=True):
            assert are_identical(result, reference(values)).all(), reference


@pytest.mark.parametrize("target", TARGETS)
def test_fast_sine_and_cosine_have_a_small_absolute_error(target):
    reaches, limits = np.repeat([[1_000, 100_000], [2e-7, 2e-6]], 50_000, axis=1)
    angles = np.random.default_rng(4).uniform(-reaches, reaches).astype(np.float32)
    given = image(angles)[x]
    found = realize([hl.fast_sin(given), hl.fast_cos(given)], len(angles), target)
    for result, name in zip(found, ("sin", "cos"), strict=True):
        assert (np.abs(result - by_numpy(name, angles)) <= limits).all()


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(("half", "type"), [(F16, hl.Float(16)), (BF16, hl.BFloat(16))], ids=str)
def test_every_16_bit_float_computes_as_the_evaluator_does(half, type, target):
    count = 1 << 16
    a, b = (hl.reinterpret(type, hl.u16(x) * step) for step in (1, 40503))
    exprs = [a + b, a * b, a / b, hl.min(a, b), hl.select(a < b, a, -b), hl.abs(a), hl.round(a)]
    exprs += [
        hl.cast(type, hl.f64(a) / 3),
        hl.cast(type, hl.i32(a) * 7),
        hl.cast(type, hl.f32(a) * 3),
    ]
    found = realize([hl.reinterpret(hl.UInt(16), each) for each in exprs], count, target)
    f = hl.Func()
    f[x] = tuple(map(hl.f32, exprs))
    for expr, result, expected in zip(exprs, found, evaluated(f, [count]), strict=True):
        assert are_identical(from_stored(half, result), expected).all(), expr


@pytest.mark.parametrize("target", ["arm-64-linux", "arm-32-linux", "x86-64-linux"])
def test_no_target_calls_a_math_library(target, tmp_path):
    images = [hl.ImageParam(hl.Float(bits), 1) for bits in (16, 32, 64)]
    f = hl.Func()
    f[x] = tuple(hl.round(hl.exp(each[x])) % hl.ceil(hl.log(each[x])) for each in images)
    path = tmp_path / "f.s"
    bare = hl.Target(f"{target}-no_runtime-no_asserts")
    f.vectorize(x, 4).compile_to_assembly(str(path), images, "f", bare)
    text = path.read_text()
    called = set(re.findall(r"^\s+(?:callq|bl)\s+([\w.$]+)", text, re.M))
    outside = called - set(re.findall(r"^([\w.$]+):", text, re.M))
    assert called
    assert {name for name in outside if not name.startswith(("halide_", "halogen_"))} == set()


@pytest.mark.parametrize("target", TARGETS)
def test_large_float64_angles_in_any_lane_and_at_any_loop(target):
    angles = np.random.default_rng(9).uniform(-9, 9, 45)
    angles[[0, 13, 22, 44]] = 1e300, -(2.0**97), 1e22, -np.finfo(float).max
    given, f = image(angles), hl.Func()
    f[x, y] = hl.sin(given[x]), hl.cos(given[y]), hl.tan(given[13]), hl.sin(given[y])
    if "cuda" in target:
        run_it = device.watched(f.gpu_tile(x, xo, xi, 16).realize)
    else:
        run_it = f.vectorize(x, 5).parallel(y, 8).realize
    X, Y = grid(45, 45)
    expected = [("sin", X), ("cos", Y), ("tan", np.full_like(X, 13)), ("sin", Y)]
    for found, (name, at) in zip(run_it([45, 45], hl.Target(target)), expected, strict=True):
        assert errors(name, (angles[at].ravel(),), np.array(found).ravel()).max() <= 1.7
