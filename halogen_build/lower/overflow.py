"""Checks on entry that arithmetic on coordinates does not overflow, as all later passes assume.

Bounds are worked out in 64 bits, but vector lanes and conversions to float see 32. A sum that wraps
on its way to an address does no harm. One that is then clamped, divided or converted does: the
(3 * x) / 4 of a large x would fall outside the region that was checked.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from functools import reduce

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import split_constant
from halogen_build.analysis.calls import branches_of
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, ErrorCode
from halogen_build.ir.types import F64, I32, INDEX
from halogen_build.ir.walk import postorder
from halogen_build.lower.layout import box_of
from halogen_build.lower.messages import check
from halogen_build.lower.plan import Func, Span
from halogen_build.lower.planning import Plan
from halogen_build.lower.regions import Regions, Subscripts
from halogen_build.lower.specialization import facts_from

# An index that could pass this is a product of sizes, and has 64-bit lanes.
_WIDE = 1 << 44
_LARGEST_BOUND = 1 << 62
_FAR = 1 << 30
_HINT = "Move the buffers nearer to the origin, or pass smaller sizes and scalars."


def overflow_checks(plan: Plan, regions: Regions) -> Block:
    graph, ranges = plan.context.graph, _Ranges(plan)
    for subscripts in regions.subscripts:
        ranges.add(subscripts)
    code = ErrorCode.EXTENTS_TOO_LARGE
    message = f"coordinates would overflow even 64 bits. {_HINT}"
    checks = check(graph, graph.all(_fit_64_bits(graph, ranges.bounds)), code, message)
    low, high = ranges.extreme(Op.MIN), ranges.extreme(Op.MAX)
    fits = graph.all((graph.le(I32.min, low), graph.le(high, I32.max)))
    worst = graph.select(graph.lt(low, I32.min), low, high)
    rest = f", which does not fit in 32 bits. {_HINT}"
    return checks + check(graph, fits, code, "arithmetic on coordinates would reach ", worst, rest)


class _Ranges:
    """The ends of the values that must fit in 32 bits."""

    def __init__(self, plan: Plan) -> None:
        graph = self._graph = plan.context.graph
        self._coordinates = plan.context.coordinates
        # The runtime has checked these.
        self._fitting = {
            span.last
            for buffer in plan.arguments.buffers.values()
            for span in box_of(graph, buffer.given)
        }
        # By side, then by condition and sum: the furthest constant that is added to that sum.
        self._ends: dict[Op, dict[tuple[Node, Node], int]] = {Op.MIN: {}, Op.MAX: {}}
        self.bounds: list[Node] = []
        # A branch that knows a factor has no need of wide lanes for the product.
        self._specialized = depends_of(
            known
            for func in plan.funcs
            for stage in func.stages
            for branch in branches_of(stage.schedule)
            for each in branch.specializations
            for known in facts_from(graph, plan.invariants.value(each.condition))
            if known.op is Op.SYMBOL or not known.type.is_bool
        )

    def add(self, subscripts: Subscripts) -> None:
        stage, source, coordinates, intervals, live = subscripts
        varying = depends_of(stage.variables.values()) | READS_MEMORY
        taps = [tap for each in coordinates for tap in each]
        self.bounds += [end for tap in taps for end in intervals.of(tap)[:2] if end]
        operands = self._operands(taps, varying, isinstance(source, Func))
        for operand, is_guess, may_be_wide in operands:
            if operand.op in (Op.MIN, Op.MAX) and operand.depends & varying:
                continue  # It is one of its own operands.
            low, high, _ = intervals.of(operand)
            may_be_wide &= not operand.depends & self._specialized
            if low and high and not (may_be_wide and max(-low.low, high.high) > _WIDE):
                self._add_span(Span(low, high), live, is_guess)

    def _operands(
        self, roots: list[Node], varying: int, includes_roots: bool, may_be_wide: bool = True
    ) -> Iterator[tuple[Node, bool, bool]]:
        """Each with whether its bounds may be only a guess, since some part could be any int32."""
        guesses: set[Node] = set()
        for node in postorder(roots, lambda n: not n.depends & varying or n.op is Op.ACCESS):
            if node.type is INDEX:
                is_opaque = node.op is Op.CAST and max(-node.low, node.high) > _FAR
                if is_opaque or (node.op is not Op.CAST and not guesses.isdisjoint(node.args)):
                    guesses.add(node)
                if _needs_true_operands(node, node in guesses):
                    yield from ((arg, arg in guesses, may_be_wide) for arg in node.args)
            elif node.op is Op.ABS or (node.op is Op.CAST and node.type.is_float):
                value = node.args[0]
                if value.type is I32 and not self._coordinates.is_hashed(value):
                    index = self._coordinates.index_of(value)
                    if index.op is not Op.CAST:
                        yield from self._operands([index], varying, True, may_be_wide=False)
        if includes_roots:
            yield from ((root, root in guesses, may_be_wide) for root in roots)

    def _add_span(self, span: Span, live: Node, is_guess: bool) -> None:
        graph = self._graph
        self.bounds += span
        if is_guess:
            # Bounds that say nothing also cover whatever a value wraps to.
            says_something = graph.lt(-_FAR, span.first), graph.lt(span.last, _FAR)
            live = graph.all((live, graph.any(says_something)))
        for op, further, end in ((Op.MIN, min, span.first), (Op.MAX, max, span.last)):
            may_overflow = end.low < I32.min if op is Op.MIN else end.high > I32.max
            if may_overflow and end not in self._fitting:
                terms, constant = split_constant(graph, end)
                ends = self._ends[op]
                ends[live, terms] = further(constant, ends.get((live, terms), constant))

    def extreme(self, op: Op) -> Node:
        graph = self._graph
        ends = (
            graph.select(live, graph.add(terms, constant), graph.zero)
            for (live, terms), constant in self._ends[op].items()
        )
        return reduce(lambda a, b: graph.binary(op, a, b), ends, graph.zero)


def _needs_true_operands(node: Node, is_guess: bool) -> bool:
    if node.op is not Op.MOD:
        return node.op in (Op.MIN, Op.MAX, Op.DIV)
    # Wrapping leaves the low bits alone, and any remainder of a hash is as good as another.
    divisor = node.args[1].constant
    return not (is_guess or (divisor and divisor.bit_count() == 1))


def _fit_64_bits(graph: Graph, bounds: Iterable[Node]) -> Iterator[Node]:
    """Repeats in floats each sum and product that could overflow."""

    def size(index: Node) -> Node:
        return graph.make(Op.ABS, F64, (graph.cast(F64, index),))

    for node in postorder(bounds):
        if node.type is not INDEX or max(-node.low, node.high) <= _LARGEST_BOUND:
            continue
        if node.op is Op.MUL:
            yield graph.le(graph.mul(*map(size, node.args)), _LARGEST_BOUND)
        elif node.op is Op.SUM:
            pairs = zip(node.args, node.payload[0], strict=True)
            terms = (graph.mul(size(atom), abs(scale)) for atom, scale in pairs)
            yield graph.le(reduce(graph.add, terms), _LARGEST_BOUND)
