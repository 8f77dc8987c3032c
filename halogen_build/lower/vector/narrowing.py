"""Does wide integer arithmetic in 16-bit lanes, where ranges show that the result is the same.

    uint8((int32(a) + int32(b)) / 2)  ->  uint8((uint16(a) + uint16(b)) / 2), for 8-bit a and b

It works on a stage's values once their footprints are known, since bounds would be looser after it.
"""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import READS_MEMORY, Node, reads_in
from halogen_build.ir.ops import COMPARISONS, Op
from halogen_build.ir.types import I16, INDEX, U16, Kind, Type

# The low bits of these results come from the low bits of the operands alone.
_WRAPPING = frozenset((Op.ADD, Op.SUB, Op.MUL, Op.AND, Op.OR, Op.XOR, Op.NOT))
_BY_VALUE = frozenset((Op.DIV, Op.MOD, Op.MIN, Op.MAX, Op.ABSD, Op.SHR))


def narrowed(graph: Graph, values: Sequence[Node]) -> list[Node]:
    narrower = _Narrower(graph)
    for node in reads_in(values):
        narrower.visit(node)
    return [narrower.whole(value) for value in values]


def _is_wide(type: Type) -> bool:
    return type.is_integer and type.bits > 16 and type is not INDEX


def _type_for(*nodes: Node) -> Type | None:
    fitting = (t for t in (U16, I16) if all(t.min <= n.low and n.high <= t.max for n in nodes))
    return next(fitting, None)


def _within(graph: Graph, value: Node, low: int, high: int) -> Node:
    """A range that was found in wide lanes would be lost when the value is next rebuilt."""
    if (low <= value.low and value.high <= high) or not value.depends & READS_MEMORY:
        return value
    return graph.intern(Op.WITHIN, value.type, (value,), (low, high))


def _as_magnitude(graph: Graph, distance: Node) -> Node:
    """absd(a, b) is abs(a - b) where the difference fits, and a difference can be regrouped."""
    (a, b), signed = distance.args, distance.type.with_kind(Kind.INT)
    if distance.high > signed.max or signed.bits < 16:
        return distance
    difference = _within(graph, graph.cast(signed, graph.sub(a, b)), a.low - b.high, a.high - b.low)
    return graph.make(Op.ABS, distance.type, (difference,))


class _Narrower:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._wholes: dict[Node, Node] = {}
        self._low_halves: dict[Node, Node] = {}

    def whole(self, node: Node) -> Node:
        return self._wholes.get(node, node)

    def _low_half(self, node: Node) -> Node | None:
        """Its low 16 bits, if they can be had without computing a wide vector."""
        is_cheap = not _is_wide(node.type) or not node.depends & READS_MEMORY
        return self._graph.cast(U16, self.whole(node)) if is_cheap else self._low_halves.get(node)

    def _exactly(self, type: Type, nodes: Sequence[Node]) -> tuple[Node, ...] | None:
        halves = [self._as(type, node, half) for node in nodes if (half := self._low_half(node))]
        return tuple(halves) if len(halves) == len(nodes) else None

    def _as(self, type: Type, node: Node, half: Node) -> Node:
        return _within(self._graph, self._graph.cast(type, half), node.low, node.high)

    def _halves(self, nodes: Sequence[Node]) -> tuple[Node, ...] | None:
        halves = tuple(filter(None, map(self._low_half, nodes)))
        return halves if len(halves) == len(nodes) else None

    def visit(self, node: Node) -> None:
        graph, args = self._graph, node.args
        result = graph.remake(node, tuple(map(self.whole, args)))
        if node.op is Op.ACCESS or node.type is INDEX:
            pass
        elif _is_wide(node.type):
            if half := self._compute_low_half(node):
                self._low_halves[node] = half
                if (type := _type_for(node)) and node.op is not Op.CAST:
                    result = graph.cast(node.type, self._as(type, node, half))
        elif _is_wide(args[0].type):
            if node.op is Op.CAST and node.type.is_integer and (half := self._low_half(args[0])):
                type = _type_for(args[0])
                result = graph.cast(node.type, self._as(type, args[0], half) if type else half)
            elif node.op in COMPARISONS and (type := _type_for(*args)):
                exact = self._exactly(type, args)
                result = graph.binary(node.op, *exact) if exact else result
        self._wholes[node] = _as_magnitude(graph, result) if result.op is Op.ABSD else result

    def _compute_low_half(self, node: Node) -> Node | None:
        graph, op, args = self._graph, node.op, node.args
        if op is Op.CAST:
            return (
                self._low_half(args[0])
                if args[0].type.is_integer and args[0].type is not INDEX
                else None
            )
        if op is Op.SELECT:
            arms = self._halves(args[1:])
            return graph.select(self.whole(args[0]), *arms) if arms else None
        if op in (Op.SHL, Op.SHR) and not (args[1].low >= 0 and args[1].high < 16):
            return None
        if op in _WRAPPING or op is Op.SHL:
            halves = self._halves(args)
            if halves and op is Op.MUL and args[1].constant is None and _type_for(*args) is I16:
                # With the factors' ranges, a wider sum can take the product back.
                return graph.cast(U16, graph.mul(*map(partial(self._as, I16), args, halves)))
            return graph.make(op, U16, halves) if halves else None
        type = None
        if op in _BY_VALUE or op is Op.ABS:
            type = _type_for(*args) if op in (Op.ABS, Op.ABSD) else _type_for(node, *args)
        if type is None or (operands := self._exactly(type, args)) is None:
            return None
        if op is Op.ABS and type is U16:
            return operands[0]
        result = graph.make(op, U16 if op in (Op.ABS, Op.ABSD) else type, operands)
        return graph.cast(U16, _as_magnitude(graph, result) if result.op is Op.ABSD else result)
