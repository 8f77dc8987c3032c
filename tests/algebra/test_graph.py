"""The graph's constructors at the real widths, floats included, against the reference evaluator."""

import math
from itertools import product

import numpy as np
import pytest

from halogen_build.algebra import constants, ranges
from halogen_build.algebra.float_ranges import float_range
from halogen_build.algebra.graph import Graph, conjuncts
from halogen_build.algebra.rewrite import substitution
from halogen_build.interpret.arithmetic import dtype_of
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BF16, BOOL, F16, F32, F64, I32, INDEX, U8
from halogen_build.lower.plan import Source
from tests.algebra.drawing import Drawing, edge_values, text
from tests.algebra.lines import Lines
from tests.algebra.meaning import INTEGERS, signatures
from tests.helpers.nodes import apply, are_identical

FLOATS = (F16, BF16, F32, F64)
ON_FLOATS = (Op.ABS, Op.SQRT, Op.FLOOR, Op.CEIL, Op.ROUND, Op.TRUNC)
SIGNATURES = [
    *signatures([type for type in INTEGERS + FLOATS if type is not INDEX]),
    *((op, type, (type,)) for op in ON_FLOATS for type in FLOATS),
    (Op.FMA, F32, (F32,) * 3),
]


def test_every_fold_agrees_with_the_evaluator():
    graph, lines = Graph(), Lines(constants)
    for op, type, operand_types in SIGNATURES:
        rows = list(product(*(edge_values(each).tolist() for each in operand_types)))
        rows = rows[:: (1, 3, 23)[len(operand_types) - 1]]
        with lines.watched():
            args = [tuple(map(graph.const, operand_types, row)) for row in rows]
            found = [graph.make(op, type, each).constant for each in args]
        columns = map(np.array, zip(*rows, strict=True), map(dtype_of, operand_types))
        expected = apply(Node(op, type, args[0], None, 0, 0, 0, 0), *columns).tolist()
        for row, value, wanted in zip(rows, found, expected, strict=True):
            if type.is_integer:
                assert value == wanted, (op, type, row)
            elif value is not None:
                assert repr(value) == repr(wanted), (op, type, row)
    assert lines.missed() == []


@pytest.mark.parametrize("type", [F32, F64], ids=str)
def test_a_fused_multiply_add_folds_with_one_rounding(type):
    graph, step = Graph(), float(np.finfo(dtype_of(type)).eps)

    def fused(*values):
        return graph.make(Op.FMA, type, tuple(graph.const(type, each) for each in values)).constant

    assert fused(1 + step, 1 - step, -1) == -step * step
    # Just short of the tie between 1 + step and 1 + 2 * step.
    assert fused((1 + step) * step / 2, 1 - step, 1 + step) == 1 + step
    assert fused(float(np.finfo(dtype_of(type)).max), -2, 1) == -math.inf


@pytest.mark.parametrize("seed", range(4))
def test_random_arithmetic_keeps_its_value_and_its_range(seed):
    drawing = Drawing(seed)
    pools = {type: [drawing.data(type)] for _, type, _ in SIGNATURES}

    def pick(type):
        if drawing.random.random() < 0.3:
            return drawing.constant(type, drawing.random.choice(edge_values(type).tolist()))
        return drawing.random.choice(pools[type])

    for _ in range(1500):
        op, type, operand_types = drawing.random.choice(SIGNATURES)
        operands = [pick(each) for each in operand_types]
        if (
            op is Op.REINTERPRET
            and operand_types[0].is_float
            and np.isnan(operands[0].values).any()
        ):
            continue  # Nothing fixes the bits of a NaN.
        node, values = made = drawing.make(op, type, *operands)
        assert are_identical(drawing.values_of(node), values).all(), text(node)
        if type.is_integer:
            assert node.low <= int(values.min()) <= int(values.max()) <= node.high, text(node)
        if node.constant is None:
            pools[type].append(drawing.given(*made))


