"""Builds an x86 register from any bytes of memory and of other registers, in few instructions.

Most shuffles cannot leave their block of 16 bytes. So whole blocks are first brought to where their
bytes are wanted, by loads where possible, and the rest is done within the blocks.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import cache
from typing import NamedTuple, TypeVar

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node, Storage
from halogen_build.ir.ops import BITCAST, FENCE, Op
from halogen_build.ir.types import U8, Type

BLOCK = 16
_CLEARS = 128  # As a position for pshufb.
Item = TypeVar("Item")


class Stretch(NamedTuple):
    """The bytes of an array that may be read, counted from the element at `base`."""

    storage: Storage
    base: Node
    start: int
    end: int


class Byte(NamedTuple):
    source: Node | Stretch | None  # A node is one register of bytes.
    position: int


ZERO, ANY = Byte(None, 0), Byte(None, 1)


def in_groups(items: Sequence[Item], size: int) -> list[Sequence[Item]]:
    return [items[start : start + size] for start in range(0, len(items), size)]


def bitcast(graph: Graph, type: Type, value: Node) -> Node:
    """The same bits, in as many lanes of the type as they fill."""
    type = type.with_lanes(value.type.lanes * value.type.bytes // type.bytes)
    if value.op is Op.INSTRUCTION and value.payload == BITCAST:
        value = value.args[0]
    return value if value.type is type else graph.intern(Op.INSTRUCTION, type, (value,), BITCAST)


def part(graph: Graph, vector: Node, start: int, lanes: int) -> Node:
    """Lanes past the end of the vector hold anything."""
    if lanes == vector.type.lanes and start == 0:
        return vector
    positions = [i if i < vector.type.lanes else None for i in range(start, start + lanes)]
    return graph.intern(Op.SHUFFLE, vector.type.with_lanes(lanes), (vector,), tuple(positions))


def joined(graph: Graph, vectors: Sequence[Node]) -> Node:
    lanes = len(vectors) * vectors[0].type.lanes
    type, positions = vectors[0].type.with_lanes(lanes), tuple(range(lanes))
    return graph.intern(Op.SHUFFLE, type, tuple(vectors), positions) if vectors[1:] else vectors[0]


def _registers_in(wanted: Iterable[Byte]) -> list[Node]:
    sources = dict.fromkeys([each.source for each in wanted])
    return [source for source in sources if isinstance(source, Node)]


class Shuffler:
    def __init__(self, graph: Graph, size: int, crosses_blocks: bool) -> None:
        """`size` is that of a register. With `crosses_blocks`, any byte can go anywhere in one."""
        self._graph = graph
        self._size = size
        self._crosses_blocks = crosses_blocks
        self._type = U8.with_lanes(size)

    def bytes_of(self, vector: Node) -> list[Byte]:
        whole, size = bitcast(self._graph, U8, vector), self._size
        parts = [part(self._graph, whole, i, size) for i in range(0, whole.type.lanes, size)]
        return [Byte(each, i) for each in parts for i in range(size)][: whole.type.lanes]

    def register(self, wanted: Sequence[Byte]) -> Node:
        if self._crosses_blocks:
            found = self._loaded(wanted)
            is_local = all(p // BLOCK == i // BLOCK for i, (s, p) in enumerate(found) if s)
            return self._merged(found, may_unpack=is_local)
        source, first = min(wanted, key=lambda each: each.position)
        if isinstance(source, Stretch) and _has_all_in_words(wanted, Byte(source, first)):
            return self._merged(self._loaded(wanted))
        found = self._in_their_blocks(wanted)
        if len(_registers_in(found)) > 1:
            found = self._sorted_by_channel(found)
        return self._merged(found, may_unpack=True)

    def vector(self, wanted: Sequence[Byte]) -> Node | None:
        """Any number of bytes, unless that would take them out of their blocks one by one."""
        size = self._size
        if not self._crosses_blocks and size > BLOCK:
            blocks = in_groups(wanted, BLOCK)
            homes = [
                {each.position // BLOCK for each in block if isinstance(each.source, Node)}
                or {i % (size // BLOCK)}
                for i, block in enumerate(blocks)
            ]
            rows = [
                [i for i, home in enumerate(homes) if home == {k}] for k in range(size // BLOCK)
            ]
            if any(len(row) * size != len(wanted) for row in rows):
                return None
            made: dict[int, Sequence[Byte]] = {}
            for numbers in zip(*rows, strict=True):
                register = self.register([each for i in numbers for each in blocks[i]])
                made.update(zip(numbers, in_groups(self.bytes_of(register), BLOCK), strict=True))
            wanted = [each for i in range(len(blocks)) for each in made[i]]
        padded = [*wanted, *[ANY] * (-len(wanted) % size)]
        whole = joined(self._graph, list(map(self.register, in_groups(padded, size))))
        return part(self._graph, whole, 0, len(wanted))

    def _load(self, stretch: Stretch, start: int, size: int) -> Node:
        graph, element = self._graph, stretch.storage.type
        offset = graph.add(stretch.base, start // element.bytes)
        type = element.with_lanes(size // element.bytes)
        return bitcast(graph, U8, graph.intern(Op.LOAD, type, (offset,), stretch.storage))

    def _loaded(self, wanted: Sequence[Byte]) -> list[Byte]:
        """With registers in place of memory, each from the shortest load that will do."""
        places: dict[Byte, Byte] = {}
        for stretch, used in _positions_by_stretch(wanted).items():
            size = BLOCK
            while size <= used[-1] - used[0] and 2 * size <= min(
                self._size, stretch.end - stretch.start
            ):
                size *= 2
            for position, start in _windows(stretch, used, size, stretch.end).items():
                register = part(self._graph, self._load(stretch, start, size), 0, self._size)
                places[Byte(stretch, position)] = Byte(register, position - start)
        return [places.get(each, each) for each in wanted]

    def _in_their_blocks(self, wanted: Sequence[Byte]) -> list[Byte]:
        blocks = in_groups(wanted, BLOCK)
        used = list(map(_positions_by_stretch, blocks))
        firsts = []  # For each byte of each block, the first of the 16 that it is taken from.
        for block, positions in zip(blocks, used, strict=True):
            starts = {}
            for stretch, own in positions.items():
                # Room is left for the later blocks, so that one load may serve them all.
                room = max(used[-1].get(stretch, own)[-1] - own[-1], 0)
                end = max(stretch.end - room, stretch.start + BLOCK)
                starts[stretch] = _windows(stretch, own, BLOCK, end)
            firsts.append(
                [
                    Byte(s, starts[s][p] if isinstance(s, Stretch) else p - p % BLOCK)
                    for s, p in block
                ]
            )
        needs = [list(dict.fromkeys([e for e in each if e.source is not None])) for each in firsts]
        operands = [
            self._of_blocks([each[i] if i < len(each) else ANY for each in needs])
            for i in range(max(map(len, needs)))
        ]
        return [
            byte
            if byte.source is None
            else Byte(operands[needs[k].index(first)], k * BLOCK + byte.position - first.position)
            for k, block in enumerate(blocks)
            for byte, first in zip(block, firsts[k], strict=True)
        ]

    def _of_blocks(self, firsts: Sequence[Byte]) -> Node:
        source, start = firsts[0]
        if all(each == (source, start + k * BLOCK) for k, each in enumerate(firsts)):
            if isinstance(source, Stretch):
                return self._load(source, start, self._size)
            if source is not None:
                return source
        loads = [self._load(s, p, BLOCK) if isinstance(s, Stretch) else None for s, p in firsts]
        if all(loads):
            return joined(self._graph, list(filter(None, loads)))
        wanted: list[Byte] = []
        for (source, start), load in zip(firsts, loads, strict=True):
            if load:
                wanted += self.bytes_of(load)
            else:
                wanted += [Byte(source, start + i) if source else ANY for i in range(BLOCK)]
        return self._merged(wanted)

    def _sorted_by_channel(self, wanted: list[Byte]) -> list[Byte]:
        """Every channel of interleaved pixels can then start from the same shuffles."""
        used = {each.position % BLOCK for each in wanted if each.source}
        for period, size in ((2, 1), (4, 1), (4, 2), (8, 1), (8, 2)):
            channel = [i % period // size for i in range(BLOCK)]
            if used == {i for i in range(BLOCK) if channel[i] == channel[min(used)]}:
                order = sorted(range(self._size), key=lambda i: (i // BLOCK, channel[i % BLOCK]))
                for operand in _registers_in(wanted):
                    wanted = self._moved(wanted, [Byte(operand, i) for i in order])
                break
        return wanted

    def _merged(self, wanted: Sequence[Byte], may_unpack: bool = False) -> Node:
        while len(operands := _registers_in(wanted)) + (ZERO in wanted) > 2:
            for pair in zip(operands[::2], operands[1::2], strict=False):
                in_place = [each if each.source in pair else ANY for each in wanted]
                unpacked = self._unpacked(wanted, pair) if may_unpack else None
                if unpacked:
                    wanted = self._moved(wanted, unpacked)
                else:
                    both = self._shuffle(in_place)
                    wanted = [
                        Byte(both, i) if e.source in pair else e for i, e in enumerate(wanted)
                    ]
        return self._shuffle(wanted)

    def _unpacked(self, wanted: Sequence[Byte], pair: Sequence[Node]) -> list[Byte] | None:
        """An interleaving of one half of each block of the pair, if it has all that is wanted."""
        used = [each for each in wanted if each.source in pair]
        halves = {each.position & BLOCK // 2 for each in used}
        if len(halves) > 1:
            return None
        run, half = 1, halves.pop()
        while run < BLOCK // 2 and all(
            (a.source, a.position + run) == b
            for a, b in zip(used[:: 2 * run], used[run :: 2 * run], strict=False)
        ):
            run *= 2
        size = self._size
        return [Byte(pair[each // size], each % size) for each in _unpacking(size, run, half)]

    def _moved(self, wanted: Sequence[Byte], step: Sequence[Byte]) -> list[Byte]:
        """The same bytes, taken from the register that a step makes if they are in it."""
        register = self._shuffle(step)
        places = {each: Byte(register, i) for i, each in enumerate(step)}
        return [places.get(each, each) for each in wanted]

    def _shuffle(self, wanted: Sequence[Byte]) -> Node:
        """Of at most two registers, one of which may be zero."""
        operands, size = _registers_in(wanted), self._size
        starts: dict[object, int] = {each: i * size for i, each in enumerate(operands)}
        positions = [
            None
            if each is ANY
            else starts[each.source] + each.position
            if each.source
            else size + i
            for i, each in enumerate(wanted)
        ]
        if all(position in (i, None) for i, position in enumerate(positions)):
            return operands[0]
        graph, zero = self._graph, [self._graph.const(self._type, 0)] * (ZERO in wanted)
        operands += zero
        if not self._crosses_blocks or _is_simple(positions, size):
            return self._hidden(graph.intern(Op.SHUFFLE, self._type, (*operands,), (*positions,)))
        name, picks = "vpermi2var.qi" if operands[1:] else "permvar.qi", [p or 0 for p in positions]
        if zero and all(p >= size or p // BLOCK == i // BLOCK for i, p in enumerate(picks)):
            name, picks = "pshuf.b", [p % BLOCK if p < size else _CLEARS for p in picks]
            operands.pop()
        operands.insert(1, self._hidden(graph.intern(Op.LANES, self._type, (), tuple(picks))))
        return graph.intern(Op.INSTRUCTION, self._type, tuple(operands), f"x86.avx512.{name}.512")

    def _hidden(self, register: Node) -> Node:
        """LLVM would merge a shared shuffle into each user, and split a permute in three."""
        return self._graph.intern(Op.INSTRUCTION, self._type, (register,), FENCE)


def _has_all_in_words(wanted: Sequence[Byte], first: Byte) -> bool:
    """Whether it only reorders the words of one register's worth of adjacent bytes."""
    expected = {(first.source, first.position + i) for i in range(len(wanted))}
    return set(wanted) == expected and all(
        (each.position - first.position) % 4 == i % 4 == each.position - wanted[i - i % 4].position
        for i, each in enumerate(wanted)
    )


