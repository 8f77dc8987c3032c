"""The accuracy that docs/math.md states, and the measurement of it."""

import math
import re
from functools import cache
from itertools import product
from pathlib import Path
from typing import NamedTuple

import mpmath
import numpy as np
import scipy.special

from halogen_build.interpret.arithmetic import dtype_of
from halogen_build.ir.types import F32, F64
from tests.helpers.nodes import are_identical

MANUAL = Path(__file__).parents[2] / "docs" / "math.md"
TRIGONOMETRIC = ("sin", "cos", "tan")


class Case(NamedTuple):
    name: str
    # For each operand, the interval where the function is interesting.
    intervals: tuple
    # Whether arguments of every magnitude and sign are tried too.
    everywhere: bool = True

    @property
    def limits(self):
        """The most error allowed in each type, in ulps."""
        return _stated_limits()[self.name]


@cache
def _stated_limits():
    limits = {}
    for names, *cells in re.findall(
        r"^\| (`.*?) \| ([\d.]+) \| ([\d.]*) ?\|", MANUAL.read_text(), re.M
    ):
        for name in re.findall(r"`(\w+)`", names):
            limits[name] = {
                t: float(cell) for t, cell in zip((F32, F64), cells, strict=True) if cell
            }
    return limits


CASES = [
    *(Case(name, ((-10, 10),)) for name in TRIGONOMETRIC),
    *(Case(name, ((-1, 1),)) for name in ("asin", "acos", "atanh")),
    *(Case(name, ((-4, 4),)) for name in ("atan", "sinh", "cosh", "tanh", "asinh", "erf")),
    Case("atan2", ((-4, 4), (-4, 4))),
    Case("acosh", ((1, 4),)),
    Case("exp", ((-104, 89),)),
    Case("log", ((0, 4),)),
    Case("pow", ((0, 4), (-3, 3)), everywhere=False),
    Case("fast_exp", ((-86.9, 88.7),), everywhere=False),
    Case("fast_log", ((0.001, 4),), everywhere=False),
    Case("fast_pow", ((0.001, 4), (-3, 3)), everywhere=False),
]


def by_numpy(name, *operands):
    """In float64, with the special cases of C's math library."""
    name = name.removeprefix("fast_")
    numpy_name = "power" if name == "pow" else f"arc{name[1:]}" if name[0] == "a" else name
    function = scipy.special.erf if name == "erf" else getattr(np, numpy_name)
    with np.errstate(all="ignore"):
        return function(*(np.asarray(each, np.float64) for each in operands))


@cache
def _by_mpmath(name, *operands):
    with mpmath.workprec(80):
        return (mpmath.power if name == "pow" else getattr(mpmath, name))(*operands)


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
        is_finite = (np.isfinite(operands) & np.not_equal(operands, 0)).all(axis=0)
        for i in np.flatnonzero(is_ordinary & is_finite):
            precise = _by_mpmath(name, *(float(each[i]) for each in operands))
            distance[i] = abs(precise - float(found[i])) / float(unit[i])
    return np.where(is_ordinary, distance, np.where(are_identical(found, nearest), 0, math.inf))


def allowed_errors(case, type, operands):
    """A float32 pow loses one ulp more for each unit of its exponent."""
    grows = case.name == "pow" and type is F32
    return case.limits[type] + (np.fmin(np.abs(operands[1]), 300) if grows else 0)


def any_bits(random, type, count):
    """Floats of every magnitude and sign. The NaNs are quiet."""
    values = np.frombuffer(random.bytes(count * type.bytes), dtype_of(type))
    return np.where(np.isnan(values), values.dtype.type(math.nan), values)


def special_values(type):
    info = np.finfo(dtype_of(type))
    sizes = [0, info.smallest_subnormal, info.tiny, 0.5, 1 - info.epsneg, 1, 1 + info.eps, 2, 2.5]
    sizes += [3, 89, 100, 710, 740, 2**info.nmant + 1, 2 ** (info.nmant + 1), info.max, math.inf]
    return np.array([*sizes, *(-float(size) for size in sizes), math.nan], info.dtype)


def samples(case, type, count):
    """An array for each operand, with every combination of special values among them."""
    random = np.random.default_rng(1)
    specials = np.array(list(product(special_values(type), repeat=len(case.intervals)))).T
    operands = []
    for (low, high), special in zip(case.intervals, specials, strict=True):
        parts = [random.uniform(low, high, count)]
        if case.everywhere:
            signs = random.choice((-1, 1), count)
            parts += [signs * 2 ** random.uniform(-30, 12, count), any_bits(random, type, count)]
        parts += [] if case.name.startswith("fast_") else [special]
        operands.append(np.concatenate(parts, dtype=dtype_of(type)))
    return operands
