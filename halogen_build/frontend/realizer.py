"""A pipeline as realize runs it: compiled once, reading its inputs from their Params each time."""

from __future__ import annotations

from collections.abc import Sequence
from ctypes import addressof, c_char
from functools import lru_cache
from typing import Any

import numpy

from halogen_build.frontend import buffer_memory as memory
from halogen_build.frontend import changes
from halogen_build.frontend.buffer import Buffer, spans_of_sizes
from halogen_build.frontend.buffer_memory import Span
from halogen_build.frontend.callable import compile_function
from halogen_build.frontend.programs import Interface
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.ir.types import Kind, Type
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Requirement
from halogen_build.support.errors import HalideError, user_error
from halogen_build.support.target import Target
from halogen_build.support.wording import counted

# halide_error_code_t for a bound() too small, an access out of bounds and a broken constraint.
_CODES_THAT_ANOTHER_SHAPE_MAY_CURE = (-2, -4, -8)
# Below this many bytes, Python clears memory in less time than NumPy takes to allocate it.
_LEAST_LEFT_UNSET = 4096
_MOST_QUERIES = 16
_BYTE = numpy.dtype("u1")

# A small realize takes a microsecond, so its Buffers are filled in here, without their constructor.
_new = object.__new__
_first_byte = c_char.from_buffer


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
        ranks = {len(output.dims or ()) for output in self._outputs}
        self._rank = ranks.pop() if len(ranks) == 1 else None
        self._kinds = [(output.type, output.host_alignment) for output in self._outputs]
        self._is_plain = _is_plain(self._outputs)
        self._last_layout: tuple[list[int], memory.Layout | None] = [], None
        self._has_needed_room = False

    def realize(self, request: Any) -> Any:
        """Given Buffers, fills them. Given sizes, returns new Buffers."""
        if request.__class__ is not list:
            request = self._as_list(request)
        if request and isinstance(request[0], Buffer):
            return self.run(*request)
        if len(request) != self._rank:
            self._check_rank(request)
        if not self._has_needed_room:
            try:
                return self._realize_exactly(request)
            except HalideError as error:
                if getattr(error, "code", 0) not in _CODES_THAT_ANOTHER_SHAPE_MAY_CURE:
                    raise
            except (TypeError, ValueError):
                memory.check_spans(spans_of_sizes(request))  # It says what is wrong with the sizes.
                raise
        return self._realize_with_room(tuple(request))

    def _realize_exactly(self, sizes: list[int]) -> Buffer | tuple[Buffer, ...]:
        if not self._is_plain:
            return self._fill([_output(kind, tuple(sizes), None) for kind in self._kinds])
        last_sizes, layout = self._last_layout
        if layout is None or sizes != last_sizes:
            layout = memory.Layout(self._outputs[0].type, spans_of_sizes(sizes))
            self._last_layout = list(sizes), layout
        size = layout.bytes
        block: Any = bytearray(size) if size < _LEAST_LEFT_UNSET else numpy.empty(size, _BYTE)
        offset = -addressof(_first_byte(block)) % memory.ALIGNMENT
        buffer = _new(Buffer)
        buffer._array = array = numpy.ndarray(layout.shape, layout.dtype, block, offset)
        self.run(array)
        return buffer

    def _realize_with_room(self, sizes: tuple[int, ...]) -> Buffer | tuple[Buffer, ...]:
        """Asks what shapes the outputs must have, computes those, and crops them to the sizes."""
        queries = [_output(kind, sizes, None).query() for kind in self._kinds]
        self.run(*queries)
        outputs = [
            _output(kind, sizes, memory.shape_bytes(query._defined_descriptor()))
            for kind, query in zip(self._kinds, queries, strict=True)
        ]
        result = self._fill(outputs)
        self._has_needed_room = True
        return result

    def _fill(self, outputs: list[_Output]) -> Buffer | tuple[Buffer, ...]:
        if len(outputs) == 1:
            whole, visible = outputs[0].allocate()
            self.run(whole)
            return visible
        wholes, visibles = zip(*(output.allocate() for output in outputs), strict=True)
        self.run(*wholes)
        return visibles

    def infer_input_bounds(self, request: Any) -> None:
        """Binds each unbound ImageParam to new memory for the region that the outputs need."""
        outputs = self._as_list(request)
        if not (outputs and isinstance(outputs[0], Buffer)):
            self._check_rank(outputs)
            outputs = [_Output(kind, outputs, None).query() for kind in self._kinds]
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
            query.allocate(image.host_alignment)
            image.value = query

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

    def _check_rank(self, sizes: Sequence[int]) -> None:
        for output in self._outputs:
            if (dimensions := len(output.dims or ())) != len(sizes):
                raise user_error(
                    f"{output.name} has {counted(dimensions, 'dimension')}, "
                    f"but is given {counted(len(sizes), 'size')}.",
                    "" if self._rank is not None else "Pass a Buffer for each output instead.",
                )


def _is_plain(outputs: Sequence[Parameter]) -> bool:
    """Whether there is one output, which a NumPy array alone describes."""
    first, *others = outputs
    is_exact = memory.element_type_of(memory.dtype_of(first.type)) is first.type
    return is_exact and not others and first.host_alignment <= memory.ALIGNMENT


class _Output:
    """How to allocate an output whose shape, as a bounds query answered, may exceed its sizes."""

    def __init__(self, kind: tuple[Type, int], sizes: Sequence[int], answer: bytes | None) -> None:
        self._element, alignment = kind
        asked = spans_of_sizes(sizes)
        spans = asked if answer is None else memory.spans_of_bytes(answer)
        if not _covers(spans, asked):
            spans = asked  # Running it then gives the error that explains why.
        self._layout = memory.Layout(self._element, spans, alignment)
        self._descriptor = memory.pack_descriptor(0, 0, self._element, spans)
        self._visible_shape = sizes[::-1]
        self._visible_offset = -sum(s.min * s.stride for s in spans) * self._element.bytes

    def query(self) -> Buffer:
        query = _new(Buffer)
        query._descriptor = self._descriptor.copy()
        return query

    def allocate(self) -> tuple[Buffer, Buffer]:
        """What the pipeline fills, and the part of it that was asked for, which owns the memory."""
        layout, whole, visible = self._layout, _new(Buffer), _new(Buffer)
        block = numpy.empty(layout.bytes, _BYTE)
        offset, host = layout.place(block)
        whole._descriptor = memory.with_host(self._descriptor, host)
        visible._array = array = numpy.ndarray(
            self._visible_shape, layout.dtype, block, offset + self._visible_offset, layout.strides
        )
        if self._element.kind in (Kind.BFLOAT, Kind.HANDLE):
            visible._become(array, self._element, visible.spans)
        return whole, visible


_output = lru_cache(maxsize=256)(_Output)


def _covers(answer: Sequence[Span], asked: Sequence[Span]) -> bool:
    return all(
        given.min <= 0 and given.min + given.extent >= span.extent
        for given, span in zip(answer, asked, strict=True)
    )
