"""Keeps in registers the producers that a tile would store, where that is estimated to be quicker.

Only Funcs that are computed inside a consumer's loops are fused, so what is stored at the root
stays stored. Their expressions are pasted in as they stand, so every float rounds as it did.
"""

from __future__ import annotations

import math
from collections.abc import Iterator
from itertools import takewhile
from typing import NamedTuple

from halogen_build.algebra.linear import terms_of
from halogen_build.analysis.calls import branches_of
from halogen_build.ir.node import READS_MEMORY, Node, depends_of, reads_in
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import LoopStyle
from halogen_build.lower.footprints import find_footprints
from halogen_build.lower.placement import is_among, may_be_fused
from halogen_build.lower.plan import Func, Place, Stage
from halogen_build.lower.scope import Scope
from halogen_build.lower.stencil.area import Area, find_area
from halogen_build.lower.stencil.closed_form import closed_form, inlined
from halogen_build.lower.stencil.costs import ROUND_TRIP
from halogen_build.lower.stencil.kernel import MOST_OPERATIONS, best_kernel, kernel_of
from halogen_build.lower.vector.narrowing import narrowed

_MOST_VALUES = 3000
_MOST_IN_ONE_GO = 6
_FEWEST_BLOCKED_STEPS = 16


class _Choice(NamedTuple):
    gain: float
    funcs: list[Func]
    values: list[Node]


def fuse_producers(scope: Scope) -> None:
    """Edits the plan. The scope is what was left by building the nest just as it was scheduled."""
    plan = scope.plan
    fusion = _Fusion(scope)
    for func in plan.funcs[::-1]:
        for stage in func.stages if func not in fusion.fused and len(func.group) == 1 else ():
            fusion.into(stage)
    plan.funcs = [func for func in plan.funcs if func not in fusion.fused]
    plan.shared = {name: func for name, func in plan.shared.items() if func not in fusion.fused}


def _fills_a_block(stage: Stage) -> bool:
    """A long sum into an unrolled block already shares more loads than a kernel would."""
    loops = stage.schedule.loops
    inner = takewhile(lambda loop: not loop.is_reduction, loops)
    steps = math.prod(each.extent.high for each in stage.reductions)
    return steps >= _FEWEST_BLOCKED_STEPS and any(loop.is_register_block for loop in inner)