@pytest.mark.parametrize("type", [F32, F64], ids=str)
def test_constant_ranges_of_floats_hold(type):
    ops = [(op, 2) for op in (Op.ADD, Op.SUB, Op.MUL, Op.MUL, Op.MIN, Op.MAX)]
    ops += [(Op.FMA, 3), (Op.SELECT, 2), *((op, 1) for op in ON_FLOATS)]
    numbers = (*edge_values(type).tolist(), 1e-30, -1e-30, 1 / 255)
    bounded = 0
    for drawing in map(Drawing, range(40)):
        draw = drawing.random
        pool = [drawing.make(Op.CAST, type, drawing.data(each)) for each in (type, U8, I32)]
        for _ in range(40):
            op, count = draw.choice(ops)
            choices = [*pool, *(drawing.constant(type, draw.choice(numbers)) for _ in pool[::3])]
            test = [drawing.data(BOOL)] if op is Op.SELECT else []
            node, values = made = drawing.make(op, type, *test, *draw.choices(choices, k=count))
            low, high, may_be_nan = found = float_range(node)
            assert not ((values < low) | (values > high)).any(), text(node)
            assert may_be_nan or not np.isnan(values).any(), text(node)
            bounded += found.is_finite and node.constant is None
            pool.append(made)
    assert bounded > 200


def test_ranges_of_memory_vectors_and_sums():
    """With the operations that z3 proves, these reach every line."""
    graph, lines = Graph(), Lines(ranges)
    storage, source = graph.new_storage("table", I32), Source("f", [I32])
    storage.low, storage.high = source.ranges[0] = 3, 9
    x = graph.symbol(graph.new_symbol("x", low=-2, high=5))
    vector = I32.with_lanes(2)
    with lines.watched():
        lanes = graph.intern(Op.LANES, vector, (), (12, -4))
        loads = [
            graph.load(storage, x),
            graph.intern(Op.STRIDED, vector, (x,), (storage, 2)),
            graph.intern(Op.GATHER, vector, (x, lanes), storage),
            graph.make(Op.ACCESS, I32, (x,), (source, 0)),
        ]
        assert {(node.low, node.high) for node in loads} == {(3, 9)}
        mixed = graph.shuffle((lanes, loads[1]), (0, 3))
        permuted = graph.intern(Op.PERMUTE, vector, (lanes, loads[1]))
        delayed = graph.intern(Op.DELAY, vector, (loads[1], lanes), 1)
        total = graph.sub(graph.mul(graph.cast(INDEX, loads[0]), 2), graph.add(x, 1))
        found = [(node.low, node.high) for node in (mixed, permuted, delayed, total)]
        assert found == [(-4, 12), (3, 9), (-4, 12), (0, 19)]
        within = graph.intern(Op.WITHIN, I32, (loads[0],), (4, 6))
        assert (within.low, within.high) == (4, 6)
        narrow = graph.cast(I32, graph.mul(graph.max(x, 0), 1 << 30))
        assert (narrow.low, narrow.high) == (0, I32.max)
        assert ranges.cannot_wrap(graph.add(loads[0], I32.max - 9))
        assert not ranges.cannot_wrap(graph.add(loads[0], I32.max - 8))
        for op, type, operand_types in signatures((BOOL, U8, I32, F32)):
            args = tuple(graph.symbol(graph.new_symbol("a", each)) for each in operand_types)
            graph.intern(op, type, args)
        graph.eq(loads[0], 10)
    assert lines.missed() == []


def test_a_symbol_with_one_value_does_not_stand_for_that_constant():
    graph = Graph()
    only_zero = graph.symbol(graph.new_symbol("i", low=0, high=0))
    x, y = (graph.symbol(graph.new_symbol(name)) for name in "xy")
    replace = substitution(graph, {only_zero: y, x: graph.add(y, 1)})
    assert replace(graph.zero) is graph.zero
    assert replace(graph.max(x, 0)) is graph.max(graph.add(y, 1), 0)


def test_conjuncts_look_through_hints_and_drop_repeats():
    graph = Graph()
    a, b, c = (graph.symbol(graph.new_symbol(name, BOOL)) for name in "abc")
    hinted = graph.make(Op.LIKELY, BOOL, (graph.all((b, a)),))
    assert conjuncts(graph.all((a, hinted, graph.any((a, c))))) == [a, b, graph.any((a, c))]
    assert conjuncts(graph.true) == []
