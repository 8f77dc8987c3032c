"""The arithmetic of a vectorized loop's body, for all of its active lanes at once."""

from __future__ import annotations

from abc import ABC, abstractmethod
from functools import reduce
from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine, split_by
from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import Node, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, I32, I64, INDEX, Type
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context

# A sum of a few coordinates has a wider range than int32, but is taken to fit like any coordinate.
# Past this range, an index is a product of sizes.
COORDINATE_RANGE = 1 << 40


class Active(NamedTuple):
    """The lanes below `limit` for which `condition` holds. There is always at least one."""

    limit: Node
    condition: Node | None = None


def first_lanes(graph: Graph, count: Node, lanes: int) -> Node:
    type = BOOL.with_lanes(lanes)
    if count.low >= lanes or count.high <= 0:
        return graph.const(type, count.low >= lanes)
    return graph.intern(Op.FIRST_LANES, type, (count,))


def masked(*operands: Node) -> tuple[Node, ...]:
    """The operands of an access, without the last if it is a mask of every lane."""
    return operands[:-1] if operands[-1].constant == 1 else operands


def lane_numbers(graph: Graph, type: Type, step: int = 1) -> Node:
    return graph.intern(Op.LANES, type, (), tuple(range(0, step * type.lanes, step)))


def is_evenly_spaced(offsets: Node) -> bool:
    """Whether a gather's offsets are constant lanes, or as the lane numbers times a scalar."""
    if offsets.op is Op.MUL and offsets.args[1].op is Op.BROADCAST:
        numbers = offsets.args[0]
        return numbers.op is Op.LANES and numbers.payload == tuple(range(offsets.type.lanes))
    return offsets.op is Op.LANES


