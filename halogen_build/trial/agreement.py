"""Whether two results are the same, but for float rounding."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from halogen_build.analysis.calls import algorithm_terms, reachable_functions
from halogen_build.frontend.buffer_memory import Array
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.term import Term

UNWRITTEN = 77  # What an output holds before a call.


def terms_behind(outputs: Sequence[Function]) -> list[Term]:
    """Every operation of the algorithm."""
    functions = reachable_functions(outputs)
    return list(postorder(term for each in functions for term in algorithm_terms(each)))


def differences(got: Array, wanted: Array, margin: float, steps: int = 0) -> Array:
    """Floats may differ by the margin, as a part of the largest, and integers by the steps."""
    got, wanted = np.atleast_1d(got, wanted)
    if wanted.dtype.kind != "f" and not steps:
        return np.asarray(got != wanted)
    ours, theirs = got.astype(np.float64), wanted.astype(np.float64)
    largest = np.abs(theirs[np.isfinite(theirs)]).max(initial=0)
    limit = margin * largest if wanted.dtype.kind == "f" else steps
    with np.errstate(all="ignore"):
        return ~np.isclose(ours, theirs, rtol=0, atol=limit, equal_nan=True)
