"""Arguments of the estimated sizes to time a pipeline on, and whether two runs on them agree."""

from __future__ import annotations

from collections.abc import Sequence

import numpy

from halogen_build.autoschedule.bodies import output_region
from halogen_build.autoschedule.estimates import Estimates
from halogen_build.frontend.buffer_memory import Array
from halogen_build.ir.ops import Op
from halogen_build.ir.types import Kind, Type
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target
from halogen_build.trial.agreement import UNWRITTEN, differences, terms_behind
from halogen_build.trial.layout import Known, new_buffer

WIDEST_NOISE = 4095  # Wider integers are often counts or coordinates.
_ROUNDING = 1e-3  # Of an output's largest value.


class Samples:
    def __init__(
        self, inputs: Sequence[Parameter], outputs: Sequence[Function], target: Target
    ) -> None:
        known, random = Known(target), numpy.random.default_rng(0)
        self.arguments: list[object] = []
        self.results: list[Array] = []
        for each in inputs:
            require_plain_numbers(each)
            if each.dims is None:
                self.arguments.append(sample_scalar(each, known))
                continue
            box = [known.buffer_span(each, d) for d in range(len(each.dims))]
            self.arguments.append(buffer := new_buffer(each, box, known))
            fill_with_noise(numpy.asarray(buffer), each.type, random)
        for output in outputs:
            box = output_region(output, known).box
            buffers = [new_buffer(each, box, known) for each in output.output_buffers]
            self.arguments += buffers
            self.results += map(numpy.asarray, buffers)
        self._has_floats = any(term.type.is_float for term in terms_behind(outputs))

    def clear_results(self) -> None:
        for array in self.results:
            array[...] = UNWRITTEN

    def agree_with(self, expected: Sequence[Array]) -> bool:
        pairs = zip(self.results, expected, strict=True)
        return all(agree(got, wanted, self._has_floats) for got, wanted in pairs)


def require_plain_numbers(parameter: Parameter) -> None:
    if parameter.type.kind in (Kind.HANDLE, Kind.BFLOAT):
        message = f"No value can be made for {parameter.name}, which is a {parameter.type}."
        raise HalideError(message, parameter.location, "Call the pipeline from Python or C++.")


def sample_scalar(parameter: Parameter, estimates: Estimates) -> float:
    """Its estimate, or else its default."""
    term = parameter.estimate or parameter.default or Term(Op.PARAM, parameter.type, (), parameter)
    value = estimates.indices([term], {})[0].least
    if parameter.type.is_float:
        return float(value)
    return bool(value) if parameter.type.is_bool else int(value)


def fill_with_noise(array: Array, type: Type, random: numpy.random.Generator) -> None:
    if type.is_float:
        array[...] = random.random(array.shape)
    else:
        array[...] = random.integers(0, min(type.max, WIDEST_NOISE), array.shape, endpoint=True)


def agree(got: Array, wanted: Array, has_floats: bool) -> bool:
    """Exactly, or where the pipeline has floats, but for their rounding."""
    if not has_floats or numpy.array_equal(got, wanted):
        return numpy.array_equal(got, wanted)
    return not differences(got, wanted, _ROUNDING, steps=wanted.dtype.kind != "b").any()
