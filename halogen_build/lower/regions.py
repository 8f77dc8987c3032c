"""Bounds inference: what each Func must compute, given what its consumers compute.

It runs once at the root, and again for one iteration of each loop that something is placed at.
Every rule gives a smaller answer to a smaller question, so a region found inside a loop lies within
the one found outside it, which is what was allocated and checked.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial, reduce
from typing import NamedTuple

from halogen_build.algebra.intervals import Interval, Intervals
from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Statement
from halogen_build.lower.extern import query_extern
from halogen_build.lower.plan import Box, Footprint, Func, Source, Span, Stage
from halogen_build.lower.planning import Plan
from halogen_build.support.errors import HalideError


class Region(NamedTuple):
    box: Box  # Never empty while the region is live, and meaningless otherwise.
    live: Node  # Whether any of it is read.
    used: Node  # Whether any value read is used. If not, it needs memory but no computing.


class Subscripts(NamedTuple):
    """Where a stage touches a source, and the bounds that its region was found from."""

    stage: Stage
    source: Source
    coordinates: list[list[Node]]
    intervals: Intervals
    live: Node


@dataclass
class Need:
    asked: Region  # By its consumers.
    computed: Region  # After bound, align_bounds and sliding.
    stage_boxes: list[Box] = field(default_factory=list)  # Updates may need more of earlier stages.
    touched: Box = ()  # All that is written or read.
    extern_inputs: dict[Source, Box] = field(default_factory=dict)


class Regions:
    def __init__(self, plan: Plan, reads_elements: bool = True) -> None:
        self._plan = plan
        self._reads_elements = reads_elements
        self._context = plan.context
        self._graph = plan.context.graph
        self._demands: dict[Source, list[Region]] = {}
        self.needs: dict[Func, Need] = {}
        # Bounds queries of extern Funcs, which bind symbols that the regions use.
        self.queries: list[Statement] = []
        self.subscripts: list[Subscripts] = []

    def demand(self, source: Source, region: Region) -> None:
        """Even a region that is never live counts, since its reader still needs a layout."""
        self._demands.setdefault(source, []).append(region)

    def demanded(self, source: Source) -> Region | None:
        demands = self._demands.get(source)
        return self._union(demands) if demands else None

    def run_stage(self, stage: Stage, spans: Mapping[str, Span], live: Node, used: Node) -> None:
        """Demands what a stage reads while its variables range over the spans."""
        graph, intervals_for = self._graph, cache(partial(self._intervals, stage, spans))
        for source, footprint in stage.reads.items():
            if source is not stage.func:
                intervals, is_reached = intervals_for(footprint.is_tested)
                is_read = graph.all((live, is_reached))
                box = self._box(
                    Subscripts(stage, source, footprint.coordinates, intervals, is_read)
                )
                is_used = graph.all((used, self._may_be_used(footprint, stage, spans)))
                self.demand(source, Region(box, is_read, is_used))

    def solve(
        self, funcs: Sequence[Func], adjust: Callable[[Func, Region], Region] | None = None
    ) -> None:
        """Finds the needs of the Funcs, which are given with producers first."""
        for func in reversed(funcs):
            if asked := self.demanded(func):
                computed = asked._replace(box=self._apply_bounds(func, asked.box))
                need = self.needs[func] = Need(
                    asked, adjust(func, computed) if adjust else computed
                )
                run = self._run_extern if func.function.extern else self._run_stages
                run(func, need)

    def _apply_bounds(self, func: Func, box: Box) -> Box:
        graph, index = self._graph, self._plan.invariants.index
        spans = []
        for (first, last), dim in zip(box, func.function.schedule.dims, strict=True):
            if dim.modulus and dim.remainder:
                modulus, remainder = graph.max(index(dim.modulus), 1), index(dim.remainder)
                first, last = (
                    graph.div(graph.sub(end, remainder), modulus) for end in (first, last)
                )
                first = graph.add(graph.mul(first, modulus), remainder)
                last = graph.add(graph.mul(graph.add(last, 1), modulus), graph.sub(remainder, 1))
            if dim.min and dim.extent:
                first = index(dim.min)
                last = graph.add(first, graph.sub(index(dim.extent), 1))
            spans.append(Span(first, last))
        return tuple(spans)

    def _run_extern(self, func: Func, need: Need) -> None:
        box, live, used = need.computed
        statements, need.touched, need.extern_inputs = query_extern(self._plan, func, box, live)
        self.queries += statements
        for source, asked in need.extern_inputs.items():
            self.demand(source, Region(asked, live, used))

    def _run_stages(self, func: Func, need: Need) -> None:
        graph = self._graph
        box, live, used = need.computed
        touched = [Region(box, graph.true, used)]
        for stage in reversed(func.stages):
            need.stage_boxes.insert(0, box)
            spans = {name: box[d] for d, name in stage.pure.items()}
            for name, first, extent in stage.reductions:
                spans[name] = Span(first, graph.add(first, graph.sub(extent, 1)))
            runs = graph.all(graph.lt(0, each.extent) for each in stage.reductions)
            self.run_stage(stage, spans, graph.all((live, runs)), used)
            if stage.index and stage.writes:
                own = partial(self._own_region, stage, box, spans, runs, live)
                touched.append(own(stage.written, False))
                if footprint := stage.reads.get(func):
                    read = own(footprint.coordinates, footprint.is_tested)
                    box = self._union([Region(box, graph.true, used), read]).box
        need.touched = self._union([Region(box, graph.true, used), *touched]).box

    def _own_region(
        self,
        stage: Stage,
        box: Box,
        spans: Mapping[str, Span],
        runs: Node,
        live: Node,
        sites: list[list[Node]],
        is_tested: bool,
    ) -> Region:
        intervals, is_reached = self._intervals(stage, spans, is_tested)
        runs = self._graph.all((runs, is_reached))
        is_touched = self._graph.all((live, runs))
        found = self._box(Subscripts(stage, stage.func, sites, intervals, is_touched))
        box = tuple(box[d] if d in stage.pure else span for d, span in enumerate(found))
        return Region(box, runs, self._graph.true)

    def _intervals(
        self, stage: Stage, spans: Mapping[str, Span], is_tested: bool
    ) -> tuple[Intervals, Node]:
        """Bounds at the points that pass the where clauses, and whether there may be any."""
        graph = self._graph
        ranges = {stage.variables[name]: Interval(*span) for name, span in spans.items()}
        plain, narrowed = self._context.intervals(ranges), self._context.intervals(ranges)
        known = self._plan.fixed_reads.in_subscripts(stage) if self._reads_elements else {}
        for node, point in known.items():
            plain.narrow(node, point)
            narrowed.narrow(node, point)
        is_reached = graph.true
        for index, bound, is_upper, is_on_data in stage.limits:
            if is_on_data and is_tested:
                continue
            (low, high, _), (least, most, _) = narrowed.of(index), plain.of(bound)
            if is_upper and most:
                high = graph.min(high, most) if high else most
            elif not is_upper and least:
                low = graph.max(low, least) if low else least
            narrowed.narrow(index, Interval(low, high))
            if low and high and not self._context.prover.is_at_most(low, high):
                is_reached = graph.all((is_reached, graph.le(low, high)))
        return narrowed, is_reached

    def _box(self, subscripts: Subscripts) -> Box:
        self.subscripts.append(subscripts)
        stage, source, coordinates, intervals, _ = subscripts
        spans = []
        for dimension, taps in enumerate(coordinates):
            found = []
            for low, high, _ in map(intervals.of, taps):
                if low is None or high is None:
                    raise HalideError(
                        f"{stage.name} may touch {source.name} anywhere in dimension {dimension}, "
                        "because that coordinate has no bounds.",
                        stage.location,
                        "Limit it with hl.clamp, or read through a boundary condition.",
                    )
                found.append(Span(low, high))
            spans.append(self._hull(found))
        return tuple(spans)

    def _may_be_used(self, footprint: Footprint, stage: Stage, spans: Mapping[str, Span]) -> Node:
        graph = self._graph
        if () in footprint.conditions:
            return graph.true
        points = {stage.variables[n]: s.first for n, s in spans.items() if s.first is s.last}
        varying = depends_of(each for each in stage.variables.values() if each not in points)
        at_points = substitution(graph, points)
        return graph.any(
            graph.all(at_points(each) for each in group if not each.depends & varying)
            for group in footprint.conditions
        )

    def _hull(self, spans: Iterable[Span]) -> Span:
        firsts, lasts = zip(*spans, strict=True)
        extreme = self._context.prover.extreme
        first = reduce(partial(extreme, Op.MIN), dict.fromkeys(firsts))
        return Span(first, reduce(partial(extreme, Op.MAX), dict.fromkeys(lasts)))

    def _union(self, regions: list[Region]) -> Region:
        return reduce(self._merge, regions)

    def _merge(self, a: Region, b: Region) -> Region:
        graph = self._graph

        def end(both: Node, of_a: Node, of_b: Node) -> Node:
            if a.live is b.live:
                return both
            with_a = graph.select(b.live, both, of_a)
            return graph.select(a.live, with_a, of_b)

        box = tuple(
            Span(*map(end, self._hull(pair), *pair)) for pair in zip(a.box, b.box, strict=True)
        )
        return Region(box, graph.any((a.live, b.live)), graph.any((a.used, b.used)))
