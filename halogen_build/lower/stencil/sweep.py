"""Builds the loops that sweep a kernel over an area, in place of the ones that were scheduled.

    for each group of rows:
        prime what is carried, as if for the vector before the first
        for each vector: compute the rows; keep what is carried

In the last group, rows past the end read and write the last row instead. They are written first, so
its true values replace theirs.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from halogen_build.algebra.rewrite import Rewriter, guarded, substitution
from halogen_build.ir.node import READS_MEMORY, Node, Storage, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Allocate,
    Block,
    For,
    Free,
    LoopStyle,
    Partition,
    Store,
)
from halogen_build.ir.walk import postorder
from halogen_build.lower.axes import Axes
from halogen_build.lower.context import Context
from halogen_build.lower.layout import Layout, extent_of
from halogen_build.lower.loops import finish_loop, new_counter
from halogen_build.lower.plan import Buffer, Source, Span, Stage, Write, innermost_dimension
from halogen_build.lower.points import flattening
from halogen_build.lower.scope import Scope
from halogen_build.lower.stencil.area import Area, find_area
from halogen_build.lower.stencil.carry import Carry, as_bits
from halogen_build.lower.stencil.families import is_placed_by
from halogen_build.lower.stencil.kernel import Kernel, best_kernel
from halogen_build.lower.stencil.lookahead import prefetches_for

_SHORTEST_PREFETCHED = 8


def plan_sweep(scope: Scope, stage: Stage, axes: Axes) -> Sweep | None:

    context, values = scope.plan.context, stage.values()
    fixed, steps = scope.fixed_loops(stage, axes), scope.steps.get(stage.func, {})
    area = None if stage.private_funcs else find_area(context, stage, axes, fixed, steps)
    if area is None:
        return None
    if area.down and _is_transposing(stage, area.across, area.down):
        return None
    kernel = best_kernel(context, stage, values, area)
    return Sweep(context, stage, area, kernel) if area.width >= kernel.lanes else None


def _is_transposing(stage: Stage, across: str, down: str) -> bool:
    """Then the order of the scheduled loops is what keeps its cache lines in use."""
    x, y = stage.variables[across].depends, stage.variables[down].depends
    rows = (
        f.coordinates[innermost_dimension(s)]
        for s, f in stage.reads.items()
        if any(depends_of(each) & x for each in f.coordinates)
    )
    return any(depends_of(row) & (x | y) == y for row in rows)


class Sweep:
    def __init__(self, context: Context, stage: Stage, area: Area, kernel: Kernel) -> None:
        self._context = context
        self._graph = context.graph
        self._stage = stage
        self._kernel = kernel
        self._x = stage.variables[area.across]
        self._spans: Mapping[str, Span] = {}
        self._outer_loops = 0  # The bits of their counters.
        self.area = area

    def statements(
        self,
        spans: Mapping[str, Span],
        outer_loops: int,
        layout_of: Callable[[Source], Layout | None],
    ) -> Block:
        context, graph, area, lanes = self._context, self._graph, self.area, self._kernel.lanes
        self._spans, self._outer_loops = spans, outer_loops
        stage, name = self._stage, self._stage.func.name
        point = {stage.variables[n]: span.first for n, span in self._spans.items()}
        height = extent_of(graph, self._spans[area.down]) if area.down else graph.index(1)
        groups = graph.ceil_div(height, len(self._kernel.rows))
        group = new_counter(context, f"{name}.{area.down}", groups)
        if area.down:
            y = stage.variables[area.down]
            point[y] = graph.add(point[y], graph.mul(graph.symbol(group), len(self._kernel.rows)))
        width = extent_of(graph, self._spans[area.across])
        vectors = graph.ceil_div(width, lanes)
        vector = new_counter(context, f"{name}.{area.across}", vectors)
        lane = new_counter(context, f"{name}.{area.across}.lanes", graph.index(lanes))
        start = graph.mul(graph.symbol(vector), lanes)
        fits = graph.lt(graph.add(start, graph.symbol(lane)), width)
        if graph.mod(width, lanes) is not graph.zero and self._may_overlap():
            # The last vector overlaps the one before, unless the row is shorter than a vector.
            start = graph.min(start, graph.max(graph.sub(width, lanes), 0))
            fits = graph.lt(graph.symbol(lane), width)

        def across_lanes(block: Block, first: Node | int, guard: Node) -> Block:
            x = graph.add(point[self._x], graph.add(first, graph.symbol(lane)))
            body = flattening(graph, point | {self._x: x}, layout_of).block(block)
            partition = Partition.Auto if first is start else Partition.Never
            loop = For(
                lane,
                graph.index(lanes),
                guarded(graph, guard, body, is_guard=True),
                LoopStyle.VECTORIZED,
                partition,
            )
            return (loop,) if block else ()

        storages, priming, body = self._parts(
            graph.symbol(lane), graph.mod(height, len(self._kernel.rows))
        )
        row = (
            *(Allocate(each, graph.index(lanes), on_stack=True) for each in storages),
            *across_lanes(priming, -lanes, graph.true),
            *finish_loop(context, For(vector, vectors, across_lanes(body, start, fits))),
            *map(Free, storages),
        )
        return finish_loop(context, For(group, groups, row))

    def _parts(self, lane: Node, odd_rows: Node) -> tuple[list[Storage], Block, Block]:
        """What is carried, the statement that primes it, and those of one iteration."""
        graph, kernel = self._graph, self._kernel
        rows, carry = kernel.rows, kernel.carry
        if odd_rows is not graph.zero:
            rows = self._within_the_area(rows)
        writes = [write for row in reversed(rows) for write in row]
        if odd_rows is not graph.zero:
            carry = Carry(
                self._context, self._x, kernel.lanes, [w.value for w in writes], bool(carry.carried)
            )
        kept: dict[Node, Storage] = {}
        for node in carry.carried:
            bits = as_bits(graph, node)
            storage = kept[node] = graph.new_storage(f"{self._stage.func.name}.carried", bits.type)
            storage.size, storage.low, storage.high = kernel.lanes, bits.low, bits.high
        places = tuple(graph.load(storage, lane) for storage in kept.values())

        def from_first_tap(leaf: Node) -> Node:
            shifts = carry.families.of[leaf].shifts
            start = graph.sub(
                self._spans[self.area.across].first, shifts[leaf] - min(shifts.values())
            )
            return substitution(graph, {self._x: graph.max(self._x, start)})(leaf)

        def keeping(values: dict[Node, Node]) -> Block:
            return (
                (Store(places, tuple(as_bits(graph, values[node]) for node in kept)),)
                if kept
                else ()
            )

        primed = carry.rewritten(lambda _, value: as_bits(graph, value), from_first_tap)
        values = carry.rewritten(lambda node, _: graph.load(kept[node], lane), lambda leaf: leaf)
        writes = [write._replace(value=values.get(write.value, write.value)) for write in writes]
        groups = [writes] if self._may_read_what_it_writes() else [[write] for write in writes]
        return (
            list(kept.values()),
            keeping(primed),
            (*self._prefetches(), *map(self._store, groups), *keeping(values)),
        )

    def _prefetches(self) -> Block:
        stage, down = self._stage, self.area.down
        is_tile = self._spans[self.area.across].first.depends & self._outer_loops
        if down is None or is_tile or self.area.height < _SHORTEST_PREFETCHED:
            return ()
        return prefetches_for(self._graph, self._kernel, stage.func, self._x, stage.variables[down])

    def _store(self, writes: list[Write]) -> Store:
        func = self._stage.func
        targets = [
            self._graph.make(Op.ACCESS, w.value.type, w.site, (func, w.index)) for w in writes
        ]
        return Store(tuple(targets), tuple(write.value for write in writes), func.name)

    def _may_overlap(self) -> bool:
        """Moving a vector would also lose what is known of x / 2 and x % 2 in its lanes."""
        parts = postorder(self._stage.values(), lambda node: not node.depends & self._x.depends)
        is_periodic = any(
            n.op in (Op.DIV, Op.MOD) and n.args[1].constant and not n.depends & READS_MEMORY
            for n in parts
        )
        return not (is_periodic or self._kernel.carry.carried or self._may_read_what_it_writes())

    def _may_read_what_it_writes(self) -> bool:
        """An update does, and so does a stage whose output may be passed as an input too."""
        stage = self._stage
        own = [[variable] for variable in stage.writes[0].site]
        in_step = [
            source for source, footprint in stage.reads.items() if footprint.coordinates == own
        ]
        return stage.func in stage.reads or (
            bool(stage.func.buffers) and any(isinstance(s, Buffer) for s in in_step)
        )

    def _within_the_area(self, rows: list[list[Write]]) -> list[list[Write]]:
        """Each read goes no further than it does when the first row that needs it is the last."""
        graph, down = self._graph, self.area.down
        assert down
        y, last = self._stage.variables[down], self._spans[down].last
        limited: dict[Node, Node] = {}
        result = []
        for number, row in enumerate(rows):
            limit = substitution(
                graph, {y: graph.min(y, graph.sub(last, number))} if number else {}
            )
            values = [write.value for write in row]
            above = postorder(values, lambda n: is_placed_by(n, y) or not n.depends & READS_MEMORY)
            for node in [*values, *(arg for each in above for arg in each.args)]:
                if node not in limited and is_placed_by(node, y):
                    limited[node] = limit(node)
            result.append([write._replace(site=tuple(map(limit, write.site))) for write in row])
        rewrite = Rewriter(graph, mask=READS_MEMORY, known=limited)
        return [[write._replace(value=rewrite(write.value)) for write in row] for row in result]
