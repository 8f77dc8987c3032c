"""Makes a stage's innermost loop fill the target's vectors, whatever width the schedule wrote.

    vectorize(x, 8) on floats  ->  16 lanes under AVX-512
    no vectorize at all        ->  the same, if the iterations are independent

Tiles, order and storage stay as written, but for sums that are computed a vector at a time.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import replace

from halogen_build.ir.node import READS_MEMORY
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import LoopStyle
from halogen_build.ir.types import I32
from halogen_build.lower.axes import Axes
from halogen_build.lower.machine import native_lanes
from halogen_build.lower.plan import Stage, innermost_dimension
from halogen_build.lower.scope import Scope
from halogen_build.lower.stencil.closed_form import is_pointwise
from halogen_build.lower.vector.sums import (
    is_exact_along_rows,
    lanes_of_sums,
    sums_for_each_vector,
    waits_on_sums,
)
from halogen_build.pipeline.schedule import Fuse, Loop, Split, StageSchedule
from halogen_build.pipeline.term import Term
from halogen_build.support.target import TargetFeature

_LANES = "__lanes"
_FEWEST_LANES = 4
_MOST_REGROUPED = 32  # The rows of a dot product are often short.


def widened(
    scope: Scope, stage: Stage, schedule: StageSchedule, axes_of: Callable[[StageSchedule], Axes]
) -> StageSchedule:
    axes, context = axes_of(schedule), scope.plan.context
    limits = {loop.name: context.prover.upper(axes.extent(d)) for d, loop in enumerate(axes.loops)}
    sums = sums_for_each_vector(scope, stage, schedule)
    fixed = scope.fixed_loops(stage, axes, without=sums)
    fixed.update(loop.name for d, loop in enumerate(axes.loops) if axes.is_fused(d))
    lanes = native_lanes(context.target, stage.values())
    if sums or waits_on_sums(stage, schedule):
        summed = sums or stage.private_funcs or [stage.func]
        lanes = max(lanes, lanes_of_sums(context.target, summed))
    if any(loop.style is LoopStyle.VECTORIZED for loop in schedule.loops):
        return _with_wider_split(schedule, lanes, limits, fixed, _may_regroup(scope, stage, axes))
    reducing = [func.stages[-1] for func in stage.private_funcs] or [stage]
    if all(is_exact_along_rows(context, each) for each in reducing):
        return schedule
    if any(
        coordinate.depends & READS_MEMORY for write in stage.writes for coordinate in write.site
    ):
        return schedule
    # Along any other variable, each lane would be a separate store.
    across = stage.pure.get(innermost_dimension(stage.func))
    rows = {loop.name for d, loop in enumerate(axes.loops) if axes.variable_at(d) == across}
    is_short = across is None or context.prover.upper(axes.extent_of(across)) <= _FEWEST_LANES
    return _with_new_split(
        schedule, lanes, {n: e if is_short or n in rows else 0 for n, e in limits.items()}, fixed
    )


def _may_regroup(scope: Scope, stage: Stage, axes: Axes) -> bool:
    """Whether atomic() lets any number of lanes be combined into each of the stage's points."""
    is_strict = scope.plan.context.target.has_feature(TargetFeature.StrictFloat)
    return axes.is_atomic and is_pointwise(stage) and not is_strict


def _with_wider_split(
    schedule: StageSchedule, lanes: int, limits: dict[str, int], fixed: set[str], may_regroup: bool
) -> StageSchedule:
    loops = {loop.name: loop for loop in schedule.loops}
    vectorized = [loop for loop in schedule.loops if loop.style is LoopStyle.VECTORIZED]
    if len(vectorized) > 1 or (vectorized[0].carries_dependence and not may_regroup):
        return schedule
    if vectorized[0].carries_dependence:
        lanes = min(lanes, _MOST_REGROUPED)
    name, used_later = vectorized[0].name, set()
    for position, step in reversed(list(enumerate(schedule.transforms))):
        if isinstance(step, Split) and step.inner == name:
            if step.outer in used_later or name in used_later or {name, step.outer} & fixed:
                break
            # Iterations of the outer loop become lanes, so they pass those of the loops between.
            between = schedule.loops[: schedule.loops.index(loops[step.outer])]
            if loops[step.outer].style is LoopStyle.PARALLEL or any(
                e.name in fixed for e in between
            ):
                break
            width, extent = limits[name], limits[name] * limits[step.outer]
            while 2 * width <= min(lanes, extent):
                width *= 2
            if width == limits[name] or (loops[step.outer].carries_dependence and not may_regroup):
                break
            transforms = list(schedule.transforms)
            transforms[position] = replace(step, factor=Term(Op.CONST, I32, payload=width))
            return replace(schedule, transforms=transforms)
        used_later |= {step.inner, step.outer} if isinstance(step, Fuse) else {step.old}
    return schedule


def _with_new_split(
    schedule: StageSchedule, lanes: int, limits: dict[str, int], fixed: set[str]
) -> StageSchedule:
    if schedule.is_atomic or schedule.allows_races:
        return schedule
    for position, loop in enumerate(schedule.loops):
        if loop.name in fixed or loop.style is LoopStyle.PARALLEL:
            break
        is_candidate = loop.style is LoopStyle.SERIAL and not loop.carries_dependence
        if is_candidate and limits[loop.name] >= _FEWEST_LANES:
            width = min(lanes, 1 << limits[loop.name].bit_length() - 1)
            split = Split(loop.name, loop.name, _LANES, Term(Op.CONST, I32, payload=width))
            loops = list(schedule.loops)
            loops.insert(position, Loop(_LANES, style=LoopStyle.VECTORIZED))
            return replace(schedule, loops=loops, transforms=[*schedule.transforms, split])
    return schedule
