"""Arguments of the estimated sizes to time a pipeline on, and whether two runs on them agree."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy
from numpy.typing import NDArray

from halogen_build.analysis.calls import algorithm_terms, reachable_functions
from halogen_build.autoschedule.bodies import output_region
from halogen_build.autoschedule.estimates import Estimates
from halogen_build.autoschedule.indices import Span, length
from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.buffer_memory import dtype_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import Kind
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target

Array = NDArray[Any]
_LARGEST_SAMPLE = 4095  # Wider integers are often counts or coordinates.
_ROUNDING = 1e-3  # Of an output's largest value.
_UNWRITTEN = 77


class Samples:
    def __init__(
        self, inputs: Sequence[Parameter], outputs: Sequence[Function], target: Target
    ) -> None:
        estimates, random = Estimates(target), numpy.random.default_rng(0)
        self.arguments: list[object] = []
        self.results: list[Array] = []
        for each in inputs:
            if each.type.kind in (Kind.HANDLE, Kind.BFLOAT):
                message = f"No sample value can be made up for {each.name}, a {each.type}."
                raise HalideError(message, each.location)
            if each.dims is None:
                self.arguments.append(_scalar(each, estimates))
                continue
            array = self._buffer(
                each, [estimates.buffer_span(each, d) for d in range(len(each.dims))]
            )
            if each.type.is_float:
                array[...] = random.random(array.shape)
            else:
                most = min(each.type.max, _LARGEST_SAMPLE)
                array[...] = random.integers(0, most, array.shape, endpoint=True)
        for output in outputs:
            box = output_region(output, estimates).box
            self.results += [self._buffer(buffer, box) for buffer in output.output_buffers]
        terms = (term for each in reachable_functions(outputs) for term in algorithm_terms(each))
        self._has_floats = any(term.type.is_float for term in postorder(terms))

    def _buffer(self, parameter: Parameter, box: Sequence[Span]) -> Array:
        """Dense, but for the constant strides that the parameter asks for."""
        extents = list(map(length, box))
        strides = [
            dim.stride.payload if dim.stride and dim.stride.op is Op.CONST else None
            for dim in parameter.dims or ()
        ]
        size = max((s * e for s, e in zip(strides, extents, strict=True) if s), default=1)
        for d, stride in enumerate(strides):
            if stride is None:
                strides[d], size = size, size * extents[d]
        dtype = numpy.dtype(dtype_of(parameter.type))
        alignment = max(parameter.host_alignment, 128)
        block = numpy.zeros(size * dtype.itemsize + alignment, numpy.uint8)
        steps = [(stride or 0) * dtype.itemsize for stride in reversed(strides)]
        array: Array = numpy.ndarray(
            extents[::-1], dtype, block, -block.ctypes.data % alignment, steps
        )
        buffer = Buffer(array)
        buffer.set_min([int(first) for first, _ in box])
        self.arguments.append(buffer)
        return array

    def clear_results(self) -> None:
        for array in self.results:
            array[...] = _UNWRITTEN

    def agree_with(self, expected: Sequence[Array]) -> bool:
        """Exactly, or where there are floats, but for their rounding."""
        return all(map(self._agree, self.results, expected))

    def _agree(self, got: Array, wanted: Array) -> bool:
        if not self._has_floats or numpy.array_equal(got, wanted):
            return numpy.array_equal(got, wanted)
        exact = wanted.astype(float)
        largest = numpy.abs(exact[numpy.isfinite(exact)]).max(initial=0)
        margin = _ROUNDING * largest if wanted.dtype.kind == "f" else wanted.dtype.kind != "b"
        return numpy.allclose(got.astype(float), exact, rtol=0, atol=margin, equal_nan=True)


def _scalar(parameter: Parameter, estimates: Estimates) -> object:
    term = parameter.estimate or parameter.default or Term(Op.PARAM, parameter.type, (), parameter)
    value = estimates.indices([term], {})[0].least
    return (
        float(value)
        if parameter.type.is_float
        else bool(value)
        if parameter.type.is_bool
        else int(value)
    )
