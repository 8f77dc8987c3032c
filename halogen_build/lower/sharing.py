"""Decides how much memory each input may share with an output, for halogen_check_overlap."""

from __future__ import annotations

from itertools import starmap

from halogen_build.lower.plan import Footprint, Func, Source, Stage
from halogen_build.lower.planning import Plan

_NOTHING, _SAME_ELEMENTS, _ANYTHING = "n", "s", "a"


def may_run_in_place(plan: Plan) -> bool:
    return _SAME_ELEMENTS in sharing_of_arguments(plan)


def sharing_of_arguments(plan: Plan) -> str:
    readers: dict[Source, list[tuple[Func, Stage | None]]] = {}
    for func in plan.funcs:
        for source in func.sources():
            stages: list[Stage | None] = [stage for stage in func.stages if source in stage.reads]
            readers.setdefault(source, []).extend((func, stage) for stage in stages or [None])
    finished = _finished_before_any_output(plan, readers)
    # The Funcs whose value at a point is read only just before that point of the output is written.
    in_step: set[Source] = set()

    def is_read_in_step(source: Source) -> bool:
        return all(
            func in finished
            or (
                stage is not None
                and _reads_own_point(stage, stage.reads[source])
                and (func in in_step or (_is_first_to_write(stage) and _is_only_output(plan, func)))
            )
            for func, stage in readers.get(source, ())
        )

    for func in reversed(plan.funcs):
        updates = [(stage, stage.reads[func]) for stage in func.stages if func in stage.reads]
        if not func.buffers and is_read_in_step(func) and all(starmap(_reads_own_point, updates)):
            in_step.add(func)

    def sharing(source: Source | None) -> str:
        if source is None or all(func in finished for func, _ in readers.get(source, ())):
            return _ANYTHING
        return _SAME_ELEMENTS if is_read_in_step(source) else _NOTHING

    buffers = plan.arguments.buffers
    return "".join(
        _NOTHING if p.is_output else sharing(buffers.get(p)) for p in plan.program.arguments
    )


def _finished_before_any_output(
    plan: Plan, readers: dict[Source, list[tuple[Func, Stage | None]]]
) -> set[Func]:
    first_output = min(plan.funcs.index(each) for output in plan.outputs for each in output.group)
    finished = set()
    for func in reversed(plan.funcs[:first_output]):
        if func.compute or func.is_private:
            is_finished = all(reader in finished for reader, _ in readers.get(func, ()))
        else:
            is_finished = not any(each.function.schedule.is_async for each in func.group)
        if is_finished:
            finished.add(func)
    return finished


def _is_first_to_write(stage: Stage) -> bool:
    """An update is, once it has been merged with the stage before it and takes a single step."""
    if stage.index == 0:
        return True
    is_one_step = all(each.extent.constant == 1 for each in stage.reductions)
    has_written = stage.opening or any(each.writes for each in stage.func.stages[: stage.index])
    return is_one_step and not has_written


def _is_only_output(plan: Plan, func: Func) -> bool:
    return plan.outputs == [func] and len(func.types) == 1


def _reads_own_point(stage: Stage, footprint: Footprint) -> bool:
    own = [[stage.variables[name]] for name in stage.pure.values()]
    return len(own) == len(stage.func.function.args) and footprint.coordinates == own
