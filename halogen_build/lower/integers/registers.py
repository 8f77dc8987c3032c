"""Splits vectors into x86 registers, with their lanes in the order that is quickest to keep.

Unpacking and packing work within blocks of 16 bytes, so each lane stays in one block whatever its
width. For 32 lanes with AVX2:

    8 bits:   [0..15 | 16..31]
    16 bits:  [0..7 | 16..23]  [8..15 | 24..31]

Lanes are put in sequence only for memory, and for the operations that are not handled here.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Container, Sequence
from functools import cache, reduce
from typing import NamedTuple

from halogen_build.algebra.graph import Graph, with_range_of
from halogen_build.algebra.linear import split_constant
from halogen_build.ir.node import READS_MEMORY, Node, Storage, mask_of
from halogen_build.ir.ops import COMPARISONS, Op
from halogen_build.ir.types import BOOL, F32, I8, I16, I32, U8, U32, U64, Kind, Type
from halogen_build.lower.integers.forms import (
    SUMS,
    Sums,
    added,
    as_clamp,
    as_narrow,
    as_shift,
    fits,
    is_integer_cast,
    is_splittable,
    uncast,
)
from halogen_build.lower.integers.products import Products, as_product
from halogen_build.lower.integers.shuffles import (
    BLOCK,
    ZERO,
    Byte,
    Shuffler,
    Stretch,
    bitcast,
    in_groups,
    joined,
    part,
)

_LOGIC = frozenset((Op.AND, Op.OR, Op.XOR, Op.NOT))
_LANEWISE = frozenset(
    (
        *(*SUMS, *_LOGIC, Op.SHR, Op.DIV, Op.MOD, Op.DIV_TO_ZERO, Op.MOD_TO_ZERO, Op.MIN, Op.MAX),
        *(Op.ABS, Op.ABSD, Op.SATURATING_ADD, Op.SATURATING_SUB, Op.SELECT, Op.INSTRUCTION),
        *(Op.BROADCAST, Op.LANES, Op.WITHIN, Op.FMA, Op.SQRT, Op.FLOOR, Op.CEIL, Op.ROUND),
    )
)
# LLVM's name for an instruction on 128-bit registers has the extension that brought it.
_IN_SSE = {
    "packusdw": "sse41.{}",
    **dict.fromkeys(("packssdw", "packsswb", "packuswb"), "sse2.{}.128"),
    **dict.fromkeys(("pmadd.ub.sw", "pmul.hr.sw"), "ssse3.{}.128"),
}
_RENAMED_IN_AVX512 = {"pmadd.wd": "pmaddw.d", "pmadd.ub.sw": "pmaddubs.w"}


class Order(NamedTuple):
    size: int  # Of a register, in bytes.
    in_sequence: int  # The size of the elements whose lanes are in their usual order.
    crosses_blocks: bool
    has_vnni: bool


@cache
def lanes_by_register(order: Order, lanes: int, size: int) -> list[list[int]]:
    """For elements of the size. Lanes repeat in a register that they do not fill."""
    blocks, room = order.size // BLOCK, BLOCK // size
    run = min(BLOCK // order.in_sequence, lanes // blocks)
    dealt = [[i for i in range(lanes) if i // run % blocks == k] for k in range(blocks)]
    return [
        [block[i % len(block)] for block in dealt for i in range(start, start + room)]
        for start in range(0, lanes // blocks, room)
    ]


def is_computed(node: Node) -> bool:
    """Whether the node is computed register by register, from operands that are too."""
    if node.op not in (Op.CAST, Op.REINTERPRET):
        return node.op in _LANEWISE and _has_registers(node.type)
    types = node.type, node.args[0].type
    return all(map(is_splittable, types)) or all(_has_registers(t) and t.bits == 32 for t in types)


def _has_registers(type: Type) -> bool:
    return is_splittable(type.with_kind(Kind.INT) if type.element is F32 else type)


class Registers:
    """For statements that always run together. `nodes` has all of their vectors."""

    def __init__(
        self, graph: Graph, order: Order, nodes: Sequence[Node], reordered: Container[Storage]
    ) -> None:
        """The arrays in `reordered` hold whole vectors, with their lanes as in registers."""
        self._graph = graph
        self._order = order
        self._reordered = reordered
        self._shuffler = Shuffler(graph, order.size, order.crosses_blocks)
        self._uses = Counter(arg for node in nodes for arg in node.args)
        self._sums = Sums(graph, lambda node: self._uses[node] > 1)
        self._products = Products(graph, order.has_vnni, self._uses)
        self._places = _places(graph, [n for n in nodes if not self._is_reordered(n)])
        self._split: dict[Node, list[Node]] = {}
        self._masks: dict[tuple[Node, int], list[Node]] = {}
        self._bytes: dict[Node, list[Byte]] = {}
        self._wholes: dict[Node, Node] = {}

    def whole(self, node: Node) -> Node:
        """The value, with its lanes in sequence."""
        if not node.depends & READS_MEMORY:
            return node
        if node not in self._wholes:
            self._wholes[node] = with_range_of(node, self._whole(node))
        return self._wholes[node]

    def for_target(self, target: Node, value: Node) -> Node:
        if self._is_reordered(target):
            return joined(self._graph, self.split(value))
        return self.whole(value)

    def _whole(self, node: Node) -> Node:
        graph = self._graph
        if node.op is Op.REDUCE and node.type.lanes > 1:
            return self._partial_sums(node)
        is_split = is_computed(node) or self._is_reordered(node)
        is_shuffle = node.op is Op.SHUFFLE and is_splittable(node.type.with_lanes(BLOCK))
        if is_split or is_shuffle:
            wanted = self._from_registers(node) if is_split else self._bytes_of(node)
            if vector := self._shuffler.vector(wanted):
                return bitcast(graph, node.type, vector)
        if is_split:
            lanes = [lane for each in self._lanes(node.type) for lane in each]
            positions = tuple(map(lanes.index, range(node.type.lanes)))
            return graph.intern(Op.SHUFFLE, node.type, tuple(self.split(node)), positions)
        return self._as_it_is(node)

    def _as_it_is(self, node: Node) -> Node:
        return self._graph.intern(
            node.op, node.type, tuple(map(self.whole, node.args)), node.payload
        )

    def _is_reordered(self, node: Node) -> bool:
        return node.op is Op.LOAD and node.payload in self._reordered

    def _lanes(self, type: Type) -> list[list[int]]:
        return lanes_by_register(self._order, type.lanes, type.bytes)

    def _filling(self, type: Type) -> Type:
        return type.with_lanes(self._order.size // type.bytes)

    def split(self, node: Node) -> list[Node]:
        if node not in self._split:
            registers = (bitcast(self._graph, node.type, each) for each in self._compute(node))
            self._split[node] = [with_range_of(node, each) for each in registers]
        return self._split[node]

    def _compute(self, node: Node) -> list[Node]:
        graph, type, lanes = self._graph, self._filling(node.type), self._lanes(node.type)
        if self._is_reordered(node):
            stored = graph.intern(Op.LOAD, node.type, node.args[:1], node.payload)
            return [part(graph, stored, i * type.lanes, type.lanes) for i in range(len(lanes))]
        if not is_computed(node):
            return self._gathered(node.type, in_groups(self._bytes_of(node), type.bytes))
        if node.op is Op.BROADCAST:
            return [graph.broadcast(self.whole(node.args[0]), type.lanes)] * len(lanes)
        if node.op is Op.LANES:
            picks = (tuple(node.payload[i] for i in each) for each in lanes)
            return [graph.intern(Op.LANES, type, (), each) for each in picks]
        if node.op is Op.WITHIN:
            return self.split(node.args[0])
        if is_integer_cast(node):
            return self._cast(node)
        if node.op in SUMS and type.is_integer and type.bits > 8 and (registers := self._sum(node)):
            return registers
        return self._lanewise(node)

    def _lanewise(self, node: Node) -> list[Node]:
        graph, type = self._graph, self._filling(node.type)
        columns = [
            self._mask(arg, node.type) if arg.type.is_bool else self.split(arg) for arg in node.args
        ]
        if node.op is Op.INSTRUCTION:
            return [self._x86(node.payload, type, *row) for row in zip(*columns, strict=True)]
        return [graph.intern(node.op, type, row) for row in zip(*columns, strict=True)]

    def _x86(self, name: str, type: Type, *operands: Node) -> Node:
        size = self._order.size
        if name == "vpdpbusd":
            name = f"avx512.{name}.{8 * size}"
        elif size == 64:
            name = f"avx512.{_RENAMED_IN_AVX512.get(name, name)}.512"
        else:
            name = f"avx2.{name}" if size == 32 else _IN_SSE.get(name, "sse2.{}").format(name)
        return self._graph.intern(Op.INSTRUCTION, self._filling(type), operands, f"x86.{name}")

    def _mask(self, node: Node, user: Type) -> list[Node]:
        """A condition, for registers of the user's type."""
        if (node, user.bits) not in self._masks:
            self._masks[node, user.bits] = self._compute_mask(node, user.with_kind(Kind.INT))
        return self._masks[node, user.bits]

    def _compute_mask(self, node: Node, user: Type) -> list[Node]:
        graph, type = self._graph, BOOL.with_lanes(self._filling(user).lanes)
        if node.type.lanes == 1:
            return [self.whole(node)] * len(self._lanes(user))
        if node.op is Op.BROADCAST:
            return [graph.broadcast(self.whole(node.args[0]), type.lanes)] * len(self._lanes(user))
        if node.op in _LOGIC:
            columns = [self._mask(arg, user) for arg in node.args]
        elif node.op in COMPARISONS and _has_registers(compared := node.args[0].type):
            if compared.bits != user.bits:
                ones = (graph.const(compared.with_kind(Kind.INT), each) for each in (-1, 0))
                return self._mask(graph.lt(graph.cast(user, graph.select(node, *ones)), 0), user)
            columns = list(map(self.split, node.args))
        else:
            return self._mask(graph.lt(0, graph.cast(user, node)), user)
        return [graph.intern(node.op, type, row) for row in zip(*columns, strict=True)]

    def _bytes_of(self, node: Node) -> list[Byte]:
        """Where each byte of the value is, in sequence. Nothing is emitted for a shuffle."""
        if node not in self._bytes:
            self._bytes[node] = self._find_bytes(node)
        return self._bytes[node]

    def _find_bytes(self, node: Node) -> list[Byte]:
        size = node.type.bytes
        if node in self._places:
            stretch, start = self._places[node]
            return [Byte(stretch, start + i) for i in range(node.type.lanes * size)]
        if node.op is Op.SHUFFLE:
            given = [each for arg in node.args for each in self._bytes_of(arg)]
            return [
                each for lane in node.payload for each in given[lane * size : (lane + 1) * size]
            ]
        if is_integer_cast(node) and node.args[0].type.bytes == size:
            return self._bytes_of(node.args[0])
        if is_computed(node) or self._is_reordered(node):
            return self._from_registers(node)
        is_handled = node.op is Op.REDUCE or not node.depends & READS_MEMORY
        return self._shuffler.bytes_of(self.whole(node) if is_handled else self._as_it_is(node))

    def _from_registers(self, node: Node) -> list[Byte]:
        found: dict[int, Sequence[Byte]] = {}
        for register, lanes in zip(self.split(node), self._lanes(node.type), strict=True):
            elements = in_groups(self._shuffler.bytes_of(register), node.type.bytes)
            found = dict(zip(lanes[::-1], elements[::-1], strict=True)) | found
        return [each for lane in range(node.type.lanes) for each in found[lane]]

    def _elements(self, node: Node, type: Type, is_direct: bool = True) -> list[Sequence[Byte]]:
        """The bytes of each lane as the type. Shuffles of memory may be left for the user to do."""
        source = _unwidened(node)
        found = self._bytes_of(source)
        if not (is_direct and isinstance(found[0].source, Stretch)):
            found = self._from_registers(source)
        zeros = [ZERO] * (type.bytes - source.type.bytes)
        return [[*each, *zeros] for each in in_groups(found, source.type.bytes)]

    def _gathered(self, type: Type, elements: Sequence[Sequence[Byte]]) -> list[Node]:
        wanted = ([each for i in lanes for each in elements[i]] for lanes in self._lanes(type))
        return list(map(self._shuffler.register, wanted))

    def _cast(self, node: Node) -> list[Node]:
        graph, source, type = self._graph, node.args[0], node.type
        if source.type.bits == type.bits:
            return self.split(source)
        if source.type.bits > type.bits:
            return self._narrowed(source, type)
        if loads := self._widening_loads(source, type):
            return loads
        if source.low >= 0:
            return self._gathered(type, self._elements(source, type))
        copies, signed = type.bytes // source.type.bytes, type.with_kind(Kind.INT)
        repeated = self._gathered(
            type, [[*e] * copies for e in self._elements(source, source.type)]
        )
        count = type.bits - source.type.bits
        return [graph.binary(Op.SHR, bitcast(graph, signed, each), count) for each in repeated]

    def _widening_loads(self, source: Node, type: Type) -> list[Node] | None:
        graph, count = self._graph, self._filling(type).lanes
        groups = self._lanes(type)
        if source not in self._places or any(e != [*range(e[0], e[0] + count)] for e in groups):
            return None
        offsets = (graph.add(source.args[0], each[0]) for each in groups)
        short = source.type.with_lanes(count)
        return [
            graph.cast(type, graph.intern(Op.LOAD, short, (e,), source.payload)) for e in offsets
        ]

    def _narrowed(self, source: Node, type: Type) -> list[Node]:
        """Packing saturates a signed value, so it does the work of a clamp too."""
        graph = self._graph
        holding = [t for k in (Kind.UINT, Kind.INT) if fits(source, t := type.with_kind(k))]
        if not holding:
            return self._narrowed(graph.binary(Op.AND, source, (1 << type.bits) - 1), type)
        type, clamp = holding[0], as_clamp(source)
        value = clamp.value
        if not is_splittable(value.type) or value.type.bits <= type.bits:
            if value is uncast(source) and is_splittable(value.type):
                return self.split(graph.cast(type, value))
            clamp, value = clamp._replace(value=source), source
        if not fits(value, value.type.with_kind(Kind.INT)):
            value = graph.min(value, clamp.high)
            clamp = clamp._replace(value=value)
        shifted, count = as_shift(value)
        if value.type.bits == 4 * type.bits and 0 < count <= 8 and fits(shifted, I32):
            # The shift is done half way, where there are half as many registers.
            half = type.with_bits(16)
            saturated = graph.clamp(graph.cast(I32, shifted), half.min, half.max)
            value = graph.binary(Op.SHR, graph.cast(half, saturated), count)
        registers, bits = self.split(value), value.type.bits
        while bits > type.bits:
            bits //= 2
            result = type if bits == type.bits else I16
            name = f"pack{'ss' if result.is_signed else 'us'}{'dw' if bits == 16 else 'wb'}"
            registers = [self._x86(name, result, e[0], e[-1]) for e in in_groups(registers, 2)]
        return [clamp.finished(graph, each) for each in registers]

    def _sum(self, node: Node) -> list[Node] | None:
        graph, type = self._graph, self._filling(node.type)
        total = self._sums.of(node)
        if any(not is_splittable(factor.type) for term in total.terms for factor in term):
            return None
        groups, rest = self._products.grouped(total, node.type)
        if not groups:
            return self._short_product(node)
        sums = self.split(added(graph, node.type, rest))
        for group in groups:
            sides = (self._interleaved(node.type, side) for side in zip(*group, strict=True))
            sums = [self._dot(type, *row) for row in zip(sums, *sides, strict=True)]
        return sums

    def _dot(self, type: Type, total: Node, left: Node, right: Node) -> Node:
        """Adds to each lane of the total the products of the narrow lanes that lie in it."""
        if type.bits == 4 * left.type.bits:
            return self._x86("vpdpbusd", type, total, left, right)
        name = "pmadd.wd" if type.bits == 32 else "pmadd.ub.sw"
        return self._graph.add(total, self._x86(name, type, left, right))

    def _short_product(self, node: Node) -> list[Node] | None:
        """pmaddwd is quicker than a 32-bit multiply, if the upper half of one factor is zero."""
        graph, factor = self._graph, node.args[1].constant
        if node.op is not Op.MUL or node.type.bits != 32 or not factor or factor.bit_count() == 1:
            return None
        if not all(fits(arg, I16) for arg in node.args):
            return None
        low_half = bitcast(graph, I16, graph.const(self._filling(U32), factor & 0xFFFF))
        shorts = (bitcast(graph, I16, each) for each in self.split(node.args[0]))
        return [self._x86("pmadd.wd", node.type, each, low_half) for each in shorts]

    def _interleaved(self, type: Type, factors: Sequence[Node]) -> list[Node]:
        """Registers whose lanes of the type each hold a lane of every factor."""
        graph, narrow = self._graph, factors[0].type
        word = graph.const(type.element.with_kind(Kind.UINT), 0)
        for i, factor in enumerate(factors):
            if factor.op is Op.BROADCAST:
                bits = graph.cast(narrow.with_kind(Kind.UINT), self.whole(factor.args[0]))
                shifted = graph.binary(Op.SHL, graph.cast(word.type, bits), i * narrow.bits)
                word = graph.binary(Op.OR, word, shifted)
        registers = self.split(graph.broadcast(word, type.lanes))
        if varying := [each for each in factors if each.op is not Op.BROADCAST]:
            sources = {b.source for each in varying for b in self._bytes_of(_unwidened(each))}
            is_whole = (
                all(each.op is not Op.CAST for each in factors) and self._order.crosses_blocks
            )
            is_direct = len(sources) <= 1 + is_whole or not varying[1:]
            zeros = [[ZERO] * narrow.bytes] * type.lanes
            columns = [
                self._elements(each, narrow, is_direct) if each in varying else zeros
                for each in factors
            ]
            lanes = [[b for each in row for b in each] for row in zip(*columns, strict=True)]
            registers = [
                graph.binary(Op.OR, bitcast(graph, word.type, each), fixed)
                for each, fixed in zip(self._gathered(type, lanes), registers, strict=True)
            ]
        return [bitcast(graph, narrow, each) for each in registers]

    def _partial_sums(self, node: Node) -> Node:
        """A vector whose lanes add up to what those of the operand do."""
        graph, (operand,), lanes = self._graph, node.args, node.type.lanes
        type = self._filling(node.type)
        if not is_splittable(operand.type) or not lanes <= type.lanes <= operand.type.lanes:
            return self._as_it_is(node)
        total = self._summed_in_groups(operand, type) or reduce(graph.add, self.split(operand))
        return reduce(
            graph.add, (part(graph, total, i, lanes) for i in range(0, type.lanes, lanes))
        )

    def _summed_in_groups(self, term: Node, type: Type) -> Node | None:
        graph, size = self._graph, self._order.size
        total, form = graph.const(type, 0), self._sums.of(term)
        if type.bits > 8 and term.type.lanes >= size and (narrow := as_narrow(graph, term, U8)):
            is_distance = narrow.op is Op.ABSD and narrow.args[0].type is narrow.type
            sides = narrow.args if is_distance else (narrow, graph.const(narrow.type, 0))
            for pair in zip(*map(self.split, sides), strict=True):
                total = graph.add(total, bitcast(graph, type, self._x86("psad.bw", U64, *pair)))
            return total
        if type.bits != 32 or len(form.terms) != 1 or form.constant:
            return None
        for left, right in [(U8, I8)] * self._order.has_vnni + [(I16, I16)]:
            product = as_product(graph, *next(iter(form.terms.items())), left, right)
            if product and not product.excess and term.type.lanes * left.bytes >= size:
                for pair in zip(self.split(product.left), self.split(product.right), strict=True):
                    total = self._dot(type, total, *pair)
                return total
        return None


