"""Each Func's footprint in one call, and how many times over it is computed.

A stored Func's points are counted in the loops as they were scheduled, so the figure is free of
the padding that vectors add. One that is pasted into a stage is evaluated at some places for each
of that stage's points. Rows that are jammed share those places, which is counted. Carrying and
hoisting save more, so that figure is an upper bound.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from typing import TYPE_CHECKING

from halogen_build.algebra.intervals import Interval
from halogen_build.algebra.rewrite import substitution
from halogen_build.explain.lowered import (
    Bounds,
    Lowered,
    StageKey,
    grouped,
    key_of,
    stores_in,
    volume_of,
)
from halogen_build.lower.plan import Box, Buffer, Span, Stage
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter

if TYPE_CHECKING:
    from halogen_build.lower.record import Site


class Recomputation:
    def __init__(self, scheduled: Lowered, compiled: Lowered) -> None:
        self._scheduled = scheduled
        self._compiled = compiled
        self._points: dict[StageKey, float | None] = defaultdict(int)
        for store, stage in dict.fromkeys(stores_in(scheduled.record.nest)):
            self._add(key_of(stage), scheduled.tally.runs[store])
        self._touched: dict[Function | Parameter, list[Box | None]] = defaultdict(list)
        self._defined: dict[Function, list[Box | None]] = defaultdict(list)
        self._find_regions()
        self._count_pasted()

    def footprint(self, source: Function | Parameter, dimensions: int) -> Bounds | None:
        boxes = self._touched[source]
        return self._around(boxes) if boxes else [(0, -1)] * max(dimensions, 1)

    def factor(self, function: Function) -> float | None:
        points, needed = self._points[function, 0], self._around(self._defined[function])
        if not points or needed is None or not volume_of(needed):
            return None
        return points / volume_of(needed)

    def _around(self, boxes: list[Box | None]) -> Bounds | None:
        known = [box for box in boxes if box is not None]
        return self._scheduled.bounds(known) if len(known) == len(boxes) else None

    def _add(self, key: StageKey, points: float | None) -> None:
        before = self._points[key]
        self._points[key] = None if before is None or points is None else before + points

    def _find_regions(self) -> None:
        record, number = self._scheduled.record, self._scheduled.sizes.values.number
        for func, need in record.regions.needs.items():
            if number(need.computed.live) == 0 or number(need.computed.used) == 0:
                continue
            self._touched[func.function].append(need.touched)
            self._defined[func.function] += need.stage_boxes[:1]
            for stage, box in zip(func.stages, need.stage_boxes, strict=False):
                for function, inlined in self._inlined_boxes(stage, box):
                    self._touched[function].append(inlined)
                    self._defined[function].append(inlined)
        buffers: list[Buffer] = list(record.plan.arguments.buffers.values())
        for buffer in buffers:
            if (region := record.regions.demanded(buffer)) and number(region.live) != 0:
                self._touched[buffer.parameter].append(region.box)

    def _inlined_boxes(self, stage: Stage, box: Box) -> Iterator[tuple[Function, Box | None]]:
        record = self._scheduled.record
        context, spans = record.plan.context, {name: box[d] for d, name in stage.pure.items()}
        for name, first, extent in stage.reductions:
            spans[name] = Span(first, context.graph.add(first, context.graph.sub(extent, 1)))
        intervals = context.intervals({stage.variables[n]: Interval(*s) for n, s in spans.items()})
        for function, sites in grouped(record.inlined[stage]).items():
            # The extremes of each dimension can be had without pairing its coordinates up.
            taps = [list(dict.fromkeys(each)) for each in zip(*sites, strict=True)]
            for i in range(max(map(len, taps), default=1)):
                ends = [intervals.of(each[min(i, len(each) - 1)])[:2] for each in taps]
                found = tuple(Span(low, high) for low, high in ends if low and high)
                yield function, found if len(found) == len(ends) else None

    def _count_pasted(self) -> None:
        record = self._compiled.record
        pasted: dict[Function, dict[StageKey, float]] = defaultdict(dict)
        for stage, inlined in record.inlined.items():
            for function, sites in grouped(inlined).items():
                pasted[function][key_of(stage)] = self._for_each_point(stage, sites)
        for func, stage in record.fused.items():
            sites = record.tried_to_fuse[func, stage]
            pasted[func.function][key_of(stage)] = self._for_each_point(stage, sites)
        stored = {func.function for func in record.plan.funcs}
        for function in reversed(record.plan.calls.order):
            if function in stored:
                continue
            as_scheduled, self._points[function, 0] = self._points[function, 0], 0
            for key, places in pasted[function].items():
                points = self._points[key]
                self._add((function, 0), points and points * places)
            for index in range(1, len(function.definitions)):
                now, update = self._points[function, 0], self._points[function, index]
                self._points[function, index] = (
                    now and update and as_scheduled and (update * now / as_scheduled)
                )

    def _for_each_point(self, stage: Stage, sites: list[Site]) -> float:
        """How many of the places are left for each point, once an iteration shares them."""
        record = self._compiled.record
        if stage not in record.sweeps:
            return len(sites)
        graph, (_, area, kernel) = record.plan.context.graph, record.sweeps[stage]
        together = {**area.channels, **({area.down: len(kernel.rows)} if area.down else {})}
        variables = [stage.variables[name] for name in together]
        steps = list(product(*map(range, together.values())))
        distinct: set[Site] = set()
        for step in steps:
            moves = zip(variables, step, strict=True)
            moved = substitution(graph, {each: graph.add(each, k) for each, k in moves})
            distinct.update(tuple(map(moved, site)) for site in sites)
        return len(distinct) / len(steps)
