"""Expands operations for any target, and evaluates what results on NumPy."""

from functools import cache

import numpy as np

from halogen_build.algebra.graph import Graph
from halogen_build.interpret.arithmetic import dtype_of
from halogen_build.ir.ops import Op
from halogen_build.lower.math.expand import expand_math
from halogen_build.support.target import Target
from tests.helpers.nodes import evaluate

FUSED, UNFUSED = "x86-64-linux-avx2", "x86-64-linux"


@cache
def expanded(target, op, type, operand_types, payload=None):
    """The symbols that stand for the operands, and the expansion of an operation on them."""
    graph = Graph()
    symbols = tuple(graph.symbol(graph.new_symbol("x", each)) for each in operand_types)
    return symbols, expand_math(graph, Target(target), graph.make(op, type, symbols, payload))


def run(target, name, type, *operands):
    symbols, result = expanded(target, Op.MATH, type, (type,) * len(operands), name)
    arrays = [np.asarray(each, dtype_of(type)) for each in operands]
    return evaluate(result, dict(zip(symbols, arrays, strict=True)))
