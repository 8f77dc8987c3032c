"""The statements of one iteration of a sweep, still in terms of the stage's variables.

In the last group of rows, those past the end read and write the last row instead. They are written
first, so its true values replace theirs.
"""

from __future__ import annotations

from collections.abc import Mapping

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.rewrite import Rewriter, substitution
from halogen_build.ir.node import READS_MEMORY, Node, Storage
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Store
from halogen_build.ir.walk import postorder
from halogen_build.lower.plan import Buffer, Stage, Write
from halogen_build.lower.stencil.carry import Carry, as_bits
from halogen_build.lower.stencil.families import is_placed_by


class Iteration:
    def __init__(
        self, graph: Graph, stage: Stage, writes: list[Write], carry: Carry, lane: Node
    ) -> None:
        self._graph = graph
        self._stage = stage
        self._writes = writes
        self._carry = carry
        self._lane = lane
        self.kept: dict[Node, Storage] = {}  # Where each carried value waits for the next vector.
        for node in carry.carried:
            bits = as_bits(graph, node)
            storage = self.kept[node] = graph.new_storage(f"{stage.func.name}.carried", bits.type)
            storage.size, storage.low, storage.high = lane.high + 1, bits.low, bits.high

    def priming(self, x: Node, first: Node) -> Block:
        """For the vector before the one that starts at `first`. It reads nothing before any tap."""
        graph, families = self._graph, self._carry.families

        def from_first_tap(leaf: Node) -> Node:
            shifts = families.of[leaf].shifts
            start = graph.sub(first, shifts[leaf] - min(shifts.values()))
            return substitution(graph, {x: graph.max(x, start)})(leaf)

        return self._keeping(
            self._carry.rewritten(lambda _, new: as_bits(graph, new), from_first_tap)
        )

    def body(self) -> Block:
        values = self._carry.rewritten(lambda node, _: self._place(node), lambda leaf: leaf)
        writes = [each._replace(value=values.get(each.value, each.value)) for each in self._writes]
        groups = [writes] if may_read_what_it_writes(self._stage) else [[each] for each in writes]
        return (*map(self._store, groups), *self._keeping(values))

    def _place(self, carried: Node) -> Node:
        return self._graph.load(self.kept[carried], self._lane)

    def _keeping(self, values: Mapping[Node, Node]) -> Block:
        bits = tuple(as_bits(self._graph, values[node]) for node in self.kept)
        return (Store(tuple(map(self._place, self.kept)), bits),) if bits else ()

    def _store(self, writes: list[Write]) -> Store:
        graph, func = self._graph, self._stage.func
        targets = [graph.make(Op.ACCESS, w.value.type, w.site, (func, w.index)) for w in writes]
        values = tuple(write.value for write in writes)
        return Store(tuple(targets), values, func.name, stage=self._stage)


def may_read_what_it_writes(stage: Stage) -> bool:
    """An update does, and so does a stage whose output may be passed as an input too."""
    own = [[variable] for variable in stage.writes[0].site]
    in_step = [source for source, footprint in stage.reads.items() if footprint.coordinates == own]
    may_be_in_place = stage.func.buffers and any(isinstance(each, Buffer) for each in in_step)
    return stage.func in stage.reads or bool(may_be_in_place)


def up_to_row(graph: Graph, rows: list[list[Write]], y: Node, last: Node) -> list[list[Write]]:
    """Each read goes no further than it does when the first row that needs it is the last."""
    limited: dict[Node, Node] = {}
    result = []
    for number, row in enumerate(rows):
        limit = substitution(graph, {y: graph.min(y, graph.sub(last, number))} if number else {})
        values = [write.value for write in row]
        above = postorder(values, lambda n: is_placed_by(n, y) or not n.depends & READS_MEMORY)
        for node in [*values, *(arg for each in above for arg in each.args)]:
            if node not in limited and is_placed_by(node, y):
                limited[node] = limit(node)
        result.append([write._replace(site=tuple(map(limit, write.site))) for write in row])
    rewrite = Rewriter(graph, mask=READS_MEMORY, known=limited)
    return [[write._replace(value=rewrite(write.value)) for write in row] for row in result]
