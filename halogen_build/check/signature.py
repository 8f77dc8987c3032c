"""What a pipeline leaves a caller free to choose: the axes of its buffers, and its scalars.

Axis d is dimension d of every output, and of every input whose own shape is used, as a boundary
condition uses it. The other inputs get what a bounds query asks for.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TypeAlias

from halogen_build.analysis.calls import algorithm_terms, parameters_in, reachable_functions
from halogen_build.check.tiles import conditions_of, tiles_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import Kind
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target
from halogen_build.trial.layout import Known

Number: TypeAlias = int | float
Dimension: TypeAlias = tuple[Parameter, int]

_MOST_CHANNELS = 4
_USUAL_CHANNELS = 3
_MOST_RADIUS = 16  # A larger window would take the evaluator too long.
# For a scalar with no estimate. Neither is 0 or 1, which would hide a sum or a product.
_USUAL_INTEGER, _USUAL_FLOAT = 2, 0.75


class Signature:
    def __init__(self, program: Program, target: Target, given: Mapping[str, Number]) -> None:
        """`given` has the scalars whose values the user has chosen."""
        self.program, self.target = program, target
        self._known = Known(target)
        self.arguments = [each for each in program.arguments if each is not program.user_context]
        self.buffers = [each for each in self.arguments if each.dims is not None]
        self.scalars: dict[Parameter, Number] = self._known.scalars
        self.other_scalars: list[tuple[str, Number]] = []  # Values that take another path.
        for each in self.arguments:
            if each.name in given:
                self.scalars[each] = given[each.name]
            elif each.dims is None:
                self._add_scalar(each)

        self.free = self._free_dimensions()
        self.rank = max((d + 1 for _, d in self.free), default=0)
        self.estimates = self._estimates()
        self.tiles = tiles_of(program, target, self.rank, self._known.value)
        self.channels = dict(self._channels())  # The axes that keep one extent, and start at 0.

    def _number(self, term: Term | None) -> Number | None:
        try:
            return self._known.indices([term], {})[0].least if term else None
        except HalideError:  # It depends on something that has no estimate.
            return None

    def _add_scalar(self, scalar: Parameter) -> None:
        type = scalar.type
        if type.kind is Kind.HANDLE:
            self.scalars[scalar] = 0
            return
        low, high = self._number(scalar.min_value), self._number(scalar.max_value)
        others = [end for end in (low, high) if end is not None]
        if self._sizes_a_reduction(scalar):
            others = [end for end in others if type.is_integer and abs(end) <= _MOST_RADIUS]
        if not type.is_float:
            low, high = type.min if low is None else low, type.max if high is None else high

        def allowed(value: Number) -> Number:
            value = value if low is None else max(value, low)
            value = value if high is None else min(value, high)
            return float(value) if type.is_float else bool(value) if type.is_bool else int(value)

        usual = self._number(scalar.estimate or scalar.default)
        if usual is None:
            usual = _USUAL_FLOAT if type.is_float else _USUAL_INTEGER
        self.scalars[scalar] = usual = allowed(usual)
        for condition in conditions_of(self.program):
            if scalar in parameters_in([condition]):
                constants = [t.payload for t in postorder([condition]) if t.op is Op.CONST]
                others += [each + step for each in constants for step in (0, 1, -1)]
        values = dict.fromkeys(map(allowed, [0, 1] if type.is_bool else others))
        self.other_scalars += [(scalar.name, value) for value in values if value != usual]

    def _sizes_a_reduction(self, scalar: Parameter) -> bool:
        functions = reachable_functions(self.program.outputs)
        variables = (v for f in functions for each in f.definitions for v in each.variables)
        return scalar in parameters_in(variable.extent for variable in variables)

    def _free_dimensions(self) -> list[Dimension]:
        terms: list[Term | None] = list(conditions_of(self.program))
        for function in reachable_functions(self.program.outputs):
            terms += algorithm_terms(function)
            terms += [term for dim in function.schedule.dims for term in (dim.min, dim.extent)]
        for buffer in self.buffers:
            terms += [term for dim in buffer.dims or () for term in (dim.min, dim.extent)]
        shapes = (term.payload for term in postorder(filter(None, terms)) if term.op is Op.SHAPE)
        used = {(buffer, d) for buffer, field, d in shapes if field != "stride"}
        return [each for each in _dimensions(self.buffers) if each in used or each[0].is_output]

    def _estimates(self) -> dict[Dimension, int]:
        """The typical extents, where they are stated."""
        terms = {}
        for buffer, d in self.free:
            dim = (buffer.dims or [])[d]
            terms[buffer, d] = dim.extent or (dim.estimate and dim.estimate[1])
        for output in self.program.outputs:
            for buffer, d in _dimensions(output.output_buffers):
                own = output.schedule.dims[d]
                terms[buffer, d] = (
                    own.extent or terms[buffer, d] or (own.estimate and own.estimate[1])
                )
        numbers = {key: self._known.value(term or None) for key, term in terms.items()}
        return {key: number for key, number in numbers.items() if number}

    def _channels(self) -> Iterator[tuple[int, int]]:
        for axis in range(self.rank):
            extents = [self.estimates.get(each) for each in self.free if each[1] == axis]
            stated = list(filter(None, extents))
            if stated and _are_few(stated) and (axis >= 2 or all(extents)):
                yield axis, stated[-1]
            elif not stated and axis == 2 and _are_few(self.tiles[axis]):
                yield axis, _USUAL_CHANNELS

    def own_channels(self, buffer: Parameter, d: int) -> int | None:
        """The extent of a dimension that holds channels in this buffer, but not in the others."""
        extent = self.estimates.get((buffer, d), _MOST_CHANNELS + 1)
        return extent if extent <= _MOST_CHANNELS and d not in self.channels else None

    def estimated_size(self) -> tuple[int, ...]:
        extents = {d: extent for (_, d), extent in self.estimates.items()}
        return tuple(self.channels.get(a) or extents.get(a, 64) for a in range(self.rank))


def _dimensions(buffers: Sequence[Parameter]) -> Iterator[Dimension]:
    return ((buffer, d) for buffer in buffers for d in range(len(buffer.dims or ())))


def _are_few(extents: Iterable[int]) -> bool:
    return all(extent <= _MOST_CHANNELS for extent in extents)
