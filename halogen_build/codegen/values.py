"""Emits the nodes of the value graph, each once for as long as its value holds."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from functools import partial, reduce
from itertools import groupby, starmap, zip_longest

from halogen_build.algebra.linear import terms_of
from halogen_build.codegen.arithmetic import operation
from halogen_build.codegen.builder import Builder
from halogen_build.codegen.globals import Globals
from halogen_build.codegen.permute import permute
from halogen_build.codegen.rows import Row, rows_of
from halogen_build.codegen.text import Value, constant, constants, in_memory, llvm_type, suffix
from halogen_build.ir.node import READS_MEMORY, Node, Storage, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, HANDLE, I64, INDEX, U8, U64, Kind, Type
from halogen_build.ir.walk import postorder
from halogen_build.support.target import Target, TargetArch, TargetFeature

# These emit their own operands, in the form that they need them.
_LEAVES = frozenset((Op.LOAD, Op.GATHER, Op.ADDRESS, Op.WORDS))
# Processors overlap shorter ones by themselves.
_SHORTEST_CHAIN = 12

_Term = tuple[Value, int]  # A value, and the number that it is multiplied by.


def _is_lopsided(node: Node) -> bool:
    """The only hints that reach this far are those of math formulas."""
    return node.op is Op.SELECT and node.args[0].op is Op.LIKELY


class Values:
    def __init__(self, module: Globals, target: Target) -> None:
        self.module = module
        self.target = target
        self.b = Builder(module.declarations)
        self._clock = 0
        self._read_at: dict[Node, int] = {}
        self._changed_at: dict[int, int] = {}  # By the bit of a symbol, the most recent last.

    def bind(self, symbol: Symbol, value: Value) -> None:
        if symbol in self.b.known:
            # An unrolled copy of a block binds the same symbols again.
            known = self.b.known
            for key in [k for k in known if isinstance(k, Node | Row) and k.depends & symbol.bit]:
                del known[key]
        self.b.remember(symbol, value._replace(depth=self.b.depth))

    def symbol(self, symbol: Symbol) -> Value:
        return self.b.known.get(symbol) or self.from_outside(symbol)

    def from_outside(self, symbol: Symbol) -> Value:
        """A symbol that this function does not bind."""
        return Value(HANDLE, self.module.constants[symbol])

    def note_write(self, storage: Storage) -> None:
        self._clock += 1
        self._changed_at.pop(storage.bit, None)
        self._changed_at[storage.bit] = self._clock

    def assume(self, node: Node, value: Value) -> None:
        """Says what a node's value is from now on."""
        self._read_at[node] = self._clock
        self.b.remember(node, value)

    def _current(self, node: Node) -> Value | None:
        value = self.b.known.get(node)
        if value and node.depends & READS_MEMORY:
            since = self._read_at[node]
            for bit, time in reversed(self._changed_at.items()):
                if time <= since:
                    break
                if bit & node.depends:
                    return None
        return value

    def is_emitted_whole(self, node: Node) -> bool:
        return node.op in _LEAVES or _is_lopsided(node) or self._current(node) is not None

    def __call__(self, root: Node) -> Value:
        if value := self._current(root):
            return value
        for node in (
            (root,) if self.is_emitted_whole(root) else postorder((root,), self.is_emitted_whole)
        ):
            value = self.compute(node)
            if node.op is not Op.WORDS:
                self.assume(node, value)
        assert value
        return value

    def interleave(self, roots: Sequence[Node]) -> None:
        """Emits values a step of each at a time, so that the processor overlaps their latencies."""
        most = 8 if self.target.vector_bytes == 64 else 4  # Each needs a few registers.
        for start in range(0, len(roots), most):
            chains = [list(postorder((r,), self.is_emitted_whole)) for r in roots[start:][:most]]
            if sum(node.type.lanes > 1 for node in chains[0]) < _SHORTEST_CHAIN:
                return
            for step in zip_longest(*chains):
                for node in filter(None, step):
                    self(node)

    def compute(self, node: Node) -> Value:
        op = node.op
        if op is Op.LOAD or op is Op.GATHER:
            return self.load(node)
        if op is Op.ADDRESS:
            return self.address(node.payload, node.args[0])
        if op is Op.SYMBOL:
            return self.symbol(node.payload)
        if op is Op.SUM:
            return self._sum(node)
        if op is Op.STRING:
            return self.module.string(node.payload)
        if _is_lopsided(node):
            return self._lopsided_select(*node.args)
        args = [self(arg) for arg in node.args]
        if op is Op.WORDS:
            return self.words(args)
        if op is Op.FIELD:
            return self.read(node.type, self.b.advance(args[0], U8, node.payload), self.b.depth)
        if op is Op.FIRST_LANES:
            return self.first_lanes(args[0], node.type.lanes)
        if op is Op.PERMUTE:
            return permute(self.b, self.target, *args)
        return operation(self.b, self.target, node, args)

    def _lopsided_select(self, hint: Node, usual: Node, rare: Node) -> Value:
        """The usual value depends on all that the condition and the rare value do."""
        b, value, holds = self.b, self(usual), self(hint.args[0])

        def is_rare() -> Value:
            # Lanes that are switched off may hold anything, and a branch needs a definite value.
            lanes = b.pure(holds.type, f"freeze {holds}", holds)
            if holds.type.lanes > 1:
                lanes = b.intrinsic(BOOL, f"vector.reduce.and.{suffix(holds.type)}", lanes)
            return b.binary("xor", lanes, 1)

        return b.unless(is_rare, value, lambda: b.select(holds, value, self(rare)))

    def _partial_sums(self, index: Node) -> list[Value]:
        """The terms, added up by the scope that they come from, outermost first."""
        groups = self._by_scope(terms_of(index)[0].items())
        return [self._total(group) for group in groups]

    def _by_scope(self, terms: Iterable[tuple[Node, int]]) -> list[list[_Term]]:
        parts = [part for atom, scale in terms for part in self._parts(atom, scale)]
        parts.sort(key=lambda part: part[0].depth)
        return [list(group) for _, group in groupby(parts, lambda part: part[0].depth)]

    def _total(self, terms: Iterable[_Term]) -> Value:
        return reduce(partial(self.b.binary, "add"), starmap(self._scaled, terms))

    def _scaled(self, value: Value, scale: int) -> Value:
        return value if scale == 1 else self.b.binary("mul", value, scale)

    def _parts(self, atom: Node, scale: int) -> list[_Term]:
        """Multiplying out (y + 1) * stride lets the rows of a stencil share one product."""
        sums = [arg for arg in atom.args if arg.op is Op.SUM] if atom.op is Op.MUL else []
        if len(sums) != 1 or self.is_emitted_whole(atom) or self.is_emitted_whole(sums[0]):
            return [(self(atom), scale)]
        b, factor = self.b, self(atom.args[atom.args[0] is sums[0]])
        terms, offset = terms_of(sums[0])
        parts = []
        for group in self._by_scope(terms.items()):
            # An address can add a register, but not subtract one.
            sign = -1 if group[0][1] < 0 else 1
            total = self._total((value, each * sign) for value, each in group)
            parts.append((b.binary("mul", self._scaled(factor, sign), total), scale))
        if offset:
            parts.append((b.binary("mul", factor, offset), scale))
        return parts

    def _sum(self, node: Node) -> Value:
        total, *others = self._partial_sums(node)
        if node.payload[1]:
            total = self.b.binary("add", total, node.payload[1])
        for part in others:
            total = self.b.binary("add", total, part)
        return total

    def address(self, storage: Storage, offset: Node) -> Value:
        """The constant comes last, so that neighbouring taps share a pointer."""
        b, element, rows = self.b, in_memory(storage.type), rows_of(storage, offset)
        pointer = next(filter(None, map(self._beside_other_rows, rows)), None)
        if pointer is None:
            pointer = self.symbol(storage)
            for part in self._partial_sums(offset):
                pointer = b.advance(pointer, element, part)
        for row in rows:
            if row not in b.known:
                b.remember(row, pointer)
        return b.advance(pointer, element, terms_of(offset)[1])

    def _beside_other_rows(self, row: Row) -> Value | None:
        """Past a few rows, stepping from the last is quicker than spilling a pointer for each."""
        b, few = self.b, 4 if self.target.arch is TargetArch.X86 else 12
        for way in (1, -1):
            if all(row.moved(-way * back) in b.known for back in range(1, few + 1)):
                step = self._scaled(self(row.stride), way)
                return b.advance(b.known[row.moved(-way)], in_memory(row.storage.type), step)
        return None

    def load(self, node: Node) -> Value:
        pointer = self.address(node.payload, node.args[0])
        return self.read(node.type, pointer, self.b.depth_for_read(node.payload.bit, pointer))

    def store(self, target: Node, value: Value) -> None:
        self.write(self.address(target.payload, target.args[0]), value)

    def alignment(self, type: Type) -> int:
        return min(type.bytes, self.target.bits // 8) if type.kind is Kind.HANDLE else type.bytes

    def read(self, type: Type, pointer: Value, depth: int) -> Value:
        text = f"load {llvm_type(in_memory(type))}, {pointer}, align {self.alignment(type)}"
        return self.from_memory(self.b.effect(in_memory(type), text, depth), type)

    def from_memory(self, value: Value, type: Type) -> Value:
        return self.b.binary("icmp ne", value, 0) if type.is_bool else value

    def for_memory(self, value: Value) -> Value:
        return self.b.resize(value, U8) if value.type.is_bool else value

    def write(self, pointer: Value, value: Value) -> None:
        self.b.line(
            f"store {self.for_memory(value)}, {pointer}, align {self.alignment(value.type)}"
        )

    def words(self, values: list[Value]) -> Value:
        if not values:
            return constant(HANDLE, 0)
        memory = self.b.allocate(8 * len(values))
        for position, value in enumerate(values):
            bits = value if value.type.is_integer else self.b.as_bits(value)
            self.write(self.b.advance(memory, I64, position), self.b.resize(bits, I64))
        return memory

    def first_lanes(self, count: Value, lanes: int) -> Value:
        b = self.b
        count = b.overloaded("smin", count, constant(INDEX, lanes))
        count = b.overloaded("smax", count, constant(INDEX, 0))
        if self.target.has_feature(TargetFeature.AVX512_Skylake) and lanes <= 64:
            bits = b.intrinsic(U64, "x86.bmi.bzhi.64", constant(U64, -1), count)
            return b.convert(
                "bitcast", b.resize(bits, U64.with_bits(lanes)), BOOL.with_lanes(lanes)
            )
        bits_that_fill = next((n for n in (32, 16) if n * lanes <= 8 * self.target.vector_bytes), 8)
        element = I64.with_bits(max(bits_that_fill, 16 if lanes > 127 else 8))
        counts = b.broadcast(b.resize(count, element), lanes)
        return b.binary("icmp sgt", counts, constants(element, range(lanes)))
