"""Index arithmetic in a normal form: a constant plus coefficient x atom terms.

An atom is any index that is not a sum. Indices never wrap, so the laws of integers hold, and two
sums that are equal by those laws are the same node. A comparison is always against zero.
"""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, INDEX

if TYPE_CHECKING:
    from halogen_build.algebra.graph import Graph

Terms = dict[Node, int]


def terms_of(node: Node) -> tuple[Terms, int]:
    """The coefficient of each atom, and the constant."""
    if node.op is Op.SUM:
        return dict(zip(node.args, node.payload[0], strict=True)), node.payload[1]
    return ({}, node.payload) if node.op is Op.CONST else ({node: 1}, 0)


def combine(graph: Graph, scaled: Iterable[tuple[Node, int]], constant: int = 0) -> Node:
    """The constant plus each index times its coefficient."""
    terms: Terms = {}
    for node, scale in scaled:
        if node.op is Op.SUM:
            coefficients, offset = node.payload
            constant += scale * offset
            for atom, coefficient in zip(node.args, coefficients, strict=True):
                terms[atom] = terms.get(atom, 0) + scale * coefficient
        elif node.op is Op.CONST:
            constant += scale * node.payload
        else:
            terms[node] = terms.get(node, 0) + scale
    atoms = tuple(sorted((atom for atom in terms if terms[atom]), key=_serial))
    if not atoms:
        return graph.index(constant)
    if len(atoms) == 1 and constant == 0 and terms[atoms[0]] == 1:
        return atoms[0]
    return graph.intern(Op.SUM, INDEX, atoms, (tuple([terms[atom] for atom in atoms]), constant))


def split_constant(graph: Graph, node: Node) -> tuple[Node, int]:
    terms, constant = terms_of(node)
    return (combine(graph, terms.items()) if constant else node), constant


def split_by(graph: Graph, node: Node, mask: int) -> tuple[Terms, Node]:
    """The terms that depend on the symbols in a mask, and the sum of everything else."""
    terms, constant = terms_of(node)
    dependent = {atom: scale for atom, scale in terms.items() if atom.depends & mask}
    rest = [(atom, scale) for atom, scale in terms.items() if atom not in dependent]
    return dependent, combine(graph, rest, constant)


def _serial(node: Node) -> int:
    return node.serial


def _sum(graph: Graph, op: Op, args: tuple[Node, ...], payload: Any) -> Node:
    if op is Op.SUM:
        return combine(graph, zip(args, payload[0], strict=True), payload[1])
    return combine(graph, ((args[0], 1), (args[1], 1 if op is Op.ADD else -1)))


def _product(graph: Graph, op: Op, args: tuple[Node, ...], payload: Any) -> Node:
    a, b = sorted(args, key=_serial)
    for factor, other in ((a, b), (b, a)):
        if factor.op is Op.CONST:
            return combine(graph, [(other, factor.payload)])
    return graph.intern(op, INDEX, (a, b))


def _split_multiples(graph: Graph, node: Node, divisor: int) -> tuple[Node, Node]:
    """(whole, rest) such that the node is divisor * whole + rest."""
    terms, constant = terms_of(node)
    whole = [(atom, scale // divisor) for atom, scale in terms.items() if scale % divisor == 0]
    rest = [(atom, scale) for atom, scale in terms.items() if scale % divisor]
    return combine(graph, whole, constant // divisor), combine(graph, rest, constant % divisor)


def _quotient(graph: Graph, op: Op, args: tuple[Node, ...], payload: Any) -> Node:
    divisor = args[1].constant
    if divisor is None:
        return graph.intern(op, INDEX, args)
    if divisor <= 0:
        return graph.mul(graph.div(args[0], -divisor), -1) if divisor else graph.zero
    whole, rest = _split_multiples(graph, args[0], divisor)
    terms, constant = terms_of(rest)
    if not terms:
        return whole
    common = math.gcd(divisor, *terms.values())
    if common > 1:
        reduced = combine(graph, [(a, s // common) for a, s in terms.items()], constant // common)
        return graph.add(whole, graph.div(reduced, divisor // common))
    (atom, scale), *others = terms.items()
    if not others and scale == 1 and atom.op is Op.DIV and (inner := atom.args[1].constant):
        # Halving twice is quartering once, which keeps the bounds of pyramids flat.
        merged = graph.div(graph.add(atom.args[0], constant * inner), inner * divisor)
        return graph.add(whole, merged)
    return graph.add(whole, graph.intern(op, INDEX, (rest, args[1])))


def _remainder(graph: Graph, op: Op, args: tuple[Node, ...], payload: Any) -> Node:
    if args[1].constant is None:
        return graph.intern(op, INDEX, args)
    divisor = abs(args[1].constant)
    if divisor == 0:
        return graph.zero
    rest = _split_multiples(graph, args[0], divisor)[1]
    if rest.low // divisor == rest.high // divisor:
        return graph.sub(rest, rest.low // divisor * divisor)
    return graph.intern(op, INDEX, (rest, graph.index(divisor)))


def _extreme(graph: Graph, op: Op, args: tuple[Node, ...], payload: Any) -> Node:
    def winner(a: Node, b: Node) -> Node | None:
        if a.high <= b.low or (gap := graph.sub(a, b)).high <= 0:
            return a if op is Op.MIN else b
        if b.high <= a.low or gap.low >= 0:
            return b if op is Op.MIN else a
        return None

    a, b = sorted(args, key=_serial)
    if found := winner(a, b):
        return found
    for nested, other in ((a, b), (b, a)):
        if nested.op is op:
            for rival, bystander in (nested.args, nested.args[::-1]):
                if found := winner(rival, other):
                    return graph.binary(op, found, bystander) if found is other else nested
    return graph.intern(op, INDEX, (a, b))


def _comparison(graph: Graph, op: Op, args: tuple[Node, ...], payload: Any) -> Node:
    gap = combine(graph, ((args[0], 1), (args[1], -1)), int(op is Op.LT))
    terms, constant = terms_of(gap)
    common = math.gcd(*terms.values()) or 1
    if op in (Op.LT, Op.LE):
        op, constant = Op.LE, -(-constant // common)
    elif constant % common or not terms:
        return graph.const(BOOL, (constant == 0) == (op is Op.EQ))
    else:
        common *= 1 if next(iter(terms.values())) > 0 else -1
        constant //= common
    if common != 1:
        gap = combine(graph, [(atom, scale // common) for atom, scale in terms.items()], constant)
    return graph.intern(op, BOOL, (gap, graph.zero))


CONSTRUCTORS: dict[Op, Callable[[Graph, Op, tuple[Node, ...], Any], Node]] = {
    Op.SUM: _sum,
    Op.ADD: _sum,
    Op.SUB: _sum,
    Op.MUL: _product,
    Op.DIV: _quotient,
    Op.MOD: _remainder,
    Op.MIN: _extreme,
    Op.MAX: _extreme,
    Op.EQ: _comparison,
    Op.NE: _comparison,
    Op.LT: _comparison,
    Op.LE: _comparison,
}
