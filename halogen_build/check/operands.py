"""The memory of one call: noise in the inputs, and a guard page against every buffer."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.random import Generator, default_rng

from halogen_build.check.shapes import Shapes
from halogen_build.check.signature import Number
from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.buffer_memory import Array, Span, dtype_of, offset_range, restride
from halogen_build.interpret.arithmetic import cast, from_stored, to_stored
from halogen_build.interpret.evaluate import Image, evaluate
from halogen_build.interpret.expressions import Timing
from halogen_build.pipeline.parameter import Parameter
from halogen_build.trial.agreement import UNWRITTEN
from halogen_build.trial.guard_pages import guarded_empty
from halogen_build.trial.samples import WIDEST_NOISE

Ranges: TypeAlias = Mapping[str, tuple[Number, Number]]  # Of the noise, by the input's name.

_JUNK = 107


class Operands:
    """The same shapes always get the same noise."""

    def __init__(self, shapes: Shapes, ranges: Ranges, side: str) -> None:
        self._shapes, self._signature = shapes, shapes.signature
        self._memory = {each: _Memory(each, spans, side) for each, spans in shapes.spans.items()}
        random = default_rng(0)
        for each, memory in self._memory.items():
            if not each.is_output:
                memory.array[...] = _noise(each, memory.array.shape, ranges, random)
        self._before = {each: memory.whole.copy() for each, memory in self._memory.items()}

    def arguments(self) -> list[object]:
        values: dict[Parameter, object] = {each: m.buffer for each, m in self._memory.items()}
        values |= self._shapes.scalars
        return [values[each] for each in self._signature.arguments]

    def results(self) -> list[Array]:
        outputs = (each for each in self._memory if each.is_output)
        return [from_stored(each.type, self._memory[each].array.copy()) for each in outputs]

    def reference_results(self, timing: Timing | None = None) -> list[Array]:
        program, spans = self._signature.program, self._shapes.spans
        inputs: dict[Parameter, Any] = {**self._shapes.scalars}
        if program.user_context:
            inputs[program.user_context] = 0
        for each, memory in self._memory.items():
            # The evaluator also reads what the compiler knows to be unused, and so never asks for.
            image = Image(memory.array, [span.min for span in spans[each]], _JUNK)
            inputs[each] = memory.array if each.is_output else image
        firsts = (output.output_buffers[0] for output in program.outputs)
        regions = [[(span.min, span.extent) for span in spans[each]] for each in firsts]
        groups = evaluate(program, inputs, regions, self._signature.target, timing)
        return [
            from_stored(type, array)
            for output, group in zip(program.outputs, groups, strict=True)
            for type, array in zip(output.types, group, strict=True)
        ]

    def stray_write(self) -> str:
        """Describes one, if there was one. It wipes the results."""
        for each, memory in self._memory.items():
            if each.is_output:
                memory.array[...] = UNWRITTEN
            if memory.whole.tobytes() != self._before[each].tobytes():
                place = "outside the output" if each.is_output else "to the input"
                return f"It wrote {place} {each.name}."
        return ""


class _Memory:
    def __init__(self, parameter: Parameter, spans: list[Span], side: str) -> None:
        dtype, offsets = dtype_of(parameter.type), offset_range(spans)
        # A guard page is aligned, so a whole number of steps away from it is too.
        step = max(parameter.host_alignment // dtype.itemsize, 1)
        before, after = (-(-count // step) * step for count in (-offsets.start, offsets.stop))
        self.whole = guarded_empty([max(before + after, step)], dtype, side)
        self.whole[...] = UNWRITTEN
        self.array = restride(self.whole[before:], spans)
        self.buffer = Buffer()
        self.buffer._become(self.array, parameter.type, spans)


def _noise(image: Parameter, shape: tuple[int, ...], ranges: Ranges, random: Generator) -> Array:
    type = image.type
    if type.is_float:
        low, high = ranges.get(image.name, (0, 1))
        values = np.atleast_1d(random.uniform(low, high, shape))
        return to_stored(type, cast(type, values)).reshape(shape)
    dtype = dtype_of(type)
    usual = (0, WIDEST_NOISE) if dtype.kind == "u" else (-WIDEST_NOISE, WIDEST_NOISE)
    low, high = ranges.get(image.name, usual if type.bits > 16 else (type.min, type.max))
    return np.asarray(random.integers(int(low), int(high), shape, dtype, endpoint=True))
