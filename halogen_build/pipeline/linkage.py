"""The C types of functions that cross a pipeline's edge, and their names for the linker."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from halogen_build.ir.ops import Op
from halogen_build.ir.types import Kind, Type
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.term import Term
from halogen_build.support.target import Target, TargetFeature, TargetOS


class CType(NamedTuple):
    """The type of an argument or a result, as each tool spells it."""

    c: str
    llvm: str
    itanium: str
    microsoft: str


INT = CType("int", "i32", "i", "H")
BUFFER = CType("struct halide_buffer_t *", "ptr", "P15halide_buffer_t", "PEAUhalide_buffer_t@@")
HANDLE = CType("void *", "ptr", "Pv", "PEAX")
USER_CONTEXT = CType("const void *", "ptr", "PKv", "PEBX")
TEXT = CType("const char *", "ptr", "PKc", "PEBD")
ARGV = CType("void **", "ptr", "PPv", "PEAPEAX")
METADATA = CType(
    "const struct halide_filter_metadata_t *",
    "ptr",
    "PK24halide_filter_metadata_t",
    "PEBUhalide_filter_metadata_t@@",
)

_SCALARS = {
    "bool": CType("bool", "i1", "b", "_N"),
    "int8": CType("int8_t", "i8", "a", "C"),
    "int16": CType("int16_t", "i16", "s", "F"),
    "int32": CType("int32_t", "i32", "i", "H"),
    "int64": CType("int64_t", "i64", "x", "_J"),
    "uint8": CType("uint8_t", "i8", "h", "E"),
    "uint16": CType("uint16_t", "i16", "t", "G"),
    "uint32": CType("uint32_t", "i32", "j", "I"),
    "uint64": CType("uint64_t", "i64", "y", "_K"),
    "float32": CType("float", "float", "f", "M"),
    "float64": CType("double", "double", "d", "N"),
}


def is_spelt_as_c(name: str) -> bool:
    """An identifier, after any namespaces."""
    return name.isascii() and all(map(str.isidentifier, name.split("::")))


def has_cpp_linkage(name: str, target: Target) -> bool:
    return "::" in name or target.has_feature(TargetFeature.CPlusPlusMangling)


def mangled_names(
    name: str, result: CType, types: Sequence[CType], target: Target
) -> tuple[str, ...]:
    """A C++ function for Windows has MinGW's name and then MSVC's."""
    parts = name.split("::")
    microsoft = [_microsoft_name(parts, result, types)] * (target.os is TargetOS.Windows)
    return _itanium_name(parts, types), *microsoft


def extern_symbol(function: Function, target: Target) -> str:
    """What LLVM calls the function that computes an extern Func."""
    extern = function.extern
    assert extern
    is_mangled = extern.has_cpp_linkage
    if not (has_cpp_linkage(extern.symbol, target) if is_mangled is None else is_mangled):
        return extern.symbol
    types: list[CType] = []
    for each in [*extern.arguments, function]:
        if isinstance(each, Term):
            types.append(TEXT if each.op is Op.STRING else scalar_type(each.type, target))
        else:
            types += [BUFFER] * (len(each.types) if isinstance(each, Function) else 1)
    return mangled_names(extern.symbol, INT, types, target)[-1]


def scalar_type(type: Type, target: Target) -> CType:
    if type.kind is Kind.HANDLE:
        return HANDLE
    if type.is_float and type.bits == 16:
        return _SCALARS["uint16"]  # C has no portable type for these, so callers pass the bits.
    scalar = _SCALARS[str(type)]
    int64_is_long = target.bits == 64 and target.os in (TargetOS.Linux, TargetOS.Android)
    if type.is_integer and type.bits == 64 and int64_is_long:
        return scalar._replace(itanium="l" if type.is_signed else "m")
    return scalar


def _itanium_name(parts: Sequence[str], types: Sequence[CType]) -> str:
    """The name that GCC and Clang use. Namespaces and pointer types are numbered for reuse."""
    path = "".join(f"{len(part)}{part}" for part in parts)
    numbered = [f"namespace {depth}" for depth in range(len(parts) - 1)]

    def encode(code: str) -> str:
        if code in numbered:
            number = numbered.index(code)
            return f"S{_base36(number - 1) if number else ''}_"
        text = code[0] + encode(code[1:]) if code[0] in "PK" else code
        if len(code) > 1:
            numbered.append(code)
        return text

    arguments = "".join(encode(argument.itanium) for argument in types) or "v"
    return f"_ZN{path}E{arguments}" if len(parts) > 1 else f"_Z{path}{arguments}"


def _base36(number: int) -> str:
    high, low = divmod(number, 36)
    return (_base36(high) if high else "") + "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[low]


def _microsoft_name(parts: Sequence[str], result: CType, types: Sequence[CType]) -> str:
    """The name that MSVC uses. The first ten names, and the first ten long types, are numbered."""

    def abbreviate(text: str, seen: list[str]) -> str:
        if text in seen[:10]:
            return str(seen.index(text))
        if len(text) > 1:
            seen.append(text)
        return text

    names: list[str] = []
    spelt: list[str] = []
    path = "".join(abbreviate(f"{part}@", names) for part in parts[::-1])
    arguments = "".join(abbreviate(argument.microsoft, spelt) for argument in types)
    return f"?{path}@YA{result.microsoft}{arguments + '@' if arguments else 'X'}Z"
