"""Groups the terms of a sum for the x86 instructions that multiply and add neighbouring lanes.

77 * int32(r) + 150 * int32(g)  ->  pmaddwd(r and g interleaved, 77 and 150 interleaved)
"""

from __future__ import annotations

from collections import Counter
from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I8, I16, U8, U16, Type
from halogen_build.lower.integers.forms import Sum, as_narrow, fits, uncast
from halogen_build.lower.integers.shuffles import in_groups

# Most constants in fixed point are a 16-bit multiple of this.
_CONSTANT_UNIT = 128


class Product(NamedTuple):
    left: Node
    right: Node
    term: tuple[Node, ...]
    excess: int = 0  # How much less the product is than the term.


Group = list[tuple[Node, Node]]  # The factors of the products that one instruction adds up.


class Products:
    def __init__(self, graph: Graph, has_vnni: bool, uses: Counter[Node]) -> None:
        self._graph = graph
        self._has_vnni = has_vnni
        self._uses = uses
        self._pairs: dict[Node, Group] = {}  # The last that each value was interleaved in.

    def grouped(self, total: Sum, type: Type) -> tuple[list[Group], Sum]:
        """Gives what is left of the sum too."""
        rest, groups = Sum(dict(total.terms), total.constant), []

        def products(left: Type, right: Type) -> list[Product]:
            found = (as_product(self._graph, *term, left, right) for term in rest.terms.items())
            # In one order, sums of the same values share their interleavings.
            return sorted(filter(None, found), key=lambda each: min(map(_age, each.term)))

        def pays(*group: Product) -> bool:
            return sum(self._cost(each.term, total.terms[each.term], type) for each in group) > 3

        def take(*group: Product) -> None:
            groups.append([(each.left, each.right) for each in group])
            for product in group:
                del rest.terms[product.term]
                rest.constant += product.excess

        waiting = products(U8, I8) if type.bits == 16 or self._has_vnni else []
        while waiting and type.bits == 16:
            first = waiting.pop(0)
            other = next((each for each in waiting if _cannot_saturate(first, each)), None)
            if other and pays(first, other):
                waiting.remove(other)
                take(first, other)
        while len(waiting) > 2:
            take(*waiting[:4])
            del waiting[:4]
            groups[-1] += [self._constants(groups[-1][0], 0, 0)] * (4 - len(groups[-1]))
        for pair in in_groups(products(I16, I16), 2) if type.bits == 32 else ():
            if pays(*pair) or (groups and abs(total.terms[pair[0].term]) > 1):
                take(*pair)
                groups[-1] = self._as_pair(groups[-1], rest)
        return groups, rest

    def _cost(self, term: tuple[Node, ...], weight: int, type: Type) -> float:
        """Of a term by itself: its share of widening, and then multiplying and adding."""
        widening = 1 / max(self._uses[self._graph.cast(type, term[0])], 1)
        is_shift = len(term) == 1 and weight.bit_count() == 1
        return widening + (0.5 * (abs(weight) > 1) if is_shift else 2) + 1

    def _constants(self, like: tuple[Node, Node], left: int, right: int) -> tuple[Node, Node]:
        return self._graph.const(like[0].type, left), self._graph.const(like[1].type, right)

    def _as_pair(self, group: Group, rest: Sum) -> Group:
        """A lone product borrows an interleaving, or else takes the sum's constant along."""
        first = group[0]
        if len(group) == 2:
            self._pairs |= {left: group for left, _ in group if group[0][0] is not group[1][0]}
            return group
        if known := self._pairs.get(first[0]):
            zero = self._constants(first, 0, 0)[1]
            return [first if left is first[0] else (left, zero) for left, _ in known]
        for unit in () if self._has_vnni or not rest.constant else (_CONSTANT_UNIT, 1):
            count, remainder = divmod(rest.constant, unit)
            if not remainder and I16.min <= count <= I16.max:
                rest.constant = 0
                return [first, self._constants(first, unit, count)]
        return [first, self._constants(first, 0, 0)]


def _age(factor: Node) -> tuple[bool, int]:
    return factor.op is Op.BROADCAST, uncast(factor).serial


def _cannot_saturate(*pair: Product) -> bool:
    return Sum(Counter((each.left, each.right) for each in pair)).fits(I16)


def as_product(
    graph: Graph, term: tuple[Node, ...], weight: int, left: Type, right: Type
) -> Product | None:
    lanes = term[0].type.lanes
    if len(term) == 2:
        for a, b in (sorted(term, key=_age), sorted(term, key=_age)[::-1]):
            first, second = as_narrow(graph, a, left), as_narrow(graph, b, right)
            if first and second and weight == 1:
                return Product(first, second, term)
        return None
    if not right.min <= weight <= right.max or term[0].op is Op.BROADCAST:
        return None
    factor = graph.const(right.with_lanes(lanes), weight)
    if first := as_narrow(graph, term[0], left):
        return Product(first, factor, term)
    if left is I16 and (unsigned := as_narrow(graph, term[0], U16)) and not fits(unsigned, I16):
        biased = graph.binary(Op.XOR, graph.cast(I16, unsigned), I16.min)
        return Product(biased, factor, term, -I16.min * weight)
    return None
