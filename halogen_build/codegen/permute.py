"""Picks lanes from a table in registers, at positions that are known only at run time."""

from __future__ import annotations

from halogen_build.codegen.builder import Builder
from halogen_build.codegen.text import Value
from halogen_build.ir.types import U8
from halogen_build.lower.machine import has_wide_permutes, table_bytes
from halogen_build.support.target import Target, TargetArch

_AVX512_NAMES = {1: ("qi", "qi"), 2: ("hi", "hi"), 4: ("si", "d"), 8: ("di", "q")}


def permute(b: Builder, target: Target, positions: Value, table: Value) -> Value:
    """Positions are as wide as the elements, and the table's size is a power of two."""
    type = table.type.with_lanes(positions.type.lanes)
    reach, register = table_bytes(target, type), target.vector_bytes
    table = b.as_bits(table)
    if not has_wide_permutes(target, type) and reach != 32:
        positions, table = _byte_positions(b, positions), _as_bytes(b, table)
        register = min(register, 32)
    size = table.type.bytes
    if positions.type.lanes * size <= 16 == reach:
        register = 16
    step = min(reach // size, table.type.lanes)
    parts = []
    for chunk in _chunks(b, positions, register // size):
        found = [
            _look_up(b, target, chunk, each, table.type.lanes) for each in _chunks(b, table, step)
        ]
        for bit in range((len(found) - 1).bit_length()):
            is_clear = b.binary("icmp eq", b.binary("and", chunk, step << bit), 0)
            found = [
                b.select(is_clear, *pair) for pair in zip(found[::2], found[1::2], strict=True)
            ]
        parts += found
    return b.convert("bitcast", b.shuffle(parts, range(positions.type.lanes)), type)


def _as_bytes(b: Builder, vector: Value) -> Value:
    return b.convert("bitcast", vector, U8.with_lanes(vector.type.lanes * vector.type.bytes))


def _byte_positions(b: Builder, positions: Value) -> Value:
    size = positions.type.bytes
    if size == 1:
        return positions
    firsts = b.binary("mul", positions, int.from_bytes(bytes([size] * size), "little"))
    return _as_bytes(b, b.binary("add", firsts, int.from_bytes(bytes(range(size)), "little")))


def _chunks(b: Builder, vector: Value, lanes: int) -> list[Value]:
    """The last is padded if it needs to be."""
    padded = [*range(vector.type.lanes), *[None] * lanes]
    return [b.shuffle([vector], padded[i : i + lanes]) for i in range(0, vector.type.lanes, lanes)]


def _look_up(b: Builder, target: Target, positions: Value, table: Value, whole_size: int) -> Value:
    type = positions.type
    # pshufb looks in each 16 bytes of its register, so the table must be in all of them.
    is_by_halves = type is U8.with_lanes(32)
    registers = (
        _chunks(b, table, type.lanes)
        if not is_by_halves
        else [b.shuffle([table], [i % table.type.lanes for i in range(32)])]
    )
    if target.arch is TargetArch.ARM:
        relative = b.binary("and", positions, 63) if whole_size > 64 else positions
        return b.intrinsic(type, f"aarch64.neon.tbl{len(registers)}.v16i8", *registers, relative)
    # These read only the low bits of a position, but for pshufb's zeroing at 128 and above.
    if type.lanes * type.bytes == 64:
        of_one, of_two = _AVX512_NAMES[type.bytes]
        if len(registers) == 1:
            return b.intrinsic(type, f"x86.avx512.permvar.{of_one}.512", registers[0], positions)
        return b.intrinsic(
            type, f"x86.avx512.vpermi2var.{of_two}.512", registers[0], positions, registers[1]
        )
    if type.bytes == 4:
        return b.intrinsic(type, "x86.avx2.permd", registers[0], positions)
    positions = b.binary("and", positions, 15) if whole_size > 128 else positions
    name = "x86.avx2.pshuf.b" if type.lanes == 32 else "x86.ssse3.pshuf.b.128"
    return b.intrinsic(type, name, registers[0], positions)
