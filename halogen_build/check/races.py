"""Plays out a race under allow_race_conditions in the reference evaluator.

Threads seldom collide on small images, and on one core never. Here all the tasks of a loop keep in
step, and each reads before any writes. Threads may do just that, and it can be repeated.
"""

from __future__ import annotations

import math
from collections.abc import Callable

import numpy as np

from halogen_build.analysis.calls import branches_of, reachable_functions
from halogen_build.interpret.arithmetic import Array
from halogen_build.pipeline.function import Definition
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.schedule import Fuse, Rename, StageSchedule
from halogen_build.pipeline.term import Term


def may_race(program: Program) -> bool:
    functions = reachable_functions(program.outputs)
    schedules = (each.schedule for function in functions for each in function.definitions)
    return any(_racing_loops(branch) for each in schedules for branch in branches_of(each))


def _racing_loops(schedule: StageSchedule) -> list[str]:
    """The lanes of a vector never race: the compiler runs them in order if they could."""
    concurrent = (loop for loop in schedule.loops if loop.style.uses_threads)
    return [loop.name for loop in concurrent if loop.carries_dependence and not schedule.is_atomic]


def in_lockstep(definition: Definition, value_of: Callable[[Term], int]) -> Array | None:
    """The time of each step of an update's RDom, or None if no loop of it races."""
    schedule = definition.schedule
    while branch := next((b for b in schedule.specializations if value_of(b.condition)), None):
        schedule = branch.schedule
    if not (racing := _racing_loops(schedule)):
        return None
    extents = {each.name: max(value_of(each.extent), 0) for each in definition.variables}
    steps = np.arange(math.prod(extents.values()))
    # Each loop's counter at each step, and its extent. Pure loops count as one iteration.
    loops: dict[str, tuple[Array, int]] = {}
    pure, rest = (np.zeros_like(steps), 1), steps
    for name, extent in extents.items():
        rest, counter = np.divmod(rest, max(extent, 1))
        loops[name] = counter, extent
    for step in schedule.transforms:
        if isinstance(step, Fuse):
            (inner, width), (outer, height) = (loops.pop(n, pure) for n in (step.inner, step.outer))
            loops[step.fused] = outer * width + inner, width * height
        elif isinstance(step, Rename):
            loops[step.new] = loops.pop(step.old, pure)
        else:
            (counter, extent), factor = loops.pop(step.old, pure), max(value_of(step.factor), 1)
            loops[step.inner] = counter % factor, min(factor, extent)
            loops[step.outer] = counter // factor, -(-extent // factor)
    times = np.zeros_like(steps)
    for loop in reversed(schedule.loops):
        if loop.name not in racing:
            counter, extent = loops.get(loop.name, pure)
            times = times * extent + counter
    return times
