"""Builds the loops that sweep a kernel over an area, in place of the ones that were scheduled.

For each group of rows it primes what is carried, as if for the vector before the first. Then for
each vector it computes the rows, and keeps what is carried.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import NamedTuple

from halogen_build.algebra.rewrite import guarded
from halogen_build.ir.node import Node, Symbol
from halogen_build.ir.statements import Allocate, Block, For, Free, LoopStyle, Partition
from halogen_build.lower.axes import Axes
from halogen_build.lower.layout import Layout, extent_of
from halogen_build.lower.loops import finish_loop, new_counter
from halogen_build.lower.plan import Source, Span, Stage
from halogen_build.lower.points import flattening
from halogen_build.lower.scope import Scope
from halogen_build.lower.stencil.area import Area, find_area, is_transposing
from halogen_build.lower.stencil.carry import Carry
from halogen_build.lower.stencil.iteration import Iteration, may_read_what_it_writes, up_to_row
from halogen_build.lower.stencil.kernel import Kernel, best_kernel
from halogen_build.lower.stencil.lookahead import prefetches_for
from halogen_build.lower.vector.tails import is_periodic

_SHORTEST_PREFETCHED = 8
_NARROWEST_STRIP = 1024  # In bytes. Narrower tiles prefetch the next tile instead.


class Sweep(NamedTuple):
    stage: Stage
    area: Area
    kernel: Kernel


def plan_sweep(scope: Scope, stage: Stage, axes: Axes) -> Sweep | None:
    context = scope.plan.context
    fixed, steps = scope.fixed_loops(stage, axes), scope.steps.get(stage.func, {})
    area = None if stage.private_funcs else find_area(context, stage, axes, fixed, steps)
    if area is None or (area.down and is_transposing(stage, area.across, area.down)):
        return None
    kernel = best_kernel(context, stage, stage.values(), area)
    return Sweep(stage, area, kernel) if area.width >= kernel.lanes else None


class SweepLoops:
    def __init__(
        self,
        scope: Scope,
        sweep: Sweep,
        spans: Mapping[str, Span],
        layout_of: Callable[[Source], Layout | None],
    ) -> None:
        self._context = scope.plan.context
        self._graph = scope.plan.context.graph
        self._stage, self._area, self._kernel = sweep
        self._spans = spans
        self._layout_of = layout_of
        self._x = sweep.stage.variables[sweep.area.across]
        self._left = spans[sweep.area.across].first
        self._point = {sweep.stage.variables[name]: span.first for name, span in spans.items()}
        self._is_tile = any(self._left.depends & loop.symbol.bit for loop in scope.loops)
        lanes = self._graph.index(sweep.kernel.lanes)
        self._lane_counter = self._counter(f"{sweep.area.across}.lanes", lanes)
        self._lane = self._graph.symbol(self._lane_counter)

    def _counter(self, name: str, extent: Node) -> Symbol:
        return new_counter(self._context, f"{self._stage.func.name}.{name}", extent)

    def statements(self) -> Block:
        graph, down, rows = self._graph, self._area.down, self._kernel.rows
        if down is None:
            return self._row(self._iteration(self._kernel), ())
        y, height = self._stage.variables[down], extent_of(graph, self._spans[down])
        groups = graph.ceil_div(height, len(rows))
        group = self._counter(down, groups)
        self._point[y] = graph.add(self._point[y], graph.mul(graph.symbol(group), len(rows)))
        kernel = self._kernel
        if graph.mod(height, len(rows)) is not graph.zero:
            rows = up_to_row(graph, rows, y, self._spans[down].last)
            roots = [write.value for row in reversed(rows) for write in row]
            carry = Carry(self._context, self._x, kernel.lanes, roots, bool(kernel.carry.carried))
            kernel = kernel._replace(rows=rows, carry=carry)
        is_wide = self._area.width * self._stage.func.types[0].bytes >= _NARROWEST_STRIP
        is_strip = (is_wide or not self._is_tile) and self._area.height >= _SHORTEST_PREFETCHED
        prefetches = (
            prefetches_for(graph, self._kernel, self._stage.func, self._x, y) if is_strip else ()
        )
        body = self._row(self._iteration(kernel), prefetches)
        return finish_loop(self._context, For(group, groups, body))

    def _iteration(self, kernel: Kernel) -> Iteration:
        writes = [write for row in reversed(kernel.rows) for write in row]
        return Iteration(self._graph, self._stage, writes, kernel.carry, self._lane)

    def _row(self, iteration: Iteration, prefetches: Block) -> Block:
        graph, loops = self._graph, []
        for name, size in self._kernel.looped.items():
            loops.append(For(self._counter(name, graph.index(size)), graph.index(size), ()))
            channel = graph.add(self._spans[name].first, graph.symbol(loops[-1].symbol))
            self._point[self._stage.variables[name]] = channel
        body = self._row_of_a_plane(iteration, prefetches)
        for loop in loops:
            body = finish_loop(self._context, replace(loop, body=body))
        return body

    def _row_of_a_plane(self, iteration: Iteration, prefetches: Block) -> Block:
        graph, lanes = self._graph, self._kernel.lanes
        width = extent_of(graph, self._spans[self._area.across])
        vectors = graph.ceil_div(width, lanes)
        vector = self._counter(self._area.across, vectors)
        start = graph.mul(graph.symbol(vector), lanes)
        fits = graph.lt(graph.add(start, self._lane), width)
        if graph.mod(width, lanes) is not graph.zero and self._may_overlap():
            # The last vector overlaps the one before, unless the row is shorter than a vector.
            start = graph.min(start, graph.max(graph.sub(width, lanes), 0))
            fits = graph.lt(self._lane, width)
            if record := self._context.record:
                record.overlapping.add(self._stage)
        priming = self._placed(iteration.priming(self._x, self._left), graph.index(-lanes))
        body = guarded(
            graph, fits, self._placed(prefetches + iteration.body(), start), is_guard=True
        )
        return (
            *(
                Allocate(each, graph.index(lanes), on_stack=True)
                for each in iteration.kept.values()
            ),
            *self._vectorized(priming, Partition.Never),
            *finish_loop(self._context, For(vector, vectors, self._vectorized(body))),
            *map(Free, iteration.kept.values()),
        )

    def _placed(self, block: Block, start: Node) -> Block:
        graph = self._graph
        x = graph.add(self._left, graph.add(start, self._lane))
        return flattening(graph, self._point | {self._x: x}, self._layout_of).block(block)

    def _vectorized(self, body: Block, partition: Partition = Partition.Auto) -> Block:
        lanes = self._graph.index(self._kernel.lanes)
        return (
            (For(self._lane_counter, lanes, body, LoopStyle.VECTORIZED, partition),) if body else ()
        )

    def _may_overlap(self) -> bool:
        return not (
            is_periodic(self._stage, self._x.depends)
            or self._kernel.carry.carried
            or may_read_what_it_writes(self._stage)
        )
