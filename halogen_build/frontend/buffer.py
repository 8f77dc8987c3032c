"""Buffer: an image or array in memory, which it shares with NumPy."""

from __future__ import annotations

import itertools
import operator
import struct
import sys
import weakref
from collections.abc import Callable, Sequence
from typing import Any, overload

from halogen_build.frontend import buffer_memory as memory
from halogen_build.frontend import terms
from halogen_build.frontend.buffer_device import BufferDevice
from halogen_build.frontend.buffer_memory import Array, Span
from halogen_build.frontend.changes import note_change
from halogen_build.frontend.coordinates import Index, call_coordinates
from halogen_build.frontend.expr import Expr, Operand
from halogen_build.frontend.naming import checked_name, next_number
from halogen_build.frontend.python_errors import WrongIndexError, WrongTypeError, WrongValueError
from halogen_build.frontend.scalar_values import value_of_type
from halogen_build.frontend.type import Type, value_type
from halogen_build.ir import types
from halogen_build.ir.ops import Op
from halogen_build.pipeline import parameter
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error, user_location
from halogen_build.support.wording import counted


class EmbeddedImage(parameter.Parameter):
    """Stands for a Buffer that a definition reads. Libraries hold a copy, and the JIT passes it."""


class Buffer(BufferDevice):
    """Buffer(array) shares the array's memory, with the axes reversed: array[y, x] is buffer[x, y].

    Buffer(type, sizes) and Buffer(type, sizes, storage_order) allocate zeros.
    """

    _name = ""
    _parameter: weakref.ref[EmbeddedImage] | None = None

    @overload
    def __init__(self) -> None: ...
    @overload
    def __init__(self, type: Type, sizes: Sequence[int], name: str = "") -> None: ...
    @overload
    def __init__(
        self, type: Type, sizes: Sequence[int], storage_order: Sequence[int], name: str = ""
    ) -> None: ...
    @overload
    def __init__(self, buffer: object, name: str = "", reverse_axes: bool = True) -> None: ...

    def __init__(self, *args: Any, **named: Any) -> None:
        if "type" in named or (args and isinstance(args[0], Type)):
            if len(args) == 3 and isinstance(args[2], str):
                named["name"] = args[2]
                args = args[:2]
            self._allocate_new(*args, **named)
        elif args or named:
            self._wrap(*args, **named)

    def _wrap(self, buffer: Any, name: str = "", reverse_axes: bool = True) -> None:
        self._name = name
        numpy = sys.modules.get("numpy")
        if numpy is not None and type(buffer) is numpy.ndarray:
            array = buffer
        elif isinstance(buffer, Buffer):
            if buffer.defined():
                # As in Halide, this sees only what NumPy would see, so the mins are zero.
                spans = [span._replace(min=0) for span in buffer.spans]
                self._become(buffer._array, buffer.element, spans)
                self.transpose(range(len(spans))[:: 1 if reverse_axes else -1])
            return
        else:
            array = _array_over(buffer)
        self._element = memory.element_type_of(array.dtype)
        # A view of our own keeps its shape if the caller reshapes theirs.
        self._array = array.view() if reverse_axes else array.T

    def _allocate_new(
        self,
        type: Type,
        sizes: Sequence[int],
        storage_order: Sequence[int] | None = None,
        name: str = "",
    ) -> None:
        self._name = name
        element, spans = value_type(type), spans_of_sizes(sizes, storage_order)
        self._flags = 0
        self._become(memory.Layout(element, spans).zeros(), element, spans)

    @staticmethod
    def of_shape(element: types.Type, spans: Sequence[Span]) -> Buffer:
        """It has no memory, and so asks a pipeline for the bounds that it needs."""
        buffer = Buffer()
        buffer._flags = 0
        buffer._become(None, element, spans)
        return buffer

    @staticmethod
    def make_bounds_query(type: Type, sizes: Sequence[int], name: str = "") -> Buffer:
        buffer = Buffer.of_shape(value_type(type), spans_of_sizes(sizes))
        buffer._name = name
        return buffer

    @staticmethod
    def make_scalar(type: Type, name: str = "") -> Buffer:
        return Buffer(type, [], name)

    @staticmethod
    def make_interleaved(
        type: Type, width: int, height: int, channels: int, name: str = ""
    ) -> Buffer:
        return Buffer(type, [width, height, channels], [2, 0, 1], name)

    @staticmethod
    def make_with_shape_of(src: Buffer, name: str = "") -> Buffer:
        """New, dense memory with the same bounds, and the dimensions nested in the same order."""
        spans = src.spans
        order = sorted(range(len(spans)), key=lambda dimension: abs(spans[dimension].stride))
        buffer = Buffer.of_shape(src.element, memory.dense_spans(spans, order))
        buffer._name = name
        buffer.allocate()
        return buffer

    def name(self) -> str:
        self._name = checked_name(self._name, "a Buffer") or f"b{next_number('Buffer')}"
        return self._name

    def set_name(self, name: str) -> None:
        self._name = name

    def type(self) -> Type:
        return Type.wrap(self.element)

    def same_as(self, other: Buffer) -> bool:
        return self is other

    def __repr__(self) -> str:
        if not self.defined():
            return "<undefined halide.Buffer>"
        shape = ",".join(f"[{span.min},{span.extent},{span.stride}]" for span in self.spans)
        return f"<halide.Buffer of type {self.type()} shape:[{shape}]>"

    # ---- Memory

    def allocate(self, alignment: int = 0) -> None:
        """Gives the Buffer new memory, of zeros, for the shape that it has."""
        element, spans = self.element, self.spans
        self._flags = 0
        self._become(memory.Layout(element, spans, alignment).zeros(), element, spans)

    def deallocate(self) -> None:
        """Lets go of the memory, which lasts while any array or other Buffer shares it."""
        self._become(None, self.element, self.spans)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Array:
        array = self._host_array()
        return array.astype(dtype or array.dtype, copy=bool(copy)).view()

    def __buffer__(self, flags: int) -> memoryview:
        return self._host_array().data

    def __reduce__(self) -> tuple[Any, ...]:
        """A descriptor holds an address, so a pickle or a deep copy must make its own."""
        if not self.defined():
            return Buffer, ()
        return _restore, (self.element, self.spans, self._alias()._array, self._name)

    def _get_raw_halide_buffer_t(self) -> int:
        """The address of the halide_buffer_t, which is valid until the shape next changes."""
        if self._descriptor is None:
            self._become(self._array, self.element, self.spans)
        return memory.descriptor_address(self._defined_descriptor())

    def copy(self) -> Buffer:
        duplicate = Buffer.make_with_shape_of(self)
        duplicate.copy_from(self)
        return duplicate

    def copy_from(self, source: Buffer) -> None:
        """Copies the elements at the coordinates that the two have in common."""
        if (source.element, source.dimensions()) != (self.element, self.dimensions()):
            raise user_error(
                f"Cannot copy from a {source.type()} Buffer of "
                f"{counted(source.dimensions(), 'dimension')} "
                f"to a {self.type()} Buffer of {counted(self.dimensions(), 'dimension')}."
            )
        shared = []
        for ours, theirs in zip(self.spans, source.spans, strict=True):
            first = max(ours.min, theirs.min)
            end = min(ours.min + ours.extent, theirs.min + theirs.extent)
            if end <= first:
                return
            shared.append((first, end - first))
        self.cropped(shared)._writable_array()[...] = source.cropped(shared)._host_array()
        self._note_host_write()

    # ---- Elements

    @overload
    def __getitem__(self, index: Operand | tuple[Operand, ...]) -> Expr: ...
    @overload
    def __getitem__(self, index: Index) -> Any: ...

    def __getitem__(self, index: Any) -> Any:
        """Integers give the element now. Exprs give an Expr that reads it in a pipeline."""
        coordinates = index if isinstance(index, (tuple, list)) else (index,)
        for coordinate in coordinates:
            if isinstance(coordinate, Operand):
                read = call_coordinates(index, self.name(), self.dimensions())
                return Expr(Term(Op.READ, self.element, read, self.ir))
        return self._decoded(self._host_array().item(self._position(coordinates)))

    def __setitem__(self, index: int | Sequence[int], value: object) -> None:
        coordinates = index if isinstance(index, (tuple, list)) else (index,)
        self._writable_array()[self._position(coordinates)] = self._encoded(value)

    def _position(self, coordinates: Sequence[Any]) -> tuple[int, ...]:
        """The NumPy index of an element."""
        shape, mins = self._host_array().shape, self._mins
        if len(coordinates) != len(shape):
            raise WrongValueError(
                f"{counted(len(coordinates), 'coordinate')} for {counted(len(shape), 'dimension')}."
            )
        position: tuple[int, ...] = ()
        for dimension, coordinate in enumerate(coordinates):
            first, extent = mins[dimension] if mins else 0, shape[~dimension]
            offset = operator.index(coordinate) - first
            if not 0 <= offset < extent:
                raise WrongIndexError(
                    f"index {coordinate} is out of bounds for axis {dimension} "
                    f"with min={first}, extent={extent}"
                )
            position = (offset, *position)
        return position

    def _writable_array(self) -> Array:
        array = self._host_array()
        if not array.flags.writeable:
            raise user_error("This Buffer's array is read-only.", "Write to a copy() of it.")
        self._note_host_write()
        return array

    def _decoded(self, item: Any) -> Any:
        if self._element is types.BF16:
            return struct.unpack("f", struct.pack("I", item << 16))[0]
        return item

    def _encoded(self, value: object) -> Any:
        number = value_of_type(self.element, value, "The Buffer")
        if self._element is types.BF16:
            return struct.unpack("I", struct.pack("f", number))[0] >> 16
        return number

    def fill(self, value: object) -> None:
        self._writable_array()[...] = self._encoded(value)

    def all_equal(self, value: object) -> bool:
        return bool(
            (self._host_array() == self._host_array().dtype.type(self._encoded(value))).all()
        )

    def for_each_element(self, f: Callable[[list[int]], object]) -> None:
        """Calls f with the coordinates of each element. Dimension 0 varies fastest."""
        ranges = [range(span.min, span.min + span.extent) for span in reversed(self.spans)]
        for coordinates in itertools.product(*ranges):
            f(list(reversed(coordinates)))

    # ---- In a pipeline

    @property
    def ir(self) -> EmbeddedImage:
        """The Parameter keeps the Buffer alive, and not the other way round."""
        image = self._parameter and self._parameter()
        if not image or len(image.dims or ()) != self.dimensions():
            image = self.new_embedding(self.name())
            self._parameter = weakref.ref(image)
        return image

    def new_embedding(self, name: str) -> EmbeddedImage:
        dims = [parameter.BufferDimension() for _ in range(self.dimensions())]
        if dims and self.spans[0].stride == 1:
            dims[0].stride = terms.constant(types.I32, 1)
        return EmbeddedImage(name, self.element, dims, user_location(), value=self)

    def _become(self, array: Array | None, element: types.Type, spans: Sequence[Span]) -> None:
        super()._become(array, element, spans)
        image = self._parameter and self._parameter()
        if image and image.dims and image.dims[0].stride and spans and spans[0].stride != 1:
            image.dims[0].stride = None
            note_change()

    def constant_image(self) -> parameter.ConstantImage:
        bounds = tuple((span.min, span.extent) for span in self.spans)
        return parameter.ConstantImage(bounds, self._host_array().tobytes())


def spans_of_sizes(sizes: Sequence[int], order: Sequence[int] | None = None) -> list[Span]:
    try:
        bounds = [(0, operator.index(size)) for size in sizes]
    except TypeError:
        raise WrongTypeError(f"Expected a list of integer sizes, but got {sizes!r}.") from None
    dimensions = list(range(len(bounds)))
    if order is not None and sorted(order) != dimensions:
        raise user_error(f"The storage order {order} must have each of {dimensions} once.")
    return memory.dense_spans(bounds, dimensions if order is None else order)


def _array_over(source: Any) -> Array:
    import numpy

    if isinstance(source, numpy.ndarray):
        return numpy.asarray(source)
    try:
        return numpy.asarray(memoryview(source))
    except TypeError:
        raise WrongTypeError(
            f"A Buffer shares the memory of an array, and a {type(source).__name__} has none.",
            "Pass numpy.asarray(...) of it, or a type and a list of sizes.",
        ) from None


def _restore(element: types.Type, spans: list[Span], array: Array | None, name: str) -> Buffer:
    buffer = Buffer.of_shape(element, spans)
    if array is not None:
        buffer = Buffer.make_with_shape_of(buffer)
        buffer._writable_array()[...] = array
    buffer.set_name(name)
    return buffer
