"""Every operator and function of the language, written once for both Halogen and Halide."""

import operator
from collections.abc import Callable
from typing import NamedTuple

import numpy as np

INTEGERS = ["bool", *(f"{kind}{bits}" for kind in ("int", "uint") for bits in (8, 16, 32, 64))]
FLOATS = ["float16", "bfloat16", "float32", "float64"]
TYPES = INTEGERS + FLOATS
LITERALS = [True, 0, 3, -2, 200, 300, 2**31, 0.5]
# Those that are within each domain of Operation.
LITERALS_WITHIN = {
    "a": LITERALS,
    "c": [0, 3, -2],
    "d": [3, -2, 200],
    "m": [3, -2, 0.5],
    "p": [3],
    "w": [0.5],
}
SAMPLES = 192


def make_type(hl, name):
    kind = name.rstrip("0123456789")
    makers = {"int": hl.Int, "uint": hl.UInt, "float": hl.Float, "bfloat": hl.BFloat}
    return hl.Bool() if name == "bool" else makers[kind](int(name[len(kind) :]))


class Operation(NamedTuple):
    """`domains` has a letter for each operand, which keeps it where Halide defines the result.

    a: any value. c: a shift count. d: a divisor other than 0 and -1. m: of moderate size.
    p: positive and of moderate size. w: a weight, so from 0 to 1 if it is a float.
    """

    name: str
    domains: str
    apply: Callable  # Takes the module and then the operands.
    is_exact: bool = True


def _operators(domains, names):
    return [
        Operation(name, domains, lambda hl, *args, name=name: getattr(operator, name)(*args))
        for name in names.split()
    ]


def _functions(domains, names, is_exact=True):
    return [
        Operation(name, domains, lambda hl, *args, name=name: getattr(hl, name)(*args), is_exact)
        for name in names.split()
    ]


def _with_each_type(domains, name):
    return [
        Operation(
            f"{name}[{to}]",
            domains,
            lambda hl, *args, to=to: getattr(hl, name)(make_type(hl, to), *args),
        )
        for to in TYPES
    ]


OPERATIONS = [
    *_operators("a", "neg invert"),
    *_operators("aa", "add sub mul truediv floordiv and_ or_ xor lt le gt ge eq ne"),
    *_operators("mm", "mod"),
    *_operators("ac", "lshift rshift"),
    *_functions("a", "abs floor ceil trunc sqrt is_nan is_inf is_finite logical_not likely"),
    *_functions("a", "popcount count_leading_zeros count_trailing_zeros strict_float"),
    *_functions("m", "fract round"),
    *_functions("aa", "min max absd saturating_add saturating_sub"),
    *_functions("aa", "halving_add halving_sub rounding_halving_add"),
    *_functions("aa", "widening_add widening_sub widening_mul"),
    *_functions("aa", "widen_right_add widen_right_sub widen_right_mul"),
    *_functions("ac", "widening_shift_left widening_shift_right"),
    *_functions("ac", "rounding_shift_left rounding_shift_right"),
    *_functions("aac", "mul_shift_right rounding_mul_shift_right"),
    *_functions("ad", "div_round_to_zero mod_round_to_zero"),
    *_functions("aaa", "clamp select"),
    *_functions("aaw", "lerp"),
    *_functions("m", "sin cos tan atan sinh cosh tanh asinh", is_exact=False),
    *_functions("m", "exp erf fast_exp fast_sin fast_cos", is_exact=False),
    *_functions("w", "asin acos atanh", is_exact=False),
    *_functions("p", "log fast_log acosh fast_inverse fast_inverse_sqrt", is_exact=False),
    *_functions("mp", "atan2 hypot", is_exact=False),
    *_functions("pc", "pow fast_pow", is_exact=False),
    *_with_each_type("a", "cast"),
    *_with_each_type("a", "saturating_cast"),
    *_with_each_type("a", "reinterpret"),
    *_with_each_type("ac", "extract_bits"),
    Operation("mux", "caa", lambda hl, index, a, b: hl.mux(index, [a, b, b, a])),
    Operation("concat_bits", "aa", lambda hl, a, b: hl.concat_bits([a, b])),
]


def _whole_numbers(type, domain, random):
    low, high = (0, 1) if type == "bool" else (np.iinfo(type).min, np.iinfo(type).max)
    if domain in "aw":
        ends = [low, low + 1, -2, -1, 0, 1, 2, 3, 127, 128, 255, 256, high // 2, high - 1, high]
        bits = max(high.bit_length(), 1)
        spread = [random.getrandbits(random.randint(1, bits)) for _ in range(SAMPLES // 8)]
        pool = [*ends * 4, *spread, *(-each for each in spread)]
        pool += [random.randint(low, high) for _ in range(SAMPLES // 4)]
    else:
        spans = {"c": range(-7, 8), "m": range(-11, 12), "p": range(1, 12)}
        pool = spans.get(domain) or [*range(-100, -1), *range(1, 100)]
    pool = [each for each in pool if low <= each <= high]
    return [random.choice(pool) for _ in range(SAMPLES)]


def _real_numbers(domain, random):
    low, high = {"w": (0, 1), "c": (-3, 3), "p": (1, 12), "m": (-12, 12)}.get(domain, (-300, 300))
    pool = [random.uniform(low, high) for _ in range(SAMPLES // 2)]
    pool += [round(each * 2) / 2 for each in pool[: SAMPLES // 4]]
    if domain == "a":
        pool += [0.0, 1e-3, 255.5, 6e4, -6e4, 7e4, 2.0**31, -(2.0**31), 2.0**63, 1e30] * 2
        pool += [np.inf, -np.inf, np.nan] * 3
    return [random.choice(pool) for _ in range(SAMPLES)]


def sample_bits(type, domain, random):
    """Awkward and random values of the type, each as its bits in a uint64."""
    if type not in FLOATS:
        values = np.array(_whole_numbers(type, domain, random), type)
    else:
        with np.errstate(over="ignore"):
            values = np.array(_real_numbers(domain, random), type.replace("bfloat16", "float32"))
    bits = values.view(f"u{values.itemsize}").astype(np.uint64)
    return bits >> 16 if type == "bfloat16" else bits
