"""Static libraries, with the symbol index that linkers need and no dates or owners."""

from __future__ import annotations

import struct
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from halogen_build.support.target import Target, TargetOS

_MAGIC = b"!<arch>\n"
_HEADER_BYTES = 60


class Member(NamedTuple):
    name: str
    data: bytes
    symbols: Sequence[str]  # Those that it defines for others, as the object spells them.


def archive(members: Sequence[Member], target: Target) -> bytes:
    return _bsd_archive(members) if target.os is TargetOS.OSX else _gnu_archive(members)


def _record(name: str, data: bytes) -> bytes:
    header = f"{name:<16}{0:<12}{0:<6}{0:<6}{644:<8}{len(data):<10}`\n"
    return header.encode() + data + b"\n" * (len(data) % 2)


def _symbol_offsets(members: Sequence[Member], records: list[bytes], start: int) -> list[int]:
    """For each symbol, where the record of its member begins."""
    offsets = accumulate(map(len, records), initial=start)
    return [at for member, at in zip(members, offsets, strict=False) for _ in member.symbols]


def _symbol_names(members: Sequence[Member]) -> list[bytes]:
    return [symbol.encode() + b"\0" for member in members for symbol in member.symbols]


def _gnu_archive(members: Sequence[Member]) -> bytes:
    """For ELF and COFF. Names of members are kept in a table of their own."""
    names = [f"{member.name}/\n".encode() for member in members]
    name_table = _record("//", b"".join(names))
    name_offsets = accumulate(map(len, names), initial=0)
    records = [
        _record(f"/{at}", each.data) for each, at in zip(members, name_offsets, strict=False)
    ]
    symbols = _symbol_names(members)

    def index(start: int) -> bytes:
        offsets = _symbol_offsets(members, records, start)
        table = struct.pack(f">{1 + len(offsets)}I", len(offsets), *offsets)
        return _record("/", table + b"".join(symbols))

    first_member = len(_MAGIC) + len(index(0)) + len(name_table)
    return b"".join([_MAGIC, index(first_member), name_table, *records])


def _bsd_record(name: str, data: bytes) -> bytes:
    """The name goes before the data. Apple's linker needs the data on an 8-byte boundary."""
    spelt = name.encode()
    spelt += bytes(-(_HEADER_BYTES + len(spelt)) % 8)
    return _record(f"#1/{len(spelt)}", spelt + data + bytes(-len(data) % 8))


def _bsd_archive(members: Sequence[Member]) -> bytes:
    records = [_bsd_record(member.name, member.data) for member in members]
    symbols = _symbol_names(members)
    strings = b"".join(symbols)
    strings += bytes(-len(strings) % 8)

    def index(start: int) -> bytes:
        name_offsets = accumulate(map(len, symbols), initial=0)
        pairs = zip(name_offsets, _symbol_offsets(members, records, start), strict=False)
        table = b"".join(struct.pack("<II", *pair) for pair in pairs)
        sized = (struct.pack("<I", len(part)) + part for part in (table, strings))
        return _bsd_record("__.SYMDEF", b"".join(sized))

    return b"".join([_MAGIC, index(len(_MAGIC) + len(index(0))), *records])
