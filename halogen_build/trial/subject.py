"""A generator's pipeline, compiled for this machine, with what a caller needs to know of it."""

from __future__ import annotations

import time
from collections.abc import Mapping

from halogen_build.autoschedule.indices import Span, length
from halogen_build.frontend import buffer_memory as memory
from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.callable import compile_function
from halogen_build.frontend.generator_run import GeneratorRun
from halogen_build.frontend.programs import Interface
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.support.errors import HalideError
from halogen_build.support.target import TargetFeature
from halogen_build.toolchain.jit import NativeFunction
from halogen_build.trial.files import Form
from halogen_build.trial.layout import Known, extents_of
from halogen_build.trial.samples import require_plain_numbers

Box = list[Span]


class Subject:
    def __init__(self, run: GeneratorRun) -> None:
        """Call it in the run's naming scope. It compiles nothing yet."""
        self.name = run.name
        self.target = run.context.target()
        self.outputs: list[Function] = [func.function for func in run.pipeline().outputs()]
        self.is_autoscheduled = bool(run.schedule_source)
        self._interface = Interface(self.outputs, run.requirements)
        self._interface.name = run.name
        self.inputs = self._interface.in_order_of(run.inputs())
        self.images = [each for each in self.inputs if each.dims is not None]
        self.results = [buffer for output in self.outputs for buffer in output.output_buffers]
        for each in (*self.inputs, *self.results):
            require_plain_numbers(each)
        self.call: NativeFunction
        self.compile_seconds = 0.0

    def compile(self) -> None:
        if self.target.has_feature(TargetFeature.NoBoundsQuery):
            raise HalideError("Sizes are found by bounds queries, which no_bounds_query forbids.")
        start = time.perf_counter()
        self.call = compile_function(self._interface, [], self.inputs, self.target)
        self.compile_seconds = time.perf_counter() - start

    def output_of(self, buffer: Parameter) -> Function | None:
        return next((each for each in self.outputs if buffer in each.output_buffers), None)

    def estimate(self, buffer: Parameter, d: int) -> Span | None:
        """Where the generator expects a dimension to lie, by its constraints or its estimates."""
        known, output = Known(self.target), self.output_of(buffer)
        dim = ((output.output_buffers[0] if output else buffer).dims or [])[d]
        scheduled = output.schedule.dims[d].estimate if output else None
        first, extent = (known.value(each) for each in scheduled or dim.estimate or (None, None))
        fixed_first, fixed_extent = self.constraint(buffer, d, known)
        extent = extent if fixed_extent is None else fixed_extent
        first = (first or 0) if fixed_first is None else fixed_first
        return None if extent is None else (first, first + extent - 1)

    def constraint(self, buffer: Parameter, d: int, known: Known) -> tuple[int | None, int | None]:
        """The min and the extent that a dimension must have, where they can be told."""
        output = self.output_of(buffer)
        shape = (buffer.dims or [])[d]
        bound = output.schedule.dims[d] if output and output.schedule.dims[d].min else shape
        return known.value(shape.min or bound.min), known.value(shape.extent or bound.extent)

    def form(self, buffer: Parameter) -> Form:
        spans = [self.estimate(buffer, d) for d in range(len(buffer.dims or ()))]
        usual = [length(span) if span else None for span in spans]
        return Form(buffer.name, memory.dtype_of(buffer.type), usual)

    def query(
        self, scalars: Mapping[Parameter, float], boxes: Mapping[Parameter, Box]
    ) -> dict[Parameter, Box] | None:
        """The region that each buffer must cover, or None if the pipeline will not say."""
        try:
            buffers = {each: _query(each, boxes[each]) for each in (*self.images, *self.results)}
            values = {**scalars, **buffers}
            self.call(*(values[each] for each in (*self.inputs, *self.results)))
        except HalideError:
            return None
        return {
            each: [(span.min, span.min + span.extent - 1) for span in buffer.spans]
            for each, buffer in buffers.items()
        }


def _query(parameter: Parameter, box: Box) -> Buffer:
    firsts = (int(first) for first, _ in box)
    spans = [memory.Span(*each, 0) for each in zip(firsts, extents_of(box), strict=True)]
    return Buffer.of_shape(parameter.type, spans)
