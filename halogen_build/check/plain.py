"""A copy of a program without its schedule, which shows what the algorithm alone accepts."""

from __future__ import annotations

from halogen_build.analysis.calls import reachable_functions
from halogen_build.frontend.stage import initial_schedule
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.schedule import (
    DimensionSchedule,
    FuncSchedule,
    Level,
    Placement,
)
from halogen_build.pipeline.snapshot import snapshot


def with_plain_schedule(program: Program) -> Program:
    """Default loops, and no bounds. What was stored anywhere is stored at the root."""
    plain = snapshot(program)
    for function in reachable_functions(plain.outputs):
        old = function.schedule
        is_stored = old.compute is not None and not old.compute.level.is_inlined
        function.schedule = FuncSchedule(
            [DimensionSchedule() for _ in old.dims],
            sorted(old.storage_order),
            Placement(Level(is_root=True)) if is_stored else None,
            wrappers=old.wrappers,
        )
        for each in function.definitions:
            each.schedule = initial_schedule(function, each.assignments, each.variables)
    return plain
