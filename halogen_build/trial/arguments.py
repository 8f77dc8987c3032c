"""Gathers the arguments for a call, from a command line's text, from files and from noise."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy

from halogen_build.autoschedule.indices import Span, hull, length
from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.buffer_memory import Array
from halogen_build.frontend.generator_values import parse_value
from halogen_build.pipeline.parameter import Parameter
from halogen_build.support.errors import HalideError
from halogen_build.trial.layout import Known, extents_of, new_buffer, size_hint
from halogen_build.trial.samples import fill_with_noise, sample_scalar
from halogen_build.trial.sizes import OutputSizes, covers
from halogen_build.trial.subject import Box, Subject

# The leading extents of some buffers. A tuple's are given for its first buffer.
Sizes = Mapping[Parameter, Sequence[int]]


def parse_scalar(parameter: Parameter, text: str) -> float:
    name, type = parameter.name, parameter.type
    kind = bool if type.is_bool else float if type.is_float else int
    try:
        value: float | None = parse_value(name, kind, text)
    except HalideError:
        value = None
    if value is None or (kind is int and not type.min <= value <= type.max):
        allowed = "true or false" if kind is bool else "a number"
        if kind is int:
            allowed = f"an integer from {type.min} to {type.max}"
        raise HalideError(f'The input {name} is {allowed}, so it cannot be "{text}".')
    return value


class Arguments:
    """Set the scalars, then any inputs that there are samples for, and then `complete` them."""

    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.scalars: dict[Parameter, float] = {}
        self.buffers: dict[Parameter, Buffer] = {}
        self.regions: dict[Parameter, Box] = {}  # An output's buffer may hold more than this.
        self.notes: list[str] = []
        self._known = Known(subject.target, self.scalars)

    def set_scalar(self, parameter: Parameter, text: str | None) -> None:
        """With no text it takes its estimate."""
        name, type = parameter.name, parameter.type
        if text is None:
            if not (parameter.estimate or parameter.default):
                example = "true" if type.is_bool else "1.0" if type.is_float else "1"
                hint = f"Add {name}={example}, with the value that you want."
                raise HalideError(f"The input {name} has no value and no estimate.", hint=hint)
            self.scalars[parameter] = sample_scalar(parameter, self._known)
            return
        self.scalars[parameter] = parse_scalar(parameter, text)

    def set_samples(self, image: Parameter, samples: Array) -> None:
        self._allocate(image, self._box(image, samples.shape[::-1]))
        numpy.asarray(self.buffers[image])[...] = samples

    def complete(self, sizes: Sizes) -> None:
        """Makes the outputs, and noise for the inputs that have no samples."""
        subject, known = self.subject, self._known
        noisy = [image for image in subject.images if image not in self.buffers]
        stated = {**{each: extents_of(box) for each, box in self.regions.items()}, **sizes}
        for image in noisy:
            known.boxes[image] = self._noisy_box(image, stated)
        self._choose_outputs(stated)
        self.regions |= {each: known.boxes[each] for each in subject.results}
        needed = subject.query(self.scalars, known.boxes) or known.boxes
        random = numpy.random.default_rng(0)
        for image in noisy:
            box = known.boxes[image]
            if image not in sizes and not covers(box, needed[image]):
                box = list(map(hull, box, needed[image]))
            self._allocate(image, box)
            fill_with_noise(numpy.asarray(self.buffers[image]), image.type, random)
        for result in subject.results:
            box = self.regions[result]
            has_margin = covers(needed[result], box) and 0 not in extents_of(box)
            self.buffers[result] = new_buffer(result, needed[result] if has_margin else box, known)

    def in_order(self) -> list[object]:
        values = {**self.scalars, **self.buffers}
        return [values[each] for each in (*self.subject.inputs, *self.subject.results)]

    def samples(self, parameter: Parameter) -> Array:
        buffer = self.buffers[parameter]
        crop: list[Any] = [
            slice(int(first) - span.min, int(last) + 1 - span.min)
            for (first, last), span in zip(self.regions[parameter], buffer.spans, strict=True)
        ]
        samples: Array = numpy.asarray(buffer)[tuple(crop[::-1] or [Ellipsis])]
        return samples

    def _allocate(self, image: Parameter, box: Box) -> None:
        self.regions[image] = box
        self.buffers[image] = new_buffer(image, box, self._known)

    def _box(self, image: Parameter, extents: Sequence[int]) -> Box:
        self._known.boxes[image] = [(0, extent - 1) for extent in extents]
        firsts = [self.subject.constraint(image, d, self._known)[0] for d in range(len(extents))]
        return [(f or 0, (f or 0) + n - 1) for f, n in zip(firsts, extents, strict=True)]

    def _noisy_box(self, image: Parameter, stated: Sizes) -> Box:
        estimates = [self.subject.estimate(image, d) for d in range(len(image.dims or ()))]
        if not stated and None not in estimates:
            return [each for each in estimates if each]
        given = list(stated.get(image, ()))
        for d in range(len(given), len(estimates)):
            given.append(self._noisy_extent(image, d, estimates[d], stated))
        return self._box(image, given)

    def _noisy_extent(self, image: Parameter, d: int, estimate: Span | None, stated: Sizes) -> int:
        """A dimension keeps in step with a stated one that has the same estimate."""
        subject = self.subject
        if (fixed := subject.constraint(image, d, self._known)[1]) is not None:
            return fixed
        if estimate:
            for other, extents in stated.items():
                usual = subject.form(other).usual_extents
                alike = [e for e in range(len(extents)) if usual[e] == length(estimate)]
                if alike:
                    return extents[d if d in alike else alike[0]]
            return length(estimate)
        estimated = filter(self._is_estimated, subject.results)
        sized = [*stated.items(), *((e, subject.form(e).usual_extents) for e in estimated)]
        if sized and image not in stated:
            rank = len(image.dims or ())
            peers = (each for other, each in sized if len(other.dims or ()) == rank)
            # It grows later, if the outputs need more.
            return next((each[d] for each in peers if d < len(each)), None) or 1
        raise HalideError(
            f"The input {image.name} has no estimate for dimension {d}.",
            hint=size_hint(image.name, len(image.dims or ()), (1920, 1080, 3)),
        )

    def _is_estimated(self, buffer: Parameter) -> bool:
        rank = len(buffer.dims or ())
        return bool(rank) and all(self.subject.estimate(buffer, d) for d in range(rank))

    def _choose_outputs(self, stated: Sizes) -> None:
        subject = self.subject
        if stated or not all(self._is_estimated(each) for each in subject.results if each.dims):
            OutputSizes(subject, self._known, self.notes).solve(stated)
            return
        for result in subject.results:
            estimates = (subject.estimate(result, d) for d in range(len(result.dims or ())))
            self._known.boxes[result] = [each for each in estimates if each]
