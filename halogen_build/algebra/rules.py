"""Rewrites of data arithmetic. Each holds with wrapping integers and IEEE floats.

There are few, because LLVM knows the rest. These are the ones that our own analyses gain from.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import TYPE_CHECKING

from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32, INDEX, Type

if TYPE_CHECKING:
    from halogen_build.algebra.graph import Graph

Rule = Callable[..., Node | None]
RULES: dict[Op, list[Rule]] = {}
_DEEPEST_SUM = 8


def rule(*ops: Op) -> Callable[[Rule], Rule]:
    def register(function: Rule) -> Rule:
        for op in ops:
            RULES.setdefault(op, []).append(function)
        return function

    return register


@rule(Op.ADD, Op.MUL, Op.MIN, Op.MAX, Op.AND, Op.OR, Op.XOR, Op.EQ, Op.NE)
def put_constant_second(graph: Graph, op: Op, type: Type, a: Node, b: Node) -> Node | None:
    """3 + x -> x + 3. A float min or max is not symmetric in NaN."""
    if a.constant is None or b.constant is not None:
        return None
    return None if op in (Op.MIN, Op.MAX) and type.is_float else graph.make(op, type, (b, a))


@rule(Op.ADD, Op.SUB, Op.OR, Op.XOR, Op.SHL, Op.SHR)
def drop_zero(graph: Graph, op: Op, type: Type, a: Node, b: Node) -> Node | None:
    """x + 0 -> x, but not for a float that may be -0, since -0 + 0 is 0."""
    is_zero = b.constant == 0
    return a if is_zero and (type.is_integer or _is_never_minus_zero(a, _DEEPEST_SUM)) else None


def _is_never_minus_zero(value: Node, depth: int) -> bool:
    if value.op is Op.MUL and value.args[0] is value.args[1]:
        return True
    if value.op is Op.ADD and depth:
        return any(_is_never_minus_zero(term, depth - 1) for term in value.args)
    return value.op is Op.ABS or (value.op is Op.CAST and value.args[0].type.is_integer)


@rule(Op.MUL, Op.DIV, Op.DIV_TO_ZERO)
def drop_one(graph: Graph, op: Op, type: Type, a: Node, b: Node) -> Node | None:
    """x * 1 -> x"""
    return a if b.constant == 1 else None


@rule(Op.AND, Op.OR)
def drop_all_ones(graph: Graph, op: Op, type: Type, a: Node, b: Node) -> Node | None:
    """x & true -> x, and x | true -> true."""
    return (a if op is Op.AND else b) if b.constant == type.wrap(-1) else None


@rule(Op.AND, Op.OR, Op.MIN, Op.MAX)
def drop_repeat(graph: Graph, op: Op, type: Type, a: Node, b: Node) -> Node | None:
    """min(x, x) -> x"""
    return a if a is b else None


@rule(Op.MIN, Op.MAX)
def decide_by_range(graph: Graph, op: Op, type: Type, a: Node, b: Node) -> Node | None:
    """min(int32(u8), 255) -> int32(u8)"""
    if type.is_integer:
        for smaller, larger in ((a, b), (b, a)):
            if smaller.high <= larger.low:
                return smaller if op is Op.MIN else larger
    return None


@rule(Op.SELECT)
def decide_select(graph: Graph, op: Op, type: Type, test: Node, a: Node, b: Node) -> Node | None:
    """select(true, a, b) -> a, and select(c, a, a) -> a."""
    if a is b or test.constant is not None:
        return b if test.constant == 0 else a
    return None


@rule(Op.NOT)
def invert_condition(graph: Graph, op: Op, type: Type, a: Node) -> Node | None:
    """!(a < b) -> b <= a for integers, and !!c -> c."""
    if a.op is Op.NOT:
        return a.args[0]
    if a.op in (Op.EQ, Op.NE):
        return graph.make(Op.NE if a.op is Op.EQ else Op.EQ, type, a.args)
    if a.op in (Op.LT, Op.LE) and a.args[0].type.is_integer:
        return graph.make(Op.LE if a.op is Op.LT else Op.LT, type, a.args[::-1])
    return None


@rule(Op.CAST, Op.REINTERPRET)
def drop_cast(graph: Graph, op: Op, type: Type, a: Node) -> Node | None:
    """int32(i32) -> i32"""
    return a if a.type is type else None


@rule(Op.REINTERPRET)
def merge_reinterprets(graph: Graph, op: Op, type: Type, a: Node) -> Node | None:
    """The bits of the bits of x are the bits of x, and between integers they are a cast."""
    if a.op is Op.REINTERPRET:
        return graph.make(op, type, a.args)
    return graph.cast(type, a) if type.is_integer and a.type.is_integer else None


@rule(Op.CAST)
def merge_integer_casts(graph: Graph, op: Op, type: Type, a: Node) -> Node | None:
    """int32(uint16(u8)) -> int32(u8): the first cast keeps the value, or every bit that is used."""
    if a.op is not Op.CAST or not (type.is_integer and a.type.is_integer):
        return None
    source = a.args[0]
    if not source.type.is_integer:
        return None
    if source.type is INDEX and a.type is I32:
        return source if type is INDEX else None
    keeps_value = a.type.min <= source.low and source.high <= a.type.max
    return graph.cast(type, source) if keeps_value or type.bits <= a.type.bits else None


@rule(Op.LIKELY)
def drop_settled_hint(graph: Graph, op: Op, type: Type, a: Node) -> Node | None:
    """likely(true) -> true, since no branch is left to predict."""
    return a if (type.is_bool and a.constant is not None) or a.op is Op.LIKELY else None
