"""Random expressions, each built in the graph and also computed on many rows of inputs."""

import math
import random
from typing import NamedTuple

import numpy as np

from halogen_build.algebra.graph import Graph
from halogen_build.interpret.arithmetic import cast, dtype_of
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, INDEX
from tests.helpers.nodes import apply, evaluate

ROWS = 400
SPECIAL_FLOATS = (0.0, -0.0, 1.0, -1.0, 0.5, 2.5, 1e-40, 3e38, math.inf, -math.inf, math.nan)


class Drawn(NamedTuple):
    node: Node
    # From the operations as they were asked for, which no rewrite has touched.
    values: np.ndarray


def edge_values(type):
    if type.is_float:
        with np.errstate(all="ignore"):
            return cast(type, np.array([*SPECIAL_FLOATS, 0.1, -7.75, 255.5, 2.0**31, -(2.0**63)]))
    near = [end + step for end in (type.min, type.max, 0, type.bits) for step in (-2, -1, 0, 1, 2)]
    return np.array(sorted({type.wrap(each) for each in (*near, 7, -7, 100)}), dtype_of(type))


class Drawing:
    def __init__(self, seed):
        self.graph = Graph()
        self.random = random.Random(seed)
        self.numpy = np.random.default_rng(seed)
        self.inputs = {}

    def given(self, node, values):
        self.inputs[node] = np.asarray(values, dtype_of(node.type))
        return Drawn(node, self.inputs[node])

    def symbol(self, type, values, low=None, high=None):
        symbol = self.graph.new_symbol(f"s{len(self.inputs)}", type, low, high)
        return self.given(self.graph.symbol(symbol), values)

    def data(self, type):
        """A read of memory, which often holds the ends of its type."""
        ordinary = cast(type, self.numpy.normal(0, 30, ROWS))
        edges = self.numpy.choice(edge_values(type), ROWS)
        load = self.graph.load(self.graph.new_storage("data", type), 0)
        return self.given(load, np.where(self.numpy.random(ROWS) < 0.4, edges, ordinary))

    def constant(self, type, value):
        node = self.graph.const(type, value)
        return Drawn(node, np.full(ROWS, node.constant, dtype_of(type)))

    def make(self, op, type, *operands, payload=None):
        args = tuple(each.node for each in operands)
        literal = Node(op, type, args, payload, 0, 0, 0, 0)
        values = apply(literal, *(each.values for each in operands))
        return Drawn(self.graph.make(op, type, args, payload), values)

    def values_of(self, node):
        return evaluate(node, self.inputs)

    def index_operation(self, pick):
        """An operation on indices, of the kinds that bounds are made from, and its operands."""
        draw = self.random
        op = draw.choice(3 * (Op.ADD, Op.SUB, Op.MIN, Op.MAX) + 2 * (Op.MUL, Op.DIV) + _RARE)
        if op is Op.LIKELY:
            return op, [pick()]
        if op is Op.SELECT:
            test = self.make(draw.choice((Op.LT, Op.LE, Op.EQ)), BOOL, pick(), pick())
            return op, [test, pick(), pick()]
        if draw.random() < (0.85 if op in (Op.MUL, Op.DIV, Op.MOD) else 0.25):
            return op, [pick(), self.constant(INDEX, draw.choice(_SMALL))]
        return op, [pick(), pick()]

    def indices(self, leaves, count):
        """Later ones are made from earlier ones, so they have parts in common."""
        pool = list(leaves)
        while len(pool) < len(leaves) + count:
            op, operands = self.index_operation(lambda: self.random.choice(pool))
            made = self.make(op, INDEX, *operands)
            if made.node.constant is None and np.abs(made.values).max() < 1 << 24:
                pool.append(made)
        return pool[len(leaves) :]


_RARE = (Op.MOD, Op.SELECT, Op.LIKELY)
_SMALL = (-8, -3, -2, -1, 0, 1, 2, 2, 3, 4, 4, 6, 8)


def text(node):
    """For the message of a failure."""
    if not node.args:
        return getattr(node.payload, "name", repr(node.payload))
    payload = f"{node.payload}" if node.op in (Op.SUM, Op.MATH) else ""
    return f"{node.op.name}:{node.type}{payload}({', '.join(map(text, node.args))})"