class _Fusion:
    def __init__(self, scope: Scope) -> None:
        self._scope = scope
        self._plan = plan = scope.plan
        self._context = plan.context
        self._graph = plan.context.graph
        self._order = {func: position for position, func in enumerate(plan.funcs)}
        self._readers: dict[Func, set[Stage]] = {func: set() for func in plan.funcs}
        stages = [stage for func in plan.funcs for stage in func.stages]
        for stage in stages:
            self._note_reads(stage)
        branches = [branch for stage in stages for branch in branches_of(stage.schedule)]
        self._prefetched = {each.source for branch in branches for each in branch.prefetches}
        self.fused: set[Func] = set()

    def _note_reads(self, stage: Stage) -> None:
        for source in stage.reads:
            if isinstance(source, Func) and source is not stage.func:
                self._readers[source].add(stage)

    def into(self, stage: Stage) -> None:
        if stage not in self._scope.axes or not any(
            self._is_candidate(s, stage, []) for s in stage.reads
        ):
            return
        best = max(self._choices(stage), key=lambda choice: choice.gain, default=None)
        if best is None or best.gain <= 0:
            return
        self.fused.update(best.funcs)
        if record := self._context.record:
            record.fused |= dict.fromkeys(best.funcs, stage)
        stage.set_values(best.values)
        private = [
            f
            for each in (stage, *(s for f in best.funcs for s in f.stages))
            for f in each.private_funcs
        ]
        stage.private_funcs = [func for func in private if func not in self.fused]
        find_footprints(self._context, stage)
        self._note_reads(stage)

    def _is_candidate(self, func: object, stage: Stage, taken: list[Func]) -> bool:
        if not isinstance(func, Func) or func is stage.func or not may_be_fused(func):
            return False
        if any(map(_fills_a_block, func.stages)):
            return False
        readers = [each for each in self._readers[func] if each.func not in self.fused]
        if func.function in self._prefetched or any(
            () not in r.reads[func].conditions for r in readers
        ):
            return False
        owners = [stage.func.function, *(each.function for each in taken)]
        is_near = (
            func.is_private
            or func.compute == stage.func.compute
            or (func.compute and func.compute.function in owners)
        )
        return bool(is_near) and all(each is stage or each.func in taken for each in readers)

    def _choices(self, stage: Stage) -> Iterator[_Choice]:
        """Longer and longer runs of producers, consumers first."""
        context, graph = self._context, self._graph
        values = stage.values()
        most_room = self._area(stage, self._plan.funcs)
        if most_room is None:
            return
        taken: list[Func] = []
        refused: set[object] = set()
        apart, failures = self._cost_alone(stage, narrowed(graph, values), most_room), 0
        best_gain, placed = 0.0, self._scope.placement.placed_in([stage])
        # A loss can turn into a gain when the last Func leaves a loop, and rows can be jammed.
        is_near_the_end = sum(func not in self.fused for func in placed) <= _MOST_IN_ONE_GO
        while failures < (_MOST_IN_ONE_GO if placed and is_near_the_end else 1):
            nodes = reads_in(values)
            reads = [node for node in nodes if node.op is Op.ACCESS]
            sources = {read.payload[0] for read in reads} - refused
            ready = [source for source in sources if self._is_candidate(source, stage, taken)]
            if not ready or len(nodes) > _MOST_VALUES:
                return
            func = max(ready, key=self._order.__getitem__)
            form = closed_form(graph, func)
            points = self._points_for_each(
                func, stage, most_room, [r for r in reads if r.payload[0] is func]
            )
            if form is None or points is None:
                refused.add(func)
                continue
            taken.append(func)
            if record := context.record:
                record.tried_to_fuse[func, stage] = [r.args for r in reads if r.payload[0] is func]
            values = inlined(graph, func, form, values)
            apart += points * self._cost_of_producer(func, narrowed(graph, form))
            area = self._area(stage, taken) if self._leaves_no_orphan(taken) else None
            if area:
                kernel = best_kernel(context, stage, narrowed(graph, values), area)
                has_failed = apart - kernel.cost <= best_gain
                # Half the limit leaves no room to make up for a loss with more rows.
                if kernel.carry.size() > MOST_OPERATIONS / (2 if has_failed else 1):
                    return
                failures += has_failed
                best_gain = max(best_gain, apart - kernel.cost)
                yield _Choice(apart - kernel.cost, list(taken), values)

    def _leaves_no_orphan(self, taken: list[Func]) -> bool:
        inside = self._scope.placement.placed_in(stage for func in taken for stage in func.stages)
        inside += [f for func in taken for stage in func.stages for f in stage.private_funcs]
        together = [each for func in taken for each in func.group]
        return all(func in taken or func in self.fused for func in (*inside, *together))

    def _area(self, stage: Stage, taken: list[Func]) -> Area | None:
        gone = {*taken, *self.fused}
        if not gone.issuperset(stage.private_funcs):
            return None
        axes = self._scope.axes[stage]
        fixed = self._scope.fixed_loops(stage, axes, without=gone)
        return find_area(self._context, stage, axes, fixed, self._scope.steps.get(stage.func, {}))

    def _cost_alone(self, stage: Stage, values: list[Node], most_room: Area) -> float:
        if (area := self._area(stage, [])) and area.channels == most_room.channels:
            return best_kernel(self._context, stage, values, area).cost
        return kernel_of(self._context, stage, values, most_room._replace(width=1), 1).cost

    def _cost_of_producer(self, func: Func, form: list[Node]) -> float:
        """For each of its points."""
        stage, context = func.stages[0], self._context
        if not stage.pure:
            return 0
        across = stage.pure[func.function.schedule.storage_order[0]]
        area = self._area(stage, []) if stage in self._scope.axes else None
        area = area._replace(channels={}) if area else Area(0, across, 1, None, 1, {})
        round_trip = (
            ROUND_TRIP * sum(type.bytes for type in func.types) / context.target.vector_bytes
        )
        return best_kernel(context, stage, form, area).cost + round_trip

    def _points_for_each(
        self, func: Func, stage: Stage, area: Area, reads: list[Node]
    ) -> float | None:
        """How many of the producer's points each point of the area brings into use. None if the
        stage comes back to them in some way that a kernel cannot share."""
        variables = stage.variables
        moving = [variables[name] for name in self._moving_inside(func.compute, stage, area)]
        channels = {variables[name]: size for name, size in area.channels.items()}
        planes, scale = set(), 1
        for read in reads:
            if not self._runs_along(func, read, variables[area.across]):
                return None
            steps: dict[Node, int] = {}
            plane = []
            for coordinate in read.args:
                terms = {
                    a: c
                    for a, c in terms_of(coordinate)[0].items()
                    if a.depends & (depends_of(moving) | READS_MEMORY)
                }
                if len(terms) > 1 or not set(terms) <= set(moving):
                    return None
                steps |= terms
                plane.append(None if terms else coordinate)
            if any(each not in steps for each in moving if each not in channels):
                return None
            planes.add(tuple(plane))
            scale = max(scale, math.prod(abs(c) * channels.get(a, 1) for a, c in steps.items()))
        return len(planes) * scale

    def _runs_along(self, func: Func, read: Node, x: Node) -> bool:
        """A producer whose vectors or rows run another way is there to transpose."""
        d = next(
            (d for d, coordinate in enumerate(read.args) if coordinate.depends & x.depends), None
        )
        vectorized = {
            axes.variable_at(depth)
            for axes in filter(None, map(self._scope.axes.get, func.stages))
            for depth, loop in enumerate(axes.loops)
            if loop.style is LoopStyle.VECTORIZED
        }
        if d is None or vectorized - {func.function.args[d]}:
            return False
        return bool(vectorized) or d == func.function.schedule.storage_order[0]

    def _moving_inside(self, place: Place | None, stage: Stage, area: Area) -> list[str]:
        """The stage's variables that change while one production is in use."""
        axes = self._scope.axes[stage]
        here = [d for d, loop in enumerate(axes.loops) if is_among(place, [(stage, [loop.name])])]
        outermost = (
            here[0] + 1 if here else 0 if place and place == stage.func.compute else area.depth
        )
        names = {
            axes.variable_at(d)
            for d in range(outermost, len(axes.loops))
            if axes.extent(d).high > 1
        }
        names -= {each.name for each in stage.reductions if each.extent.constant == 1}
        is_fused = any(axes.is_fused(d) for d in range(outermost, len(axes.loops)))
        return [
            n
            for n in stage.variables
            if is_fused or n in names or n in (area.across, area.down, *area.channels)
        ]
