"""Copies of a program with the same definitions and other schedules."""

from __future__ import annotations

from halogen_build.analysis.calls import branches_of, reachable_functions
from halogen_build.analysis.loop_editor import LoopEditor
from halogen_build.frontend.module import snapshot
from halogen_build.frontend.stage import initial_schedule
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.schedule import (
    DimensionSchedule,
    FuncSchedule,
    Level,
    LoopStyle,
    Placement,
    TailStrategy,
)
from halogen_build.pipeline.term import Term

_TASKS_IN_LOCKSTEP = Term(Op.CONST, I32, (), 4)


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


def with_races_in_lockstep(program: Program) -> Program | None:
    """None unless a parallel loop may race.

    Threads seldom collide on small images, and on one core never. The lanes of a vector all read
    before any writes, which is one of the orders that threads may take, and it can be repeated.
    """
    copy, has_races = snapshot(program), False
    for function in reachable_functions(copy.outputs):
        for index, definition in enumerate(function.definitions):
            for schedule in branches_of(definition.schedule):
                parallel = [loop for loop in schedule.loops if loop.style is LoopStyle.PARALLEL]
                racing = [loop.name for loop in parallel if loop.carries_dependence]
                if racing and not schedule.is_atomic:
                    _make_lanes(LoopEditor(function, index, schedule), racing[-1])
                    has_races = True
    return copy if has_races else None


def _make_lanes(editor: LoopEditor, name: str) -> None:
    for loop in editor.schedule.loops:
        loop.style = LoopStyle.SERIAL
    lanes = editor.unused_name("tasks")
    editor.split(name, name, lanes, _TASKS_IN_LOCKSTEP, TailStrategy.GuardWithIf, "parallel")
    editor.set_style(lanes, LoopStyle.VECTORIZED, "parallel")
