"""Builds the loop nest of the whole pipeline, from the root inwards.

A stage becomes its specializations, each specialization its loops, and each loop a level: the place
where the Funcs that name it are allocated and computed, before the next loop inwards.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace

from halogen_build.algebra.rewrite import guarded, substitution
from halogen_build.ir.node import Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, ErrorCode, For, If, LoopStyle
from halogen_build.lower.axes import Axes
from halogen_build.lower.joined import clusters_of
from halogen_build.lower.layout import Layout, extent_of
from halogen_build.lower.level import Level
from halogen_build.lower.loops import finish_loop, new_counter, shifted
from halogen_build.lower.members import Member, check_stages_in_step, line_up, sharing_loop
from halogen_build.lower.messages import check
from halogen_build.lower.placement import is_among
from halogen_build.lower.plan import Func, Source, Stage
from halogen_build.lower.points import point_statements
from halogen_build.lower.regions import Need, Regions
from halogen_build.lower.scope import Scope
from halogen_build.lower.sequence import run_ahead
from halogen_build.lower.sliding import LONGEST_WARM_UP, OpenLoop
from halogen_build.lower.specialization import facts_from
from halogen_build.lower.stencil.sweep import SweepLoops, plan_sweep
from halogen_build.lower.vector.squares import in_squares
from halogen_build.lower.vector.tails import overlap_last_blocks
from halogen_build.lower.vector.widening import widened
from halogen_build.pipeline.schedule import OUTERMOST, StageSchedule


def build_nest(scope: Scope, regions: Regions) -> Block:
    """`regions` has been solved for the root."""
    before, after = scope.tracer.begin_pipeline(regions)
    body = Level(scope, _Builder(scope).stages_of).at_root(regions)
    scope.placement.refuse_misplaced()
    return (*before, *scope.memos.on_entry, *body, *after)


class _Builder:
    def __init__(self, scope: Scope) -> None:
        self._plan = scope.plan
        self._context = scope.plan.context
        self._graph = scope.plan.context.graph
        self.scope = scope

    def stages_of(self, needs: Mapping[Func, Need], lives: Mapping[Func, Node]) -> Block:
        """The loops of all the stages of a Func, or of the Funcs that compute_with joins."""
        block: Block = ()
        for cluster in clusters_of(list(needs)):

            def build(schedules: Mapping[Stage, StageSchedule]) -> Block:
                members = [
                    self._member(
                        stage, schedule, needs[stage.func], lives[stage.func], len(schedules) == 1
                    )
                    for stage, schedule in schedules.items()
                ]
                checks = tuple(each for member in members for each in member.axes.checks)
                loops = self._loops(members, 0, nest=object())
                return checks + guarded(self._graph, self._has_points(members), loops)

            block += self._specialized({stage: stage.schedule for stage in cluster}, build)
        return block

    def _has_points(self, members: Sequence[Member]) -> Node:
        """An empty input may have billions of rows, which a reduction over it must not count."""
        graph, stage = self._graph, members[0].stage
        tests = [graph.lt(0, self.scope.specialize(each.extent)) for each in stage.reductions]
        is_at_root = not (stage.func.compute or stage.func.is_private)
        if len(members) > 1 or stage.opening or not is_at_root or len(tests) < 2:
            return graph.true
        return graph.all(tests)

    def _specialized(
        self,
        schedules: Mapping[Stage, StageSchedule],
        build: Callable[[Mapping[Stage, StageSchedule]], Block],
    ) -> Block:
        graph, scope = self._graph, self.scope
        stage = next((stage for stage, each in schedules.items() if each.specializations), None)
        if stage is None:
            return build(schedules)
        first, *others = schedules[stage].specializations
        if first.failure is not None:
            message = f"no specialization of {stage.name} applies: {first.failure}"
            return check(graph, graph.false, ErrorCode.SPECIALIZE_FAIL, message)

        def branch(condition: Node, schedule: StageSchedule) -> Block:
            if condition.constant == 0:
                return ()
            outer_facts, facts = scope.facts, facts_from(graph, condition)
            scope.assume(outer_facts | facts)
            block = self._specialized({**schedules, stage: schedule}, build)
            block = scope.specialize.block(block)
            scope.assume(outer_facts)
            return substitution(graph, facts).block(block)

        condition = scope.specialize(self._plan.invariants.value(first.condition))
        then = branch(condition, first.schedule)
        otherwise = branch(
            graph.negation(condition), replace(schedules[stage], specializations=others)
        )
        return (
            then + otherwise
            if condition.constant is not None
            else (If(condition, then, otherwise),)
        )

    def _member(
        self, stage: Stage, schedule: StageSchedule, need: Need, live: Node, is_alone: bool
    ) -> Member:
        graph, specialize = self._graph, self.scope.specialize
        domain = {name: (first, extent) for name, first, extent in stage.reductions}
        for d, name in stage.pure.items():
            span = need.stage_boxes[stage.index][d]
            extent, dim = extent_of(graph, span), stage.func.function.schedule.dims[d]
            if dim.extent and not dim.min:
                extent = self._context.prover.extreme(
                    Op.MIN, extent, self._plan.invariants.index(dim.extent)
                )
            domain[name] = span.first, extent
        domain = {
            name: (specialize(first), specialize(extent))
            for name, (first, extent) in domain.items()
        }

        def axes_of(schedule: StageSchedule) -> Axes:
            return Axes(
                graph, schedule, domain, lambda term: specialize(self._plan.invariants.index(term))
            )

        scope, axes = self.scope, axes_of(schedule)
        member = Member(stage, axes, live, [] if live is graph.true else [live])
        scope.axes[stage] = axes
        if is_alone and scope.may_rearrange(stage, schedule):
            member.sweep = plan_sweep(scope, stage, axes)
            if member.sweep and (record := self._context.record):
                record.sweeps[stage] = member.sweep
            if not member.sweep:
                schedule = widened(scope, stage, schedule, axes_of)
                schedule = in_squares(scope, stage, schedule, axes_of(schedule))
                member.axes = axes_of(schedule)
                overlap_last_blocks(scope, stage, member.axes)
        if stage.opening:
            domain |= {name: (first, graph.index(1)) for name, first, _ in stage.reductions}
            member.opening = Member(stage.opening, axes_of(schedule), graph.true)
        return member

    def _loops(self, members: Sequence[Member], depth: int, nest: object) -> Block:
        block: Block = ()
        for run in sharing_loop(members, depth):
            waiting: list[Node] = []
            if len(run) == 1:
                waiting, run = run[0].pending, [replace(run[0], live=self._graph.true, pending=[])]
            if (sweep := run[0].sweep) and depth == sweep.area.depth:
                layout_of = self._layouts(run[0].stage).get
                inner = SweepLoops(self.scope, sweep, run[0].spans(depth), layout_of).statements()
            elif depth < len(run[0].axes.loops):
                # A loop that only some members share is skipped by none of them as a whole.
                inner = self._loop(run, depth, nest if len(run) == len(members) else object())
            else:
                inner = self._point(run[0])
            if (opening := run[0].opening) and depth == opening.axes.first_reduction():
                opening.axes.counters = run[0].axes.counters[:depth]
                inner = self._loops([opening], depth, object()) + inner
            block += guarded(self._graph, self._graph.all(waiting), inner, is_guard=True)
        return block

    def _layouts(self, stage: Stage) -> dict[Source, Layout | None]:
        return {each: self.scope.layout_for(each, stage) for each in (stage.func, *stage.reads)}

    def _point(self, member: Member) -> Block:
        def statements() -> Block:
            layouts = self._layouts(member.stage)
            return point_statements(
                self._graph, member.stage, member.axes, layouts.get, self.scope.tracer
            )

        return Level(self.scope, self.stages_of).at_point(member, statements)

    def _loop(self, run: Sequence[Member], depth: int, nest: object) -> Block:
        context, graph, scope = self._context, self._graph, self.scope
        leader = run[0]
        scheduled = leader.axes.loops[depth]
        label = f"{leader.stage.func.name}.{scheduled.name}"
        extent, starts = line_up(graph, run, depth)
        may_warm_up = scheduled.style is LoopStyle.SERIAL and self._has_folds(run, depth)
        symbol = new_counter(context, label, extent, -LONGEST_WARM_UP if may_warm_up else 0)
        run = [
            self._enter(m, graph.sub(graph.symbol(symbol), s), extent, depth, len(run) > 1)
            for m, s in zip(run, starts, strict=True)
        ]
        check_stages_in_step(run, depth)
        guard = graph.all(run[0].axes.guards(depth)) if len(run) == 1 else graph.true
        may_skip = guard is not graph.true and leader.axes.is_fused(depth)
        opened = OpenLoop(
            label, symbol, scheduled.style, nest, depends_of((extent, guard)), may_skip
        )
        scope.loops.append(opened)
        level = Level(scope, self.stages_of)
        body = level.at_loop(run, depth, lambda: self._loops(run, depth + 1, nest))
        scope.loops.pop()
        carries_dependence = any(member.axes.loops[depth].carries_dependence for member in run)
        loop = For(
            symbol,
            extent,
            body,
            scheduled.style,
            scheduled.partition,
            scheduled.location,
            carries_dependence,
        )
        if level.ahead:
            return run_ahead(context, loop, guard, level.ahead)
        if scheduled.name == OUTERMOST and extent.constant == 1 and not opened.warm_up:
            return guarded(
                graph,
                guard,
                substitution(graph, {graph.symbol(symbol): graph.zero}).block(body)
                if may_warm_up
                else body,
            )
        loop.body = guarded(graph, guard, body, is_guard=True)
        if may_warm_up:
            loop = shifted(context, loop, graph.index(-opened.warm_up))
            if opened.warm_up:
                return guarded(graph, graph.lt(0, extent), finish_loop(context, loop))
        return finish_loop(context, loop)

    def _enter(
        self, member: Member, counter: Node, extent: Node, depth: int, is_shared: bool
    ) -> Member:
        """The member as it is inside the loop at a depth."""
        graph, axes = self._graph, member.axes
        pending = list(member.pending)
        if is_shared and (axes.extent(depth) is not extent or counter.op is Op.SUM):
            pending += [graph.le(0, counter), graph.lt(counter, axes.extent(depth))]
            counter = graph.clamp(counter, 0, graph.sub(axes.extent(depth), 1))
        axes.counters[depth:] = [counter]
        return replace(member, pending=pending + axes.guards(depth) if is_shared else pending)

    def _has_folds(self, run: Sequence[Member], depth: int) -> bool:
        here = [member.loops_from(depth, 1) for member in run]
        return any(
            is_among(func.compute, here) and any(dim.fold for dim in func.function.schedule.dims)
            for func in self.scope.placement.placed_in(member.stage for member in run)
        )
