"""Fits the polynomials of the math functions, and writes lower/math/coefficients.py.

    python scripts/fit_polynomials.py

Each fit is a weighted minimax one, by Remez exchange on a grid. The coefficients are rounded one at
a time, and the later ones are fitted again to make up for it.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable
from itertools import groupby
from pathlib import Path
from typing import NamedTuple

import mpmath
from mpmath import mp, mpf, sqrt

OUTPUT = Path(__file__).parents[1] / "halogen_build/lower/math/coefficients.py"
PRECISION = {"F32": 24, "F64": 53}
GRID_POINTS = 400

mp.prec = 320


class Fit(NamedTuple):
    """Finds P such that, on an interval, exact(x) is close to known(x) + factor(x) * P(x)."""

    name: str
    formula: str
    terms: dict[str, int]
    interval: tuple[float, float]
    exact: Callable
    known: Callable
    factor: Callable
    # What the error is measured against, if not the exact value.
    unit: Callable | None = None


def odd(name: str, function: str, reach: float, terms: dict[str, int]) -> Fit:
    formula = f"{function}(x) = x + x**3 * P(x**2)"
    exact = getattr(mp, function)
    return Fit(
        name, formula, terms, (0, reach**2), lambda z: exact(sqrt(z)), sqrt, lambda z: z**1.5
    )


def exp(name: str, terms: dict[str, int]) -> Fit:
    formula = "exp(x) = 1 + x + x**2 * P(x)"
    return Fit(name, formula, terms, (-0.3467, 0.3467), mp.exp, lambda x: 1 + x, lambda x: x * x)


def log(name: str, terms: dict[str, int]) -> Fit:
    formula = "log(1 + x) = x + x**2 * P(x)"
    return Fit(name, formula, terms, MANTISSAS, mp.log1p, lambda x: x, lambda x: x * x)


def log_by_atanh(name: str, formula: str, terms: int, known: Callable, power: float) -> Fit:
    return Fit(
        name,
        f"2 * atanh(x) = {formula}",
        {"F64": terms},
        (0, 0.1716**2),
        lambda z: 2 * mp.atanh(sqrt(z)),
        known,
        lambda z: z**power,
    )


MANTISSAS = (0.5**0.5 - 1, 2**0.5 - 1)
FITS = [
    exp("EXP", {"F32": 5, "F64": 10}),
    exp("FAST_EXP", {"F32": 4}),
    Fit(
        "EXP2",
        "2**x = 1 + x * P(x)",
        {"F32": 6},
        (-0.5001, 0.5001),
        lambda x: 2**x,
        lambda x: 1,
        lambda x: x,
    ),
    odd("SINH", "sinh", 1, {"F32": 3, "F64": 7}),
    odd("TANH", "tanh", 0.625, {"F32": 5, "F64": 11}),
    Fit(
        "ERF",
        "erf(x) = x + x * P(x**2)",
        {"F32": 7},
        (0, 1),
        lambda z: mp.erf(sqrt(z)),
        sqrt,
        sqrt,
    ),
    Fit(
        "LOG_ERFC",
        "log(1 - erf(1 + x)) = P(x)",
        {"F32": 7},
        (0, 3),
        lambda x: mp.log(mp.erfc(1 + x)),
        lambda x: 0,
        lambda x: 1,
        unit=lambda x: 1 / mp.erfc(1 + x),
    ),
    log("LOG", {"F32": 8}),
    log("FAST_LOG", {"F32": 6}),
    Fit(
        "LOG2",
        "log2(1 + x) = x * P(x)",
        {"F32": 9},
        MANTISSAS,
        lambda x: mp.log(1 + x, 2),
        lambda x: 0,
        lambda x: x,
    ),
    log_by_atanh("LOG_BY_ATANH", "2*x + x**3 * P(x**2)", 7, lambda z: 2 * sqrt(z), 1.5),
    log_by_atanh(
        "LOG_TAIL", "2*x + 2/3 * x**3 + x**5 * P(x**2)", 7, lambda z: 2 * sqrt(z) * (1 + z / 3), 2.5
    ),
    odd("SIN", "sin", 0.786, {"F64": 6}),
    Fit(
        "COS",
        "cos(x) = 1 - x**2 / 2 + x**4 * P(x**2)",
        {"F64": 6},
        (0, 0.786**2),
        lambda z: mp.cos(sqrt(z)),
        lambda z: 1 - z / 2,
        lambda z: z * z,
    ),
    odd("FAST_SIN", "sin", 1.572, {"F32": 4}),
    Fit(
        "SIN_OF_HALF_TURNS",
        "sin(pi * x) = x * P(x**2)",
        {"F64": 5},
        (0, 0.5001**2),
        lambda z: mp.sinpi(sqrt(z)),
        lambda z: 0,
        sqrt,
    ),
    odd("ASIN", "asin", 0.5, {"F32": 5, "F64": 12}),
    odd("ATAN", "atan", 1, {"F32": 8, "F64": 20}),
]


def rounded(value: mpf, bits: int, rounding: str = "n") -> mpf:
    return mpmath.fadd(value, 0, prec=bits, rounding=rounding)


def minimax(points: list, values: list, weights: list, terms: int) -> list:
    """The coefficients, lowest first, that make the largest weighted error least."""
    chosen = [(2 * i + 1) * len(points) // (2 * terms + 2) for i in range(terms + 1)]
    previous = None
    while chosen != previous:
        previous = chosen
        rows = [
            [*(points[i] ** power for power in range(terms)), (-1) ** turn / weights[i]]
            for turn, i in enumerate(chosen)
        ]
        *coefficients, _ = mp.lu_solve(rows, [values[i] for i in chosen])
        errors = [
            weight * (value - mp.fdot(coefficients, (x**power for power in range(terms))))
            for x, value, weight in zip(points, values, weights, strict=True)
        ]
        runs = groupby(enumerate(errors), key=lambda each: each[1] > 0)
        chosen = [max(run, key=lambda each: abs(each[1]))[0] for _, run in runs]
        while len(chosen) > terms + 1:
            sizes = [abs(errors[i]) for i in chosen]
            least = sizes.index(min(sizes))
            if len(chosen) == terms + 2 or least in (0, len(chosen) - 1):
                chosen.pop(0 if sizes[0] < sizes[-1] else -1)
            else:
                # Dropping two neighbours keeps the signs alternating.
                first = least - (sizes[least - 1] < sizes[least + 1])
                del chosen[first : first + 2]
    return coefficients


def fitted(fit: Fit, type: str) -> list:
    low, high = map(mpf, fit.interval)
    angles = (mp.pi * (i + 0.5) / GRID_POINTS for i in range(GRID_POINTS))
    points = [low + (high - low) * (1 - mp.cos(angle)) / 2 for angle in angles]
    values = [(fit.exact(x) - fit.known(x)) / fit.factor(x) for x in points]
    weights = [abs(fit.factor(x) / (fit.unit or fit.exact)(x)) for x in points]
    found = []
    for remaining in range(fit.terms[type], 0, -1):
        found.append(rounded(minimax(points, values, weights, remaining)[0], PRECISION[type]))
        values = [(value - found[-1]) / x for x, value in zip(points, values, strict=True)]
        weights = [weight * abs(x) for x, weight in zip(points, weights, strict=True)]
    error = max(abs(value * weight) for value, weight in zip(values, weights, strict=True))
    print(f"{fit.name} {type}: relative error {float(error):.2g}")
    return found


def parts(value: mpf, *lengths: int, rounding: str = "n") -> list:
    """Floats with these numbers of significant bits, which add up to the value."""
    found = []
    for bits in lengths:
        found.append(rounded(value - sum(found), bits, rounding))
    return found


def inverse_pi_window(exponent: int) -> list:
    """For float32s from 2**exponent up, whose last bit is worth at least 2**(exponent - 23)."""
    whole_turns = mpf(2) ** (24 - exponent)
    return [2**exponent, *parts(mp.fmod(1 / mp.pi, whole_turns), 29, 29, 53, rounding="d")]


def turns_in_a_radian(words: int) -> str:
    with mp.workprec(64 * words + 64):
        digits = int(mp.ldexp(1 / (2 * mp.pi), 64 * words - 32))
    return "".join(f"    0x{(digits >> 64 * i) % 2**64:016X},\n" for i in reversed(range(words)))


def numbers(values: Iterable[mpf], indent: str) -> str:
    return "".join(["(\n", *(f"{indent}    {float(each)!r},\n" for each in values), f"{indent})"])


def table(name: str, comment: str, rows: dict[str, list]) -> str:
    body = "".join(f"    {type}: {numbers(values, '    ')},\n" for type, values in rows.items())
    return f"# {comment}\n{name}: Table = {{\n{body}}}\n"


def main() -> None:
    sections = [
        '"""Written by scripts/fit_polynomials.py. The constant term comes first."""\n',
        "from halogen_build.ir.types import F32, F64, Type\n",
        "Table = dict[Type, tuple[float, ...]]\n",
    ]
    for fit in FITS:
        rows = {type: fitted(fit, type) for type in fit.terms}
        sections.append(table(fit.name, fit.formula, rows))
    windows = "".join(f"    {numbers(inverse_pi_window(e), '    ')},\n" for e in (0, 58, 93))
    sections += [
        table(
            "LN2_PARTS",
            "The first part times any exponent is exact.",
            {"F32": parts(+mp.ln2, 15, 24), "F64": parts(+mp.ln2, 41, 53)},
        ),
        table(
            "PI_PARTS",
            "The nearest float, and what it lacks.",
            {type: parts(+mp.pi, bits, bits) for type, bits in PRECISION.items()},
        ),
        table("TWO_THIRDS_PARTS", "Likewise.", {"F64": parts(mpf(2) / 3, 53, 53)}),
        table(
            "SHORT_PI_PARTS",
            "The first part times a count of half turns is exact.",
            {"F32": parts(+mp.pi, 8, 24)},
        ),
        table(
            "HALF_PI_PARTS",
            "All but the last, times a count of quarter turns below 2**24, are exact.",
            {"F64": parts(mp.pi / 2, 29, 29, 29, 53)},
        ),
        "# The float32 angle from which each window serves, and three parts of 1/pi.\n"
        "# The first two parts times a float32 are exact in float64.\n"
        f"INVERSE_PI_WINDOWS = (\n{windows})\n",
        "# The bits of 2**-32 / (2 * pi) after the point, 64 to a word.\n"
        f"TURNS_IN_A_RADIAN = (\n{turns_in_a_radian(19)})\n",
    ]
    OUTPUT.write_text("\n".join(sections))


if __name__ == "__main__":
    main()