def _unwidened(node: Node) -> Node:
    source = uncast(node)
    is_extended = source.low >= 0 and source.type.bits < node.type.bits
    return source if is_extended and is_splittable(source.type) else node


def _places(graph: Graph, nodes: Sequence[Node]) -> dict[Node, tuple[Stretch, int]]:
    """For each dense load, all that it and its neighbours read, and the byte that it starts at."""
    rows: dict[tuple[Storage, Node], list[tuple[int, int, Node]]] = {}
    for node in nodes:
        if node.op is Op.LOAD and not mask_of(node) and not node.args[0].depends & READS_MEMORY:
            base, offset = split_constant(graph, node.args[0])
            start, size = offset * node.type.bytes, node.type.lanes * node.type.bytes
            rows.setdefault((node.payload, base), []).append((start, start + size, node))
    places: dict[Node, tuple[Stretch, int]] = {}
    for (storage, base), loads in rows.items():
        loads.sort(key=lambda load: load[0])
        while loads:
            count, end = 1, loads[0][1]
            while count < len(loads) and loads[count][0] <= end:
                count, end = count + 1, max(end, loads[count][1])
            stretch = Stretch(storage, base, loads[0][0], end)
            if end - stretch.start >= BLOCK:
                places |= {node: (stretch, start) for start, _, node in loads[:count]}
            del loads[:count]
    return places
