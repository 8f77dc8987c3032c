"""The types that users name: hl.Int(32), hl.Float(32) and so on."""

from __future__ import annotations

import math
import re
from enum import IntEnum
from typing import TYPE_CHECKING

from halogen_build.frontend import terms
from halogen_build.frontend.python_errors import WrongTypeError
from halogen_build.frontend.python_habits import NotYetANumber
from halogen_build.ir import types
from halogen_build.ir.types import Kind, type_of
from halogen_build.support.errors import user_error

if TYPE_CHECKING:
    from halogen_build.frontend.expr import Expr


class TypeCode(IntEnum):
    Int = 0
    UInt = 1
    Float = 2
    Handle = 3
    BFloat = 4


class Type:
    """A kind of number, its width in bits and its number of lanes."""

    __slots__ = ("ir",)

    def __init__(self, code: TypeCode = TypeCode.Handle, bits: int = 0, lanes: int = 1) -> None:
        if isinstance(bits, NotYetANumber):
            raise WrongTypeError(
                "A type takes its number of bits, as in hl.Float(32), not a value.",
                "To convert a value, use hl.cast(hl.Float(32), value) or hl.f32(value).",
            )
        if bits < 0 or lanes < 1:
            raise user_error(f"A type cannot have {bits} bits and {lanes} lanes.")
        kind = Kind(code)
        # The signed range of no bits at all is undefined, so only a handle may be empty.
        if bits == 0 and kind is not Kind.HANDLE:
            raise user_error("A number cannot have 0 bits.")
        self.ir = type_of(kind, int(bits), int(lanes))

    @staticmethod
    def wrap(ir: types.Type) -> Type:
        return Type(TypeCode(ir.kind), ir.bits, ir.lanes)

    def code(self) -> TypeCode:
        return TypeCode(self.ir.kind)

    def bits(self) -> int:
        return self.ir.bits

    def bytes(self) -> int:
        return self.ir.bytes

    def lanes(self) -> int:
        return self.ir.lanes

    def with_code(self, code: TypeCode) -> Type:
        return Type(code, self.bits(), self.lanes())

    def with_bits(self, bits: int) -> Type:
        return Type(self.code(), bits, self.lanes())

    def with_lanes(self, lanes: int) -> Type:
        return Type(self.code(), self.bits(), lanes)

    def element_of(self) -> Type:
        return self.with_lanes(1)

    def is_bool(self) -> bool:
        return self.ir.is_bool

    def is_int(self) -> bool:
        return self.ir.is_signed

    def is_uint(self) -> bool:
        return self.ir.kind is Kind.UINT

    def is_float(self) -> bool:
        return self.ir.is_float

    def is_bfloat(self) -> bool:
        return self.ir.kind is Kind.BFLOAT

    def is_handle(self) -> bool:
        return self.ir.kind is Kind.HANDLE

    def is_scalar(self) -> bool:
        return self.ir.lanes == 1

    def is_vector(self) -> bool:
        return self.ir.lanes > 1

    def same_handle_type(self, other: Type) -> bool:
        """Always true: handles carry no C++ type."""
        return isinstance(other, Type)

    def can_represent(self, other: Type) -> bool:
        return terms.can_represent(self.ir, other.ir)

    def is_max(self, value: int) -> bool:
        return self.ir.is_integer and value == self.ir.max

    def is_min(self, value: int) -> bool:
        return self.ir.is_integer and value == self.ir.min

    def max(self) -> Expr:
        """The greatest value, which for a float is infinity."""
        return self._saturated(math.inf)

    def min(self) -> Expr:
        """The least value, which for a float is minus infinity."""
        return self._saturated(-math.inf)

    def _saturated(self, value: float) -> Expr:
        from halogen_build.frontend.expr import Expr

        if self.is_handle():
            raise user_error("A handle has no least or greatest value.")
        return Expr(terms.constant(value_type(self), value))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Type) and self.ir is other.ir

    def __hash__(self) -> int:
        return hash(self.ir)

    def __str__(self) -> str:
        return repr(self.ir).replace("handle", f"handle{self.bits()}")

    def __repr__(self) -> str:
        return f"<halide.Type {self}>"


def Int(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.Int, bits, lanes)


def UInt(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.UInt, bits, lanes)


def Float(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.Float, bits, lanes)


def BFloat(bits: int, lanes: int = 1) -> Type:
    return Type(TypeCode.BFloat, bits, lanes)


def Bool(lanes: int = 1) -> Type:
    return Type(TypeCode.UInt, 1, lanes)


def Handle(lanes: int = 1) -> Type:
    return Type(TypeCode.Handle, 64, lanes)


_WIDTHS = {
    Kind.INT: (8, 16, 32, 64),
    Kind.UINT: (1, 8, 16, 32, 64),
    Kind.FLOAT: (16, 32, 64),
    Kind.BFLOAT: (16,),
    Kind.HANDLE: (64,),
}


def _meant(value: object) -> str:
    """How to write what was given in place of a Type."""
    if isinstance(value, NotYetANumber | int):
        return "The type comes first, as in hl.cast(type, value) and hl.Input(type, dimensions)."
    name = str(getattr(value, "__name__", value))  # Of NumPy's types, Python's and our functions.
    match = re.fullmatch(r"(u?int|float)(\d*)", name.lower())
    if not match:
        return ""
    maker = {"int": "Int", "uint": "UInt", "float": "Float"}[match[1]]
    return f"Write hl.{maker}({match[2] or 32})."


def value_type(type: object) -> types.Type:
    """The IR type of a user's Type, after checking that an Expr or a buffer can have it."""
    if not isinstance(type, Type):
        raise WrongTypeError(f"Expected a type such as hl.Int(32), but got {type!r}.", _meant(type))
    if type.is_vector():
        raise user_error(
            f"An Expr cannot have the vector type {type}.",
            f"Use {type.element_of()}, and vectorize in the schedule.",
        )
    widths = _WIDTHS[type.ir.kind]
    if type.bits() not in widths:
        raise user_error(
            f"There are no values of type {type}.",
            f"{type.code().name} comes in these widths: {', '.join(map(str, widths))}.",
        )
    return type.ir
