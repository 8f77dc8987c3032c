"""Gives a pipeline's arguments typical values: their estimates, or else ones that are assumed."""

from __future__ import annotations

from halogen_build.explain.report import Argument
from halogen_build.explain.values import Values
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import HANDLE
from halogen_build.lower.plan import Buffer
from halogen_build.lower.planning import Plan
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import TYPICAL_EXTENTS, BufferDimension, Parameter
from halogen_build.pipeline.schedule import DimensionSchedule
from halogen_build.pipeline.term import Term

Range = tuple[int, int]  # (min, extent)


def output_dimensions(output: Function) -> list[BufferDimension | DimensionSchedule]:
    """Whichever holds the estimate of each: the Func's dimension, or else its buffer's."""
    pairs = zip(output.schedule.dims, output.output_buffers[0].dims or (), strict=True)
    return [own if own.estimate else of_buffer for own, of_buffer in pairs]


class Sizes:
    def __init__(self, plan: Plan) -> None:
        self._plan = plan
        self.values = Values()
        self._assumed: set[Parameter] = set()
        scalars = {
            p: symbol for p, symbol in plan.arguments.scalars.items() if p.type is not HANDLE
        }
        buffers = {
            p: plan.arguments.buffers[p] for p in plan.program.arguments if p.dims is not None
        }
        for parameter in scalars:
            self._set_scalar(parameter)
        self._set_buffers(list(buffers.values()))
        described = (each for each in plan.program.arguments if each in scalars or each in buffers)
        self.arguments = list(map(self._describe, described))

    def _describe(self, parameter: Parameter) -> Argument:
        arguments, extents, value = self._plan.arguments, None, None
        if parameter.dims is None:
            value = self.values.number(arguments.scalar(parameter))
        else:
            extents = [self._read(dim.extent) for dim in arguments.buffers[parameter].given]
        is_assumed = parameter in self._assumed
        return Argument(parameter.name, str(parameter.type), extents, value, is_assumed)

    def _number(self, term: Term | None) -> float | None:
        return self.values.number(self._plan.invariants.value(term)) if term else None

    def _read(self, field: Node) -> int:
        return int(self.values.number(field) or 0)

    def _set(self, field: Node, number: float | None) -> None:
        if number is not None and field.op is Op.SYMBOL:
            self.values.bind_number(field.payload, number)

    def _set_scalar(self, parameter: Parameter) -> None:
        value = self._number(parameter.estimate)
        if value is None:
            self._assumed.add(parameter)
            value = self._number(parameter.default)
        if value is None:
            least, most = self._number(parameter.min_value), self._number(parameter.max_value)
            value = max(1, least or 0) if most is None else min(max(1, least or 0), most)
        self._set(self._plan.arguments.scalar(parameter), value)

    def _estimate(self, buffer: Buffer, d: int) -> Range | None:
        first, extent = (buffer.parameter.dims or [])[d].estimate or (None, None)
        for output in (each for each in self._plan.outputs if buffer in each.buffers):
            dim = output_dimensions(output.function)[d]
            first, extent = dim.estimate or (None, None)
            bound = output.function.schedule.dims[d]
            first, extent = bound.min or first, bound.extent or extent
        length = self._number(extent)
        return None if length is None else (int(self._number(first) or 0), int(length))

    def _set_buffers(self, buffers: list[Buffer]) -> None:
        missing: list[tuple[Buffer, int]] = []
        known: dict[tuple[int, int], Range] = {}  # By the number of dimensions, and the dimension.
        for buffer in buffers:
            for d, given in enumerate(buffer.given):
                if estimate := self._estimate(buffer, d):
                    known.setdefault((len(buffer.given), d), estimate)
                    self._set(given.min, estimate[0])
                    self._set(given.extent, estimate[1])
                else:
                    missing.append((buffer, d))
        for buffer, d in missing:
            given, typical = buffer.given[d], (*TYPICAL_EXTENTS[d:], 1)[0]
            first, extent = self._estimate(buffer, d) or known.get(
                (len(buffer.given), d), (0, typical)
            )
            if buffer.shape[d].extent is given.extent and not self._estimate(buffer, d):
                self._assumed.add(buffer.parameter)
            self._set(given.min, first)
            self._set(given.extent, extent)
        for buffer in buffers:
            self._constrain(buffer)

    def _constrain(self, buffer: Buffer) -> None:
        """Strides that are free are dense, with dimension 0 innermost."""
        size = 1
        for given, required in zip(buffer.given, buffer.shape, strict=True):
            self._set(given.stride, size)
            for field, constraint in zip(given, required, strict=True):
                if constraint is not field:
                    self._set(field, self.values.number(constraint))
            size = max(size, abs(self._read(given.stride)) * self._read(given.extent))
