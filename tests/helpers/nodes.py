"""Evaluates scalar graph nodes on NumPy arrays, with the reference evaluator's operations."""

import numpy as np

from halogen_build.interpret.arithmetic import dtype_of, operation
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder


def evaluate(root, inputs):
    """`inputs` maps nodes, usually symbols, to arrays of one length."""
    count = len(next(iter(inputs.values())))
    values = dict(inputs)
    for node in postorder((root,), inputs.__contains__):
        if node.op is Op.CONST:
            values[node] = np.full(count, node.payload, dtype_of(node.type))
        else:
            values[node] = apply(node, *(values[arg] for arg in node.args))
    return values[root]


def apply(node, *operands):
    """The node's own operation, on the values of its operands."""
    with np.errstate(all="ignore"):
        if node.op is Op.SUM:
            coefficients, constant = node.payload
            terms = (
                node.type.wrap(c) * each for c, each in zip(coefficients, operands, strict=True)
            )
            return sum(terms) + node.type.wrap(constant)
        return (_fused_multiply_add if node.op is Op.FMA else operation(node))(*operands)


def are_identical(a, b):
    """For each element. All NaNs count as one, but the two zeros differ."""
    return np.where(np.isnan(a), np.isnan(b), (a == b) & (np.signbit(a) == np.signbit(b)))


def _fused_multiply_add(a, b, c):
    """Rounds twice, but keeps so many bits at first that it very seldom matters."""
    if a.dtype == np.float32:
        return (a.astype(np.float64) * b + c).astype(np.float32)
    product = a * b
    (a_high, a_low), (b_high, b_low) = _split(a), _split(b)
    lost = a_high * b_high - product + a_high * b_low + a_low * b_high + a_low * b_low
    total = product + c
    part = total - product
    lost += (product - (total - part)) + (c - part)
    return np.where(np.isfinite(lost) & (lost != 0), total + lost, total)


def _split(x):
    scaled = x * (2.0**27 + 1)
    high = scaled - (scaled - x)
    return high, x - high
