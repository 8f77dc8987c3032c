"""Refuses schedules that multiply code past the limits, before the time is spent on making it."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, NamedTuple

from halogen_build.analysis.calls import branches_of
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import For, LoopStyle, Statement, all_values
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.schedule import Fuse, Rename, StageSchedule
from halogen_build.support import limits
from halogen_build.support.errors import HalideError, Location

if TYPE_CHECKING:
    from halogen_build.lower.planning import Plan

LONGEST = {LoopStyle.UNROLLED: limits.UNROLLED_ITERATIONS, LoopStyle.VECTORIZED: limits.LANES}
_WIDEST_CHOSEN = 128


class WrittenOut(NamedTuple):
    """A loop that is unrolled or vectorized."""

    name: str
    style: LoopStyle
    extent: int
    location: Location | None


def require_short(nest: Sequence[WrittenOut]) -> None:
    """Of loops that lie inside one another, innermost first."""
    points = 1
    for count, loop in enumerate(nest, 1):
        if loop.extent > LONGEST[loop.style]:
            raise HalideError(
                f"The loop {loop.name} cannot be {loop.style.value}, because its extent of "
                f"{loop.extent:,} is over the limit of {LONGEST[loop.style]:,}.",
                loop.location,
                "Split off a shorter loop: a factor of 4 to 64 is usually quickest.",
            )
        points *= loop.extent
        if points > limits.POINTS_AT_ONCE:
            names = " and ".join(f"{each.name} ({each.extent:,})" for each in nest[:count])
            raise HalideError(
                f"The unrolled and vectorized loops {names} compute {points:,} points at once, "
                f"which is over the limit of {limits.POINTS_AT_ONCE:,}.",
                loop.location,
                "Use smaller factors, or leave the outer loop serial.",
            )


def require_short_nest(loop: For) -> None:
    """Of a finished loop and those inside it, which may be other Funcs'. A vector that the
    compiler may itself have added or widened is not held against the schedule."""
    pending: list[tuple[Statement, list[WrittenOut]]] = [(loop, [])]
    while pending:
        statement, nest = pending.pop()
        if isinstance(statement, For) and statement.style in LONGEST:
            name, extent = statement.symbol.name, statement.extent.constant or 1
            if statement.style is LoopStyle.UNROLLED or extent > _WIDEST_CHOSEN:
                nest = [WrittenOut(name, statement.style, extent, statement.location), *nest]
                require_short(nest)
        pending += [(each, nest) for block in statement.blocks() for each in block]


def require_room_for_copies(loop: For, count: int) -> None:
    varying = postorder(all_values(loop.body), lambda node: not node.depends & loop.symbol.bit)
    if (operations := count * sum(1 for _ in varying)) > limits.OPERATIONS:
        raise HalideError(
            f"Unrolling {loop.symbol.name} {count:,} times makes {operations:,} operations, which "
            f"is over the limit of {limits.OPERATIONS:,}.",
            loop.location,
            "Unroll less, or store some inlined Funcs with compute_root or compute_at.",
        )


def too_many_stages(function: Function) -> HalideError:
    return HalideError(
        f"With {function.name}, the pipeline is over the limit of {limits.STAGES:,} stages.",
        function.location,
        "A Func with updates is copied into each Func that it is inlined in, and any Func into "
        "each specialization of the Func that it is computed in. Use compute_root for some.",
    )


def require_bounded_growth(plan: Plan) -> None:
    total = 0
    # How often each Func's loops are built, and the conditions that are decided around them.
    inside: dict[object, tuple[int, set[Node]]] = {}
    for func in reversed(plan.funcs):
        owner = func.compute.function if func.compute else func
        around, decided = inside.get(owner, (1, set()))
        for stage in func.stages:
            branches = list(branches_of(stage.schedule))
            for branch in branches:
                require_short(list(_written_out(func.name, branch)))
            terms = (each.condition for branch in branches for each in branch.specializations)
            conditions = set(map(plan.invariants.value, terms)) - decided
            copies = around * (1 + sum(each.constant is None for each in conditions))
            for key in (func.function, *stage.private_funcs):
                if copies >= inside.get(key, (1,))[0]:
                    inside[key] = copies, decided | conditions
            total += copies
        if total > limits.STAGES:
            raise too_many_stages(func.function)


def _written_out(func: str, schedule: StageSchedule) -> Iterator[WrittenOut]:
    """Those whose extent is a constant factor. The optimiser may never make these loops."""
    factors: dict[str, int] = {}
    for step in schedule.transforms:
        if isinstance(step, Fuse):
            factors[step.fused] = factors.pop(step.inner, 0) * factors.pop(step.outer, 0)
        elif isinstance(step, Rename):
            factors[step.new] = factors.pop(step.old, 0)
        else:
            factors[step.outer] = 0
            factors[step.inner] = step.factor.payload if step.factor.op is Op.CONST else 0
    for loop in schedule.loops:
        if loop.style in LONGEST and (extent := factors.get(loop.name)):
            yield WrittenOut(f"{func}.{loop.name}", loop.style, extent, loop.location)
