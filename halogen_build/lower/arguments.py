"""The symbols for a pipeline's arguments, and the statements that read them from argv."""

from __future__ import annotations

from collections.abc import Callable

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node, Storage, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Let
from halogen_build.ir.types import HANDLE, I32, INDEX, Type
from halogen_build.lower.context import Context
from halogen_build.lower.plan import Buffer, Dimension
from halogen_build.pipeline.parameter import ConstantImage, Parameter
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError

_DIMENSION_BYTES = 16


def field(graph: Graph, type: Type, pointer: Node, offset: int) -> Node:
    return graph.intern(Op.FIELD, type, (pointer,), offset)


def read_dimension(graph: Graph, dims: Node, index: int) -> Dimension:
    """The fields of one of an array of halide_dimension_t."""
    offsets = range(index * _DIMENSION_BYTES, index * _DIMENSION_BYTES + 12, 4)
    return Dimension(*(graph.cast(INDEX, field(graph, I32, dims, offset)) for offset in offsets))


class Arguments:
    def __init__(self, context: Context, program: Program) -> None:
        graph = self._graph = context.graph
        self._pointer_bytes = context.target.bits // 8
        self.positions = {parameter: i for i, parameter in enumerate(program.arguments)}
        self.argv = graph.new_symbol("arguments", HANDLE)
        self.scalars: dict[Parameter, Symbol] = {}
        self.buffers: dict[Parameter, Buffer] = {}
        self.constants: dict[Storage, bytes] = {}
        self._constrained: dict[tuple[Parameter, str, int], Node] = {}
        # The body runs only if some output has elements, which says more when there is one output.
        is_never_empty = len(program.outputs) == 1
        for parameter in self.positions:
            if parameter.dims is None:
                self.scalars[parameter] = graph.new_symbol(parameter.name, parameter.type)
            else:
                self._add_buffer(parameter, int(parameter.is_output and is_never_empty))
        for parameter, image in program.constants.items():
            self._add_constant(parameter, image)

    def _add_buffer(self, parameter: Parameter, least_extent: int) -> None:
        graph, name = self._graph, parameter.name
        given = [
            Dimension(
                graph.symbol(graph.new_symbol(f"{name}.min.{d}")),
                graph.symbol(graph.new_symbol(f"{name}.extent.{d}", low=least_extent)),
                graph.symbol(graph.new_symbol(f"{name}.stride.{d}")),
            )
            for d in range(len(parameter.dims or ()))
        ]
        self._add(parameter, given)

    def _add_constant(self, parameter: Parameter, image: ConstantImage) -> None:
        given, stride = [], 1
        for first, extent in image.bounds:
            given.append(Dimension(*map(self._graph.index, (first, extent, stride))))
            stride *= extent
        self.constants[self._add(parameter, given).storage] = image.data

    def _add(self, parameter: Parameter, given: list[Dimension]) -> Buffer:
        storage = self._graph.new_storage(parameter.name, parameter.type)
        storage.is_read_only = not parameter.is_output
        buffer = Buffer(parameter.name, [parameter.type], parameter, storage, given)
        self.buffers[parameter] = buffer
        return buffer

    def apply_constraints(self, index_of: Callable[[Term], Node]) -> None:
        graph = self._graph
        for parameter, buffer in self.buffers.items():
            begin, end = graph.zero, graph.index(1)
            for d in range(len(buffer.given)):
                shape = Dimension(
                    *(self.shape(parameter, f, d, index_of) for f in Dimension._fields)
                )
                buffer.shape.append(shape)
                reach = graph.mul(graph.sub(shape.extent, 1), shape.stride)
                begin, end = (
                    graph.add(begin, graph.min(reach, 0)),
                    graph.add(end, graph.max(reach, 0)),
                )
            buffer.storage.begin, buffer.storage.end = begin, end

    def shape(
        self, parameter: Parameter, name: str, d: int, index_of: Callable[[Term], Node]
    ) -> Node:
        """A buffer's min, extent or stride, or what it is constrained to equal."""
        key = (parameter, name, d)
        if key not in self._constrained:
            # A constraint that names its own subject means the value that was passed.
            self._constrained[key] = getattr(self.buffer(parameter).given[d], name)
            constraint = getattr((parameter.dims or [])[d], name)
            if constraint and parameter in self.positions:
                self._constrained[key] = index_of(constraint)
        return self._constrained[key]

    def buffer(self, parameter: Parameter) -> Buffer:
        if parameter not in self.buffers:
            raise _not_an_argument(parameter)
        return self.buffers[parameter]

    def scalar(self, parameter: Parameter) -> Node:
        if parameter not in self.scalars:
            raise _not_an_argument(parameter)
        return self._graph.symbol(self.scalars[parameter])

    def pointer(self, parameter: Parameter) -> Node:
        """The parameter's entry in argv."""
        offset = self.positions[parameter] * self._pointer_bytes
        return field(self._graph, HANDLE, self._graph.symbol(self.argv), offset)

    def passed_shape(self, parameter: Parameter, d: int) -> Dimension:
        """Read afresh, so with none of the ranges that the symbols assume."""
        dims = field(self._graph, HANDLE, self.pointer(parameter), 24 + 2 * self._pointer_bytes)
        return read_dimension(self._graph, dims, d)

    def bindings(self) -> Block:
        graph = self._graph
        lets = [
            Let(symbol, field(graph, symbol.type, self.pointer(parameter), 0))
            for parameter, symbol in self.scalars.items()
        ]
        for parameter, buffer in self.buffers.items():
            if parameter in self.positions:
                host = field(graph, HANDLE, self.pointer(parameter), 8 + self._pointer_bytes)
                lets.append(Let(buffer.storage, host))
                for d, given in enumerate(buffer.given):
                    passed = self.passed_shape(parameter, d)
                    lets += [Let(a.payload, b) for a, b in zip(given, passed, strict=True)]
        return tuple(lets)


def _not_an_argument(parameter: Parameter) -> HalideError:
    return HalideError(
        f"The pipeline uses {parameter.name}, which is not one of its arguments.",
        parameter.location,
        "Only an output of the pipeline has an output buffer." if parameter.is_output else "",
    )