def _is_simple(positions: Sequence[int | None], size: int) -> bool:
    """Whether it moves whole words, or is a shift or an unpacking within blocks."""
    moves = [(start, end) for end, start in enumerate(positions) if start is not None]
    distances = {(end // 4, start - end) for start, end in moves}
    if len(distances) <= size // 4 and not any(distance % 4 for _, distance in distances):
        return True
    if any(start % size // BLOCK != end // BLOCK for start, end in moves):
        return False
    unpackings = (_unpacking(size, run, half) for run in (1, 2) for half in (0, BLOCK // 2))
    return len({start - end for start, end in moves}) <= 2 or any(
        all(start == each[end] or min(start, each[end]) >= size for start, end in moves)
        for each in unpackings
    )


@cache
def _unpacking(size: int, run: int, half: int) -> list[int]:
    """The positions in two registers that interleave runs of bytes from one half of each block."""
    return [
        operand + start + i
        for block in range(half, size, BLOCK)
        for start in range(block, block + BLOCK // 2, run)
        for operand in (0, size)
        for i in range(run)
    ]


def _positions_by_stretch(wanted: Iterable[Byte]) -> dict[Stretch, list[int]]:
    found: dict[Stretch, set[int]] = {}
    for source, position in wanted:
        if isinstance(source, Stretch):
            found.setdefault(source, set()).add(position)
    return {stretch: sorted(positions) for stretch, positions in found.items()}


def _windows(stretch: Stretch, used: list[int], size: int, end: int) -> dict[int, int]:
    """For each position, the start of a load that has it. Round starts are more often shared."""

    def starts(step: int) -> dict[int, int]:
        found, start = {}, stretch.start - size
        for position in used:
            if position >= start + size:
                start = min(position - (position - stretch.start) % step, end - size)
            found[position] = start
        return found

    element = stretch.storage.type.bytes
    end += -end % element
    return min(map(starts, (BLOCK, element)), key=lambda found: len(set(found.values())))
