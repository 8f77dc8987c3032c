"""Gives each buffer of a case the shape that the algorithm and the user's constraints ask for."""

from __future__ import annotations

from collections.abc import Callable

from halogen_build.check.cases import Case
from halogen_build.check.signature import Signature
from halogen_build.frontend.buffer import Buffer
from halogen_build.frontend.buffer_memory import Span
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.term import Term
from halogen_build.trial.layout import Known, dense_strides, size_text

_MOST_QUERIES = 6
_LONGEST_SEARCH = 256


class Shapes:
    """The arguments of one call, without their memory."""

    def __init__(self, signature: Signature, case: Case, query: Callable[..., None]) -> None:
        """`query` is the pipeline with a plain schedule, so that the schedule has no say."""
        self.signature, self._case = signature, case
        others = dict(case.scalars)
        self.scalars = {each: others.get(each.name, n) for each, n in signature.scalars.items()}
        self._known = Known(signature.target, self.scalars)
        self.spans: dict[Parameter, list[Span]] = {}
        # An input that is read sideways, as in a rotation, never settles from the outputs' shape.
        if not self._settle(query, is_turned=False) and signature.rank > 1:
            self._settle(query, is_turned=True)

    def _settle(self, query: Callable[..., None], is_turned: bool) -> bool:
        for buffer in self.signature.buffers:
            dimensions = range(len(buffer.dims or ()))
            self.spans[buffer] = [self._first_guess(buffer, d, is_turned) for d in dimensions]
        self._constrain()
        for _ in range(_MOST_QUERIES):
            before = self.key()
            self._take_answers(query)
            self._constrain()
            if self.key() == before:
                return True
        return False

    def key(self) -> tuple[object, ...]:
        """The same for two cases that come to the same call."""
        return *self.scalars.values(), *map(tuple, self.spans.values())

    def describe(self) -> dict[str, str]:
        described = {each.name: str(value) for each, value in self.scalars.items()}
        for buffer, spans in self.spans.items():
            text = size_text([span.extent for span in spans])
            if any(span.min for span in spans):
                text += f" from ({', '.join(str(span.min) for span in spans)})"
            described[buffer.name] = text
        return {each.name: described[each.name] for each in self.signature.arguments}

    def _first_guess(self, buffer: Parameter, d: int, is_turned: bool) -> Span:
        case, signature = self._case, self.signature
        if (buffer, d) not in signature.free:
            return Span(0, 1, 1)
        if channels := signature.own_channels(buffer, d):
            return Span(0, channels, 1)
        if is_turned and d < 2 and not buffer.is_output:
            d = 1 - d
        is_cropped = d < 2 and d not in signature.channels and not buffer.is_output
        margin = max(case.margin, -((case.size[d] - 1) // 2)) if is_cropped else 0
        first = case.origin[d] if d < len(case.origin) else 0
        return Span(first - margin, case.size[d] + 2 * margin, 1)

    def _take_answers(self, query: Callable[..., None]) -> None:
        blanks = {each: Buffer.of_shape(each.type, spans) for each, spans in self.spans.items()}
        query(*(blanks.get(each, self.scalars.get(each)) for each in self.signature.arguments))
        for buffer, spans in self.spans.items():
            for d, (ours, asked) in enumerate(zip(spans, blanks[buffer].spans, strict=True)):
                if (buffer, d) not in self.signature.free:
                    spans[d] = asked._replace(extent=max(asked.extent, 1))
                elif asked.extent:
                    first = min(ours.min, asked.min)
                    end = max(ours.min + ours.extent, asked.min + asked.extent)
                    spans[d] = Span(first, end - first, ours.stride)

    def _constrain(self) -> None:
        for buffer in self.spans:
            self._publish(buffer)
        # To bound an output is to state its shape.
        outputs = self.signature.program.outputs
        bounds = {buffer: each.schedule.dims for each in outputs for buffer in each.output_buffers}
        for buffer in self.spans:
            stated = [(d, dim.min, dim.extent) for d, dim in enumerate(bounds.get(buffer, ()))]
            stated += [(d, dim.min, dim.extent) for d, dim in enumerate(buffer.dims or ())]
            for d, first, extent in stated:
                self._satisfy(buffer, d, "min", first)
                self._satisfy(buffer, d, "extent", extent)
        for buffer in self.spans:
            self._lay_out(buffer)

    def _lay_out(self, buffer: Parameter) -> None:
        dims, spans = buffer.dims or [], self.spans[buffer]
        extents = [span.extent + self._case.padding * (d == 0) for d, span in enumerate(spans)]
        order = list(range(len(dims)))
        if self._case.is_interleaved and dims and dims[0].stride is None:
            order.insert(0, order.pop(min(2, len(dims) - 1)))
        strides = dense_strides(buffer, extents, self._known, order)
        spans[:] = (span._replace(stride=s) for span, s in zip(spans, strides, strict=True))

    def _satisfy(self, buffer: Parameter, d: int, field: str, constraint: Term | None) -> None:
        """A constraint such as extent / 8 * 8 names its own subject, which is then rounded up."""
        if constraint is None:
            return
        subject = buffer, field, d
        if any(term.op is Op.SHAPE and term.payload == subject for term in postorder([constraint])):
            first = getattr(self.spans[buffer][d], field)
            for value in range(first, first + _LONGEST_SEARCH):
                self._set(*subject, value)
                if self._known.value(constraint) == value:
                    return
        if (wanted := self._known.value(constraint)) is not None:
            self._set(*subject, wanted)

    def _set(self, buffer: Parameter, field: str, d: int, value: int) -> None:
        self.spans[buffer][d] = self.spans[buffer][d]._replace(**{field: value})
        self._publish(buffer)

    def _publish(self, buffer: Parameter) -> None:
        """Lets constraints see the buffer's shape."""
        spans = self.spans[buffer]
        self._known.boxes[buffer] = [(span.min, span.min + span.extent - 1) for span in spans]
