"""Relates the loops of a scheduled stage to the variables of its definition.

Every loop counts from zero. A split whose factor may not divide its extent gets a guard, so the
loops visit exactly the stage's region, whatever its size and whatever the order of the loops.
If its last tile is moved inwards, the guard fails only where the whole extent is less than a tile.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.statements import Block, ErrorCode
from halogen_build.lower.messages import at, check
from halogen_build.lower.plan import Span
from halogen_build.pipeline.schedule import OUTERMOST, Fuse, Rename, Split, StageSchedule
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError


@dataclass(eq=False)
class _Axis:
    """A count from zero: a loop, or something that loops are made from."""

    extent: Node
    origin: Node | None = None  # The coordinate at zero, while the axis is just a variable.
    split: tuple[_Axis, _Axis] | None = None  # (outer, inner)
    can_overshoot: bool = False
    overlaps: bool = False  # Its last tile ends at the extent, and repeats some of the one before.
    fused: tuple[_Axis, Node, bool] | None = None  # (into, extent of the inner, is the inner)
    depths: list[int] = field(default_factory=list)  # Of the loops that it depends on.


class Axes:
    def __init__(
        self,
        graph: Graph,
        schedule: StageSchedule,
        domain: Mapping[str, tuple[Node, Node]],
        index_of: Callable[[Term], Node],
    ) -> None:
        """`domain` has the first value and the extent of each variable."""
        self._graph = graph
        self.loops = schedule.loops[::-1]  # Outermost first, so the position is the depth.
        self.is_atomic = schedule.is_atomic
        self.prefetches = schedule.prefetches
        self.counters: list[Node] = []  # The builder appends each loop's, as it goes in.
        self.checks: Block = ()
        self._variables = {name: _Axis(extent, first) for name, (first, extent) in domain.items()}
        self._axes = [*self._variables.values(), _Axis(graph.index(1))]
        named = {**self._variables, OUTERMOST: self._axes[-1]}
        for step in schedule.transforms:
            if isinstance(step, Rename):
                named[step.new] = named.pop(step.old)
            elif isinstance(step, Fuse):
                named[step.fused] = self._fuse(named.pop(step.inner), named.pop(step.outer))
            else:
                parts = self._split(named.pop(step.old), step, index_of(step.factor))
                named[step.outer], named[step.inner] = parts
        self._leaves = [named[loop.name] for loop in self.loops]
        for depth, leaf in enumerate(self._leaves):
            leaf.depths = [depth]
        for axis in reversed(self._axes):
            if axis.split:
                axis.depths = axis.split[0].depths + axis.split[1].depths
            elif axis.fused:
                axis.depths = axis.fused[0].depths

    def _split(self, axis: _Axis, step: Split, factor: Node) -> tuple[_Axis, _Axis]:
        graph = self._graph
        complaint = f"the factor of {step.directive}({step.old}){at(step.location)} is "
        if factor.high <= 0:
            raise HalideError(f"The factor of {step.directive} must be positive.", step.location)
        code = ErrorCode.SPLIT_FACTOR_NOT_POSITIVE
        self.checks += check(graph, graph.lt(0, factor), code, complaint, factor, ", not positive.")
        factor = graph.max(factor, 1)
        axis.split = _Axis(graph.ceil_div(axis.extent, factor)), _Axis(factor)
        axis.can_overshoot = graph.mod(axis.extent, factor) is not graph.zero
        self._axes += axis.split
        return axis.split

    def _fuse(self, inner: _Axis, outer: _Axis) -> _Axis:
        fused = _Axis(self._graph.mul(inner.extent, outer.extent))
        inner.fused, outer.fused = (fused, inner.extent, True), (fused, inner.extent, False)
        self._axes.append(fused)
        return fused

    def overlap_last_tiles(self, may_overlap: Callable[[list[int], list[int]], bool]) -> bool:
        """`may_overlap` is given the depths of a split's outer loops and of its inner ones.
        Returns whether any split overlaps."""
        for axis in self._axes:
            if axis.split and axis.can_overshoot:
                axis.overlaps = may_overlap(axis.split[0].depths, axis.split[1].depths)
        return any(axis.overlaps for axis in self._axes)

    def extent(self, depth: int) -> Node:
        return self._leaves[depth].extent

    def origin(self, depth: int) -> Node | None:
        """The coordinate of a loop's first iteration, if it was neither split nor fused."""
        return self._leaves[depth].origin

    def first_reduction(self) -> int:
        """The depth of the outermost loop over an RVar, or the number of loops if there is none."""
        return next((d for d, loop in enumerate(self.loops) if loop.is_reduction), len(self.loops))

    def extent_of(self, variable: str) -> Node:
        return self._variables[variable].extent

    def variable_at(self, depth: int) -> str | None:
        """The one variable that a loop steps through, unless it is fused."""
        names = (name for name, axis in self._variables.items() if depth in axis.depths)
        return None if self.is_fused(depth) else next(names, None)

    def is_dense(self, depth: int) -> bool:
        """Whether the loops from this depth inwards visit every value in their spans."""
        return not any(
            min(axis.split[1].depths) < depth <= max(axis.split[0].depths)
            for axis in self._axes
            if axis.split
        )

    def is_fused(self, depth: int) -> bool:
        return any(axis.fused and depth in axis.depths for axis in self._axes)

    def guards(self, depth: int) -> list[Node]:
        """What must hold, just inside the loop at this depth, for any point to be left to visit."""
        return [
            self._graph.lt(
                self._span(axis.split[1] if axis.overlaps else axis, depth + 1).first, axis.extent
            )
            for axis in self._axes
            if axis.split and axis.can_overshoot and depth in axis.depths
            if min(axis.split[1].depths) <= depth
        ]

    def spans(self, depth: int, is_guarded: bool = True) -> dict[str, Span]:
        """The values of each variable inside this many loops. Outside the guards of those loops,
        an iteration with nothing to visit is given the nearest point."""
        graph, spans = self._graph, {}
        for name, axis in self._variables.items():
            first, last = self._span(axis, depth)
            if not is_guarded and axis.split and min(axis.depths) < depth:
                first, last = (graph.min(end, graph.sub(axis.extent, 1)) for end in (first, last))
            assert axis.origin
            spans[name] = Span(graph.add(axis.origin, first), graph.add(axis.origin, last))
        return spans

    def _span(self, axis: _Axis, depth: int) -> Span:
        graph = self._graph
        everything = Span(graph.zero, graph.sub(axis.extent, 1))
        if min(axis.depths) >= depth:
            return everything
        if axis.fused:
            fused, divisor, is_inner = axis.fused
            first, last = self._span(fused, depth)
            if not is_inner:
                return Span(graph.div(first, divisor), graph.div(last, divisor))
            return Span(*[graph.mod(first, divisor)] * 2) if first is last else everything
        if not axis.split:
            return Span(*[self.counters[axis.depths[0]]] * 2)
        outer, inner = (self._span(part, depth) for part in axis.split)
        factor = axis.split[1].extent
        if axis.overlaps:
            furthest = graph.max(graph.sub(axis.extent, factor), 0)
            if inner.first is not inner.last:
                inner = Span(inner.first, graph.min(inner.last, everything.last))
            starts = (graph.min(graph.mul(each, factor), furthest) for each in outer)
            return Span(*map(graph.add, starts, inner))
        first, last = (
            graph.add(graph.mul(o, factor), i) for o, i in zip(outer, inner, strict=True)
        )
        if axis.can_overshoot and first is not last:
            last = graph.min(last, everything.last)
        return Span(first, last)
