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

    def index_of(self, root: Node) -> Node:
        """An int32 that is used as a coordinate, as an index."""
        for node in postorder((root,), lambda n: n in self._indices or n.type is not I32):
            converted = self._convert(node) if node.op in _CONVERTIBLE else None
            self._indices[node] = converted or self._graph.cast(INDEX, node)
            self._reach[node] = self._reach_of(node, converted is not None)
            self._note_if_affine(node, converted is not None)
        return self._indices[root]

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
        if op in _ARITHMETIC and not cannot_wrap(node) and self._may_really_wrap(node):
            return None
        if op in (Op.SHL, Op.SHR, Op.AND):
            count = node.args[1].constant
            if op is Op.AND:
                is_low_bits = count is not None and count > 0 and count & (count + 1) == 0
                return graph.mod(args[0], count + 1) if is_low_bits else None
            if count is None or not 0 <= count < 31:
                return None
            return graph.binary(Op.MUL if op is Op.SHL else Op.DIV, args[0], 1 << count)
        if op is Op.MOD and _is_hashed(node.args[0]):
            args = (graph.cast(INDEX, node.args[0]), args[1])
        return graph.make(op, INDEX, args)

    def _may_really_wrap(self, node: Node) -> bool:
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
        if not is_converted:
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


def _is_hashed(root: Node) -> bool:
    parts = postorder((root,), lambda node: node.op not in _ARITHMETIC)
    return any(node.args[1].constant is not None and _scales_greatly(node) for node in parts)
