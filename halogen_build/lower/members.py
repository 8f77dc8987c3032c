"""A stage while its loops are being built, and how the loops of joined stages line up."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.lower.axes import Axes
from halogen_build.lower.joined import partner_of
from halogen_build.lower.placement import Loops
from halogen_build.lower.plan import Span, Stage
from halogen_build.lower.stencil.sweep import Sweep
from halogen_build.pipeline.schedule import LoopAlignStrategy
from halogen_build.support.errors import HalideError, suggest_spelling


@dataclass(eq=False)
class Member:
    stage: Stage
    axes: Axes
    live: Node
    # Guards of loops that it shares. They wait until its own loops begin, to spare the others.
    pending: list[Node] = field(default_factory=list)
    opening: Member | None = None  # For the stage's opening, with the same loops.
    sweep: Sweep | None = None  # What replaces its innermost loops.

    def loops_from(self, depth: int, count: int | None = None) -> Loops:
        return self.stage, [loop.name for loop in self.axes.loops[depth:][:count]]

    def spans(self, depth: int) -> dict[str, Span]:
        return self.axes.spans(depth, is_guarded=not self.pending)


def sharing_loop(members: Sequence[Member], depth: int) -> list[list[Member]]:
    """The members that share the loop at a depth, in lists that each start with a leader."""
    runs: list[list[Member]] = []
    run_of: dict[Stage, list[Member]] = {}
    for member in members:
        partner = partner_of(member.stage, member.stage.func.group)
        if partner in run_of and depth <= _last_shared_depth(member):
            run_of[member.stage] = run = run_of[partner]
            _check_alike(run[0], member, depth)
            run.append(member)
        else:
            run_of[member.stage] = [member]
            runs.append(run_of[member.stage])
    ordered = [member.stage for run in runs for member in run]
    for position, stage in enumerate(ordered):
        if any(each.func is stage.func and each.index > stage.index for each in ordered[:position]):
            raise _error(stage, f"would run after a later update of {stage.func.name}.")
    return runs


def _error(stage: Stage, fault: str, hint: str = "") -> HalideError:
    join = stage.schedule.compute_with
    return HalideError(
        f"With compute_with, {stage.name} {fault}", join.location if join else None, hint
    )


def _last_shared_depth(member: Member) -> int:
    join, names = member.stage.schedule.compute_with, member.loops_from(0)[1]
    assert join
    if join.level.loop not in names:
        hint = suggest_spelling(join.level.loop, names)
        raise _error(member.stage, f"needs a loop named {join.level.loop}, and has none.", hint)
    return names.index(join.level.loop)


def _check_alike(leader: Member, member: Member, depth: int) -> None:
    mine, theirs = member.axes.loops[depth], leader.axes.loops[depth : depth + 1]
    if not theirs or (mine.name, mine.style) != (theirs[0].name, theirs[0].style):
        found = f"{theirs[0].style.value} {theirs[0].name}" if theirs else "no loop"
        raise _error(
            member.stage,
            f"has the loop `{mine.style.value} {mine.name}` "
            f"where {leader.stage.name} has `{found}`.",
            "From the outermost loop down to the one named, both need the same names and kinds.",
        )


def line_up(graph: Graph, run: Sequence[Member], depth: int) -> tuple[Node, list[Node]]:
    """The extent of a shared loop, and the iteration of it at which each member starts."""
    extents = [graph.select(m.live, m.axes.extent(depth), graph.zero) for m in run]
    starts = [_start(graph, run[0], member, depth) for member in run]
    if any(start is not graph.zero for start in starts):
        starts = [
            graph.select(graph.all((run[0].live, m.live)), s, graph.zero)
            for m, s in zip(run, starts, strict=True)
        ]
        earliest = reduce(graph.min, starts)
        starts = [graph.sub(start, earliest) for start in starts]
    return reduce(graph.max, map(graph.add, starts, extents)), starts


def _start(graph: Graph, leader: Member, member: Member, depth: int) -> Node:
    join = member.stage.schedule.compute_with
    if member is leader or join is None:
        return graph.zero
    strategy = join.alignment.get(member.axes.loops[depth].name, LoopAlignStrategy.Auto)
    if strategy is LoopAlignStrategy.AlignEnd:
        return graph.sub(leader.axes.extent(depth), member.axes.extent(depth))
    mine, theirs = member.axes.origin(depth), leader.axes.origin(depth)
    if strategy is LoopAlignStrategy.AlignStart or not (mine and theirs):
        return graph.zero
    return graph.sub(mine, theirs)


def check_stages_in_step(run: Sequence[Member], depth: int) -> None:
    """Stages of one Func may share a loop only if each iteration has its own part of the Func."""
    for position, later in enumerate(run):
        for earlier in run[:position]:
            if earlier.stage.func is not later.stage.func:
                continue
            inside, outside = later.spans(depth + 1), later.spans(depth)
            narrowed = [name for name, span in inside.items() if span != outside[name]]
            theirs = earlier.spans(depth + 1)
            in_step = all(
                name in later.stage.pure.values() and theirs.get(name) == inside[name]
                for name in narrowed
            )
            if not in_step or later.axes.extent(depth) is not earlier.axes.extent(depth):
                raise _error(
                    later.stage,
                    f"could read values that {earlier.stage.name} has not finished.",
                    "Stages of one Func can share only loops over Vars that are pure in both.",
                )
