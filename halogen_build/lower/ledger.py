"""Sliding across the loops of several stages, by a record of what a Func's storage holds.

A Func computed inside its consumer may be stored outside the loops of that consumer's consumer.
What earlier iterations left there then depends on which of them ran, so it is noted at run time.
"""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.monotonic import direction
from halogen_build.algebra.rewrite import guarded
from halogen_build.ir.node import Node, depends_of
from halogen_build.ir.statements import Allocate, Block, Free, Let, Store
from halogen_build.ir.types import I64, INDEX
from halogen_build.lower.plan import Func, Span
from halogen_build.lower.regions import Need, Region
from halogen_build.lower.sliding import OpenLoop, Slide, is_separable, rising


def find_outer_slide(func: Func, region: Region, loops: Sequence[OpenLoop]) -> Slide | None:
    """The innermost loop of another stage that moves the region, if all up to it move one side."""
    moving: set[int] = set()
    for loop in reversed(loops):
        moved = {d for d, span in enumerate(region.box) if depends_of(span) & loop.symbol.bit}
        moving |= moved
        if len(moving) > 1:
            break
        if moved and loop.nest is not loops[-1].nest and is_separable(func, d := moved.pop()):
            falls = any(direction(end, loop.symbol) == -1 for end in region.box[d])
            return Slide(loop, d, -1 if falls else 1)
    return None


class Ledger:
    """Its first word names the production that wrote the rest, which is the region it left."""

    def __init__(self, graph: Graph, func: Func) -> None:
        self._graph = graph
        self._func = func
        self._memory = graph.new_storage(f"{func.name}.ledger", I64)
        self._memory.size = 1 + 4 * len(func.function.args)
        self._productions = 0

    def _write(self, values: Sequence[Node]) -> Store:
        graph = self._graph
        places = tuple(graph.load(self._memory, position) for position in range(len(values)))
        return Store(places, tuple(graph.cast(I64, value) for value in values), self._memory.name)

    def statements(self) -> tuple[Block, Block]:
        """Those that open it, and those that close it."""
        graph, size = self._graph, self._memory.size or 0
        blank = self._write([graph.zero] * size)
        return (Allocate(self._memory, graph.index(size), True), blank), (Free(self._memory),)

    def forget(self) -> Block:
        return (self._write([self._graph.zero]),)

    def missing_part(self, need: Need, slide: Slide) -> tuple[Block, Region]:
        """What is left to compute, after statements that record that it is about to be."""
        graph, (box, live, used), (_, d, way) = self._graph, need.computed, slide
        assert d is not None
        self._productions += 1
        others = [span for each in (box, need.touched) for span in (*each[:d], *each[d + 1 :])]
        fixed = [graph.index(self._productions), *dict.fromkeys(e for s in others for e in s)]
        *recorded, oldest, newest = (
            graph.cast(INDEX, graph.load(self._memory, i)) for i in range(len(fixed) + 2)
        )
        first, last = rising(graph, box[d], way)
        continues = graph.all((*map(graph.eq, recorded, fixed), graph.le(oldest, first)))
        resumed = graph.new_symbol(f"{self._func.name}.resumes_at")
        resume = Let(resumed, graph.select(continues, graph.add(newest, 1), first))
        start = graph.max(graph.symbol(resumed), first)
        record = self._write([*fixed, first, graph.max(last, graph.sub(start, 1))])
        missing = (*box[:d], rising(graph, Span(start, last), way), *box[d + 1 :])
        region = Region(missing, graph.all((live, graph.le(start, last))), used)
        return (resume, *guarded(graph, graph.all((live, used)), (record,))), region
