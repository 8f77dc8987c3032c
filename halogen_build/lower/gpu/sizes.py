"""Upper bounds of a kernel's sizes that hold for every block, in terms that the host knows.

min(16*block + 15, width - 1) - 16*block + 1 + 2*radius   is at most   16 + 2*radius
"""

from __future__ import annotations

from collections.abc import Mapping
from functools import reduce

from halogen_build.algebra.intervals import Interval
from halogen_build.algebra.linear import combine, split_by
from halogen_build.ir.node import Node, Symbol, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import For, walk
from halogen_build.ir.types import F64
from halogen_build.lower.context import Context
from halogen_build.lower.gpu.nesting import Grid

# More than any GPU has, and small enough to multiply by the size of an element.
_TOO_LARGE = 1 << 48
_BUDGET = 200


class Sizes:
    def __init__(self, context: Context, grid: Grid) -> None:
        self._context = context
        self._graph = context.graph
        self._steps_left = 0
        self._ranges: dict[Node, Interval] = {}
        # Outermost first. They are bounded only when a size is asked for, which is seldom.
        self._loops = [*grid.loops, *(each for each in walk(grid.body) if isinstance(each, For))]

    def most(self, size: Node) -> Node:
        """A bound that depends on no loop of the kernel."""
        graph = self._graph
        while self._loops and size.constant is None:
            loop, self._steps_left = self._loops.pop(0), _BUDGET
            if loop.symbol.high > 0:
                last = graph.max(graph.sub(self._most(loop.extent, self._ranges), 1), 0)
                self._ranges[graph.symbol(loop.symbol)] = Interval(graph.zero, last)
        self._steps_left = _BUDGET
        return self._most(size, self._ranges)

    def most_over(self, size: Node, symbol: Symbol) -> Node:
        """A bound that does not depend on this one symbol."""
        graph = self._graph
        self._steps_left = _BUDGET
        whole = Interval(graph.index(symbol.low), graph.index(symbol.high))
        return self._most(size, {graph.symbol(symbol): whole})

    def product(self, *factors: Node) -> Node:
        """Of sizes, where a negative one means nothing. It saturates instead of overflowing."""
        graph = self._graph
        factors = tuple(graph.max(factor, 0) for factor in factors)
        exact = reduce(graph.mul, factors)
        if exact.high <= _TOO_LARGE:
            return exact
        estimate = reduce(graph.mul, (graph.cast(F64, factor) for factor in factors))
        fits = graph.lt(estimate, _TOO_LARGE)
        return graph.min(graph.select(fits, exact, graph.index(_TOO_LARGE)), _TOO_LARGE)

    def _most(self, size: Node, ranges: Mapping[Node, Interval]) -> Node:
        graph = self._graph
        if not size.depends & depends_of(ranges):
            return size
        self._steps_left -= 1
        bound = self._by_parts(size, ranges) if self._steps_left > 0 else None
        bound = bound or self._context.intervals(ranges).of(size).high or graph.index(size.high)
        limit = self._context.prover.limit(size)
        return bound if limit is None else graph.min(bound, limit)

    def _by_parts(self, size: Node, ranges: Mapping[Node, Interval]) -> Node | None:
        graph = self._graph
        terms, rest = split_by(graph, size, depends_of(ranges))
        for atom, scale in terms.items():
            if atom.op in (Op.MIN, Op.MAX, Op.SELECT):
                cases = [[(size, 1), (atom, -scale), (arm, scale)] for arm in atom.args[-2:]]
                bounds = [self._most(combine(graph, case), ranges) for case in cases]
                either_will_do = atom.op is (Op.MIN if scale > 0 else Op.MAX)
                return graph.min(*bounds) if either_will_do else graph.max(*bounds)
        (atom, scale), *others = terms.items()
        if others or scale < 0:
            return None
        if atom.op is Op.DIV and atom.args[1].constant:
            bound = graph.div(self._most(atom.args[0], ranges), atom.args[1])
        elif atom.op is Op.MUL:
            positive, negative = (
                self.product(*(self._most(graph.mul(each, sign), ranges) for each in atom.args))
                for sign in (1, -1)
            )
            bound = graph.max(positive, negative)
        else:
            return None
        return graph.add(graph.mul(bound, scale), rest)
