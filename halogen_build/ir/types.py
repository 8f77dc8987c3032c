"""The types of values."""

from __future__ import annotations

from enum import IntEnum
from functools import cache


class Kind(IntEnum):
    """The first five values are the codes of halide_type_t."""

    INT = 0
    UINT = 1
    FLOAT = 2
    HANDLE = 3
    BFLOAT = 4
    INDEX = 5


class Type:
    """A scalar or vector type. Only type_of makes one, so equal types are the same object."""

    def __init__(self, kind: Kind, bits: int, lanes: int) -> None:
        self.kind = kind
        self.bits = bits
        self.lanes = lanes
        self.bytes = (bits + 7) // 8
        self.is_bool = kind is Kind.UINT and bits == 1
        self.is_float = kind in (Kind.FLOAT, Kind.BFLOAT)
        self.is_signed = kind in (Kind.INT, Kind.INDEX)
        self.is_integer = self.is_signed or kind is Kind.UINT
        # The range of an integer type. It means nothing for the others.
        self.min = -(1 << (bits - 1)) if self.is_signed else 0
        self.max = self.min + (1 << bits) - 1

    @property
    def element(self) -> Type:
        return self.with_lanes(1)

    def with_lanes(self, lanes: int) -> Type:
        return type_of(self.kind, self.bits, lanes)

    def with_bits(self, bits: int) -> Type:
        return type_of(self.kind, bits, self.lanes)

    def with_kind(self, kind: Kind) -> Type:
        return type_of(kind, self.bits, self.lanes)

    def wrap(self, value: int) -> int:
        """The value of this integer type that has the same low bits."""
        return (value - self.min) % (1 << self.bits) + self.min

    def __reduce__(self) -> tuple[object, ...]:
        return type_of, (self.kind, self.bits, self.lanes)

    def __repr__(self) -> str:
        if self.is_bool:
            name = "bool"
        elif self.kind in (Kind.HANDLE, Kind.INDEX):
            name = self.kind.name.lower()
        else:
            name = f"{self.kind.name.lower()}{self.bits}"
        return name if self.lanes == 1 else f"{name}x{self.lanes}"


@cache
def type_of(kind: Kind, bits: int, lanes: int, /) -> Type:
    return Type(kind, bits, lanes)


BOOL = type_of(Kind.UINT, 1, 1)
I8, I16, I32, I64 = (type_of(Kind.INT, bits, 1) for bits in (8, 16, 32, 64))
U8, U16, U32, U64 = (type_of(Kind.UINT, bits, 1) for bits in (8, 16, 32, 64))
F16, F32, F64 = (type_of(Kind.FLOAT, bits, 1) for bits in (16, 32, 64))
BF16 = type_of(Kind.BFLOAT, 16, 1)
HANDLE = type_of(Kind.HANDLE, 64, 1)
# Coordinates, extents and offsets: integers that never wrap. Users cannot name this type.
INDEX = type_of(Kind.INDEX, 64, 1)