class Lanes(ABC):
    def __init__(self, context: Context, symbol: Symbol, width: int, active: Active) -> None:
        self.context = context
        self.graph = graph = context.graph
        self.symbol = symbol
        self.bit = symbol.bit
        self.lane = graph.symbol(symbol)
        self.width = width
        self.active = active
        self.mask = first_lanes(graph, active.limit, width)
        if active.condition:
            self.mask = graph.binary(Op.AND, active.condition, self.mask)
        self._vectors = {self.lane: lane_numbers(graph, I32.with_lanes(width))}
        self.at_first_lane = substitution(graph, {self.lane: graph.zero})
        self.at_last_lane = substitution(graph, {self.lane: graph.sub(active.limit, 1)})

    @abstractmethod
    def _load(self, load: Node) -> Node:
        """What each lane reads."""

    def vector(self, root: Node) -> Node:
        """An index becomes a vector of int32, or of int64 if it needs to."""
        if not root.depends & self.bit:
            return self.graph.broadcast(root, self.width)
        if root not in self._vectors:
            for node in (root,) if self._is_leaf(root) else postorder((root,), self._is_leaf):
                self._vectors[node] = self._widen(node)
        return self._vectors[root]

    def _is_leaf(self, node: Node) -> bool:
        """Whether a node is known, or decides for itself what it needs of its operands."""
        if node in self._vectors or not node.depends & self.bit:
            return True
        return node.op in (Op.LOAD, Op.SUM) or (node.type.is_bool and node.args[0].type is INDEX)

    def _widen(self, node: Node) -> Node:
        graph, op = self.graph, node.op
        if op is Op.LOAD:
            return self._load(node)
        if node.type is INDEX:
            return self._index(node)
        if op in (Op.LE, Op.EQ, Op.NE) and node.args[0].type is INDEX:
            return self._comparison(node)
        args = [self.vector(arg) for arg in node.args]
        if op is Op.DELAY:
            return self._delayed(args[0], args[1], node.payload)
        if op is Op.SELECT and not node.args[0].depends & self.bit:
            args[0] = node.args[0]
        return graph.make(op, node.type.with_lanes(self.width), tuple(args), node.payload)

    def _delayed(self, now: Node, before: Node, distance: int) -> Node:
        graph, width, half = self.graph, self.width, self.width // 2
        if (
            width * now.type.bytes != 32
            or self.context.target.vector_bytes != 32
            or distance >= half
        ):
            return graph.shuffle([before, now], range(width - distance, 2 * width - distance))
        # AVX2 shifts within each half, so every distance starts from one vector that crosses them.
        middle = graph.shuffle([before, now], range(half, half + width))
        picks = [
            i + half - distance if i % half < distance else width + i - distance
            for i in range(width)
        ]
        return graph.shuffle([middle, now], picks)

    def _index(self, node: Node) -> Node:
        graph = self.graph
        if node.op is Op.CAST:
            return graph.cast(I32 if is_within(node, I32.max) else I64, self.vector(node.args[0]))
        indices = [node, *(arg for arg in node.args if arg.type is INDEX)]
        type = I32 if all(is_within(each, COORDINATE_RANGE) for each in indices) else I64
        if node.op in (Op.SUM, Op.MUL):
            return self.wrapping(node, type)
        args = [
            self.as_type(type, arg) if arg.type is INDEX else self.vector(arg) for arg in node.args
        ]
        result = graph.make(node.op, type.with_lanes(self.width), tuple(args))
        return graph.cast(I32, result) if is_within(node, COORDINATE_RANGE) else result

    def as_type(self, type: Type, index: Node) -> Node:
        if index.depends & self.bit:
            return self.graph.cast(type, self.vector(index))
        return self.graph.broadcast(self.graph.cast(type, index), self.width)

    def wrapping(self, index: Node, type: Type) -> Node:
        """The low bits of an index, for which its sums and products need be no wider."""
        graph = self.graph
        if not index.depends & self.bit or index.op not in (Op.SUM, Op.MUL):
            return self.as_type(type, index)
        if index.op is Op.MUL:
            return graph.mul(*(self.wrapping(arg, type) for arg in index.args))
        terms, rest = split_by(graph, index, self.bit)
        parts = [graph.mul(self.wrapping(atom, type), scale) for atom, scale in terms.items()]
        return reduce(graph.add, [*parts, self.as_type(type, rest)])

    def limit_of(self, condition: Node) -> Node | None:
        """If the condition holds in just the first few lanes, their number."""
        if condition.op is not Op.LE or condition.args[0].type is not INDEX:
            return None
        graph = self.graph
        terms, rest = split_by(graph, condition.args[0], self.bit)
        if list(terms) != [self.lane] or terms[self.lane] < 0:
            return None
        return graph.add(graph.div(graph.mul(rest, -1), terms[self.lane]), 1)

    def _comparison(self, node: Node) -> Node:
        graph = self.graph
        if count := self.limit_of(node):
            return first_lanes(graph, count, self.width)
        if count := self.limit_of(graph.negation(node)):
            return graph.negation(first_lanes(graph, count, self.width))
        terms, rest = split_by(graph, node.args[0], self.bit)
        varying, limit = combine(graph, terms.items()), graph.mul(rest, -1)
        type = I32 if is_within(varying, COORDINATE_RANGE) else I64
        if type is I32:
            limit = graph.clamp(limit, I32.min, I32.max)
        return graph.binary(node.op, self.wrapping(varying, type), self.as_type(type, limit))

    def stride(self, index: Node) -> Node | None:
        """The distance from each lane's value to the next, if it is the same for all."""
        graph, total = self.graph, self.graph.zero
        for atom, scale in split_by(graph, index, self.bit)[0].items():
            step: Node | None = graph.index(1) if atom is self.lane else None
            if atom.op is Op.MUL:
                moving, factor = sorted(atom.args, key=lambda arg: not arg.depends & self.bit)
                inner = None if factor.depends & self.bit else self.stride(moving)
                step = inner and graph.mul(inner, factor)
            if step is None:
                return None
            total = graph.add(total, graph.mul(step, scale))
        return total


def is_within(index: Node, limit: int) -> bool:
    return -limit - 1 <= index.low and index.high <= limit
