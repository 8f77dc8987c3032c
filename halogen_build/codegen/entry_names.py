"""The three functions that a library exports: their C types, and their names for the linker."""

from __future__ import annotations

from typing import NamedTuple

from halogen_build.ir.types import Kind
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program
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


class EntryPoint(NamedTuple):
    namespaces: tuple[str, ...]
    name: str
    result: CType
    arguments: tuple[CType, ...]
    # What LLVM calls it. A C++ function for Windows has MinGW's name and then MSVC's.
    symbols: tuple[str, ...]


class EntryPoints(NamedTuple):
    direct: EntryPoint
    argv: EntryPoint
    metadata: EntryPoint


def has_cpp_linkage(name: str, target: Target) -> bool:
    return "::" in name or target.has_feature(TargetFeature.CPlusPlusMangling)


def entry_points(program: Program, target: Target, c_name: str | None = None) -> EntryPoints:
    """NAME, NAME_argv and NAME_metadata. `c_name` gives them another name, with C linkage."""
    *namespaces, name = (c_name or program.name).split("::")
    is_mangled = c_name is None and has_cpp_linkage(program.name, target)

    def entry(suffix: str, result: CType, *arguments: CType) -> EntryPoint:
        point = EntryPoint(tuple(namespaces), name + suffix, result, arguments, (name + suffix,))
        if not is_mangled:
            return point
        manglers = [_itanium_name] + [_microsoft_name] * (target.os is TargetOS.Windows)
        return point._replace(symbols=tuple(mangle(point) for mangle in manglers))

    types = [
        USER_CONTEXT if each is program.user_context else _argument_type(each, target)
        for each in program.arguments
    ]
    return EntryPoints(
        entry("", INT, *types), entry("_argv", INT, ARGV), entry("_metadata", METADATA)
    )


def linker_symbols(entries: EntryPoints, target: Target) -> list[str]:
    """The exported symbols as the object file spells them."""
    prefix = "_" if target.os is TargetOS.OSX else ""
    return [prefix + symbol for entry in entries for symbol in entry.symbols]


def _argument_type(argument: Parameter, target: Target) -> CType:
    if argument.dims is not None:
        return BUFFER
    type = argument.type
    if type.kind is Kind.HANDLE:
        return HANDLE
    if type.is_float and type.bits == 16:
        return _SCALARS["uint16"]  # C has no portable type for these, so callers pass the bits.
    scalar = _SCALARS[str(type)]
    int64_is_long = target.bits == 64 and target.os in (TargetOS.Linux, TargetOS.Android)
    if type.is_integer and type.bits == 64 and int64_is_long:
        return scalar._replace(itanium="l" if type.is_signed else "m")
    return scalar


def _itanium_name(entry: EntryPoint) -> str:
    """The name that GCC and Clang use. Namespaces and pointer types are numbered for reuse."""
    path = "".join(f"{len(part)}{part}" for part in (*entry.namespaces, entry.name))
    numbered = [f"namespace {depth}" for depth in range(len(entry.namespaces))]

    def encode(code: str) -> str:
        if code in numbered:
            number = numbered.index(code)
            return f"S{_base36(number - 1) if number else ''}_"
        text = code[0] + encode(code[1:]) if code[0] in "PK" else code
        if len(code) > 1:
            numbered.append(code)
        return text

    arguments = "".join(encode(argument.itanium) for argument in entry.arguments) or "v"
    return f"_ZN{path}E{arguments}" if entry.namespaces else f"_Z{path}{arguments}"


def _base36(number: int) -> str:
    high, low = divmod(number, 36)
    return (_base36(high) if high else "") + "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ"[low]


def _microsoft_name(entry: EntryPoint) -> str:
    """The name that MSVC uses. The first ten names, and the first ten long types, are numbered."""

    def abbreviate(text: str, seen: list[str]) -> str:
        if text in seen[:10]:
            return str(seen.index(text))
        if len(text) > 1:
            seen.append(text)
        return text

    names: list[str] = []
    types: list[str] = []
    path = "".join(abbreviate(f"{part}@", names) for part in (entry.name, *entry.namespaces[::-1]))
    arguments = "".join(abbreviate(argument.microsoft, types) for argument in entry.arguments)
    return f"?{path}@YA{entry.result.microsoft}{arguments + '@' if arguments else 'X'}Z"
