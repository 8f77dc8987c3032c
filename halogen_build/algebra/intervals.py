"""Symbolic bounds of a value while some symbols range over intervals.

The bounds of an integer are indices. The bounds of a float are floats, computed by the same
operations as the value, so they hold in spite of rounding.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from itertools import product
from typing import NamedTuple

from halogen_build.algebra.coordinates import Coordinates
from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine
from halogen_build.algebra.ranges import cannot_wrap
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32, INDEX
from halogen_build.ir.walk import postorder


class Interval(NamedTuple):
    """Both ends are included. None is no bound."""

    low: Node | None
    high: Node | None
    may_be_nan: bool = False


UNBOUNDED = Interval(None, None, may_be_nan=True)
# A constant range that reaches this far is the range of a type.
_LARGEST_BOUND = (1 << 31) - 2
_RISING = frozenset((Op.FLOOR, Op.CEIL, Op.ROUND, Op.TRUNC, Op.LIKELY))


class Intervals:
    def __init__(
        self, graph: Graph, coordinates: Coordinates, ranges: Mapping[Node, Interval]
    ) -> None:
        self._graph = graph
        self._coordinates = coordinates
        self._varying = depends_of(ranges) | READS_MEMORY
        self._found = dict(ranges)

    def of(self, root: Node) -> Interval:
        if not root.depends & self._varying:
            return self._point(root)
        for node in postorder((root,), self._is_settled):
            found = self._bound(node)
            self._found[node] = self._tighten(node, found) if node.type.is_integer else found
        return self._found[root]

    def _is_settled(self, node: Node) -> bool:
        return node in self._found or not node.depends & self._varying

    def _point(self, node: Node) -> Interval:
        if node.type.is_integer:
            if node.high > INDEX.max and node.type is not INDEX:
                return Interval(self._graph.zero, None)
            node = self._coordinates.index_of(node) if node.type is I32 else node
            node = self._graph.cast(INDEX, node)
        return Interval(node, node)

    def _tighten(self, node: Node, found: Interval) -> Interval:
        """Falls back on the node's constant range."""
        graph = self._graph
        low, high = found.low, found.high
        if low is None and abs(node.low) <= _LARGEST_BOUND:
            low = graph.index(node.low)
        if high is None and abs(node.high) <= _LARGEST_BOUND:
            high = graph.index(node.high)
        return Interval(low, high)

    def _bound(self, node: Node) -> Interval:
        op = node.op
        if op is Op.ACCESS:
            return node.payload[0].value_interval(node.payload[1])  # type: ignore[no-any-return]
        if node.type is I32:
            index = self._coordinates.index_of(node)
            if index.op is not Op.CAST or index.args[0] is not node:
                return self.of(index)
        args = [self.of(arg) for arg in node.args]
        if op in _RISING:
            return self._each_end(args[0], lambda end: self._rise(node, end))
        if op is Op.CAST:
            return self._cast(node, args[0])
        if op is Op.SELECT:
            return self._select(node.args[0], args[1], args[2])
        if op in (Op.MIN, Op.MAX):
            return self._extreme(op, args[0], args[1])
        if op is Op.PROMISE_CLAMPED:
            return self._extreme(Op.MAX, self._extreme(Op.MIN, args[0], args[2]), args[1])
        if op is Op.ABS:
            return self._magnitude(args[0])
        if node.type.is_float:
            return self._float_arithmetic(node, args)
        if node.type is INDEX or cannot_wrap(node):
            return self._integer_arithmetic(node, args)
        return UNBOUNDED

    def _rise(self, node: Node, end: Node) -> Node:
        return end if node.op is Op.LIKELY else self._graph.make(node.op, node.type, (end,))

    def _each_end(self, of: Interval, change: Callable[[Node], Node]) -> Interval:
        return Interval(of.low and change(of.low), of.high and change(of.high), of.may_be_nan)

    def _both(self, op: Op, a: Node | None, b: Node | None) -> Node | None:
        return self._graph.binary(op, a, b) if a and b else None

    def _cast(self, node: Node, value: Interval) -> Interval:
        graph, type = self._graph, node.type
        if type.is_float:
            return self._each_end(value, lambda end: graph.cast(type, end))
        if node.args[0].type.is_float:
            if type.bits == 64 and not type.is_signed:
                return UNBOUNDED
            whole = self._each_end(value, lambda end: graph.cast(INDEX, graph.cast(type, end)))
            return self._hull(whole, self._point(graph.zero)) if value.may_be_nan else whole
        return value if type in (INDEX, I32) or cannot_wrap(node) else UNBOUNDED

    def _hull(self, a: Interval, b: Interval) -> Interval:
        low, high = self._both(Op.MIN, a.low, b.low), self._both(Op.MAX, a.high, b.high)
        return Interval(low, high, a.may_be_nan or b.may_be_nan)

    def _select(self, condition: Node, a: Interval, b: Interval) -> Interval:
        if condition.depends & self._varying:
            return self._hull(a, b)
        low, high = (
            self._graph.select(condition, x, y) if x and y else None
            for x, y in ((a.low, b.low), (a.high, b.high))
        )
        return Interval(low, high, a.may_be_nan or b.may_be_nan)

    def _extreme(self, op: Op, a: Interval, b: Interval) -> Interval:
        low, high = self._both(op, a.low, b.low), self._both(op, a.high, b.high)
        # A NaN in the first operand gives the second, whatever the first's bounds say.
        first = a if not a.may_be_nan else UNBOUNDED
        if op is Op.MIN:
            high = high if first.high and high else b.high or first.high
        else:
            low = low if first.low and low else b.low or first.low
        return Interval(low, high, b.may_be_nan)

    def _magnitude(self, value: Interval) -> Interval:
        graph = self._graph
        if not (value.low and value.high):
            return UNBOUNDED
        low = graph.max(graph.max(value.low, graph.mul(value.high, -1)), 0)
        return Interval(low, graph.max(value.high, graph.mul(value.low, -1)), value.may_be_nan)

    def _corners(self, compute: Callable[..., Node], args: Iterable[Interval]) -> Interval:
        """For an operation that is monotonic in each operand while the others are fixed."""
        args = list(args)
        if not all(arg.low and arg.high for arg in args):
            return UNBOUNDED
        ends = product(*(dict.fromkeys((arg.low, arg.high)) for arg in args))
        values = [compute(*corner) for corner in ends]
        low, high = reduce(self._graph.min, values), reduce(self._graph.max, values)
        return Interval(low, high, any(arg.may_be_nan for arg in args))

    def _float_arithmetic(self, node: Node, args: list[Interval]) -> Interval:
        graph, op = self._graph, node.op
        if op is Op.SQRT:
            value = self._each_end(args[0], lambda end: self._rise(node, graph.max(end, 0)))
            return Interval(value.low or graph.const(node.type, 0), value.high, may_be_nan=True)
        if op is Op.MATH and node.payload in ("sin", "cos", "tanh", "erf"):
            return Interval(graph.const(node.type, -1), graph.const(node.type, 1), may_be_nan=True)
        if op is Op.DIV and args[1].low is not args[1].high:
            divisors = [end.constant if end else None for end in args[1][:2]]
            if None in divisors or not divisors[0] * divisors[1] > 0:  # type: ignore[operator]
                return UNBOUNDED
        if op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.FMA):
            return self._corners(lambda *ends: graph.make(op, node.type, ends), args)
        return UNBOUNDED

    def _sum(self, parts: Iterable[tuple[Interval, int]], constant: int = 0) -> Interval:
        oriented = [(part if scale > 0 else part[1::-1], scale) for part, scale in parts]
        ends: list[Node | None] = []
        for side in (0, 1):
            terms = [(end, scale) for part, scale in oriented if isinstance(end := part[side], Node)]
            ends.append(combine(self._graph, terms, constant) if len(terms) == len(oriented) else None)
        return Interval(ends[0], ends[1])

    def _integer_arithmetic(self, node: Node, args: list[Interval]) -> Interval:
        graph, op = self._graph, node.op
        if op is Op.SUM:
            return self._sum(zip(args, node.payload[0], strict=True), node.payload[1])
        if len(args) != 2 or not node.args[0].type.is_integer:
            return UNBOUNDED
        a, b = args
        constant = node.args[1].constant
        if op in (Op.ADD, Op.SUB, Op.ABSD):
            total = self._sum([(a, 1), (b, 1 if op is Op.ADD else -1)])
            return self._magnitude(total) if op is Op.ABSD else total
        if op in (Op.SHL, Op.SHR) and constant is not None and 0 <= constant < node.type.bits:
            op, constant = Op.MUL if op is Op.SHL else Op.DIV, 1 << constant
        if op is Op.MUL and constant is not None:
            return self._sum([(a, constant)])
        if op is Op.MUL:
            return self._product(node, a, b)
        if op is Op.DIV and constant is not None:
            quotient = self._each_end(a, lambda end: graph.div(end, abs(constant)))
            return self._sum([(quotient, 1 if constant > 0 else -1)])
        if op in (Op.DIV, Op.DIV_TO_ZERO):
            if b.low is b.high or node.args[1].low > 0:
                return self._corners(lambda x, y: graph.make(op, INDEX, (x, y)), args)
            largest = self._magnitude(a).high
            return Interval(largest and graph.mul(largest, -1), largest)
        if op in (Op.MOD, Op.MOD_TO_ZERO) and (largest := self._magnitude(b).high):
            largest = graph.max(graph.sub(largest, 1), 0)
            return Interval(graph.zero if op is Op.MOD else graph.mul(largest, -1), largest)
        if op is Op.AND and b.low is b.high and node.args[1].low >= 0:
            return Interval(graph.zero, b.high)
        if op is Op.SHR and node.args[0].low >= 0:
            return Interval(graph.zero, a.high)
        return UNBOUNDED

    def _product(self, node: Node, a: Interval, b: Interval) -> Interval:
        for value, factor in ((a, b), (b, a)):
            scale = factor.low
            if scale and scale is factor.high and scale.low >= 0:
                return self._each_end(value, lambda end: self._graph.mul(end, scale))  # noqa: B023
        found = self._corners(self._graph.mul, (a, b))
        if node.args[0] is node.args[1] and found.low:
            return Interval(self._graph.max(found.low, 0), found.high)
        return found
