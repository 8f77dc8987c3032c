"""Finds the innermost loops of a stage that visit a rectangle, in an order that cannot matter."""

from __future__ import annotations

import math
from typing import NamedTuple

from halogen_build.ir.node import depends_of
from halogen_build.ir.statements import LoopStyle, Partition
from halogen_build.lower.axes import Axes
from halogen_build.lower.context import Context
from halogen_build.lower.plan import Stage, innermost_dimension

_IN_ONE_TASK = (LoopStyle.SERIAL, LoopStyle.UNROLLED, LoopStyle.VECTORIZED)
_MOST_CHANNELS = 4


class Area(NamedTuple):
    depth: int  # Of its outermost loop.
    across: str  # The variable that vectors run along.
    width: int  # This and the height are upper bounds.
    down: str | None
    height: int
    channels: dict[str, int]  # The other variables in it, each with its small, constant extent.


def find_area(
    context: Context, stage: Stage, axes: Axes, fixed: set[str], steps: dict[str, int]
) -> Area | None:
    """`fixed` names the loops that must stay. `steps` has the usual extent of sliding variables."""
    is_plain = stage.predicate is context.graph.true and not stage.effects and not axes.is_atomic
    if not is_plain or not stage.writes or len(stage.pure) < len(stage.func.function.args):
        return None
    if len({write.index for write in stage.writes}) < len(stage.writes):
        return None
    is_vectorized = any(loop.style is LoopStyle.VECTORIZED for loop in axes.loops)
    area, across, has_loop = None, None, False
    single_steps = {each.name for each in stage.reductions if each.extent.constant == 1}
    reach: dict[str, int] = {}
    for depth, loop in reversed(list(enumerate(axes.loops))):
        name = axes.variable_at(depth)
        if name in single_steps and loop.name not in fixed:
            continue
        is_free = loop.style in _IN_ONE_TASK and loop.partition is Partition.Auto
        if not is_free or loop.name in fixed or name is None or name not in stage.pure.values():
            break
        reach[name] = reach.get(name, 1) * context.prover.upper(axes.extent(depth))
        sizes = {each: min(size, steps.get(each, size)) for each, size in reach.items()}
        if loop.style is LoopStyle.VECTORIZED or (
            not is_vectorized and sizes[name] > _MOST_CHANNELS
        ):
            across = across or name
        channels = {
            each: size
            for each, size in reach.items()
            if each != across and axes.extent_of(each).constant == size <= _MOST_CHANNELS
        }
        rows = [
            each for each in reach if each != across and each not in channels and reach[each] > 1
        ]
        if len(rows) > 1 or math.prod(channels.values()) > _MOST_CHANNELS:
            break
        # A row that is all unrolled is a block that the schedule keeps in registers.
        has_loop |= name == across and loop.style is LoopStyle.SERIAL
        if across and has_loop and axes.is_dense(depth):
            down = rows[0] if rows else None
            area = Area(depth, across, sizes[across], down, sizes[down] if down else 1, channels)
            if name == down and loop.style is LoopStyle.SERIAL:
                break
    return area


def is_transposing(stage: Stage, across: str, down: str) -> bool:
    """Whether the rows of something that it reads run down its columns."""
    x, y = stage.variables[across].depends, stage.variables[down].depends
    rows = (
        footprint.coordinates[innermost_dimension(source)]
        for source, footprint in stage.reads.items()
        if any(depends_of(each) & x for each in footprint.coordinates)
    )
    return any(depends_of(row) & (x | y) == y for row in rows)
