"""The shape of a Buffer, and the views that change the shape and share the memory."""

from __future__ import annotations

import math
import operator
from collections.abc import Sequence
from typing import Any, TypeVar

from halogen_build.frontend import buffer_memory as memory
from halogen_build.frontend.buffer_exporter import Exporter
from halogen_build.frontend.buffer_memory import Array, Span
from halogen_build.frontend.python_errors import WrongTypeError, WrongValueError
from halogen_build.ir.types import Type
from halogen_build.support.errors import user_error
from halogen_build.support.wording import counted

Shaped = TypeVar("Shaped", bound="BufferShape")


class BufferDimension:
    """What Buffer.dim returns."""

    def __init__(self, span: Span) -> None:
        self._span = span

    def min(self) -> int:
        return self._span.min

    def max(self) -> int:
        return self._span.min + self._span.extent - 1

    def extent(self) -> int:
        return self._span.extent

    def stride(self) -> int:
        return self._span.stride


class BufferShape(Exporter):
    """A base class of Buffer.

    The defaults below describe a NumPy array that has just been wrapped, which keeps that cheap.
    With no array, the descriptor alone holds the shape, so that a bounds query can write it.
    halogen_python_call.h reads _array and _descriptor, and fills in the second from the first.
    """

    _array: Array | None = None  # Its axes are the dimensions in reverse.
    _descriptor: bytearray | None = None
    _mins: tuple[int, ...] | None = None  # None: zeros.
    _element: Type | None = None  # None: the array's own.
    _flags = memory.HOST_DIRTY

    def defined(self) -> bool:
        return self._array is not None or self._descriptor is not None

    def _defined_descriptor(self) -> bytearray:
        if self._descriptor is None:
            raise user_error(
                "This Buffer is undefined.", "Give Buffer() an array, or a type and sizes."
            )
        return self._descriptor

    def _host_array(self) -> Array:
        if self._array is None:
            self._defined_descriptor()
            raise user_error("This Buffer has a shape but no memory.", "Call allocate() first.")
        return self._array

    @property
    def element(self) -> Type:
        if self._array is None:
            return memory.described_type(self._defined_descriptor())
        return self._element or memory.element_type_of(self._array.dtype)

    @property
    def spans(self) -> list[Span]:
        if self._array is None:
            return memory.spans_of_bytes(memory.shape_bytes(self._defined_descriptor()))
        return _spans_of(self._array, self._mins or [0] * self._array.ndim)

    @property
    def mins(self) -> tuple[int, ...]:
        return tuple(span.min for span in self.spans)

    def _become(self, array: Array | None, element: Type, spans: Sequence[Span]) -> None:
        """Every change to the shape, the memory or the descriptor comes through here."""
        host, flags = 0, self._flags
        if array is not None:
            host, is_read_only = array.__array_interface__["data"]
            flags |= memory.READ_ONLY * is_read_only
        self._descriptor = memory.pack_descriptor(host, flags, element, spans)
        self._array, self._element = array, element
        self._mins = tuple(span.min for span in spans)

    def _view(self, spans: Sequence[Span], origin: Sequence[slice] = ()) -> None:
        """Takes a new shape that starts where `origin`, a slice for each dimension, does."""
        array = self._array
        if array is not None:
            start: Any = (..., *origin[::-1])
            array = memory.restride(array[start], spans)
        self._become(array, self.element, spans)

    def _alias(self: Shaped) -> Shaped:
        alias = object.__new__(self.__class__)
        alias._flags = self._flags
        alias._become(self._array, self.element, self.spans)
        return alias

    def _checked(self, dimension: int, count: int | None = None) -> int:
        if not 0 <= dimension < (self.dimensions() if count is None else count):
            raise user_error(
                f"There is no dimension {dimension}: "
                f"the Buffer has {counted(self.dimensions(), 'dimension')}."
            )
        return dimension

    # ---- Questions

    def dimensions(self) -> int:
        return len(self.spans) if self._array is None else self._array.ndim

    def dim(self, dimension: int) -> BufferDimension:
        return BufferDimension(self.spans[self._checked(dimension)])

    def _extent_or_one(self, dimension: int) -> int:
        extents = [s.extent for s in self.spans] if self._array is None else self._array.shape[::-1]
        return extents[dimension] if dimension < len(extents) else 1

    def width(self) -> int:
        return self._extent_or_one(0)

    def height(self) -> int:
        return self._extent_or_one(1)

    def channels(self) -> int:
        return self._extent_or_one(2)

    def left(self) -> int:
        return self.dim(0).min()

    def right(self) -> int:
        return self.dim(0).max()

    def top(self) -> int:
        return self.dim(1).min()

    def bottom(self) -> int:
        return self.dim(1).max()

    def number_of_elements(self) -> int:
        return math.prod(span.extent for span in self.spans)

    def size_in_bytes(self) -> int:
        """From the lowest element to the highest, with any gaps between them."""
        return len(memory.offset_range(self.spans)) * self.element.bytes

    def contains(self, coords: Sequence[int]) -> bool:
        if len(coords) > self.dimensions():
            raise WrongValueError(
                f"{counted(len(coords), 'coordinate')} for "
                f"{counted(self.dimensions(), 'dimension')}."
            )
        return all(0 <= at - s.min < s.extent for at, s in zip(coords, self.spans, strict=False))

    # ---- Changes in place

    def set_min(self, mins: Sequence[int]) -> None:
        spans = self.spans
        if len(mins) > len(spans):
            raise WrongValueError(
                f"{counted(len(mins), 'min')} for {counted(len(spans), 'dimension')}."
            )
        for dimension, first in enumerate(mins):
            spans[dimension] = spans[dimension]._replace(min=operator.index(first))
        self._become(self._array, self.element, spans)

    def translate(
        self,
        dimension: int | Sequence[int] | None = None,
        dx: int | None = None,
        *,
        delta: Sequence[int] = (),
    ) -> None:
        """translate(dimension, dx), or translate([dx, dy, ...])."""
        mins = list(self.mins)
        for each, distance in _per_dimension(dimension, dx, delta):
            mins[self._checked(each)] += distance
        self.set_min(mins)

    def crop(
        self,
        dimension: int | Sequence[Sequence[int]] | None = None,
        min: int | None = None,
        extent: int | None = None,
        *,
        rect: Sequence[Sequence[int]] = (),
    ) -> None:
        """crop(dimension, min, extent), or crop([(min, extent), ...]). Coordinates are kept."""
        spans = self.spans
        origin = [slice(None)] * len(spans)
        one = None if min is None or extent is None else (min, extent)
        for each, bounds in _per_dimension(dimension, one, rect):
            old = spans[self._checked(each)]
            first, count = map(operator.index, bounds)
            if not old.min <= first <= first + count <= old.min + old.extent:
                raise user_error(
                    f"Dimension {each} covers {old.min} to {old.min + old.extent - 1}, so it "
                    f"cannot be cropped to min {first} and extent {count}."
                )
            spans[each], origin[each] = Span(first, count, old.stride), slice(first - old.min, None)
        self._view(spans, origin)

    def slice(self, dimension: int, pos: int | None = None) -> None:
        """Removes a dimension, keeping the elements at pos, or else at its min."""
        self.crop(dimension, self.dim(dimension).min() if pos is None else pos, 1)
        self._view([span for i, span in enumerate(self.spans) if i != dimension])

    def embed(self, dimension: int, pos: int = 0) -> None:
        """Inserts a dimension of extent 1 whose min is pos."""
        spans = self.spans
        stride = spans[-1].stride * spans[-1].extent if spans else 1
        spans.insert(self._checked(dimension, len(spans) + 1), Span(operator.index(pos), 1, stride))
        self._view(spans)

    def add_dimension(self) -> None:
        self.embed(self.dimensions())

    def transpose(
        self,
        d1: int | Sequence[int] | None = None,
        d2: int | None = None,
        *,
        order: Sequence[int] = (),
    ) -> None:
        """transpose(d1, d2) swaps two dimensions. transpose(order) moves each i to order[i]."""
        spans = self.spans
        moves = dict(_per_dimension(d1, d2, order))
        if d2 is not None:
            (first,) = moves
            moves = {i: i for i in range(len(spans))} | {first: d2, d2: first}
        if sorted(moves.values()) != list(range(len(spans))):
            raise user_error(
                f"That is no way to reorder the Buffer's {counted(len(spans), 'dimension')}."
            )
        self._view([spans[i] for i in sorted(moves, key=moves.__getitem__)])

    # ---- The same changes, made to a new Buffer over the same memory

    def translated(
        self: Shaped,
        dimension: int | Sequence[int] | None = None,
        dx: int | None = None,
        *,
        delta: Sequence[int] = (),
    ) -> Shaped:
        (alias := self._alias()).translate(dimension, dx, delta=delta)
        return alias

    def cropped(
        self: Shaped,
        dimension: int | Sequence[Sequence[int]] | None = None,
        min: int | None = None,
        extent: int | None = None,
        *,
        rect: Sequence[Sequence[int]] = (),
    ) -> Shaped:
        (alias := self._alias()).crop(dimension, min, extent, rect=rect)
        return alias

    def sliced(self: Shaped, dimension: int, pos: int | None = None) -> Shaped:
        (alias := self._alias()).slice(dimension, pos)
        return alias

    def embedded(self: Shaped, dimension: int, pos: int = 0) -> Shaped:
        (alias := self._alias()).embed(dimension, pos)
        return alias

    def transposed(
        self: Shaped,
        d1: int | Sequence[int] | None = None,
        d2: int | None = None,
        *,
        order: Sequence[int] = (),
    ) -> Shaped:
        (alias := self._alias()).transpose(d1, d2, order=order)
        return alias

    def reverse_axes(self: Shaped) -> Shaped:
        return self.transposed(range(self.dimensions())[::-1])


def _spans_of(array: Array, mins: Sequence[int]) -> list[Span]:
    size = array.itemsize
    if any(n > 1 and step % size for n, step in zip(array.shape, array.strides, strict=True)):
        raise user_error(f"The array's strides {array.strides} are not whole elements.")
    return list(map(Span, mins, array.shape[::-1], [step // size for step in array.strides[::-1]]))


Change = TypeVar("Change")


def _per_dimension(
    first: int | Sequence[Change] | None, one: Change | None, every: Sequence[Change]
) -> list[tuple[int, Change]]:
    """Reads either (dimension, change) or a list with a change for each dimension."""
    if one is not None:
        return [(operator.index(first), one)]  # type: ignore[arg-type]
    if isinstance(first, int):
        raise WrongTypeError(f"Say what to do with dimension {first}, or pass a list.")
    return list(enumerate(every if first is None else first))
