"""z3 proves the rewrites of index arithmetic, in unbounded integers and for all values of symbols.

The operands are drawn at random, and must between them reach every line of linear.py.
"""

from functools import cache

import pytest
import z3

from halogen_build.algebra import linear
from halogen_build.algebra.graph import Graph
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, INDEX
from tests.algebra.drawing import ROWS, Drawing, text
from tests.algebra.lines import Lines
from tests.algebra.meaning import COMPARISONS

# z3 divides integers in Euclid's way, as we do.
MEANINGS = {
    Op.ADD: lambda a, b: a + b,
    Op.SUB: lambda a, b: a - b,
    Op.MUL: lambda a, b: a * b,
    Op.DIV: lambda a, b: z3.If(b == 0, 0, a / b),
    Op.MOD: lambda a, b: z3.If(b == 0, 0, a % b),
    Op.MIN: lambda a, b: z3.If(a < b, a, b),
    Op.MAX: lambda a, b: z3.If(a > b, a, b),
    Op.EQ: lambda a, b: z3.If(a == b, 1, 0),
    Op.NE: lambda a, b: z3.If(a != b, 1, 0),
    Op.LT: lambda a, b: z3.If(a < b, 1, 0),
    Op.LE: lambda a, b: z3.If(a <= b, 1, 0),
    Op.SELECT: lambda test, a, b: z3.If(test == 1, a, b),
    Op.LIKELY: lambda a: a,
}


def meaning(op, args, payload):
    if op is Op.CONST:
        return z3.IntVal(payload)
    if op is Op.SYMBOL:
        return z3.Int(payload.name)
    if op is Op.SUM:
        return sum(c * value(arg) for c, arg in zip(payload[0], args, strict=True)) + payload[1]
    return MEANINGS[op](*map(value, args))


@cache
def value(node):
    return meaning(node.op, node.args, node.payload)


def is_in_range(node):
    return z3.And(node.low <= value(node), value(node) <= node.high)


def steps(seed, lines):
    """The symbols, an operation on indices made from them, and what the graph makes of it."""
    drawing = Drawing(seed)
    graph, draw = drawing.graph, drawing.random
    limits = ((None, None), (None, None), (0, 3), (1, None))
    symbols = [drawing.symbol(INDEX, [1] * ROWS, *each).node for each in limits]
    pool = list(symbols)
    for _ in range(40):
        op, payload = draw.choice(list(linear.CONSTRUCTORS)), None
        args = draw.choice(pool), draw.choice(pool)
        if op is Op.SUM:
            payload = (draw.choice((-4, -1, 1, 2, 6)), draw.choice((-2, 1, 4))), draw.randint(-9, 9)
        elif op in (Op.MUL, Op.DIV, Op.MOD) and draw.random() < 0.1:
            args = draw.choice(symbols), symbols[2]
        elif op in (Op.MUL, Op.DIV, Op.MOD) or draw.random() < 0.3:
            args = args[0], graph.index(draw.choice((-4, -1, 0, 1, 2, 2, 3, 4, 6)))
        with lines.watched():
            result = graph.make(op, BOOL if op in COMPARISONS else INDEX, args, payload)
        yield symbols, (op, args, payload), result
        if result.type is INDEX and result.constant is None and len(text(result)) < 120:
            pool += [result] * 2


def test_every_rewrite_keeps_the_value_and_the_range():
    lines = Lines(linear)
    for seed in range(25):
        for symbols, (op, args, payload), result in steps(seed, lines):
            claim = z3.And(value(result) == meaning(op, args, payload), is_in_range(result))
            solver = z3.SimpleSolver()
            verdict = solver.check(*map(is_in_range, symbols), z3.Not(claim))
            assert verdict == z3.unsat, (op, [*map(text, args)], payload, text(result))
    graph = Graph()
    x, y = (graph.symbol(graph.new_symbol(name)) for name in "xy")
    total = graph.add(graph.add(graph.mul(x, 3), y), 5)
    with lines.watched():
        assert linear.split_constant(graph, total) == (graph.sub(total, 5), 5)
        assert linear.split_by(graph, total, x.depends) == ({x: 3}, graph.add(y, 5))
    assert lines.missed() == []


@pytest.mark.parametrize(
    ("written", "simplest"),
    [
        (lambda g, x, y: g.sub(g.add(y, x), y), lambda g, x, y: x),
        (
            lambda g, x, y: g.div(g.add(g.mul(x, 8), y), 4),
            lambda g, x, y: g.add(g.mul(x, 2), g.div(y, 4)),
        ),
        (lambda g, x, y: g.div(g.add(g.div(x, 2), 1), 2), lambda g, x, y: g.div(g.add(x, 2), 4)),
        (lambda g, x, y: g.mod(g.add(g.mul(x, 8), y), 4), lambda g, x, y: g.mod(y, 4)),
        (lambda g, x, y: g.min(g.min(x, y), g.add(x, 1)), lambda g, x, y: g.min(y, x)),
        (lambda g, x, y: g.lt(g.mul(x, 2), g.mul(y, 2)), lambda g, x, y: g.le(g.add(x, 1), y)),
        (lambda g, x, y: g.eq(g.mul(x, 2), 1), lambda g, x, y: g.false),
    ],
)
def test_equal_indices_are_one_node(written, simplest):
    graph = Graph()
    x, y = (graph.symbol(graph.new_symbol(name)) for name in "xy")
    assert written(graph, x, y) is simplest(graph, x, y)
