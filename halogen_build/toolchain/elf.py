"""Joins little-endian ELF objects into one, as `ld -r` would, so that it can hold the runtime.

Sections are kept apart, even those of one name. Only their numbers and the symbols' change.
"""

from __future__ import annotations

from collections.abc import Sequence
from struct import Struct
from typing import NamedTuple

from halogen_build.support.errors import InternalError

_SYMTAB, _STRTAB, _RELA, _NOBITS, _REL, _GROUP = 2, 3, 4, 8, 9, 17  # Types of section.
_ADDRSIG, _ARM_ATTRIBUTES = 0x6FFF4C03, 0x70000003
_FIRST_SPECIAL_SECTION = 0xFF00
_SYMBOL_TABLE, _STRING_TABLE = 1, 2  # Their numbers in the result.


class _Layout(NamedTuple):
    header: Struct  # Of its fields, only those about the table of sections are taken apart.
    section: Struct
    symbol: Struct  # Its name, its section, and the bytes between and after them.
    relocation: Struct  # An offset, and a symbol's number above the relocation's type.
    type_bits: int


_LAYOUTS = {  # By the header's fifth byte, which tells 32 bits from 64.
    1: _Layout(Struct("<32sI10sHHH"), Struct("<10I"), Struct("<I10sH0s"), Struct("<II"), 8),
    2: _Layout(Struct("<40sQ10sHHH"), Struct("<2I4Q2I2Q"), Struct("<I2sH16s"), Struct("<QQ"), 32),
}


class _Section(NamedTuple):
    name: int
    type: int
    flags: int = 0
    address: int = 0
    offset: int = 0
    size: int = 0
    link: int = 0
    info: int = 0
    alignment: int = 1
    entry_size: int = 0


class _Object:
    def __init__(self, data: bytes, layout: _Layout) -> None:
        self._data = data
        _, start, _, size, count, names = layout.header.unpack_from(data)
        table = data[start : start + size * count]
        self.sections = [_Section(*each) for each in layout.section.iter_unpack(table)]
        (symbols,) = (each for each in self.sections if each.type == _SYMTAB)
        if any(each.type == _GROUP for each in self.sections):
            raise InternalError("An object with groups of sections cannot be joined to another.")
        self.section_names = self.contents(self.sections[names])
        self.symbol_names = self.contents(self.sections[symbols.link])
        self.symbols = list(layout.symbol.iter_unpack(self.contents(symbols)))
        self.local_count = symbols.info

    def contents(self, section: _Section) -> bytes:
        size = 0 if section.type == _NOBITS else section.size
        return self._data[section.offset : section.offset + size]

    def symbol_name(self, start: int) -> bytes:
        return self.symbol_names[start : self.symbol_names.index(0, start)]


class _Joined:
    def __init__(self, layout: _Layout, local_count: int) -> None:
        self._layout = layout
        self._local_count = local_count  # Local symbols must come before all others.
        self._locals = [bytes(layout.symbol.size)]
        self._globals: dict[bytes, bytes] = {}
        self._defined: set[bytes] = set()
        self._strings = b"\0.symtab\0.strtab\0"
        self._sections: list[tuple[_Section, bytes]] = []

    def add(self, part: _Object) -> None:
        dropped = {0, _SYMTAB, _STRTAB, _ADDRSIG, *([_ARM_ATTRIBUTES] if self._sections else [])}
        kept = [n for n, section in enumerate(part.sections) if section.type not in dropped]
        first = _STRING_TABLE + 1 + len(self._sections)
        numbers = {0: 0} | {old: new for new, old in enumerate(kept, first)}
        symbol_numbers = self._add_symbols(part, numbers)
        names = self._add_strings(part.section_names)
        for section in (part.sections[n] for n in kept):
            data = part.contents(section)
            if section.type in (_REL, _RELA):
                data = _renumbered(data, section.entry_size, symbol_numbers, self._layout)
                section = section._replace(link=_SYMBOL_TABLE, info=numbers[section.info])
            else:
                section = section._replace(link=numbers[section.link])
            self._sections.append((section._replace(name=names + section.name), data))

    def _add_strings(self, table: bytes) -> int:
        self._strings += table
        return len(self._strings) - len(table)

    def _add_symbols(self, part: _Object, section_numbers: dict[int, int]) -> list[int]:
        """Gives the new number of each."""
        names = self._add_strings(part.symbol_names)
        numbers = [0]
        for name, before, section, after in part.symbols[1:]:
            if section < _FIRST_SPECIAL_SECTION and section not in section_numbers:
                symbol = self._locals[0]  # It stood for a section that is dropped.
            else:
                number = section_numbers.get(section, section)
                symbol = self._layout.symbol.pack(name and names + name, before, number, after)
            if len(numbers) < part.local_count:
                numbers.append(len(self._locals))
                self._locals.append(symbol)
                continue
            if (key := part.symbol_name(name)) not in self._defined:
                self._globals[key] = symbol
            if section:
                self._defined.add(key)
            numbers.append(self._local_count + list(self._globals).index(key))
        return numbers

    def sections(self) -> list[tuple[_Section, bytes]]:
        symbols = _Section(self._strings.index(b".symtab"), _SYMTAB, link=_STRING_TABLE)
        symbols = symbols._replace(
            info=self._local_count, alignment=8, entry_size=self._layout.symbol.size
        )
        return [
            (symbols, b"".join([*self._locals, *self._globals.values()])),
            (_Section(self._strings.index(b".strtab"), _STRTAB), self._strings),
            *self._sections,
        ]


def join_objects(objects: Sequence[bytes]) -> bytes:
    """The first object's header and ARM attributes stand for all, and so does the first definition
    of each symbol."""
    layout = _LAYOUTS[objects[0][4]]
    parts = [_Object(data, layout) for data in objects]
    joined = _Joined(layout, 1 + sum(part.local_count - 1 for part in parts))
    for part in parts:
        joined.add(part)
    return _object_file(objects[0], joined.sections(), layout)


def _renumbered(table: bytes, entry_size: int, numbers: list[int], layout: _Layout) -> bytes:
    relocations = bytearray(table)
    for at in range(0, len(table), entry_size):
        offset, info = layout.relocation.unpack_from(table, at)
        symbol, type = divmod(info, 1 << layout.type_bits)
        info = numbers[symbol] << layout.type_bits | type
        layout.relocation.pack_into(relocations, at, offset, info)
    return bytes(relocations)


def _object_file(model: bytes, sections: list[tuple[_Section, bytes]], layout: _Layout) -> bytes:
    file = bytearray(layout.header.size)
    headers = [bytes(layout.section.size)]
    for section, data in sections:
        file += bytes(-len(file) % max(section.alignment, 1))
        size = section.size if section.type == _NOBITS else len(data)
        headers.append(layout.section.pack(*section._replace(offset=len(file), size=size)))
        file += data
    file += bytes(-len(file) % 8)
    start, _, middle, size, _, _ = layout.header.unpack_from(model)
    layout.header.pack_into(file, 0, start, len(file), middle, size, len(headers), _STRING_TABLE)
    return b"".join([file, *headers])
