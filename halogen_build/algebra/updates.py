"""Recognises a store that combines what its target holds with another value."""

from __future__ import annotations

from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op

_COMMUTATIVE = frozenset((Op.ADD, Op.MUL, Op.MIN, Op.MAX, Op.AND, Op.OR, Op.XOR))


class Update(NamedTuple):
    op: Op
    operand: Node


def as_update(graph: Graph, target: Node, value: Node) -> Update | None:
    """Float results may round differently, so this is for stores that may regroup."""
    if value.op is Op.FMA and value.args[2] is target:
        return Update(Op.ADD, graph.mul(*value.args[:2]))
    if value.op is Op.SUB and value.args[0] is target:
        return Update(Op.ADD, graph.mul(value.args[1], -1))
    if value.op in _COMMUTATIVE and target in value.args:
        return Update(value.op, value.args[1 - value.args.index(target)])
    return None
