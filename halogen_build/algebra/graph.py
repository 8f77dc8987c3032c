"""The one graph of pure values in a compilation. Its constructors intern and simplify."""

from __future__ import annotations

from collections.abc import Iterable
from functools import reduce
from typing import Any

from halogen_build.algebra import linear
from halogen_build.algebra.constants import bits_of, fold, round_to
from halogen_build.algebra.ranges import range_of
from halogen_build.algebra.rules import RULES
from halogen_build.ir.node import READS_MEMORY, Node, Storage, Symbol
from halogen_build.ir.ops import COMPARISONS, Op
from halogen_build.ir.types import BOOL, HANDLE, I32, INDEX, Type
from halogen_build.support.errors import HalideError
from halogen_build.support.limits import OPERATIONS

_MEMORY_OPS = frozenset((Op.ACCESS, Op.LOAD, Op.STRIDED, Op.GATHER, Op.FIELD))

Operand = Node | int | float  # A number takes the type of the operand beside it.


class Graph:
    def __init__(self) -> None:
        self._made: dict[tuple[Any, ...], Node] = {}
        self._count = 0
        self._next_bit = READS_MEMORY << 1
        self.true = self.const(BOOL, 1)
        self.false = self.const(BOOL, 0)
        self.zero = self.index(0)

    def make(self, op: Op, type: Type, args: tuple[Node, ...], payload: Any = None) -> Node:
        """The simplest known form of an operation."""
        key = (op, type, args, payload)
        node = self._made.get(key)
        if node is None:
            node = self._made[key] = self._simplify(op, type, args, payload)
        return node

    def remake(self, node: Node, args: tuple[Node, ...]) -> Node:
        return node if args == node.args else self.make(node.op, node.type, args, node.payload)

    def intern(self, op: Op, type: Type, args: tuple[Node, ...], payload: Any = None) -> Node:
        """An operation as it stands, unless its range leaves it a single value."""
        key = (op, type, args, payload)
        node = self._made.get(key)
        if node is not None:
            return node
        low, high = range_of(op, type, args, payload) if type.is_integer else (0, 1)
        if low == high and op not in _MEMORY_OPS:
            return self.const(type, low)
        depends = READS_MEMORY if op in _MEMORY_OPS else 0
        owner = payload[0] if op is Op.STRIDED else payload
        if isinstance(owner, Symbol):
            depends |= owner.bit
        for arg in args:
            depends |= arg.depends
        node = self._made[key] = Node(op, type, args, payload, self._serial(), depends, low, high)
        return node

    def _serial(self) -> int:
        self._count += 1
        if self._count > OPERATIONS:
            raise HalideError(
                f"The pipeline expands to more than {OPERATIONS:,} operations.",
                hint="Store some inlined Funcs with compute_root or compute_at, or unroll less.",
            )
        return self._count

    def _simplify(self, op: Op, type: Type, args: tuple[Node, ...], payload: Any) -> Node:
        if args and payload is None and args[0].op in (Op.CONST, Op.BROADCAST):
            values = [arg.constant for arg in args]
            if None not in values:
                folded = fold(op, type.element, args[0].type.element, values)
                if folded is not None:
                    return self.const(type, folded)
        if args and args[0].type is INDEX and op in linear.CONSTRUCTORS:
            return linear.CONSTRUCTORS[op](self, op, args, payload)
        for rule in RULES.get(op, ()):
            simpler = rule(self, op, type, *args)
            if simpler is not None:
                return simpler
        return self.intern(op, type, args, payload)

    def const(self, type: Type, value: float) -> Node:
        """The value, wrapped or rounded to the type, in every lane."""
        if type.lanes > 1:
            return self.intern_broadcast(self.const(type.element, value), type.lanes)
        if type.is_float:
            value = round_to(type, value)
            # Python takes 0.0 and -0.0 for one key, and each NaN for a new one.
            key, low, high = bits_of(type, value), 0, 1
        else:
            value = key = low = high = int(value) if type is INDEX else type.wrap(int(value))
        node = self._made.get((type, key))
        if node is None:
            node = Node(Op.CONST, type, (), value, self._serial(), 0, low, high)
            self._made[type, key] = node
        return node

    def intern_broadcast(self, value: Node, lanes: int) -> Node:
        type = value.type.with_lanes(lanes)
        key = (Op.BROADCAST, type, (value,), None)
        if key not in self._made:
            self._made[key] = Node(*key, self._serial(), value.depends, value.low, value.high)
        return self._made[key]

    def index(self, value: Node | int) -> Node:
        if isinstance(value, Node):
            return value
        return self._made.get((INDEX, value)) or self.const(INDEX, value)

    def string(self, text: str) -> Node:
        return self.intern(Op.STRING, HANDLE, (), text)

    def words(self, values: Iterable[Node]) -> Node:
        return self.intern(Op.WORDS, HANDLE, tuple(values))

    def new_symbol(
        self, name: str, type: Type = INDEX, low: int | None = None, high: int | None = None
    ) -> Symbol:
        """An index is taken to fit in 32 bits, unless a range is given."""
        limits = I32 if type is INDEX else type
        low, high = limits.min if low is None else low, limits.max if high is None else high
        return Symbol(name, type, self._new_bit(), low, high)

    def new_storage(self, name: str, type: Type) -> Storage:
        return Storage(name, type, self._new_bit(), type.min, type.max)

    def _new_bit(self) -> int:
        self._next_bit <<= 1
        return self._next_bit >> 1

    def symbol(self, symbol: Symbol) -> Node:
        return self.intern(Op.SYMBOL, symbol.type, (), symbol)

    def load(self, storage: Storage, offset: Node | int) -> Node:
        return self.intern(Op.LOAD, storage.type, (self.index(offset),), storage)

    def address(self, storage: Storage, offset: Node | int = 0) -> Node:
        return self.intern(Op.ADDRESS, HANDLE, (self.index(offset),), storage)

    def binary(self, op: Op, a: Operand, b: Operand) -> Node:
        type = a.type if isinstance(a, Node) else b.type if isinstance(b, Node) else INDEX
        a = a if isinstance(a, Node) else self.const(type, a)
        b = b if isinstance(b, Node) else self.const(type, b)
        return self.make(op, BOOL.with_lanes(type.lanes) if op in COMPARISONS else type, (a, b))

    def add(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.ADD, a, b)

    def sub(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.SUB, a, b)

    def mul(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.MUL, a, b)

    def div(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.DIV, a, b)

    def mod(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.MOD, a, b)

    def min(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.MIN, a, b)

    def max(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.MAX, a, b)

    def eq(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.EQ, a, b)

    def lt(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.LT, a, b)

    def le(self, a: Operand, b: Operand) -> Node:
        return self.binary(Op.LE, a, b)

    def clamp(self, value: Node, low: Operand, high: Operand) -> Node:
        return self.max(self.min(value, high), low)

    def ceil_div(self, a: Node, b: Operand) -> Node:
        """For a positive divisor."""
        return self.div(self.add(a, self.sub(b, 1)), b)

    def round_up(self, a: Node, multiple: Operand) -> Node:
        return self.mul(self.ceil_div(a, multiple), multiple)

    def negation(self, condition: Node) -> Node:
        return self.make(Op.NOT, condition.type, (condition,))

    def all(self, conditions: Iterable[Node]) -> Node:
        return reduce(lambda a, b: self.binary(Op.AND, a, b), conditions, self.true)

    def any(self, conditions: Iterable[Node]) -> Node:
        return reduce(lambda a, b: self.binary(Op.OR, a, b), conditions, self.false)

    def select(self, condition: Node, then: Node, otherwise: Node) -> Node:
        return self.make(Op.SELECT, then.type, (condition, then, otherwise))

    def cast(self, type: Type, value: Node) -> Node:
        """The result has the value's lanes."""
        return self.make(Op.CAST, type.with_lanes(value.type.lanes), (value,))

    def broadcast(self, value: Node, lanes: int) -> Node:
        return value if value.type.lanes == lanes else self.intern_broadcast(value, lanes)

    def shuffle(self, vectors: Iterable[Node], positions: Iterable[int]) -> Node:
        vectors, positions = tuple(vectors), tuple(positions)
        if positions == tuple(range(vectors[0].type.lanes)):
            return vectors[0]
        inner = vectors[0].args
        is_split = len(inner) == 1 or len(positions) == len(vectors) * vectors[0].type.lanes
        if is_split and all(each.op is Op.SHUFFLE and each.args == inner for each in vectors):
            # Pieces of one shuffle are put together again, since LLVM knows some by their whole.
            lanes = [position for each in vectors for position in each.payload]
            return self.shuffle(inner, (lanes[position] for position in positions))
        return self.intern(
            Op.SHUFFLE, vectors[0].type.with_lanes(len(positions)), vectors, positions
        )


def with_range_of(known: Node, equal: Node) -> Node:
    """Gives the second of two integers that are always equal what is known of the first."""
    equal.low, equal.high = max(equal.low, known.low), min(equal.high, known.high)
    return equal


def conjuncts(condition: Node) -> list[Node]:
    """The conditions that must all hold for this one to."""
    found: dict[Node, None] = {}
    pending = [condition]
    while pending:
        node = pending.pop()
        if node.op is Op.AND:
            pending.extend(reversed(node.args))
        elif node.op is Op.LIKELY:
            pending.append(node.args[0])
        elif node.constant != 1:
            found[node] = None
    return list(found)
