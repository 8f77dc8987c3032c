"""Rewrites wide arithmetic on narrow values as the one narrow operation that it amounts to.

    (uint16(a) + uint16(b) + 1) >> 1  ->  uint16(average(a, b)), for 8-bit a and b

An instruction has only its own name here, and any number of lanes.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import NamedTuple

from halogen_build.algebra.graph import Graph, with_range_of
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import U8, Type
from halogen_build.lower.integers.forms import (
    Sum,
    Sums,
    as_clamp,
    as_narrow,
    as_shift,
    fits,
    is_integer_cast,
    is_splittable,
    uncast,
)


class HighHalf(NamedTuple):
    """An instruction that multiplies two values of a type, and shifts the product right."""

    name: str
    type: Type
    shift: int
    rounds: bool = False


class Idioms:
    def __init__(
        self, graph: Graph, high_halves: Sequence[HighHalf], averages: Mapping[Type, str]
    ) -> None:
        self._graph = graph
        self._high_halves = high_halves
        self._averages = averages
        self._sums = Sums(graph, lambda _: False)
        self.rewrite = Rewriter(graph, self._change, READS_MEMORY)

    def _change(self, node: Node) -> Node:
        if not is_splittable(node.type):
            return node
        found = None
        if node.op in (Op.SHR, Op.DIV):
            found = self._shifted(node)
        elif node.op is Op.ABS:
            found = self._distance(node.args[0])
        elif is_integer_cast(node) and node.type.bits < node.args[0].type.bits:
            found = self._saturated(node)
        if found is None:
            return node
        return self._graph.cast(node.type, with_range_of(node, found))

    def _exact_sum(self, node: Node) -> Sum:
        node = uncast(node)
        found = self._sums.of(node)
        return found if found.fits(node.type) else Sum({(node,): 1})

    def _operands(self, total: Sum, type: Type, *weights: int) -> tuple[Node, ...] | None:
        """Its terms as the type, if they have just these weights, the greatest first."""
        terms = sorted(total.terms.items(), key=lambda term: -term[1])
        if [(len(factors), weight) for factors, weight in terms] != [(1, w) for w in weights]:
            return None
        return self._narrow(type, *(factors[0] for factors, _ in terms))

    def _narrow(self, type: Type, *nodes: Node) -> tuple[Node, ...] | None:
        found = tuple(filter(None, (as_narrow(self._graph, each, type) for each in nodes)))
        return found if len(found) == len(nodes) else None

    def _instruction(self, name: str, operands: tuple[Node, ...]) -> Node:
        return self._graph.intern(Op.INSTRUCTION, operands[0].type, operands, name)

    def _distance(self, difference: Node) -> Node | None:
        total = self._exact_sum(difference)
        pair = None if total.constant else self._operands(total, U8, 1, -1)
        return self._graph.make(Op.ABSD, pair[0].type, pair) if pair else None

    def _saturated(self, cast: Node) -> Node | None:
        graph, type = self._graph, cast.type
        if not fits(cast.args[0], type):
            return None
        clamp = as_clamp(cast.args[0])
        total = self._exact_sum(clamp.value)
        if len(total.terms) == 1 and total.constant:
            sign = 1 if total.constant > 0 else -1
            if abs(total.constant) > type.max:
                return None
            total = Sum(total.terms | {(graph.const(type, abs(total.constant)),): sign})
        for op, sign in ((Op.SATURATING_ADD, 1), (Op.SATURATING_SUB, -1)):
            if not total.constant and (pair := self._operands(total, type, 1, sign)):
                return clamp.finished(graph, graph.binary(op, *pair))
        return None

    def _shifted(self, node: Node) -> Node | None:
        value, count = as_shift(node)
        if not count:
            return None
        total = self._exact_sum(value)
        for type, name in self._averages.items():
            pair = self._operands(total, type, 1, 1) if type.bits < node.type.bits else None
            if pair and total.constant == count == 1:
                return self._instruction(name, pair)
        if len(total.terms) != 1 or node.type.bits != 32:
            return None
        found = (self._high_half(each, node, total, count) for each in self._high_halves)
        return next(filter(None, found), None)

    def _high_half(self, way: HighHalf, node: Node, total: Sum, count: int) -> Node | None:
        graph, ((factors, weight),) = self._graph, total.terms.items()
        if total.constant != way.rounds << count - 1 or (way.rounds and count > way.shift):
            return None
        if len(factors) == 1:
            # A smaller shift is made up for by a larger constant.
            weight, count = weight << max(way.shift - count, 0), max(count, way.shift)
            if not way.type.min <= weight <= way.type.max:
                return None
            factors, weight = (
                (*factors, graph.const(way.type.with_lanes(node.type.lanes), weight)),
                1,
            )
        pair = self._narrow(way.type, *factors)
        # With a shift of 15, the square of the least value overflows.
        if (
            not pair
            or weight != 1
            or count < way.shift
            or all(e.low == -1 << way.shift for e in pair)
        ):
            return None
        return graph.binary(Op.SHR, self._instruction(way.name, pair), count - way.shift)
