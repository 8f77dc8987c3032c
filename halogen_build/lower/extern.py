"""Calls of extern Funcs: first to ask what input they need, and then to compute."""

from __future__ import annotations

from collections.abc import Mapping, Sequence

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.rewrite import guarded
from halogen_build.ir.node import Node, Storage
from halogen_build.ir.statements import Allocate, Block, Call, ErrorCode, Let, Statement
from halogen_build.ir.types import HANDLE, I32, I64, Type
from halogen_build.lower.arguments import read_dimension
from halogen_build.lower.layout import Layout, box_of, extent_of
from halogen_build.lower.messages import check
from halogen_build.lower.plan import Box, Buffer, Func, Source, Span
from halogen_build.lower.planning import Plan
from halogen_build.lower.unfolding import unfolded
from halogen_build.pipeline.linkage import extern_symbol

_BUFFER_WORDS = 7


def type_bits(type: Type) -> int:
    """A halide_type_t as a number."""
    return type.kind | type.bits << 8 | type.lanes << 16


class Descriptors:
    """Makes halide_buffer_t structures on the stack."""

    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self.statements: list[Statement] = []

    def add(self, name: str, type: Type, host: Node, box: Box, strides: Sequence[Node]) -> Storage:
        graph = self._graph
        memory = graph.new_storage(f"{name}.buffer", I64)
        memory.size = _BUFFER_WORDS + 2 * len(box)
        shape = [
            each
            for span, stride in zip(box, strides, strict=True)
            for each in (span.first, extent_of(graph, span), stride)
        ]
        arguments = graph.address(memory), host, graph.index(type_bits(type)), graph.index(len(box))
        self.statements += [
            Allocate(memory, graph.index(memory.size), on_stack=True),
            Call(
                "halogen_describe_buffer",
                (*arguments, graph.words(shape)),
                takes_frame=False,
                writes=(memory,),
            ),
        ]
        return memory

    def of_values(self, source: Source, layout: Layout, box: Box) -> list[Storage]:
        graph, corner = self._graph, [span.first for span in box]
        return [
            self.add(
                source.name,
                storage.type,
                graph.address(storage, layout.offset(graph, corner, i)),
                box,
                layout.strides[i],
            )
            for i, storage in enumerate(layout.storages)
        ]

    def for_query(self, source: Source, box: Box) -> list[Storage]:
        graph = self._graph
        strides = [graph.zero] * len(box)
        return [
            self.add(source.name, type, graph.const(HANDLE, 0), box, strides)
            for type in source.types
        ]


def query_extern(
    plan: Plan, func: Func, box: Box, live: Node
) -> tuple[list[Statement], Box, dict[Source, Box]]:
    """Statements that make the query, what the Func will write, and what it will read."""
    graph = plan.context.graph
    descriptors = Descriptors(graph)
    hints = {source: whole_box(graph, source) for source in func.sources()}
    passed = {source: descriptors.for_query(source, hint) for source, hint in hints.items()}
    passed[func] = descriptors.for_query(func, box)
    everything = tuple(memory for each in passed.values() for memory in each)
    statements = descriptors.statements
    statements += guarded(graph, live, (_call(plan, func, passed, everything),))

    def answer(source: Source, dimensions: int) -> Box:
        dims = graph.address(passed[source][0], _BUFFER_WORDS)
        spans = []
        for d in range(dimensions):
            symbols = [
                graph.new_symbol(f"{source.name}.asked.{part}.{d}") for part in ("min", "extent")
            ]
            statements.extend(map(Let, symbols, read_dimension(graph, dims, d)))
            first, extent = map(graph.symbol, symbols)
            spans.append(Span(first, graph.add(first, graph.sub(graph.max(extent, 1), 1))))
        return tuple(spans)

    inputs = {source: answer(source, len(hint)) for source, hint in hints.items()}
    written = tuple(
        Span(graph.min(asked.first, offered.first), graph.max(asked.last, offered.last))
        for asked, offered in zip(box, answer(func, len(box)), strict=True)
    )
    return statements, written, inputs


def whole_box(graph: Graph, source: Source) -> Box:
    """An extern function that leaves a buffer's shape alone asks for the whole of it."""
    if isinstance(source, Buffer):
        return box_of(graph, source.shape)
    assert isinstance(source, Func)
    return (Span(graph.zero, graph.index(-1)),) * len(source.function.args)


def call_extern(
    plan: Plan, func: Func, boxes: Mapping[Source, Box], layouts: Mapping[Source, Layout]
) -> Block:
    """`boxes` has the region of each input, and of the Func itself."""
    graph = plan.context.graph
    boxes = {s: whole_box(graph, s) if isinstance(s, Buffer) else b for s, b in boxes.items()}

    def call(layouts: Mapping[Source, Layout]) -> Block:
        descriptors = Descriptors(graph)
        passed = {s: descriptors.of_values(s, layouts[s], box) for s, box in boxes.items()}
        checks = [c for s, box in boxes.items() for c in _describable(graph, s, layouts[s], box)]
        written = tuple(layouts[func].storages)
        return (*checks, *descriptors.statements, _call(plan, func, passed, written))

    return unfolded(plan.context, boxes, layouts, func, call)


def _describable(graph: Graph, source: Source, layout: Layout, box: Box) -> Block:
    if isinstance(source, Buffer):
        return ()
    sizes = [*layout.strides[0], *(extent_of(graph, span) for span in box)]
    fits = graph.all(graph.le(size, I32.max) for size in sizes)
    message = (
        f"{source.name} is too large to pass to an extern function: an extent or a stride does "
        "not fit in 32 bits. Compute it at an inner loop."
    )
    return check(graph, fits, ErrorCode.EXTENTS_TOO_LARGE, message)


def _call(
    plan: Plan, func: Func, passed: Mapping[Source, list[Storage]], writes: tuple[Storage, ...]
) -> Call:
    graph, extern = plan.context.graph, func.function.extern
    assert extern
    arguments: list[Node] = []
    for each in [*func.extern_arguments, func]:
        arguments += [each] if isinstance(each, Node) else map(graph.address, passed[each])
    name = func.name.replace("%", "%%")
    failure = f"the extern function {extern.symbol}, which computes {name}, returned %d."
    symbol = extern_symbol(func.function, plan.context.target)
    return Call(symbol, tuple(arguments), True, failure, takes_frame=False, writes=writes)
