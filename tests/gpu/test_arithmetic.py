"""Kernels compute what the CPU does, for every math function and every type of argument."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.lower.math.expand import FUNCTIONS
from tests.gpu.support import check_against_evaluator, compiled
from tests.helpers.pipelines import image, scalar, x, xi

SPECIAL = [0, -0.0, 1, -1, 0.5, 2.5, 1e-40, 1e10, -1e10, 1e38, np.inf, -np.inf, np.nan]
OF_TWO = {"atan2", "pow", "fast_pow"}


def samples(dtype, seed):
    random = np.random.default_rng(seed)
    with np.errstate(over="ignore"):
        values = np.array([*SPECIAL, *random.uniform(-1, 1, 40), *random.normal(0, 30, 40)], dtype)
    return random.permutation(values) if seed else values


def on_both(values):
    """Under strict_float, the results on the GPU and on the CPU."""
    results = []
    for target in ("host-cuda-strict_float", "host-strict_float"):
        f = hl.Func()
        f[x] = tuple(values)
        if "cuda" in target:
            f.gpu_tile(x, xi, 32)
        results.append(map(np.array, f.realize([len(SPECIAL) + 80], hl.Target(target))))
    return zip(*results, strict=True)


@pytest.mark.parametrize("dtype", ["float16", "float32", "float64"])
def test_math_functions_give_the_cpu_s_values(dtype):
    a, b = (image(samples(dtype, seed))[x] for seed in (0, 1))
    names = [
        name for name in FUNCTIONS if dtype == "float32" or not name.startswith(("fast", "erf"))
    ]
    values = {name: getattr(hl, name)(*[a, b][: 1 + (name in OF_TWO)]) for name in names}
    values |= {name: getattr(hl, name)(a) for name in ("sqrt", "floor", "ceil", "round", "trunc")}
    values |= {"div": a / b, "mod": a % b, "min": hl.min(a, b), "max": hl.max(a, b)}
    values |= {cast.__name__: cast(a) for cast in (hl.u8_sat, hl.i32, hl.u32, hl.i64, hl.u64)}
    for name, (gpu, cpu) in zip(values, on_both(values.values()), strict=True):
        np.testing.assert_array_equal(gpu, cpu, name)


def test_floats_are_fused_whatever_the_host_unless_they_are_strict():
    source = image(samples("float32", 0))
    f = hl.Func()
    f[x] = source[x] * source[x + 1] + source[x + 2]
    f.gpu_tile(x, xi, 32)
    assert "fma.rn.f32" in compiled(f, target="x86-64-linux-cuda")
    assert "fma" not in compiled(f, target="x86-64-linux-cuda-strict_float")


@pytest.mark.parametrize("dtype", [f"{u}int{bits}" for u in ("", "u") for bits in (8, 16, 32, 64)])
def test_integer_operations(dtype):
    limits, random = np.iinfo(dtype), np.random.default_rng(0)
    ends = np.array([0, 1, 2, 7, limits.min, limits.max, limits.min // 2 and -1], dtype)
    values = np.concatenate([ends, random.integers(limits.min, limits.max, 8, dtype)])
    a, b = (image(each.ravel().copy())[x] for each in np.meshgrid(values, values))
    f = hl.Func()
    f[x] = (
        *(a * b, a / b, a % b, a / 7, a % 7, a << (b & 63), a >> (b & 63), hl.absd(a, b)),
        *(hl.saturating_add(a, b), hl.saturating_sub(a, b), hl.popcount(a), hl.f32(a)),
        *(hl.count_leading_zeros(a), hl.count_trailing_zeros(a), hl.u8_sat(a), a < b),
    )
    check_against_evaluator(f.gpu_tile(x, xi, 32), len(values) ** 2)


def test_scalar_arguments_of_every_type():
    integers = [kind(bits) for kind in (hl.Int, hl.UInt) for bits in (8, 16, 32, 64)]
    arguments = [scalar(each, -100 if each.is_int() else 2 ** each.bits() - 1) for each in integers]
    arguments += [scalar(hl.Float(bits), -1.5) for bits in (32, 64)]
    f = hl.Func()
    f[x] = (
        *(each + hl.cast(each.type(), x) for each in arguments),
        hl.cast(hl.Float(16), arguments[-1]) * hl.cast(hl.Float(16), x),
        scalar(hl.Bool(), True) ^ (x > 3),
    )
    check_against_evaluator(f.gpu_tile(x, xi, 4), 9)
