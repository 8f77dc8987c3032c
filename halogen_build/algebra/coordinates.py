"""Tells coordinate arithmetic, which is taken not to overflow, from data arithmetic, which wraps.

Users write both as int32. In `f[clamp(x + 1, 0, w)]` all of the subscript becomes an index. In
`f[clamp(x + flow[x], 0, w)]` the sum of unbounded data stays int32, so the clamp always holds.
"""

from __future__ import annotations

from enum import IntEnum

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.ranges import cannot_wrap
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32, INDEX
from halogen_build.ir.walk import postorder

_ARITHMETIC = frozenset((Op.ADD, Op.SUB, Op.MUL, Op.SHL))
_CONVERTIBLE = _ARITHMETIC | {
    *(Op.DIV, Op.MOD, Op.SHR, Op.MIN, Op.MAX, Op.AND),
    *(Op.SELECT, Op.LIKELY, Op.PROMISE_CLAMPED),
}
# Data below this magnitude is an offset from a coordinate. Past it, a sum may really wrap.
_LARGEST_OFFSET = 1 << 30
# Past this, a factor under a comparison or a remainder belongs to a hash and not to a coordinate.
_LARGEST_SCALE = 1 << 12


class _Reach(IntEnum):
    """The sides on which data can take a value to the end of its type."""

    NEITHER = 0
    DOWN = 1
    UP = 2
    BOTH = 3


class Coordinates:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._indices: dict[Node, Node] = {}
        self._reach: dict[Node, int] = {}
        # For values that are small multiples of coordinates plus parameters: whether any part is a
        # coordinate.
        self._affine: dict[Node, bool] = {}
        self._hashes: set[Node] = set()
        self._only_data: set[Node] = set()  # Made with no coordinate or parameter.

    def index_of(self, root: Node) -> Node:
        """An int32 that is used as a coordinate, as an index."""
        for node in postorder((root,), lambda n: n in self._indices or n.type is not I32):
            if self._is_only_data(node):
                self._only_data.add(node)
            converted = self._convert(node) if node.op in _CONVERTIBLE else None
            self._indices[node] = converted or self._graph.cast(INDEX, node)
            self._reach[node] = self._reach_of(node, converted is not None)
            self._note_if_affine(node, converted is not None)
            if self._makes_hash(node, converted is not None):
                self._hashes.add(node)
        return self._indices[root]

    def is_hashed(self, node: Node) -> bool:
        """Whether an int32 is made in a way that is meant to wrap, even from coordinates."""
        self.index_of(node)
        return node in self._hashes

    def comparison(self, op: Op, a: Node, b: Node) -> Node:
        """Compares as indices where the operands are plainly coordinates."""
        if a.type is I32 and not (a.depends | b.depends) & READS_MEMORY:
            indices = self.index_of(a), self.index_of(b)
            affine = self._affine.get(a), self._affine.get(b)
            if None not in affine and any(affine):
                return self._graph.binary(op, *indices)
        return self._graph.binary(op, a, b)

    def _convert(self, node: Node) -> Node | None:
        graph, op = self._graph, node.op
        args = tuple(self._indices.get(arg, arg) for arg in node.args)
        if op in (*_ARITHMETIC, Op.DIV) and not cannot_wrap(node) and self._may_really_wrap(node):
            return None
        if op in (Op.MOD, Op.AND) and node.args[0] in self._hashes:
            args = (graph.cast(INDEX, node.args[0]), args[1])
        if op in (Op.SHL, Op.SHR, Op.AND):
            count = node.args[1].constant
            if count is None:
                return None
            if op is Op.AND:
                return self._masked(args[0], count)
            if not 0 <= count < 31:
                return None
            return graph.binary(Op.MUL if op is Op.SHL else Op.DIV, args[0], 1 << count)
        return graph.make(op, INDEX, args)

    def _masked(self, index: Node, mask: int) -> Node | None:
        """x & 7 is x % 8, and x & ~7 is x / 8 * 8."""
        graph, size = self._graph, mask + 1 if mask >= 0 else -mask
        if size.bit_count() != 1:
            return None
        return graph.mod(index, size) if mask >= 0 else graph.mul(graph.div(index, size), size)

    def _is_only_data(self, node: Node) -> bool:
        if node.op in _CONVERTIBLE:
            return all(arg in self._only_data for arg in node.args if arg.type is I32)
        if node.op is Op.ACCESS:
            return not node.payload[0].is_clamped(node.payload[1])
        return node.op is Op.CONST or bool(node.depends & READS_MEMORY)

    def _makes_hash(self, node: Node, is_converted: bool) -> bool:
        if node.op in (Op.XOR, Op.OR):
            return max(-node.low, node.high) > _LARGEST_OFFSET
        if not is_converted or node.op in (Op.MOD, Op.AND):
            return False
        if _scales_greatly(node) and node.args[1].constant is not None and not cannot_wrap(node):
            return True
        return any(arg in self._hashes for arg in node.args)

    def _may_really_wrap(self, node: Node) -> bool:
        if node in self._only_data:
            return True
        if node.op is Op.DIV:
            return bool(self._reach[node.args[0]])
        if any(self._reach[arg] for arg in node.args):
            return True
        if node.op in (Op.ADD, Op.SUB) or not node.depends & READS_MEMORY:
            return False
        # A product of data: trust it only where a clamp to parameters hides its size.
        return all(max(-arg.low, arg.high) < _LARGEST_OFFSET for arg in node.args)

    def _reach_of(self, node: Node, is_converted: bool) -> int:
        if not node.depends & READS_MEMORY:
            return _Reach.NEITHER
        by_range = (node.low < -_LARGEST_OFFSET) * _Reach.DOWN
        by_range |= (node.high > _LARGEST_OFFSET) * _Reach.UP
        if node.op is Op.ACCESS and node.payload[0].is_clamped(node.payload[1]):
            return _Reach.NEITHER
        if not is_converted or node in self._only_data:
            return by_range
        reaches = [self._reach[arg] for arg in node.args if arg.type is I32]
        if node.op in (Op.MOD, Op.PROMISE_CLAMPED):
            reaches = reaches[1:]
        either = _Reach.NEITHER.value
        for reach in reaches:
            either |= reach
        if node.op in (Op.MIN, Op.MAX):
            limited = _Reach.UP if node.op is Op.MIN else _Reach.DOWN
            return by_range & ((either & ~limited) | (reaches[0] & reaches[1]))
        return by_range if either else _Reach.NEITHER

    def _note_if_affine(self, node: Node, is_converted: bool) -> None:
        if node.op in (Op.CONST, Op.SYMBOL):
            self._affine[node] = False
        elif node.op is Op.CAST and node.args[0].type is INDEX:
            self._affine[node] = True
        elif is_converted and not _scales_greatly(node):
            parts = [self._affine.get(arg) for arg in node.args if arg.type is I32]
            if None not in parts:
                self._affine[node] = any(parts)


def _scales_greatly(node: Node) -> bool:
    if node.op not in (Op.MUL, Op.SHL):
        return False
    factor = node.args[1].constant
    if factor is None:
        return True
    return bool((abs(factor) if node.op is Op.MUL else 1 << factor % 32) > _LARGEST_SCALE)
