"""Elements of inputs at a fixed place, as in image[x + offsets[0]] or RDom([(0, count[0])]).

Such an element has one value for the whole call. It is read on entry, so that bounds can use it
as they use a parameter. That comes before the bounds checks, so one that is missing counts as 0
until they refuse the call. A bounds query is never answered from such a 0.
"""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.algebra.intervals import Interval
from halogen_build.ir.node import Node, Symbol, depends_of, reads_in
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Call, ErrorCode, Let, Statement, all_values, bound_in
from halogen_build.ir.types import HANDLE, INDEX, U64
from halogen_build.lower.arguments import Arguments, field
from halogen_build.lower.context import Context
from halogen_build.lower.messages import check
from halogen_build.lower.plan import Buffer, Stage
from halogen_build.pipeline.parameter import Parameter


class FixedReads:
    def __init__(
        self, context: Context, arguments: Arguments, user_context: Parameter | None
    ) -> None:
        self._graph = context.graph
        self._arguments = arguments
        # With a GPU, the latest contents of an input may be on the device alone.
        self._is_costly = context.target.has_gpu_feature()
        self._known_on_entry = sum(
            let.symbol.bit for let in arguments.bindings() if isinstance(let, Let)
        )
        self._user_context = user_context
        self._values: dict[Node, Node] = {}
        self.required: dict[Node, Node] = {}  # The value of each ACCESS that can only be read here.
        self._reads: list[tuple[Symbol, Buffer, tuple[Node, ...]]] = []

    def in_subscripts(self, stage: Stage) -> dict[Node, Interval]:
        """The bounds of each part of a stage's subscripts that reads only such elements."""
        sites = [stage.written, *(footprint.coordinates for footprint in stage.reads.values())]
        roots = [coordinate for site in sites for taps in site for coordinate in taps]
        roots += [limit.bound for limit in stage.limits]
        graph, points = self._graph, {}
        for node in reads_in(roots):
            value = self._value_of(node)
            if value and node.high <= INDEX.max:
                point = value if value.type.is_float else graph.cast(INDEX, value)
                points[node] = Interval(point, point)
        return points

    def _value_of(self, node: Node) -> Node | None:
        """In terms of what is known on entry. Its operands must have been asked for first."""
        graph = self._graph
        if node in self._values or self._is_costly:
            return self._values.get(node)
        args = tuple(self._values.get(arg, arg) for arg in node.args)
        if depends_of(args) & ~self._known_on_entry:
            return None
        if node.op is not Op.ACCESS:
            self._values[node] = graph.remake(node, args)
        elif isinstance(buffer := node.payload[0], Buffer):
            self._values[node] = self._read(buffer, args)
        return self._values.get(node)

    def require(self, access: Node) -> Node:
        """The value of an element that a schedule, a requirement or an RDom's bounds read."""
        if access not in self.required:
            self.required[access] = self._read(access.payload[0], access.args)
        return self.required[access]

    def _read(self, buffer: Buffer, site: tuple[Node, ...]) -> Node:
        symbol = self._graph.new_symbol(f"{buffer.name}.element", buffer.types[0])
        self._known_on_entry |= symbol.bit
        self._reads.append((symbol, buffer, site))
        return self._graph.symbol(symbol)

    def downloads(self) -> Block:
        """With a GPU, brings the buffers that are read up to date on the host."""
        graph, arguments = self._graph, self._arguments
        owner = self._user_context
        context = arguments.scalar(owner) if owner else graph.const(HANDLE, 0)
        parameters = dict.fromkeys(buffer.parameter for _, buffer, _ in self._reads)
        return tuple(
            Call("halide_copy_to_host", (context, arguments.pointer(each)), True, takes_frame=False)
            for each in parameters
            if self._is_costly and each in arguments.positions
        )

    def checks(self) -> Block:
        """With a GPU, a buffer that has no memory on the host is not always a bounds query."""
        graph, message = self._graph, "an element of {} is read on entry, so it needs host memory."
        checks: Block = ()
        for buffer in dict.fromkeys(buffer for _, buffer, _ in self._reads if self._is_costly):
            has_memory = graph.negation(self._has_no_memory(buffer))
            checks += check(graph, has_memory, ErrorCode.HOST_IS_NULL, message.format(buffer.name))
        return checks

    def is_any_missing(self) -> Node:
        """Whether an element is outside its buffer, or that has no memory, as in a bounds query."""
        graph = self._graph
        return graph.negation(graph.all(self._exists(*read[1:]) for read in self._reads))

    def answer_checks(self, asker: Buffer, answer: Node, queries: Sequence[Statement]) -> Block:
        """Refuses a bounds query whose answer would rest on a missing element.

        What `queries` bind, the answers of extern stages, may rest on all that they are given.
        """
        graph, depends = self._graph, answer.depends
        if not self._reads:
            return ()
        if depends & bound_in(tuple(queries)):
            depends |= depends_of(all_values(tuple(queries)))
        present: dict[Buffer, Node] = {}
        for symbol, buffer, site in reversed(self._reads):
            if depends & symbol.bit:
                depends |= depends_of(site)
                exists = self._exists(buffer, site)
                present[buffer] = graph.all((present.get(buffer, graph.true), exists))
        device = field(graph, U64, self._arguments.pointer(asker.parameter), 0)
        asks = graph.all((self._has_no_memory(asker), graph.eq(device, 0)))
        checks: Block = ()
        for buffer, exists in present.items():
            message = (
                f"a bounds query cannot give the region of {asker.name}, because that depends on "
                f"an element of {buffer.name} which was not passed. Give {buffer.name} its memory "
                "and values first, or limit the value with hl.clamp where it is a subscript."
            )
            is_known = graph.any((graph.negation(asks), exists))
            checks += check(graph, is_known, ErrorCode.HOST_IS_NULL, message)
        return checks

    def _has_no_memory(self, buffer: Buffer) -> Node:
        graph = self._graph
        return graph.eq(graph.make(Op.REINTERPRET, U64, (graph.address(buffer.storage),)), 0)

    def _exists(self, buffer: Buffer, site: tuple[Node, ...]) -> Node:
        graph = self._graph
        exists = graph.negation(self._has_no_memory(buffer))
        for coordinate, dim in zip(site, buffer.given, strict=True):
            position = graph.sub(coordinate, dim.min)
            exists = graph.all((exists, graph.le(0, position), graph.lt(position, dim.extent)))
        return exists

    def bindings(self, any_buffer: Parameter) -> Block:
        """In place of a missing element, they read and ignore the descriptor of that buffer."""
        graph, lets = self._graph, []
        for symbol, buffer, site in self._reads:
            offset, exists = graph.zero, self._exists(buffer, site)
            for coordinate, dim in zip(site, buffer.given, strict=True):
                offset = graph.add(offset, graph.mul(graph.sub(coordinate, dim.min), dim.stride))
            element = graph.address(buffer.storage, offset)
            pointer = graph.select(exists, element, self._arguments.pointer(any_buffer))
            read = field(graph, symbol.type, pointer, 0)
            lets.append(Let(symbol, graph.select(exists, read, graph.const(read.type, 0))))
        return tuple(lets)
