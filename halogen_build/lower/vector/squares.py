"""Makes a transposing stage take as many rows as lanes, so that it loads whole vectors too.

for y: for x: f[x, y] = g[y, x]   ->   for yo: for x: unrolled yi: the same
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.ir.ops import Op
from halogen_build.ir.statements import LoopStyle
from halogen_build.ir.types import I32
from halogen_build.ir.walk import postorder
from halogen_build.lower.axes import Axes
from halogen_build.lower.plan import Stage
from halogen_build.lower.scope import Scope
from halogen_build.lower.stencil.area import is_transposing
from halogen_build.pipeline.schedule import Loop, Split, StageSchedule
from halogen_build.pipeline.term import Term

_ROWS = "__rows"
_LARGEST_SIDE = 16
_MOST_OPERATIONS = 24  # For each point.


def in_squares(scope: Scope, stage: Stage, schedule: StageSchedule, axes: Axes) -> StageSchedule:
    loops, upper, last = schedule.loops, scope.plan.context.prover.upper, len(axes.loops) - 1
    styles = [loop.style for loop in loops[:3]]
    if stage.index or styles != [LoopStyle.VECTORIZED, LoopStyle.SERIAL, LoopStyle.SERIAL]:
        return schedule
    across, along, down = (axes.variable_at(last - i) for i in range(3))
    if not (across and down) or across != along or not is_transposing(stage, across, down):
        return schedule
    side = min(upper(axes.extent(last)), _LARGEST_SIDE)
    is_held = scope.fixed_loops(stage, axes) & {loop.name for loop in loops[:3]}
    is_small = len(list(postorder(stage.values()))) <= _MOST_OPERATIONS and not stage.private_funcs
    if is_held or not is_small or upper(axes.extent(last - 2)) < side:
        return schedule
    split = Split(loops[2].name, loops[2].name, _ROWS, Term(Op.CONST, I32, payload=side))
    loops = [loops[0], Loop(_ROWS, style=LoopStyle.UNROLLED), *loops[1:]]
    return replace(schedule, loops=loops, transforms=[*schedule.transforms, split])
