"""Lays out buffers as their parameters' constraints ask."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.autoschedule.estimates import Estimates
from halogen_build.autoschedule.indices import Index, Span, between
from halogen_build.frontend import buffer_memory as memory
from halogen_build.frontend.buffer import Buffer
from halogen_build.ir.ops import Op
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import HalideError
from halogen_build.support.target import Target

_MOST_PADDING = 4096  # Elements, after a row whose stride is constrained by rounding it.


class Known(Estimates):
    """Evaluates terms with the arguments chosen so far, and the others at their estimates."""

    def __init__(self, target: Target, scalars: dict[Parameter, float] | None = None) -> None:
        """`scalars` is shared, so that it can be added to."""
        super().__init__(target)
        self.scalars = {} if scalars is None else scalars
        self.boxes: dict[Parameter, list[Span]] = {}
        self.strides: dict[tuple[Parameter, int], int] = {}

    def value(self, term: Term | None) -> int | None:
        """None unless the term comes to one number."""
        try:
            found = self.indices([term], {})[0] if term else None
            return int(found.least) if found and found.least == found.most else None
        except (HalideError, ArithmeticError, ValueError):  # No estimate, or no finite value.
            return None

    def buffer_span(self, buffer: Parameter, dimension: int) -> Span:
        box = self.boxes.get(buffer)
        return super().buffer_span(buffer, dimension) if box is None else box[dimension]

    def _setting(self, term: Term) -> Index:
        value = self.scalars.get(term.payload) if term.op is Op.PARAM else None
        if term.op is Op.SHAPE and term.payload[1] == "stride":
            value = self.strides.get((term.payload[0], term.payload[2]))
        return super()._setting(term) if value is None else between(value, value)


def dense_strides(
    parameter: Parameter,
    extents: Sequence[int],
    known: Known | None = None,
    order: Sequence[int] = (),
) -> list[int]:
    """The strides that the parameter asks for, and dense ones around them, innermost in `order`."""
    if known is None:
        known = Known(Target())
        known.boxes[parameter] = [(0, extent - 1) for extent in extents]
    terms = [dim.stride for dim in parameter.dims or ()]
    constants_first = sorted(order or range(len(terms)), key=lambda d: not _is_constant(terms[d]))
    size = 1
    for d in constants_first:
        stride = known.strides[parameter, d] = _stride(parameter, d, size, known)
        size = max(size, abs(stride) * max(extents[d], 1))
    return [known.strides[parameter, d] for d in range(len(terms))]


def _is_constant(term: Term | None) -> bool:
    return term is not None and term.op is Op.CONST


def _stride(parameter: Parameter, d: int, least: int, known: Known) -> int:
    """A constraint may mention the stride itself, as in stride / 16 * 16."""
    term = (parameter.dims or [])[d].stride

    def constrained(stride: int) -> int:
        known.strides[parameter, d] = stride
        wanted = known.value(term)
        return stride if wanted is None else wanted

    if (first := constrained(least)) == constrained(least + _MOST_PADDING):
        return first
    padded = range(least, least + _MOST_PADDING)
    return next((stride for stride in padded if constrained(stride) == stride), least)


def new_buffer(parameter: Parameter, box: Sequence[Span], known: Known | None = None) -> Buffer:
    """Zeros. `known` learns its shape, which the constraints of other buffers may mention."""
    extents = extents_of(box)
    if known:
        known.boxes[parameter] = list(box)
    strides = dense_strides(parameter, extents, known)
    shape = zip(box, extents, strides, strict=True)
    spans = [memory.Span(int(first), extent, stride) for (first, _), extent, stride in shape]
    try:
        memory.check_spans(spans)
        buffer = Buffer.of_shape(parameter.type, spans)
        buffer.allocate(parameter.host_alignment)
    except (MemoryError, ValueError, HalideError):
        raise HalideError(f"{parameter.name} is too large, at {size_text(extents)}.") from None
    return buffer


def extents_of(box: Sequence[Span]) -> list[int]:
    return [int(last - first) + 1 for first, last in box]


def size_text(extents: Sequence[int]) -> str:
    return "x".join(map(str, extents)) or "one value"


def size_hint(name: str, rank: int, example: Sequence[int]) -> str:
    """For a buffer whose size nothing tells."""
    extents = [*example, *[1] * rank][:rank]
    return f"Give its size, as in --size {name}={size_text(extents)}, or give it an estimate."
