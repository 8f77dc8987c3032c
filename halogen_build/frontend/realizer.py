"""A pipeline as realize runs it: compiled once, reading its inputs from their Params each time."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy

from halogen_build.frontend import buffer_memory as memory
from halogen_build.frontend import changes
from halogen_build.frontend.buffer import Buffer, spans_of_sizes
from halogen_build.frontend.buffer_memory import Span
from halogen_build.frontend.callable import compile_function
from halogen_build.frontend.programs import Interface
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Requirement
from halogen_build.support.errors import HalideError, user_error
from halogen_build.support.target import Target

# halide_error_code_t for a bound() too small, an access out of bounds and a broken constraint.
_CODES_THAT_ANOTHER_SHAPE_MAY_CURE = (-2, -4, -8)
# Below this many elements, aligning an output takes longer than alignment saves.
_LEAST_ALIGNED = 1 << 15
_MOST_QUERIES = 16


class Realizer:
    def __init__(
        self, outputs: list[Function], requirements: Sequence[Requirement], target: Target | None
    ) -> None:
        self.change_count = changes.count
        self.target = target
        # Comparing these is much quicker than comparing Targets.
        self.target_fields = vars(target or Target())
        interface = Interface(outputs, requirements)
        self._inputs = interface.inputs
        self.run = compile_function(interface, interface.inputs, [], target)
        self._outputs = [buffer for output in outputs for buffer in output.output_buffers]
        self._dtypes = [memory.dtype_of(output.type) for output in self._outputs]
        ranks = {len(output.dims or ()) for output in self._outputs}
        self._rank = ranks.pop() if len(ranks) == 1 else None
        self._takes_plain_arrays = all(
            memory.element_type_of(dtype) is output.type and not output.host_alignment
            for dtype, output in zip(self._dtypes, self._outputs, strict=True)
        )
        self._has_needed_query = False

    def realize(self, request: Any) -> Any:
        """Given Buffers, fills them. Given sizes, returns new Buffers."""
        if not isinstance(request, (list, tuple)):
            request = self._as_list(request)
        if request and isinstance(request[0], Buffer):
            return self.run(*request)
        if not self._has_needed_query:
            try:
                return self._realize_exactly(request)
            except HalideError as error:
                if getattr(error, "code", 0) not in _CODES_THAT_ANOTHER_SHAPE_MAY_CURE:
                    raise
        return self._realize_with_room(request)

    def _realize_exactly(self, sizes: Sequence[int]) -> Buffer | tuple[Buffer, ...]:
        buffers = []
        try:
            if (
                self._takes_plain_arrays
                and len(sizes) == self._rank
                and math.prod(sizes) < _LEAST_ALIGNED
            ):
                for dtype in self._dtypes:
                    buffers.append(buffer := object.__new__(Buffer))
                    buffer._array = numpy.empty(sizes[::-1], dtype)
        except (TypeError, ValueError):
            buffers.clear()  # The general way says what is wrong with the sizes.
        if not buffers:
            spans = self._spans(sizes)
            buffers = [_allocate(output, spans) for output in self._outputs]
        self.run(*buffers)
        return buffers[0] if len(buffers) == 1 else tuple(buffers)

    def _realize_with_room(self, sizes: Sequence[int]) -> Buffer | tuple[Buffer, ...]:
        """Asks what shapes the outputs must have, computes those, and crops them to the sizes."""
        asked = self._spans(sizes)
        queries = [Buffer.of_shape(output.type, asked) for output in self._outputs]
        self.run(*queries)
        answers = [query.spans if _covers(query.spans, asked) else asked for query in queries]
        buffers = list(map(_allocate, self._outputs, answers))
        self.run(*buffers)
        self._has_needed_query = any(answer != asked for answer in answers)
        for buffer in buffers:
            buffer.crop([(0, span.extent) for span in asked])
        return buffers[0] if len(buffers) == 1 else tuple(buffers)

    def infer_input_bounds(self, request: Any) -> None:
        """Binds each unbound ImageParam to new memory for the region that the outputs need."""
        outputs = self._as_list(request)
        if not (outputs and isinstance(outputs[0], Buffer)):
            outputs = [Buffer.of_shape(each.type, self._spans(outputs)) for each in self._outputs]
        unbound = [p for p in self._inputs if p.dims is not None and p.value is None]
        if not unbound:
            return
        queries = [
            Buffer.of_shape(p.type, spans_of_sizes([1] * len(p.dims or ()))) for p in unbound
        ]
        try:
            for image, query in zip(unbound, queries, strict=True):
                image.value = query
            self._query_until_settled(queries, outputs)
        finally:
            for image in unbound:
                image.value = None
        for image, query in zip(unbound, queries, strict=True):
            image.value = _allocate(image, query.spans, is_zeroed=True)

    def _query_until_settled(self, queries: list[Buffer], outputs: list[Buffer]) -> None:
        """What is needed of one input can depend on the shape of another, or on its own."""
        for _ in range(_MOST_QUERIES):
            before = [query.spans for query in queries]
            self.run(*outputs)
            if before == [query.spans for query in queries]:
                return
        raise user_error(
            f"The bounds of the inputs were still changing after {_MOST_QUERIES} queries.",
            "Some constraint or coordinate makes an input grow with its own size.",
        )

    def _as_list(self, request: Any) -> list[Any]:
        if isinstance(request, Buffer):
            return [request]
        if isinstance(request, list | tuple | range):
            return list(request)
        if isinstance(request, numpy.ndarray) and request.shape == (self._rank,):
            return list(request)
        raise WrongTypeError(
            f"Expected a list of sizes or some Buffers, not a {type(request).__name__}.",
            "Write realize([width, height]), or realize(hl.Buffer(array)) to fill an array.",
        )

    def _spans(self, sizes: Sequence[int]) -> list[Span]:
        spans = spans_of_sizes(sizes)
        for output in self._outputs:
            if (dimensions := len(output.dims or ())) != len(spans):
                raise user_error(
                    f"{output.name} has {dimensions} dimensions, but is given {len(spans)} sizes.",
                    "" if self._rank is not None else "Pass a Buffer for each output instead.",
                )
        return spans


def _allocate(argument: Parameter, spans: Sequence[Span], is_zeroed: bool = False) -> Buffer:
    alignment = max(memory.ALIGNMENT, argument.host_alignment)
    array = memory.allocate_array(argument.type, spans, is_zeroed=is_zeroed, alignment=alignment)
    return Buffer.of_shape(argument.type, spans, array)


def _covers(answer: Sequence[Span], asked: Sequence[Span]) -> bool:
    return all(
        given.min <= 0 and given.min + given.extent >= span.extent
        for given, span in zip(answer, asked, strict=True)
    )
