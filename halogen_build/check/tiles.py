"""Finds the extents at which a schedule changes its behaviour: its tiles, vectors and limits."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence

from halogen_build.analysis.calls import algorithm_terms, branches_of, reachable_functions
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.schedule import Fuse, Rename, StageSchedule
from halogen_build.pipeline.term import Term
from halogen_build.support.target import Target

Evaluator = Callable[[Term | None], float | None]

_JAMMED_ROWS = 8
_LONGEST = 1 << 14
_SHORTEST_REDUCTION = 16  # A shorter one is a stencil's window, and not a strip that rfactor left.


def tiles_of(program: Program, target: Target, rank: int, number: Evaluator) -> dict[int, set[int]]:
    """By axis. A Var follows the output's Var of its name, or else the one in its position."""
    functions = reachable_functions(program.outputs)
    axes = {name: d for output in program.outputs for d, name in enumerate(output.args)}
    found = [*_chosen_by_compiler(functions, target), *_in_conditions(program)]
    for function in functions:
        own = {name: axes.get(name, d) for d, name in enumerate(function.args)}
        found += _in_function(function, own, number)
    tiles: dict[int, set[int]] = {axis: set() for axis in range(rank)}
    for axis, extent in found:
        if axis in tiles and extent and 1 < extent <= _LONGEST:
            tiles[axis].add(int(extent))
    return tiles


def conditions_of(program: Program) -> Iterator[Term]:
    """Those of its requirements and its specializations."""
    yield from (requirement.condition for requirement in program.requirements)
    for function in reachable_functions(program.outputs):
        for definition in function.definitions:
            for branch in branches_of(definition.schedule):
                yield from (each.condition for each in branch.specializations)


def _chosen_by_compiler(
    functions: Sequence[Function], target: Target
) -> Iterator[tuple[int, float | None]]:
    """It fills the target's vectors and jams rows, whatever the schedule says."""
    terms = postorder(term for function in functions for term in algorithm_terms(function))
    types = [term.type for term in terms if term.op is Op.READ]
    types += [type for function in functions for type in function.types]
    yield from ((0, target.answer("vector_size", type)) for type in dict.fromkeys(types))
    yield 1, _JAMMED_ROWS


def _in_conditions(program: Program) -> Iterator[tuple[int, float | None]]:
    for condition in conditions_of(program):
        terms = list(postorder([condition]))
        axes = [t.payload[2] for t in terms if t.op is Op.SHAPE and t.payload[1] != "stride"]
        yield from ((axis, t.payload) for axis in axes for t in terms if t.op is Op.CONST)


def _in_function(
    function: Function, axes: Mapping[str, int], number: Evaluator
) -> Iterator[tuple[int, float | None]]:
    for name, dim in zip(function.args, function.schedule.dims, strict=True):
        limits = dim.extent, dim.modulus, dim.storage_extent, dim.fold
        yield from ((axes[name], number(limit)) for limit in limits)
    for definition in function.definitions:
        reduced = {variable.name: d for d, variable in enumerate(definition.variables)}
        for d, variable in enumerate(definition.variables):
            if (steps := number(variable.extent) or 0) >= _SHORTEST_REDUCTION:
                yield d, steps
        for branch in branches_of(definition.schedule):
            yield from _in_splits(branch, {**axes, **reduced}, number)


def _in_splits(
    schedule: StageSchedule, axes: Mapping[str, int], number: Evaluator
) -> Iterator[tuple[int, float | None]]:
    # For each loop, its axis and how far along that one iteration goes.
    loops: dict[str, tuple[int, float]] = {name: (axis, 1) for name, axis in axes.items()}
    for step in schedule.transforms:
        axis, stride = loops.get(step.inner if isinstance(step, Fuse) else step.old, (0, 1))
        if isinstance(step, Fuse):
            loops[step.fused] = axis, stride
        elif isinstance(step, Rename):
            loops[step.new] = axis, stride
        else:
            tile = stride * (number(step.factor) or 1)
            loops[step.inner], loops[step.outer] = (axis, stride), (axis, tile)
            yield axis, tile
