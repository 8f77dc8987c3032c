"""Prints the worst error of one-operand functions over every float32, compiled for this machine.

    python -m tests.math.exhaustive [NAME]...

The reference is our own float64 function, which the tests check against mpmath.
"""

import sys

import numpy as np

import halogen_build as hl
from tests.math.accuracy import CASES

COLUMNS, LANES = 1 << 18, 16


def erf(x):
    """By its series, since hl.erf takes only float32."""
    x = hl.select(hl.is_nan(x), x, hl.clamp(x, -4.5, 4.5))
    total = hl.f64(1)
    for n in range(64, 0, -1):
        total = total * (x * x * (2 / (2 * n + 1))) + 1
    return total * x * hl.exp(-x * x) * (2 / np.sqrt(np.pi))


def worst_error(case, wrap):
    lane, row = hl.vars("lane row")
    r = hl.RDom([(0, COLUMNS // LANES)])
    x = hl.reinterpret(hl.Float(32), hl.u32(row) * COLUMNS + hl.u32(r.x * LANES + lane))
    found = hl.f64(wrap(getattr(hl, case.name)(x)))
    reference = erf if case.name == "erf" else getattr(hl, case.name.removeprefix("fast_"))
    exact = reference(hl.f64(x))
    binade = hl.reinterpret(hl.Float(64), hl.reinterpret(hl.Int(64), exact) >> 52 << 52)
    error = hl.abs(found - exact) / hl.max(hl.abs(binade) * 2.0**-23, 2.0**-149)
    is_exempt = (hl.f32(exact) == hl.f32(found)) | (hl.is_nan(exact) & hl.is_nan(found))
    if case.name == "fast_exp":
        is_exempt |= hl.is_nan(x) | (x < case.intervals[0][0]) | (x > case.intervals[0][1])
    elif case.name == "fast_log":
        is_exempt |= ~(hl.is_finite(x) & (x >= 2.0**-126))
    worst = hl.Func()
    worst[lane, row] = hl.f64(0)
    worst[lane, row] = hl.max(hl.select(is_exempt, 0, hl.min(error, np.inf)), worst[lane, row])
    worst.update().reorder(lane, r.x).vectorize(lane, LANES).parallel(row)
    return np.asarray(worst.realize([LANES, (1 << 32) // COLUMNS])).max()


if __name__ == "__main__":
    for case in CASES:
        if len(case.intervals) == 1 and case.name in (sys.argv[1:] or [case.name]):
            fused, unfused = (worst_error(case, wrap) for wrap in (hl.Expr, hl.strict_float))
            print(
                f"{case.name}: {fused:.3f} ulps, and {unfused:.3f} under strict_float", flush=True
            )
