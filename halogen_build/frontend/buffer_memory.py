"""A Buffer's memory: the NumPy array that holds it, and the halide_buffer_t that describes it."""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Sequence
from functools import cache
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

from halogen_build.frontend.python_errors import WrongValueError
from halogen_build.ir.types import BOOL, I32, Kind, Type, type_of
from halogen_build.support.errors import user_error

if TYPE_CHECKING:
    import numpy

Array: TypeAlias = "numpy.ndarray[Any, Any]"

ALIGNMENT = 128
HOST_DIRTY, DEVICE_DIRTY = 1, 2
READ_ONLY = 1 << 32  # HALOGEN_READ_ONLY in halogen_python_call.h

# device, device_interface, host, flags, type (code, bits, lanes), dimensions, dim, padding
_HEADER = struct.Struct("QPPQBBHiPP")
_HOST, _HOST_OFFSET = struct.Struct("P"), struct.calcsize("QP")
_DIMENSION = struct.Struct("iiixxxx")
_KINDS = {"i": Kind.INT, "u": Kind.UINT, "f": Kind.FLOAT}


class Span(NamedTuple):
    """One dimension of a buffer. The stride counts elements."""

    min: int
    extent: int
    stride: int


@cache
def dtype_of(element: Type) -> numpy.dtype[Any]:
    """NumPy has no bfloat16 and no handles, so an array holds their bits."""
    import numpy

    letter = {Kind.INT: "i", Kind.FLOAT: "f"}.get(element.kind, "u")
    return numpy.dtype(bool if element.is_bool else f"{letter}{element.bytes}")


@cache
def element_type_of(dtype: numpy.dtype[Any]) -> Type:
    if dtype.kind == "b":
        return BOOL
    if dtype.kind not in _KINDS or dtype.itemsize > 8 or not dtype.isnative:
        raise WrongValueError(
            f"A Buffer cannot hold {dtype}: it holds bools, and integers and floats of up to "
            "64 bits in the machine's byte order."
        )
    return type_of(_KINDS[dtype.kind], 8 * dtype.itemsize, 1)


def dense_spans(bounds: Sequence[Sequence[int]], order: Sequence[int]) -> list[Span]:
    """Packs dimensions, each a min and an extent, in `order` from the innermost."""
    strides, stride = {}, 1
    for dimension in order:
        strides[dimension] = stride
        stride *= max(bounds[dimension][1], 1)
    return [Span(each[0], each[1], strides[i]) for i, each in enumerate(bounds)]


def offset_range(spans: Sequence[Span]) -> range:
    """The offsets, in elements from the one at the mins, between which every element lies."""
    if any(span.extent == 0 for span in spans):
        return range(0)
    reaches = [(span.extent - 1) * span.stride for span in spans]
    return range(sum(min(r, 0) for r in reaches), sum(max(r, 0) for r in reaches) + 1)


def check_spans(spans: Sequence[Span]) -> None:
    for dimension, (first, extent, stride) in enumerate(spans):
        if extent < 0:
            raise user_error(f"Dimension {dimension} has the negative extent {extent}.")
        numbers = (first, extent, first + extent - 1, stride if extent > 1 else 0)
        if min(numbers) < I32.min or max(numbers) > I32.max:
            raise user_error(
                f"Dimension {dimension} has min {first}, extent {extent} and stride {stride}, "
                "but a buffer's coordinates and strides must fit in an int32."
            )


class Layout:
    """How to allocate a shape, worked out once. The element at the mins is the aligned one."""

    def __init__(self, element: Type, spans: Sequence[Span], alignment: int = 0) -> None:
        check_spans(spans)
        offsets = offset_range(spans)
        self._alignment = max(alignment, ALIGNMENT)
        self._before_origin = -offsets.start * element.bytes
        self.bytes = len(offsets) * element.bytes + self._alignment
        self.dtype = dtype_of(element)
        self.shape, self.strides = _numpy_layout(spans, element.bytes)

    def place(self, memory: Array) -> tuple[int, int]:
        """The offset and the address of the origin, in memory of `bytes` bytes."""
        start = address_of(memory)
        offset = self._before_origin + -(start + self._before_origin) % self._alignment
        return offset, start + offset

    def zeros(self) -> Array:
        import numpy

        memory = numpy.zeros(self.bytes, "u1")
        return numpy.ndarray(self.shape, self.dtype, memory, self.place(memory)[0], self.strides)


def restride(origin: Array, spans: Sequence[Span]) -> Array:
    """A view of that shape whose first element is the origin's."""
    from numpy.lib.stride_tricks import as_strided

    return as_strided(origin, *_numpy_layout(spans, origin.itemsize))


def _numpy_layout(spans: Sequence[Span], size: int) -> tuple[list[int], list[int]]:
    return [span.extent for span in spans[::-1]], [span.stride * size for span in spans[::-1]]


def address_of(memory: Any) -> int:
    """Where some contiguous, writable memory starts."""
    return ctypes.addressof(ctypes.c_char.from_buffer(memory))


def pack_descriptor(host: int, flags: int, element: Type, spans: Sequence[Span]) -> bytearray:
    """A halide_buffer_t followed by its dimensions. Its `dim` is filled in when it is used."""
    check_spans(spans)
    descriptor = bytearray(
        _HEADER.pack(0, 0, host, flags, element.kind, element.bits, 1, len(spans), 0, 0)
    )
    for first, extent, stride in spans:
        descriptor += _DIMENSION.pack(first, extent, I32.wrap(stride))
    return descriptor


def with_host(descriptor: bytearray, host: int) -> bytearray:
    copy = descriptor.copy()
    _HOST.pack_into(copy, _HOST_OFFSET, host)
    return copy


def descriptor_address(descriptor: bytearray) -> int:
    address = address_of(descriptor)
    *fields, _, padding = _HEADER.unpack_from(descriptor)
    _HEADER.pack_into(descriptor, 0, *fields, address + _HEADER.size, padding)
    return address


def described_type(descriptor: bytearray) -> Type:
    code, bits = _HEADER.unpack_from(descriptor)[4:6]
    return type_of(Kind(code), bits, 1)


def shape_bytes(descriptor: bytearray) -> bytes:
    return bytes(descriptor[_HEADER.size :])


def spans_of_bytes(shape: bytes) -> list[Span]:
    return list(map(Span._make, _DIMENSION.iter_unpack(shape)))
