"""One definition of a Func, as something to schedule."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.pipeline.function import Assignment, Function, ReductionVariable
from halogen_build.pipeline.schedule import OUTERMOST, Loop, StageSchedule


def initial_schedule(
    function: Function, assignments: Sequence[Assignment], variables: Sequence[ReductionVariable]
) -> StageSchedule:
    """The loops of a definition that is about to be added. function.args must be set already."""
    from halogen_build.ir.ops import Op

    site = assignments[0].site
    pure = [
        name
        for name, term in zip(function.args, site)
        if term.op is Op.VAR and term.payload == name
    ]
    loops = [Loop(each.name, True, True) for each in variables]
    return StageSchedule([*loops, *(Loop(name) for name in pure), Loop(OUTERMOST)])
