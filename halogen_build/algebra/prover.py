"""Constant bounds of indices, found by splitting cases until terms cancel.

    min(8*t + 7, w) - 8*t  is at most 7, although each part alone is unbounded.

The search has a budget. When it runs out, the answer is a weaker bound that still holds.
"""

from __future__ import annotations

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import Terms, combine, terms_of
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op

# A bound past this comes from the range of a type, and says nothing about the program.
LARGEST_USEFUL_BOUND = 1 << 24
_BUDGET = 300


class Prover:
    def __init__(self, graph: Graph) -> None:
        self._graph = graph
        self._bounds: dict[Node, int] = {}
        self._steps_left = 0

    def upper(self, index: Node) -> int:
        self._steps_left = _BUDGET
        return self._upper(index)

    def limit(self, index: Node) -> int | None:
        """An upper bound, if there is one small enough to size something by."""
        bound = self.upper(index)
        return bound if bound <= LARGEST_USEFUL_BOUND else None

    def is_at_most(self, a: Node, b: Node) -> bool:
        gap = self._graph.sub(a, b)
        return gap.high <= 0 or (gap.low <= 0 and self.upper(gap) <= 0)

    def extreme(self, op: Op, a: Node, b: Node) -> Node:
        """A min or a max, with more effort than the graph makes to drop one operand."""
        plain = self._graph.binary(op, a, b)
        if plain.op is op and plain not in (a, b):
            for smaller, larger in ((a, b), (b, a)):
                if self.is_at_most(smaller, larger):
                    return smaller if op is Op.MIN else larger
        return plain

    def _upper(self, index: Node) -> int:
        terms, constant = terms_of(index)
        if constant:
            return self._upper(combine(self._graph, terms.items())) + constant
        if index in self._bounds:
            return self._bounds[index]
        cases = [atom for atom in reversed(terms) if _has_cases(atom)]
        if not cases or self._steps_left <= 0:
            return index.high
        self._steps_left -= 1
        bound = min(index.high, self._by_pairing(index, terms, cases))
        if bound > LARGEST_USEFUL_BOUND or bound == index.high:
            # Cases that must all be bounded come first: the choices among the others may differ
            # between them.
            atom = next((each for each in cases if _needs_every_case(each, terms[each])), cases[0])
            bound = min(bound, self._by_cases(index, terms, atom))
        if self._steps_left > 0 or bound <= LARGEST_USEFUL_BOUND:
            self._bounds[index] = bound
        return bound

    def _by_pairing(self, index: Node, terms: Terms, cases: list[Node]) -> int:
        """min(a, b) - min(c, d) is at most the larger of a - c and b - d. So too for max."""
        for first in cases:
            if first.op in (Op.MIN, Op.MAX) and terms[first] > 0:
                for second in cases:
                    if second.op is first.op and terms[second] == -terms[first]:
                        return self._pair_off(index, terms[first], first, second)
        return index.high

    def _pair_off(self, index: Node, scale: int, first: Node, second: Node) -> int:
        (a, b), (c, d) = first.args, second.args
        if a is d or b is c or (a.depends != c.depends and a.depends == d.depends):
            c, d = d, c
        rest = [(index, 1), (first, -scale), (second, scale)]
        pairs = [
            combine(self._graph, [*rest, (x, scale), (y, -scale)]) for x, y in ((a, c), (b, d))
        ]
        return self._worst(pairs, index.high)

    def _by_cases(self, index: Node, terms: Terms, atom: Node) -> int:
        graph, scale = self._graph, terms[atom]
        if atom.op is Op.DIV:
            dividend, divisor = atom.args[0], atom.args[1].constant
            slack = -scale * (divisor - 1) if scale < 0 else 0
            scaled = [(index, divisor), (atom, -scale * divisor), (dividend, scale)]
            return int(self._upper(combine(graph, scaled, slack)) // divisor)
        if atom.op is Op.LIKELY:
            return self._upper(combine(graph, [(index, 1), (atom, -scale), (atom.args[0], scale)]))
        together = [atom]
        if atom.op is Op.SELECT:
            together = [a for a in terms if a.op is Op.SELECT and a.args[0] is atom.args[0]]
        rest = [(index, 1), *((each, -terms[each]) for each in together)]
        cases = [
            combine(graph, [*rest, *((each.args[side], terms[each]) for each in together)])
            for side in (-2, -1)
        ]
        if _needs_every_case(atom, scale):
            return self._worst(cases, index.high)
        return min(map(self._upper, cases))

    def _worst(self, cases: list[Node], known: int) -> int:
        first = self._upper(cases[0])
        return known if first > LARGEST_USEFUL_BOUND else max(first, self._upper(cases[1]))


def _has_cases(atom: Node) -> bool:
    if atom.op is Op.DIV:
        return atom.args[1].constant is not None
    return atom.op in (Op.MIN, Op.MAX, Op.SELECT, Op.LIKELY)


def _needs_every_case(atom: Node, scale: int) -> bool:
    return atom.op is Op.SELECT or atom.op is (Op.MAX if scale > 0 else Op.MIN)
