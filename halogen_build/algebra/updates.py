"""Recognises a store that combines what its target holds with another value."""

from __future__ import annotations

import math
from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import Type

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


def identity_of(op: Op, type: Type) -> float:
    if op in (Op.MIN, Op.MAX):
        least, most = (-math.inf, math.inf) if type.is_float else (type.min, type.max)
        return most if op is Op.MIN else least
    return {Op.MUL: 1, Op.AND: -1}.get(op, -0.0 if type.is_float else 0)
