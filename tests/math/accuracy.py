"""Measures the error of the math functions. To print the table of docs/math.md:

python -m tests.math.accuracy
"""

import math
from functools import cache
from typing import NamedTuple

import mpmath
import numpy as np
import scipy.special

from halogen_build.algebra.graph import Graph
from halogen_build.interpret.arithmetic import dtype_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import F32, F64
from halogen_build.lower.math.expand import expand_math
from halogen_build.support.target import Target
from tests.helpers.nodes import evaluate

FUSED, UNFUSED = "x86-64-linux-avx2", "x86-64-linux"


class Case(NamedTuple):
    name: str
    # For each operand, the interval where the function is interesting.
    intervals: tuple
    # The most error allowed in float32 and in float64, in ulps.
    limits: tuple
    # Whether arguments of every magnitude and sign are tried too.
    everywhere: bool = True

    @property
    def types(self):
        return (F32, F64)[: len(self.limits)]


CASES = [
    Case("sin", ((-10, 10),), (0.6, 1.5)),
    Case("cos", ((-10, 10),), (0.6, 1.5)),
    Case("tan", ((-10, 10),), (0.7, 3)),
    Case("asin", ((-1, 1),), (2.5, 2.5)),
    Case("acos", ((-1, 1),), (1.5, 1.5)),
    Case("atan", ((-4, 4),), (2, 2)),
    Case("atan2", ((-4, 4), (-4, 4)), (2, 2)),
    Case("sinh", ((-4, 4),), (2, 2)),
    Case("cosh", ((-4, 4),), (2, 2)),
    Case("tanh", ((-4, 4),), (1.5, 1.5)),
    Case("asinh", ((-4, 4),), (2.5, 2.5)),
    Case("acosh", ((1, 4),), (2.5, 2.5)),
    Case("atanh", ((-1, 1),), (2.5, 2.5)),
    Case("exp", ((-104, 89),), (1.3, 1.3)),
    Case("log", ((0, 4),), (1.5, 1.5)),
    Case("erf", ((-6, 6),), (1.5, 1.5)),
    Case("pow", ((0, 4), (-3, 3)), (4, 1.6), everywhere=False),
    Case("fast_exp", ((-86.9, 88.7),), (6,), everywhere=False),
    Case("fast_log", ((0.001, 4),), (23,), everywhere=False),
    Case("fast_pow", ((0.001, 4), (-3, 3)), (45,), everywhere=False),
]


@cache
def expanded(target, op, type, operand_types, payload=None):
    """The symbols that stand for the operands, and the expansion of an operation on them."""
    graph = Graph()
    symbols = tuple(graph.symbol(graph.new_symbol("x", each)) for each in operand_types)
    return symbols, expand_math(graph, Target(target), graph.make(op, type, symbols, payload))


def run(target, name, type, *operands):
    symbols, result = expanded(target, Op.MATH, type, (type,) * len(operands), name)
    arrays = [np.asarray(each, dtype_of(type)) for each in operands]
    return evaluate(result, dict(zip(symbols, arrays, strict=True)))


def by_numpy(name, *operands):
    """In float64, with the special cases of C's math library."""
    name = name.removeprefix("fast_")
    numpy_name = "power" if name == "pow" else f"arc{name[1:]}" if name[0] == "a" else name
    function = scipy.special.erf if name == "erf" else getattr(np, numpy_name)
    with np.errstate(all="ignore"):
        return function(*(np.asarray(each, np.float64) for each in operands))


def errors(name, operands, found):
    """In ulps of the exact result. A NaN, an infinity or the sign of a zero is right or not."""
    exact = by_numpy(name, *operands)
    with np.errstate(all="ignore"):
        nearest = exact.astype(found.dtype)
        is_ordinary = np.isfinite(nearest) & np.isfinite(found) & (exact != 0)
        smallest = np.finfo(found.dtype).smallest_subnormal
        unit = np.maximum(np.ldexp(np.finfo(found.dtype).eps / 2, np.frexp(exact)[1]), smallest)
        distance = np.abs(found - exact) / unit
    if found.dtype == np.float64:
        function = mpmath.power if name == "pow" else getattr(mpmath, name)
        is_finite = (np.isfinite(operands) & np.not_equal(operands, 0)).all(axis=0)
        with mpmath.workprec(80):
            for i in np.flatnonzero(is_ordinary & is_finite):
                precise = function(*(float(each[i]) for each in operands))
                distance[i] = abs(precise - float(found[i])) / float(unit[i])
    return np.where(is_ordinary, distance, np.where(are_identical(found, nearest), 0, math.inf))


def are_identical(a, b):
    return np.where(np.isnan(a), np.isnan(b), (a == b) & (np.signbit(a) == np.signbit(b)))


def any_bits(random, type, count):
    return np.frombuffer(random.bytes(count * type.bytes), dtype_of(type))


def special_values(type):
    info = np.finfo(dtype_of(type))
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 2, 2.5]
    sizes += [3, 89, 100, 710, 740, 2**info.nmant + 1, 2 ** (info.nmant + 1), info.max, math.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), math.nan], info.dtype)


def samples(case, type, count):
    random = np.random.default_rng(1)
    operands = []
    for low, high in case.intervals:
        parts = [random.uniform(low, high, count)]
        if case.everywhere:
            signs = random.choice((-1, 1), count)
            parts += [signs * 2 ** random.uniform(-30, 12, count), any_bits(random, type, count)]
        operands.append(np.concatenate(parts, dtype=dtype_of(type)))
    if type is F64 and case.name in ("sin", "cos", "tan"):
        is_huge = np.abs(operands[0]) > 2.0**96
        operands[0][is_huge] = 2 ** random.uniform(0, 96, is_huge.sum())
    return operands


def worst_error(target, case, type, count):
    operands = samples(case, type, count)
    return errors(case.name, operands, run(target, case.name, type, *operands)).max()


if __name__ == "__main__":
    for case in CASES:
        found = [
            f"{worst_error(target, case, type, 1_000_000 if type is F32 else 20_000):.2f}"
            for type in case.types
            for target in (FUSED, UNFUSED)
        ]
        print(f"| `{case.name}` | {' | '.join(found)} |", flush=True)
