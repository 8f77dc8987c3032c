"""The sizes that a schedule explicitly asks of an output."""

from __future__ import annotations

from collections.abc import Iterator
from typing import NamedTuple

from halogen_build.ir.node import Node
from halogen_build.lower.messages import Part, at
from halogen_build.lower.plan import Func, Stage
from halogen_build.lower.planning import Plan
from halogen_build.pipeline.schedule import Fuse, Rename, Split, StageSchedule, TailStrategy

_NEEDS_MULTIPLE = (TailStrategy.RoundUp, TailStrategy.RoundUpAndBlend, TailStrategy.PredicateLoads)
_NEEDS_AT_LEAST = (TailStrategy.ShiftInwards, TailStrategy.ShiftInwardsAndBlend)


class SizeRule(NamedTuple):
    dimension: int
    extent: Node  # The smallest that is accepted and no smaller than the output's.
    reason: list[Part]


def size_rules(plan: Plan, func: Func) -> Iterator[SizeRule]:
    graph, index = plan.context.graph, plan.invariants.index
    shape = func.buffers[0].shape
    for d, dim in enumerate(func.function.schedule.dims):
        where, extent = at(dim.bound_location), shape[d].extent
        if dim.extent and not dim.min:
            reason: list[Part] = [f"bound_extent{where} needs ", index(dim.extent), "."]
            yield SizeRule(d, graph.max(extent, index(dim.extent)), reason)
        if dim.modulus and not dim.remainder:
            reason = [f"align_extent{where} needs a multiple of ", index(dim.modulus), "."]
            rounded = graph.round_up(extent, graph.max(index(dim.modulus), 1))
            yield SizeRule(d, rounded, reason)
    for stage in func.stages:
        for condition, schedule in _branches(plan, stage.schedule, graph.true):
            for d, split in _splits_of_variables(stage, schedule):
                extent, factor = shape[d].extent, graph.max(index(split.factor), 1)
                if split.tail in _NEEDS_MULTIPLE:
                    words, accepted = "a multiple of", graph.round_up(extent, factor)
                elif split.tail in _NEEDS_AT_LEAST:
                    words, accepted = "at least", graph.max(extent, factor)
                else:
                    continue
                reason = [
                    f"{split.directive} with TailStrategy.{split.tail.name}",
                    f"{at(split.location)} needs {words} ",
                    factor,
                    ". Use GuardWithIf or the default tail, or specialize for the sizes that fit.",
                ]
                yield SizeRule(d, graph.select(condition, accepted, extent), reason)


def _branches(
    plan: Plan, schedule: StageSchedule, reached: Node
) -> Iterator[tuple[Node, StageSchedule]]:
    """Each schedule that can run, and when it does."""
    graph = plan.context.graph
    for specialization in schedule.specializations:
        if specialization.failure is not None:
            return
        condition = plan.invariants.value(specialization.condition)
        yield from _branches(plan, specialization.schedule, graph.all((reached, condition)))
        reached = graph.all((reached, graph.negation(condition)))
    yield reached, schedule


def _splits_of_variables(stage: Stage, schedule: StageSchedule) -> Iterator[tuple[int, Split]]:
    whole = {name: d for d, name in stage.pure.items()}
    for step in schedule.transforms:
        if isinstance(step, Fuse):
            whole.pop(step.inner, None)
            whole.pop(step.outer, None)
        elif step.old in whole and isinstance(step, Rename):
            whole[step.new] = whole.pop(step.old)
        elif step.old in whole and isinstance(step, Split):
            yield whole.pop(step.old), step
