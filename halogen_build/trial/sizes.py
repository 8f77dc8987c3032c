"""Infers the size of each output from the inputs, by asking the pipeline what it would read."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from fractions import Fraction
from functools import partial

from halogen_build.autoschedule.indices import Span, length
from halogen_build.pipeline.parameter import Parameter
from halogen_build.support.errors import HalideError
from halogen_build.trial.layout import Known, extents_of, size_hint, size_text
from halogen_build.trial.subject import Box, Subject

# A probe moves a point this far along an output, over inputs so large that no clamp hides it.
_STEP = 1 << 18
_HUGE_EXTENTS = 1 << 26, 3 << 26
_SIMPLEST_DENOMINATOR = 1000


class OutputSizes:
    """`known` has the scalars and the inputs' boxes, and `solve` adds those of the outputs."""

    def __init__(self, subject: Subject, known: Known, notes: list[str]) -> None:
        self._subject, self._known, self._notes = subject, known, notes
        self._firsts = [output.output_buffers[0] for output in subject.outputs]
        self._inputs = {each: known.boxes[each] for each in subject.images}

    def solve(self, given: Mapping[Parameter, Sequence[int]]) -> None:
        """`given` has the leading extents of some outputs, by their first buffers."""
        boxes, free = {}, []
        for buffer in self._firsts:
            extents, rank = given.get(buffer, ()), len(buffer.dims or ())
            guesses = [
                extents[d] if d < len(extents) else self._guess(buffer, d) for d in range(rank)
            ]
            boxes[buffer] = self._known.boxes[buffer] = [(0, (n or 1) - 1) for n in guesses]
            for d, guess in enumerate(guesses):
                first, extent = self._subject.constraint(buffer, d, self._known)
                if d >= len(extents) and extent is None:
                    free.append((buffer, d, first is None))
                extent = guess if extent is None or d < len(extents) else extent
                extent = self._written_extent(buffer, d) if extent is None else extent
                boxes[buffer][d] = first or 0, (first or 0) + extent - 1
        if not self._fits(boxes) and (smaller := self._shrunk(boxes, free)):
            for output, buffer in zip(self._subject.outputs, self._firsts, strict=True):
                if smaller[buffer] != boxes[buffer]:
                    size = size_text(extents_of(smaller[buffer]))
                    self._notes.append(f"{output.name} is cut to {size}, which the inputs cover")
            boxes = smaller
        self._known.boxes |= self._with_tuples(boxes)

    def _with_tuples(self, boxes: Mapping[Parameter, Box]) -> dict[Parameter, Box]:
        outputs = self._subject.outputs
        return {each: boxes[f.output_buffers[0]] for f in outputs for each in f.output_buffers}

    def _query(
        self, inputs: Mapping[Parameter, Box], outputs: Mapping[Parameter, Box]
    ) -> dict[Parameter, Box] | None:
        return self._subject.query(self._known.scalars, {**inputs, **self._with_tuples(outputs)})

    def _points(self) -> dict[Parameter, Box]:
        return {each: [(0, 0)] * len(each.dims or ()) for each in self._firsts}

    def _guess(self, buffer: Parameter, d: int) -> int | None:
        if self._subject.constraint(buffer, d, Known(self._subject.target))[1] is None:
            near, far = (self._followed(buffer, d, extent) for extent in _HUGE_EXTENTS)
            if near and near == far:
                image, along, rate = near
                extent = self._extent(image, along)
                return extent and max(round(extent / rate), 1)
        if estimate := self._subject.estimate(buffer, d):
            return self._by_estimate(buffer, d, estimate)
        alike = (e for e, box in self._inputs.items() if len(box) > d)
        if len(buffer.dims or ()) > 1:
            return next((self._extent(each, d) for each in alike), None)
        return next((self._extent(each, d) for each in alike if len(each.dims or ()) == 1), None)

    def _extent(self, image: Parameter, d: int) -> int:
        return extents_of(self._inputs[image])[d]

    def _followed(
        self, buffer: Parameter, d: int, huge: int
    ) -> tuple[Parameter, int, Fraction] | None:
        """The input's dimension that moves with this one of an output, and how fast."""
        whole: Span = 0, huge - 1
        inputs = {each: [whole] * len(box) for each, box in self._inputs.items()}
        answers = []
        for position in (_STEP, 2 * _STEP):
            points = self._points()
            points[buffer][d] = position, position
            answers.append(self._query(inputs, points))
        before, after = answers
        if before is None or after is None:
            return None
        for image in inputs:
            pairs = zip(before[image], after[image], strict=True)
            moves = [int(max(abs(b[0] - a[0]), abs(b[1] - a[1]))) for a, b in pairs]
            if sum(map(bool, moves)) == 1:
                along = moves.index(max(moves))
                return image, along, _simplest_rate(moves[along])
        return None

    def _by_estimate(self, buffer: Parameter, d: int, estimate: Span) -> int:
        """That of an input's dimension with the same estimate, if there is one."""
        dims = [(image, e) for image, box in self._inputs.items() for e in range(len(box))]
        usual = {each: length(span) for each in dims if (span := self._subject.estimate(*each))}
        alike = [each for each, extent in usual.items() if extent == length(estimate)]
        if alike:
            return self._extent(*min(alike, key=lambda each: each[1] != d))
        if d < 2 <= len(buffer.dims or ()) and any(self._extent(*e) != usual[e] for e in usual):
            self._notes.append(f"{buffer.name}: the extent of dimension {d} is its estimate")
        return length(estimate)

    def _written_extent(self, buffer: Parameter, d: int) -> int:
        """Updates may write a region of their own, as a histogram's do."""
        answer = self._query(self._inputs, self._points())
        if answer and (extent := length(answer[buffer][d])) > 1:
            return extent
        name = (self._subject.output_of(buffer) or buffer).name
        raise HalideError(
            f"Nothing tells the extent of {name} in dimension {d}.",
            hint=size_hint(name, len(buffer.dims or ()), (640, 480, 3)),
        )

    def _fits(self, outputs: Mapping[Parameter, Box]) -> bool:
        answer = self._query(self._inputs, outputs)
        return answer is not None and all(
            covers(box, answer[image]) for image, box in self._inputs.items()
        )

    def _shrunk(
        self, whole: Mapping[Parameter, Box], free: Sequence[tuple[Parameter, int, bool]]
    ) -> dict[Parameter, Box] | None:
        """The part of each box that reads only what the inputs hold. It grows from one point."""
        boxes = {each: list(box) for each, box in whole.items()}
        for divisor in (2, 4, 8, 1 << 31):
            for buffer, d, may_move in free:
                first, last = whole[buffer][d]
                middle = first + (last - first) // divisor
                boxes[buffer][d] = middle if may_move else first, middle
            if self._fits(boxes):
                break
        else:
            return None

        def fits_with(buffer: Parameter, d: int, end: int, value: int) -> bool:
            first, last = boxes[buffer][d]
            boxes[buffer][d] = (first, value) if end else (value, last)
            return self._fits(boxes)

        for buffer, d, _ in free:
            for end in (0, 1):
                fits = partial(fits_with, buffer, d, end)
                fits(_furthest(int(boxes[buffer][d][end]), int(whole[buffer][d][end]), fits))
        return boxes


def covers(outer: Box, inner: Box) -> bool:
    is_empty = any(last < first for first, last in inner)
    return is_empty or all(a[0] <= b[0] and b[1] <= a[1] for a, b in zip(outer, inner, strict=True))


def _furthest(start: int, goal: int, holds: Callable[[int], bool]) -> int:
    """The value nearest the goal for which something holds, given that it does at the start."""
    beyond = goal + (1 if goal >= start else -1)
    while abs(beyond - start) > 1:
        middle = (start + beyond) // 2
        start, beyond = (middle, beyond) if holds(middle) else (start, middle)
    return start


def _simplest_rate(move: int) -> Fraction:
    """Coordinates are rounded, so a rate of 1/3 is measured as a little more or less."""
    if move >= _STEP:
        return 1 / Fraction(_STEP, move).limit_denominator(_SIMPLEST_DENOMINATOR)
    return Fraction(move, _STEP).limit_denominator(_SIMPLEST_DENOMINATOR) or Fraction(move, _STEP)
