"""The three functions that a library exports: their C types, and their names for the linker."""

from __future__ import annotations

from typing import NamedTuple

from halogen_build.pipeline.linkage import (
    ARGV,
    BUFFER,
    INT,
    METADATA,
    USER_CONTEXT,
    CType,
    has_cpp_linkage,
    mangled_names,
    scalar_type,
)
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.program import Program
from halogen_build.support.target import Target, TargetOS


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


def entry_points(program: Program, target: Target, c_name: str | None = None) -> EntryPoints:
    """NAME, NAME_argv and NAME_metadata. `c_name` gives them another name, with C linkage."""
    *namespaces, name = (c_name or program.name).split("::")
    is_mangled = c_name is None and has_cpp_linkage(program.name, target)

    def entry(suffix: str, result: CType, *arguments: CType) -> EntryPoint:
        point = EntryPoint(tuple(namespaces), name + suffix, result, arguments, (name + suffix,))
        if not is_mangled:
            return point
        symbols = mangled_names(program.name + suffix, result, arguments, target)
        return point._replace(symbols=symbols)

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
    return scalar_type(argument.type, target) if argument.dims is None else BUFFER
