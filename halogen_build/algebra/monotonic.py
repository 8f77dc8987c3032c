"""How an index changes with one symbol, and for which values of that symbol it is at most zero."""

from __future__ import annotations

from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import split_by
from halogen_build.ir.node import Node, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.types import INDEX
from halogen_build.ir.walk import postorder


def direction(index: Node, symbol: Symbol) -> int | None:
    """1 if the index never falls as the symbol rises, -1 if it never rises, 0 if it does not
    depend on the symbol, and None if that cannot be told."""
    found: dict[Node, int | None] = {}
    for node in postorder((index,), lambda each: not each.depends & symbol.bit):
        found[node] = _direction_of(node, [found.get(arg, 0) for arg in node.args])
    return found.get(index, 0)


def _direction_of(node: Node, operands: list[int | None]) -> int | None:
    if node.op is Op.SYMBOL:
        return 1
    known = [each for each in operands if each is not None]
    if node.type is not INDEX or len(known) < len(operands):
        return None
    if node.op is Op.SUM:
        known = [way if c > 0 else -way for way, c in zip(known, node.payload[0], strict=True)]
    elif node.op in (Op.MUL, Op.DIV):
        steady = 1 if known[1] == 0 else 0
        factor = node.args[steady]
        if known[steady] or (node.op is Op.DIV and steady == 0) or factor.low < 0 < factor.high:
            return None
        known = [known[1 - steady] * (1 if factor.low >= 0 else -1)]
    elif node.op not in (Op.MIN, Op.MAX, Op.SELECT, Op.LIKELY):
        return None
    ways = set(known) - {0}
    return ways.pop() if len(ways) == 1 else None


class Solution(NamedTuple):
    """Sufficient conditions: the symbol is at least every low and at most every high, and every
    condition, none of which depends on the symbol, holds."""

    lows: list[Node]
    highs: list[Node]
    conditions: list[Node]


def solve_at_most_zero(graph: Graph, index: Node, symbol: Symbol) -> Solution | None:
    solution = Solution([], [], [])
    pending = [index]
    while pending:
        index = pending.pop()
        terms, rest = split_by(graph, index, symbol.bit)
        if not terms:
            solution.conditions.append(graph.le(index, 0))
            continue
        if len(terms) > 1:
            return None
        ((atom, scale),) = terms.items()
        # The atom is at most this if its coefficient is positive, and at least this if not.
        limit = graph.div(graph.mul(rest, -1), scale) if scale > 0 else graph.ceil_div(rest, -scale)
        sign = 1 if scale > 0 else -1
        if atom.op is Op.SYMBOL:
            (solution.highs if scale > 0 else solution.lows).append(limit)
        elif atom.op is Op.DIV and (divisor := atom.args[1].constant):
            edge = graph.add(graph.mul(limit, divisor), divisor - 1 if scale > 0 else 0)
            pending.append(graph.mul(graph.sub(atom.args[0], edge), sign))
        elif atom.op in (Op.MIN, Op.MAX):
            operands = atom.args
            if atom.op is (Op.MIN if scale > 0 else Op.MAX):
                operands = (next(arg for arg in operands if arg.depends & symbol.bit),)
            pending += [graph.mul(graph.sub(operand, limit), sign) for operand in operands]
        else:
            return None
    return solution
