"""Tells a wrong value from one that float rounding has moved."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from halogen_build.analysis.calls import branches_of, reachable_functions
from halogen_build.check.shapes import Shapes
from halogen_build.frontend.buffer_memory import Array
from halogen_build.ir.ops import Op
from halogen_build.pipeline.program import Program
from halogen_build.trial.agreement import UNWRITTEN, differences, terms_behind

Results = Sequence[Array]

# As fractions of an output's largest value.
_CLOSE, _FAR = 1e-5, 1e-2
# A threshold turns rounding into any difference at all, but in only a few of the values.
_FEW, _SHARE_OF_FEW = 2, 0.1
_ENOUGH_TO_TELL = 16


class Comparison:
    def __init__(self, program: Program) -> None:
        functions = reachable_functions(program.outputs)
        terms = terms_behind(program.outputs)
        self._has_floats = any(term.type.is_float for term in terms)
        self._has_math = any(term.op is Op.MATH for term in terms)
        self._regroups = any(
            branch.is_atomic and any(type.is_float for type in function.types)
            for function in functions
            for definition in function.definitions
            for branch in branches_of(definition.schedule)
        )

    def agrees(self, got: Results, wanted: Results) -> bool:
        return not _count(got, wanted, _CLOSE if self._has_floats else 0)

    def is_only_rounding(
        self,
        wanted: Results,
        strict: Callable[[], Results],
        strict_and_plain: Callable[[], Results],
    ) -> bool:
        """The last two give the results under strict_float, with the schedule and without it."""
        if not self._has_floats:
            return False
        if not _count(exact := strict(), wanted, 0):
            return True
        # The evaluator never regroups a sum, and its math functions are more exact than ours.
        few = _SHARE_OF_FEW * sum(array.size for array in wanted)
        if self._regroups:
            return _count(exact, wanted, _FAR, steps=1) <= few
        return (
            self._has_math
            and _count(exact, wanted, _FAR) <= few + _FEW
            and not _count(exact, strict_and_plain(), 0)
        )

    def is_mostly_far(self, got: Results, wanted: Results) -> bool:
        half = sum(array.size for array in wanted) / 2
        return _count(got, wanted, _FAR, steps=1) > max(half, _ENOUGH_TO_TELL)

    def describe(self, got: Results, wanted: Results, shapes: Shapes) -> str:
        """The first wrong value, and how many there are."""
        outputs = [each for each in shapes.spans if each.is_output]
        margin = _CLOSE if self._has_floats else 0
        for output, ours, theirs in zip(outputs, got, wanted, strict=True):
            places = np.argwhere(_differs(ours, theirs, margin))
            if len(places):
                index = tuple(places[0])[: ours.ndim]
                spans = zip(shapes.spans[output], reversed(index), strict=True)
                site = ", ".join(str(span.min + offset) for span, offset in spans) or "()"
                is_unwritten = ours[index] == UNWRITTEN and ours.itemsize > 1
                state = "was not written" if is_unwritten else f"is {ours[index]!s}"
                count = f" {len(places)} of {ours.size} values are wrong." * (len(places) > 1)
                return f"{output.name}[{site}] {state}, but should be {theirs[index]!s}.{count}"
        raise AssertionError("The results are the same.")


def _count(got: Results, wanted: Results, margin: float, steps: int = 0) -> int:
    pairs = zip(got, wanted, strict=True)
    return sum(int(_differs(ours, theirs, margin, steps).sum()) for ours, theirs in pairs)


def _differs(got: Array, wanted: Array, margin: float, steps: int = 0) -> Array:
    is_finer = wanted.itemsize == 8 and margin == _CLOSE  # A float64 has twice the digits.
    return differences(got, wanted, margin**2 if is_finer else margin, steps)
