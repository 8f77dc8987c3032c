"""Types, names and constants as LLVM writes them."""

from __future__ import annotations

import struct
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from halogen_build.algebra.constants import bits_of
from halogen_build.ir.types import F32, F64, U8, Kind, Type


class Value(NamedTuple):
    """An SSA name or a constant. Formatted, it is an operand with its type."""

    type: Type
    name: str
    depth: int = 0  # Of the scope that defines it.

    def __str__(self) -> str:
        return f"{llvm_type(self.type)} {self.name}"


@cache
def llvm_type(type: Type) -> str:
    """16-bit floats are carried as their bits."""
    if type.lanes > 1:
        return f"<{type.lanes} x {llvm_type(type.element)}>"
    if type.kind is Kind.HANDLE:
        return "ptr"
    return "float" if type is F32 else "double" if type is F64 else f"i{type.bits}"


@cache
def suffix(type: Type) -> str:
    """The type as it appears in the name of an intrinsic."""
    if type.lanes > 1:
        return f"v{type.lanes}{suffix(type.element)}"
    return "p0" if type.kind is Kind.HANDLE else f"{'f' if type in (F32, F64) else 'i'}{type.bits}"


def quoted(text: str) -> str:
    """Any text as an LLVM name or string."""
    plain = (chr(b) if 32 <= b < 127 and b not in b'"\\' else f"\\{b:02X}" for b in text.encode())
    return f'"{"".join(plain)}"'


def in_memory(type: Type) -> Type:
    return U8.with_lanes(type.lanes) if type.is_bool else type


def _literal(type: Type, value: float) -> str:
    if type.kind is Kind.HANDLE:
        return "null"
    if type in (F32, F64):
        return f"0x{struct.pack('>d', value).hex().upper()}"
    if type.is_bool:
        return "true" if value else "false"
    return str(bits_of(type, value) if type.is_float else type.with_kind(Kind.INT).wrap(int(value)))


def constant(type: Type, value: float) -> Value:
    """The same value in every lane."""
    text = _literal(type.element, value)
    return Value(type, f"splat ({llvm_type(type.element)} {text})" if type.lanes > 1 else text)


def constants(element: Type, values: Iterable[float | None]) -> Value:
    """A vector. A lane of None is one that nothing reads."""
    name = llvm_type(element)
    lanes = [f"{name} {'poison' if each is None else _literal(element, each)}" for each in values]
    return Value(element.with_lanes(len(lanes)), f"<{', '.join(lanes)}>")
