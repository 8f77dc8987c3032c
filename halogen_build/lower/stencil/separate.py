"""Regroups integer sums over a window so that they add up columns first, and then the columns.

    (a[x-1] + 2*a[x] + a[x+1]) + (b[x-1] + 2*b[x] + b[x+1])  ->  c[x-1] + 2*c[x] + c[x+1], c = a + b

Each column is then a shifted copy of one value, which is computed once. Integers wrap, so the
result is the same in any grouping. Floats are left as they were written.
"""

from __future__ import annotations

import math
from collections import Counter
from collections.abc import Sequence

from halogen_build.algebra.graph import Graph, with_range_of
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import INDEX, Kind
from halogen_build.ir.walk import postorder
from halogen_build.lower.stencil.families import Families, Family, is_placed_by

_MOST_TERMS = 256
Sum = dict[Node, int]


def separated(graph: Graph, x: Node, values: Sequence[Node]) -> list[Node]:
    nodes = list(
        postorder(values, lambda node: not node.depends & READS_MEMORY or is_placed_by(node, x))
    )
    sums: dict[Node, Sum] = {}
    for node in nodes:
        if node.depends & x.depends and (found := _as_sum(node, sums)):
            sums[node] = found
    outermost = {*values, *(arg for node in nodes if node not in sums for arg in node.args)}
    families = Families(graph, x)
    done: dict[Node, Node] = {}
    for node in nodes:
        args = tuple(done.get(arg, arg) for arg in node.args)
        done[node] = graph.remake(node, args)
        if node in sums and node in outermost:
            terms: Counter[Node] = Counter()
            for term, scale in sums[node].items():
                terms[done.get(term, term)] += scale
            families.add(terms)
            if regrouped := _by_columns(graph, families, terms):
                done[node] = with_range_of(node, regrouped)
    return [done.get(value, value) for value in values]


def _as_sum(node: Node, sums: dict[Node, Sum]) -> Sum | None:
    if not node.type.is_integer or node.type.is_bool or node.type is INDEX or len(node.args) != 2:
        return None
    a, b = node.args
    if node.op in (Op.ADD, Op.SUB):
        parts = [(a, 1), (b, 1 if node.op is Op.ADD else -1)]
    elif node.op is Op.MUL and b.constant:
        parts = [(a, b.constant)]
    elif node.op is Op.SHL and b.constant and 0 < b.constant < node.type.bits:
        parts = [(a, 1 << b.constant)]
    else:
        return None
    total: Counter[Node] = Counter()
    for part, factor in parts:
        for term, scale in sums.get(part, {part: 1}).items():
            total[term] += scale * factor
    signed = node.type.with_kind(Kind.INT)
    terms = {term: signed.wrap(scale) for term, scale in total.items() if signed.wrap(scale)}
    return terms if len(terms) <= _MOST_TERMS else None


def _by_columns(graph: Graph, families: Families, terms: Sum) -> Node | None:
    columns: dict[int, list[Node]] = {}
    parts = [(term, scale) for term, scale in terms.items() if term not in families.of and scale]
    for term, scale in terms.items():
        if term in families.of and scale:
            columns.setdefault(families.shift(term), []).append(term)
    shapes: Counter[tuple[tuple[Family, int], ...]] = Counter()
    across = []
    if sum(len(column) > 1 for column in columns.values()) < 2:
        return None
    for _, column in sorted(columns.items()):
        column.sort(key=lambda term: families.of[term].number)
        factor = math.gcd(*(terms[term] for term in column)) * (1 if terms[column[0]] > 0 else -1)
        weighted = [(term, terms[term] // factor) for term in column]
        shapes[tuple((families.of[term], weight) for term, weight in weighted)] += 1
        across.append((_added(graph, weighted), factor))
    if not any(count > 1 and len(shape) > 1 for shape, count in shapes.items()):
        return None
    return _added(graph, across + parts)


def _added(graph: Graph, weighted: list[tuple[Node, int]]) -> Node:
    """Terms of one weight are added before it is applied."""
    groups: dict[int, list[Node]] = {}
    for term, weight in weighted:
        groups.setdefault(weight, []).append(term)
    total = None
    for weight, group in sorted(groups.items(), key=lambda item: item[0] < 0):
        if total is None:
            total = graph.mul(_in_pairs(graph, group), weight)
        else:
            part = graph.mul(_in_pairs(graph, group), abs(weight))
            total = graph.binary(Op.ADD if weight > 0 else Op.SUB, total, part)
    assert total
    return total


def _in_pairs(graph: Graph, terms: list[Node]) -> Node:
    """Overlapping windows then share their pairs, and their pairs of pairs."""
    while len(terms) > 1:
        terms = [*map(graph.add, terms[::2], terms[1::2]), *terms[len(terms) // 2 * 2 :]]
    return terms[0]
