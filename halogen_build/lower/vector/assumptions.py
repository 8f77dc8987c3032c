"""The inequalities that hold throughout the interior of one loop."""

from __future__ import annotations

from functools import reduce

from halogen_build.algebra.graph import Graph, conjuncts
from halogen_build.algebra.intervals import Interval
from halogen_build.algebra.linear import combine, split_constant, terms_of
from halogen_build.algebra.monotonic import solve_at_most_zero
from halogen_build.algebra.prover import LARGEST_USEFUL_BOUND
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import For, LoopStyle, bound_in
from halogen_build.ir.types import INDEX
from halogen_build.lower.context import Context
from halogen_build.lower.unroll import inner_loops

_MOST_CASES = 16
_LONGEST_WINDOW = 16


def gaps_of(graph: Graph, condition: Node) -> list[Node] | None:
    """Indices that are all at most zero just when the condition holds."""
    gaps, pending = [], conjuncts(condition)
    while pending:
        clause = pending.pop()
        if clause.op is Op.NOT and clause.args[0].op is Op.OR:
            pending += conjuncts(graph.all(map(graph.negation, clause.args[0].args)))
        elif clause.op is Op.LE and clause.args[0].type is INDEX:
            gaps.append(clause.args[0])
        else:
            return None
    return gaps


def _is_part_of_a_point(loop: For) -> bool:
    """A condition on any other loop fails somewhere in nearly every pass through that loop."""
    is_short = loop.extent.high <= _LONGEST_WINDOW
    return is_short or loop.carries_dependence or loop.style is LoopStyle.VECTORIZED


def _has_cases(atom: Node, scale: int) -> bool:
    if atom.op is Op.DIV:
        return abs(scale) == 1 and atom.args[1].constant is not None
    return atom.op is (Op.MAX if scale > 0 else Op.MIN)


class Assumptions:
    """Each is a gap: an index that is at most zero for every iteration of the loops inside."""

    def __init__(self, context: Context, loop: For) -> None:
        self._graph = graph = context.graph
        self._loop = loop
        self._unknown = bound_in(loop.body) | READS_MEMORY
        self._constants: dict[Node, int] = {}  # The largest that each sum of terms can be given.
        self._outer_gaps: dict[Node, list[Node] | None] = {}
        lasts: dict[Node, Node] = {}
        for inner in filter(_is_part_of_a_point, inner_loops(loop)):
            last, counter = graph.sub(inner.extent, 1), graph.symbol(inner.symbol)
            if last.depends & (self._unknown | loop.symbol.bit):
                last = graph.index(inner.symbol.high)
            lasts[counter] = graph.max(lasts.get(counter, last), last)
        ranges = {counter: Interval(graph.zero, last) for counter, last in lasts.items()}
        self._intervals = context.intervals(ranges)

    def __bool__(self) -> bool:
        return bool(self._constants)

    def assume(self, gaps: list[Node]) -> bool:
        """Assumes all of the gaps or, if they would leave no useful interior, none."""
        found = [self._outside(gap) for gap in gaps]
        outer = [gap for each in found for gap in each or ()]
        if None in found or not all(map(self._is_worthwhile, outer)):
            return False
        for gap in outer:
            terms, constant = split_constant(self._graph, gap)
            self._constants[terms] = max(constant, self._constants.get(terms, constant))
        return True

    def implies(self, gap: Node) -> bool:
        outer = self._outside(gap)
        parts = (split_constant(self._graph, each) for each in outer or ())
        return outer is not None and all(self._constants.get(t, c - 1) >= c for t, c in parts)

    def _outside(self, gap: Node) -> list[Node] | None:
        """Gaps that can be tested outside the inner loops, and together imply this one."""
        if gap not in self._outer_gaps:
            self._outer_gaps[gap] = None if gap.depends & READS_MEMORY else self._bound(gap)
        return self._outer_gaps[gap]

    def _bound(self, gap: Node) -> list[Node] | None:
        highest = self._intervals.of(gap).high
        if highest is None or highest.depends & self._unknown:
            return None
        tests = [self._graph.le(case, 0) for case in self._cases(highest)]
        if any(test.constant == 0 for test in tests):
            return None
        return [test.args[0] for test in tests if test.constant is None]

    def _cases(self, gap: Node) -> list[Node]:
        """max(a, b) is at most zero just when both a and b are, and a / 4 when a - 3 is."""
        done: list[Node] = []
        pending = [gap]
        while pending:
            gap = pending.pop()
            terms = terms_of(gap)[0]
            atom = next((atom for atom, scale in terms.items() if _has_cases(atom, scale)), None)
            if atom is None or len(done) + len(pending) > _MOST_CASES:
                done.append(gap)
                continue
            scale, rest = terms[atom], combine(self._graph, [(gap, 1), (atom, -terms[atom])])
            if atom.op is Op.DIV:
                divisor = atom.args[1].constant
                slack = 1 - divisor if scale > 0 else 0
                pending.append(
                    combine(self._graph, [(rest, divisor), (atom.args[0], scale)], slack)
                )
            else:
                pending += [combine(self._graph, [(rest, 1), (side, scale)]) for side in atom.args]
        return done

    def _is_worthwhile(self, gap: Node) -> bool:
        # One that is neither monotonic nor large, such as x % 3 - 1, fails all over the image.
        is_small = gap.high - gap.low < LARGEST_USEFUL_BOUND
        return not is_small or solve_at_most_zero(self._graph, gap, self._loop.symbol) is not None

    def _gaps(self) -> list[Node]:
        return [self._graph.add(terms, constant) for terms, constant in self._constants.items()]

    def condition(self) -> Node:
        return self._graph.all(self._graph.le(gap, 0) for gap in self._gaps())

    def iterations(self) -> tuple[Node, Node] | None:
        """The first iteration for which all hold, and the first after it for which some may not."""
        graph = self._graph
        first, end, conditions = graph.zero, self._loop.extent, []
        for gap in self._gaps():
            solution = solve_at_most_zero(graph, gap, self._loop.symbol)
            if solution is None:
                return None
            first = reduce(graph.max, solution.lows, first)
            end = reduce(graph.min, (graph.add(high, 1) for high in solution.highs), end)
            conditions += solution.conditions
        return first, graph.select(graph.all(conditions), end, graph.zero)
