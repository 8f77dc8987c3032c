"""Symbolic bounds of a value while some symbols range over intervals.

The bounds of an integer are indices. The bounds of a float are floats, computed by the same
operations as the value, so they hold in spite of rounding.

Whether a float is NaN often depends on parameters, as in x / scale. So a float may be NaN whenever
its bounds turn out to be the two infinities. Only a single point can have NaN as its bounds.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Mapping
from functools import reduce
from itertools import product
from typing import NamedTuple

from halogen_build.algebra.coordinates import Coordinates
from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine
from halogen_build.algebra.ranges import cannot_wrap, unwrapped_range
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import STRICT_MATH, Op
from halogen_build.ir.types import I32, I64, INDEX, Type
from halogen_build.ir.walk import postorder


class Interval(NamedTuple):
    """Both ends are included. None is no bound."""

    low: Node | None
    high: Node | None
    may_be_nan: bool = False  # Whatever the bounds turn out to be.

    @property
    def is_point(self) -> bool:
        return self.low is not None and self.low is self.high and not self.may_be_nan


UNBOUNDED = Interval(None, None, may_be_nan=True)
# A constant range that reaches this far is the range of a type.
_LARGEST_BOUND = (1 << 31) - 2
# A relative error that is several times that of any float32 operation, exp and log included.
_SLACK = 2.0**-19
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

    def narrow(self, node: Node, to: Interval) -> None:
        """Gives a node tighter bounds than its operands do, for all that is asked from now on."""
        self._found[node] = to

    def _is_settled(self, node: Node) -> bool:
        return node in self._found or not node.depends & self._varying

    def _point(self, node: Node) -> Interval:
        if node.type.is_integer:
            if node.high > INDEX.max and node.type is not INDEX:
                return Interval(self._graph.zero, None)
            node = self._as_coordinate(node) or self._graph.cast(INDEX, node)
        return Interval(node, node)

    def _as_coordinate(self, node: Node) -> Node | None:
        if node.type is not I32 or self._coordinates.is_hashed(node):
            return None
        index = self._coordinates.index_of(node)
        return None if index.op is Op.CAST and index.args[0] is node else index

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
        if index := self._as_coordinate(node):
            return self.of(index)
        args = [self.of(arg) for arg in node.args]
        if op is Op.WITHIN:
            return args[0]
        if op in _RISING:
            return self._each_end(args[0], lambda end: self._rise(node, end))
        if op is Op.CAST:
            return self._cast(node, args[0])
        if op is Op.SELECT:
            return self._select(node.args[0], *map(self._without_nan_ends, args[1:]))
        if op in (Op.MIN, Op.MAX):
            return self._extreme(op, args[0], args[1])
        if op is Op.PROMISE_CLAMPED:
            return self._extreme(Op.MAX, self._extreme(Op.MIN, args[0], args[2]), args[1])
        if node.type.is_float:
            return self._float_arithmetic(node, args)
        if op is Op.NOT and node.type.bits < 64:
            return self._sum([(args[0], -1)], node.type.min + node.type.max)
        found = self._magnitude(args[0]) if op is Op.ABS else self._integer_arithmetic(node, args)
        if node.type is INDEX or op in (Op.AND, Op.OR, Op.XOR):
            return found
        return self._unless_wrapped(node, found)

    def _unless_wrapped(self, node: Node, found: Interval) -> Interval:
        """The bounds of a value, given those that it would have if it never wrapped."""
        graph, type = self._graph, node.type
        unwrapped = unwrapped_range(node.op, type, node.args, node.payload)
        if unwrapped is None or unwrapped[0] < INDEX.min or unwrapped[1] > INDEX.max:
            return UNBOUNDED
        if cannot_wrap(node):
            return found
        if type.bits != 32 or not (found.low and found.high):
            return UNBOUNDED
        fits = graph.all((graph.le(type.min, found.low), graph.le(found.high, type.max)))
        return self._if_else(fits, found, Interval(graph.index(type.min), graph.index(type.max)))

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
        return self._unless_wrapped(node, value)

    def _hull(self, a: Interval, b: Interval) -> Interval:
        low, high = self._both(Op.MIN, a.low, b.low), self._both(Op.MAX, a.high, b.high)
        return Interval(low, high, a.may_be_nan or b.may_be_nan)

    def _select(self, condition: Node, a: Interval, b: Interval) -> Interval:
        if condition.depends & self._varying:
            return self._hull(a, b)
        return self._if_else(condition, a, b)

    def _if_else(self, condition: Node, a: Interval, b: Interval) -> Interval:
        low, high = (
            self._graph.select(condition, x, y) if x and y else None
            for x, y in ((a.low, b.low), (a.high, b.high))
        )
        return Interval(low, high, a.may_be_nan or b.may_be_nan)

    def _without_nan_ends(self, value: Interval) -> Interval:
        point = value.low
        if not point or point is not value.high or not point.type.is_float:
            return value
        low, high = self._graph.max(point, -math.inf), self._graph.min(point, math.inf)
        return Interval(low, high, value.may_be_nan)

    def _keeping_nan(self, operand: Interval, result: Interval) -> Interval:
        """Widens the bounds of a float to the infinities whenever an operand's are those."""
        low, high, _ = self._without_nan_ends(operand)
        end = result.low or result.high
        if not end or not end.type.is_float or operand.may_be_nan:
            return result
        graph = self._graph
        is_above = graph.lt(-math.inf, low) if low else graph.false
        is_number = graph.any((is_above, graph.lt(high, math.inf) if high else graph.false))
        if not (low and high):
            return result._replace(may_be_nan=is_number is not graph.true)
        return self._if_else(is_number, result, self._everything(end.type))

    def _everything(self, type: Type) -> Interval:
        return Interval(self._graph.const(type, -math.inf), self._graph.const(type, math.inf))

    def _extreme(self, op: Op, a: Interval, b: Interval) -> Interval:
        if a.is_point and b.is_point:
            point = self._both(op, a.low, b.low)
            return Interval(point, point)
        a, b = self._without_nan_ends(a), self._without_nan_ends(b)
        low, high = self._both(op, a.low, b.low), self._both(op, a.high, b.high)
        # A NaN in the first operand gives the second, whatever the first's bounds say.
        first = a if not a.may_be_nan else UNBOUNDED
        if op is Op.MIN:
            high = high if first.high and high else b.high or first.high
        else:
            low = low if first.low and low else b.low or first.low
        return self._keeping_nan(b, Interval(low, high, b.may_be_nan))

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
        points = [Interval(value, value, any(arg.may_be_nan for arg in args)) for value in values]
        return (
            points[0]
            if len(points) == 1
            else reduce(self._hull, map(self._without_nan_ends, points))
        )

    def _float_arithmetic(self, node: Node, args: list[Interval]) -> Interval:
        graph, op, type = self._graph, node.op, node.type
        if op in (Op.MUL, Op.FMA) and node.args[0] is node.args[1] and not args[0].is_point:
            args = [*[self._magnitude(args[0])] * 2, *args[2:]]
            return self._keeping_nan(self.of(node.args[0]), self._at_corners(node, args))
        if op in (Op.ADD, Op.SUB, Op.MUL, Op.FMA):
            return self._at_corners(node, args)
        if op is Op.DIV:
            return self._float_quotient(node, *args)
        if op is Op.MOD:
            return self._float_remainder(node, args[0])
        if op not in (Op.ABS, Op.SQRT, Op.MATH):
            return UNBOUNDED
        low, high, may_be_nan = value = self._without_nan_ends(args[0])
        if op is Op.ABS:
            return self._keeping_nan(value, self._magnitude(value))
        if op is Op.SQRT:
            value = self._each_end(value, lambda end: self._rise(node, graph.max(end, 0)))
            return Interval(value.low or graph.const(type, 0), value.high, may_be_nan=True)
        name = node.payload.removeprefix(STRICT_MATH)
        if name == "exp" and type.bits >= 32:
            return self._keeping_nan(value, self._approximately(node, value))
        if name == "log" and type.bits >= 32:
            value = self._each_end(value, lambda end: graph.max(end, 0))
            return self._approximately(node, value)._replace(may_be_nan=True)
        if name not in ("sin", "cos", "tanh", "erf"):
            return UNBOUNDED
        unit = Interval(graph.const(type, -1), graph.const(type, 1))
        if may_be_nan or not (low and high):
            return unit._replace(may_be_nan=True)
        is_finite = graph.all((graph.lt(-math.inf, low), graph.lt(high, math.inf)))
        return self._if_else(is_finite, unit, self._everything(type))

    def _approximately(self, node: Node, operand: Interval) -> Interval:
        """For a function that rises with its operand, but for its rounding errors."""
        graph = self._graph

        def widened(end: Node | None, outwards: Op) -> Node | None:
            if end is None:
                return None
            value = graph.make(node.op, node.type, (end,), node.payload)
            return graph.binary(outwards, *(graph.mul(value, 1 + e) for e in (-_SLACK, _SLACK)))

        low, high = widened(operand.low, Op.MIN), widened(operand.high, Op.MAX)
        return Interval(low, high, operand.may_be_nan)

    def _float_remainder(self, node: Node, dividend: Interval) -> Interval:
        """It can leave the range from 0 to the divisor by the rounding errors of the dividend."""
        graph, divisor = self._graph, node.args[1].constant
        largest = self._magnitude(self._without_nan_ends(dividend)).high
        if not (largest and divisor and _SLACK < divisor < math.inf and node.type.bits >= 32):
            return UNBOUNDED
        # Dividing first makes the error infinite wherever the quotient is.
        error = graph.mul(graph.add(graph.div(largest, divisor), 1), divisor * _SLACK)
        return Interval(graph.mul(error, -1), graph.add(error, divisor), dividend.may_be_nan)

    def _at_corners(self, node: Node, args: Iterable[Interval]) -> Interval:
        return self._corners(lambda *ends: self._graph.make(node.op, node.type, ends), args)

    def _float_quotient(self, node: Node, a: Interval, b: Interval) -> Interval:
        graph, found = self._graph, self._at_corners(node, (a, b))
        if not (b.low and b.high) or not node.args[1].depends & self._varying:
            return found
        has_no_zero = graph.any((graph.lt(0, b.low), graph.lt(b.high, 0)))
        return self._if_else(
            has_no_zero, self._without_nan_ends(found), self._everything(node.type)
        )

    def _sum(self, parts: Iterable[tuple[Interval, int]], constant: int = 0) -> Interval:
        oriented = [(part if scale > 0 else part[1::-1], scale) for part, scale in parts]
        ends: list[Node | None] = []
        for side in (0, 1):
            terms = [
                (end, scale) for part, scale in oriented if isinstance(end := part[side], Node)
            ]
            ends.append(
                combine(self._graph, terms, constant) if len(terms) == len(oriented) else None
            )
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
            if not b.is_point and node.args[1].low > 0:
                b = self._each_end(b, lambda end: graph.max(end, 1))
            if b.is_point or node.args[1].low > 0:
                return self._corners(lambda x, y: graph.make(op, INDEX, (x, y)), (a, b))
            largest = self._magnitude(a).high
            return Interval(largest and graph.mul(largest, -1), largest)
        if op in (Op.MOD, Op.MOD_TO_ZERO) and (largest := self._magnitude(b).high):
            largest = graph.max(graph.sub(largest, 1), 0)
            return Interval(graph.zero if op is Op.MOD else graph.mul(largest, -1), largest)
        if op is Op.AND and b.low is b.high and node.args[1].low >= 0:
            return Interval(graph.zero, b.high)
        if op in (Op.OR, Op.XOR) and constant is not None and 0 <= constant < _LARGEST_BOUND:
            size = 1 << constant.bit_length()
            low, high, _ = self._each_end(a, lambda end: graph.mul(graph.div(end, size), size))
            return Interval(low, high and graph.add(high, size - 1))
        if op in (Op.SHL, Op.SHR) and node.type.bits <= 32 and a.low and a.high:
            return self._shifted(op, a, b)
        if op is Op.SHR and node.args[0].low >= 0:
            return Interval(graph.zero, a.high)
        return UNBOUNDED

    def _shifted(self, op: Op, value: Interval, count: Interval) -> Interval:
        """A negative count is read as unsigned, and so shifts as far as one of 32 does."""
        graph = self._graph
        least, most = count.low or graph.index(-1), count.high or graph.index(32)
        most = graph.select(graph.lt(least, 0), graph.index(32), most)
        powers = [
            graph.cast(INDEX, graph.binary(Op.SHL, graph.const(I64, 1), graph.cast(I64, end)))
            for end in (graph.clamp(least, 0, 32), graph.clamp(most, 0, 32))
        ]
        scale = graph.mul if op is Op.SHL else graph.div
        return self._corners(scale, (value, Interval(powers[0], powers[1])))

    def _product(self, node: Node, a: Interval, b: Interval) -> Interval:
        for value, factor in ((a, b), (b, a)):
            scale = factor.low
            if scale and scale is factor.high and scale.low >= 0:
                return self._each_end(value, lambda end: self._graph.mul(end, scale))  # noqa: B023
        found = self._corners(self._graph.mul, (a, b))
        if node.args[0] is node.args[1] and found.low:
            return Interval(self._graph.max(found.low, 0), found.high)
        return found
