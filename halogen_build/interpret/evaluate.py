"""The reference evaluator: what a program's definitions mean, whatever their schedule.

It infers no bounds. Each Func is computed at exactly the points that its consumers ask for, so
the inputs that it reads are the least that any schedule needs. Floats are rounded after every
operation, as under strict_float, and mathematical functions are computed in float64.
"""

from __future__ import annotations

import math
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from halogen_build.interpret.arguments import Arguments, Image, OutOfBoundsError, Region
from halogen_build.interpret.arithmetic import Array, to_stored
from halogen_build.interpret.expressions import (
    Batch,
    Context,
    Plan,
    Reader,
    Timing,
    definedness,
    fail_requirement,
)
from halogen_build.interpret.memo import Memo, Points
from halogen_build.interpret.updates import Update
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target, get_jit_target_from_environment

__all__ = ["Image", "OutOfBoundsError", "evaluate"]

_FRAMES_PER_DEFINITION = 12


def evaluate(
    program: Program,
    inputs: Mapping[Parameter, Any],
    regions: Sequence[Region],
    target: Target | None = None,
    timing: Timing | None = None,
) -> list[list[Array]]:
    """For each output, an array for each element of its tuple, in NumPy's order of axes.

    An input is a number, an array or an Image. One that is left out has the value that the front
    end has bound to it. An array given for an output's buffer is what undef leaves in place.
    """
    readers: dict[Function, Reader] = {}

    def reader_of(function: Function) -> Reader:
        if function not in readers:
            # A request passes down the whole chain of producers before it is answered.
            frames = _FRAMES_PER_DEFINITION * len(function.definitions)
            sys.setrecursionlimit(sys.getrecursionlimit() + frames)
            readers[function] = _reader(context, function, function in program.outputs)
        return readers[function]

    arguments = Arguments(program, inputs, regions)
    context = Context(arguments, target or get_jit_target_from_environment(), reader_of, timing)
    with np.errstate(all="ignore"), _restoring_recursion_limit():
        for requirement in program.requirements:
            batch = Batch(1)
            Plan(context, [requirement.condition, *requirement.message]).run(batch)
            if not batch.values[requirement.condition][0]:
                fail_requirement(batch, requirement.message, 0)
        return [
            _read_region(output, reader_of(output), region)
            for output, region in zip(program.outputs, regions, strict=True)
        ]


@contextmanager
def _restoring_recursion_limit() -> Iterator[None]:
    limit = sys.getrecursionlimit()
    try:
        yield
    finally:
        sys.setrecursionlimit(limit)


def _read_region(function: Function, reader: Reader, region: Region) -> list[Array]:
    shape = [extent for _, extent in reversed(region)]
    axes = [np.arange(low, low + extent, dtype=np.int32) for low, extent in reversed(region)]
    grids = np.meshgrid(*axes, indexing="ij")
    elements = reader(Points([grid.ravel() for grid in reversed(grids)], math.prod(shape)))
    return [
        to_stored(type, values).reshape(shape)
        for type, values in zip(function.types, elements, strict=True)
    ]


def _reader(context: Context, function: Function, is_output: bool) -> Reader:
    if function.extern is not None:
        raise HalideError(
            f"The reference evaluator cannot call the extern function {function.extern.symbol}.",
            function.extern.location,
        )
    reader: Reader = Memo(function.types, _pure_definition(context, function, is_output)).read
    for definition in function.definitions[1:]:
        reader = Update(context, function, definition, reader).read
    return reader


def _pure_definition(context: Context, function: Function, is_output: bool) -> Reader:
    values = function.definitions[0].assignments[0].values
    conditions = [definedness([value]) if is_output else None for value in values]
    plan = Plan(context, [*values, *filter(None, conditions)])

    def compute(points: Points) -> list[Array]:
        known = plan.run(
            Batch(points.size, dict(zip(function.args, points.coordinates, strict=True)))
        )
        elements = [known[value] for value in values]
        for index, is_defined in enumerate(conditions):
            if is_defined is not None:
                kept = context.arguments.read(function.output_buffers[index], points, clamps=True)
                elements[index] = np.where(known[is_defined], elements[index], kept)
        return elements

    return compute
