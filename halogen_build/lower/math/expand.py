"""Replaces the operations that processors lack with ones that they have.

It expects a scalar node whose operands are already expanded. It leaves no MATH, no float MOD, no
rounding that the target lacks, and no arithmetic on 16-bit floats:

    float16 a + b  ->  narrow(widen(a) + widen(b))
"""

from __future__ import annotations

from collections.abc import Callable

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.ops import STRICT_MATH, Op
from halogen_build.ir.types import F32, Type
from halogen_build.lower.math import (
    exponential,
    inverse_trigonometry,
    logarithm,
    power,
    trigonometry,
)
from halogen_build.lower.math.half import HALF_TYPES, narrow, widen
from halogen_build.lower.math.rounding import ROUNDING_OPS, to_whole
from halogen_build.lower.math.value import Machine, Value
from halogen_build.support.target import Target

FUNCTIONS: dict[str, Callable[..., Value]] = {
    "sin": trigonometry.sin,
    "cos": trigonometry.cos,
    "tan": trigonometry.tan,
    "asin": inverse_trigonometry.asin,
    "acos": inverse_trigonometry.acos,
    "atan": inverse_trigonometry.atan,
    "atan2": inverse_trigonometry.atan2,
    "sinh": exponential.sinh,
    "cosh": exponential.cosh,
    "tanh": exponential.tanh,
    "asinh": logarithm.asinh,
    "acosh": logarithm.acosh,
    "atanh": logarithm.atanh,
    "exp": exponential.exp,
    "log": logarithm.log,
    "pow": power.pow,
    # These take only float32.
    "erf": exponential.erf,
    "fast_exp": exponential.fast_exp,
    "fast_log": logarithm.fast_log,
    "fast_pow": power.fast_pow,
    "fast_sin": trigonometry.fast_sin,
    "fast_cos": trigonometry.fast_cos,
}

_COMPOSITE = ROUNDING_OPS | {Op.MATH, Op.MOD}
_ARITHMETIC = _COMPOSITE | {
    *(Op.CAST, Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.FMA, Op.SQRT, Op.ABS, Op.MIN, Op.MAX),
    *(Op.EQ, Op.NE, Op.LT, Op.LE),
}


def expand_math(graph: Graph, target: Target, node: Node) -> Node:
    """The node itself, or an equal value of the same type that is built from plainer operations."""
    if node.op not in _ARITHMETIC:
        return node
    has_halves = node.type in HALF_TYPES or node.args[0].type in HALF_TYPES
    if not has_halves and not (node.op in _COMPOSITE and node.type.is_float):
        return node
    machine = Machine.of(target, node.op is Op.MATH and node.payload.startswith(STRICT_MATH))
    operands = [widen(Value(graph, machine, arg)) for arg in node.args]
    if node.op is Op.MOD:
        return _remainder(node.type, *operands).node
    if node.type not in HALF_TYPES:
        return _compute(node, node.type, operands).node
    exact = operands[0] if node.op is Op.CAST else _compute(node, F32, operands)
    return narrow(node.type, exact).node


def _compute(node: Node, type: Type, operands: list[Value]) -> Value:
    if node.op is Op.MATH:
        return FUNCTIONS[node.payload.removeprefix(STRICT_MATH)](*operands)
    first = operands[0]
    if node.op in ROUNDING_OPS:
        return to_whole(node.op, first)
    return first.wrap(first.graph.make(node.op, type, tuple(each.node for each in operands)))


def _remainder(type: Type, a: Value, b: Value) -> Value:
    """a - b * floor(a / b), with each step rounded to the type."""

    def rounded(x: Value) -> Value:
        return narrow(type, x) if type in HALF_TYPES else x

    multiple = rounded(b * to_whole(Op.FLOOR, widen(rounded(a / b))))
    return rounded(a - widen(multiple))
