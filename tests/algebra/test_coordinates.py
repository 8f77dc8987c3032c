"""Subscripts become indices without changing their values, and arithmetic on data still wraps."""

import numpy as np
import pytest
import z3

from halogen_build.algebra import coordinates
from halogen_build.algebra.coordinates import Coordinates
from halogen_build.algebra.graph import Graph
from halogen_build.algebra.intervals import Interval
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, I16, I32, INDEX, U8, U16, U32
from halogen_build.lower.plan import Source
from tests.algebra.drawing import ROWS, Drawing, text
from tests.algebra.lines import Lines
from tests.algebra.meaning import meaning, resized, signatures

ON_INT32 = [op for op, _, operands in signatures([I32]) if operands == (I32, I32)]


class Subscripts:
    def __init__(self):
        self.graph = graph = Graph()
        self.coordinates = Coordinates(graph)
        self.index = graph.symbol(graph.new_symbol("x"))
        self.x = graph.cast(I32, self.index)
        self.width = graph.symbol(graph.new_symbol("width", I32))
        self.data, self.byte, self.word = (
            graph.cast(I32, graph.load(graph.new_storage("data", each), 0))
            for each in (I32, U8, U16)
        )
        source = Source("clamped", [I32])
        source.intervals[0] = Interval(graph.zero, graph.cast(INDEX, self.width))
        self.clamped = graph.make(Op.ACCESS, I32, (self.index,), (source, 0))

    def is_converted(self, node):
        return self.coordinates.index_of(node) is not self.graph.cast(INDEX, node)


def bits(node):
    """An index is a 64-bit number here."""
    if node.op is Op.CONST:
        return z3.BitVecVal(node.payload, node.type.bits)
    if node.op is Op.SYMBOL:
        return z3.BitVec(node.payload.name, node.type.bits)
    args = [bits(arg) for arg in node.args]
    if node.op is Op.SUM:
        return sum(c * arg for c, arg in zip(node.payload[0], args, strict=True)) + node.payload[1]
    return meaning(node.op, node.type, node.args[-1].type, *args)


def prove_conversions():
    """Each operation that becomes index arithmetic keeps its value, unless it overflows."""
    graph = Graph()
    a, b = (graph.symbol(graph.new_symbol(name, I32)) for name in "ab")
    seconds = [
        b,
        *(graph.const(I32, c) for c in (-8, -6, -1, 0, 1, 2, 6, 255, 30, 31, 32, I32.max)),
    ]
    for op in ON_INT32:
        for second in seconds:
            node = graph.binary(op, a, second)
            if node.type is not I32 or node.op is not op:
                continue
            index = Coordinates(graph).index_of(node)
            wide = [resized(bits(arg), 64) for arg in node.args]
            if op in (Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.MOD) and index.op is not Op.CAST:
                # The same operation on indices, whose rewrites are proved in test_linear.py.
                assert index is graph.binary(op, *(graph.cast(INDEX, arg) for arg in node.args))
                continue
            unbounded = meaning(op, INDEX, INDEX, *wide) if op is Op.SHL else wide[0]
            fits = resized(resized(unbounded, 32), 64) == unbounded
            claim = z3.Implies(fits, bits(index) == resized(bits(node), 64))
            assert z3.Solver().check(z3.Not(claim)) == z3.unsat, text(node)


def check_what_is_converted():
    s = Subscripts()
    g, x, width, data = s.graph, s.x, s.width, s.data
    hashed = g.add(g.mul(x, 1664525), 7)
    assert s.coordinates.index_of(g.add(g.mul(x, 2), 1)) is g.add(g.mul(s.index, 2), 1)
    for offset in (s.byte, g.clamp(data, 0, width), g.mod(data, width), s.clamped):
        assert s.is_converted(g.add(x, offset))
    assert s.is_converted(g.mul(g.clamp(data, 0, width), 2))
    for wrapping in (g.add(x, data), g.add(g.min(data, width), 1), g.mul(s.word, s.word)):
        assert not s.is_converted(wrapping)
    assert s.coordinates.is_hashed(hashed)
    assert s.coordinates.index_of(g.mod(hashed, 7)) is g.mod(g.cast(INDEX, hashed), 7)

    def compared_as(a, b):
        return s.coordinates.comparison(Op.LT, a, b).args[0].type

    assert compared_as(g.add(x, 1), width) is INDEX
    for a in (hashed, g.mul(x, width), g.add(x, s.byte), g.add(width, 1)):
        assert compared_as(a, width) is I32


def test_every_conversion_is_proved_or_checked():
    lines = Lines(coordinates)
    with lines.watched():
        prove_conversions()
        check_what_is_converted()
    assert lines.missed() == []


def check_subscripts(drawing, leaves, constants, ops):
    converter, pool = Coordinates(drawing.graph), list(leaves)
    for _ in range(60):
        a, b = drawing.random.choices(pool, k=2)
        if drawing.random.random() < 0.5:
            b = drawing.constant(I32, drawing.random.choice(constants))
        op = drawing.random.choice(ops)
        test = [drawing.make(Op.LT, BOOL, b, a)] if op is Op.SELECT else []
        node, values = made = drawing.make(op, I32, *test, a, b)
        assert (drawing.values_of(converter.index_of(node)) == values).all(), text(node)
        pool.append(made)


def test_arithmetic_on_data_alone_wraps():
    ops = (
        Op.ADD,
        Op.SUB,
        Op.MUL,
        Op.DIV,
        Op.MOD,
        Op.MIN,
        Op.MAX,
        Op.SHL,
        Op.SHR,
        Op.AND,
        Op.SELECT,
    )
    for drawing in map(Drawing, range(60)):
        leaves = [drawing.make(Op.CAST, I32, drawing.data(each)) for each in (I32, I16, U16, U32)]
        check_subscripts(drawing, leaves, (-8, -1, 1, 3, 14, 255, 16384, 1 << 30, I32.min), ops)


@pytest.mark.parametrize("reduction", [Op.MOD, Op.AND])
def test_a_hash_of_coordinates_wraps_before_it_is_reduced(reduction):
    drawing = Drawing(0)
    x = drawing.make(Op.CAST, I32, drawing.symbol(INDEX, np.arange(ROWS) * 1001))

    def step(op, a, constant):
        return drawing.make(op, I32, a, drawing.constant(I32, constant))

    scaled = step(Op.ADD, step(Op.MUL, x, 1103515245), 12345)
    for hashed in (scaled, step(Op.SHR, scaled, 28), step(Op.MUL, step(Op.XOR, scaled, 5), 3)):
        node, values = step(reduction, hashed, 255)
        assert (drawing.values_of(Coordinates(drawing.graph).index_of(node)) == values).all()
