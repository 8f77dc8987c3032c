"""The bounds of random subscripts hold, and shrink with the ranges of their variables.

Each row of inputs has its own parameters and data, its own ranges and a point inside them.
"""

import math

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.algebra.coordinates import Coordinates
from halogen_build.algebra.intervals import Interval, Intervals
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, F32, F64, I8, I16, I32, I64, INDEX, U8, U32, U64
from halogen_build.ir.walk import postorder
from tests.algebra.drawing import ROWS, SPECIAL_FLOATS, Drawing, text
from tests.algebra.meaning import signatures
from tests.helpers import pipelines

ON_FLOATS = (Op.ABS, Op.SQRT, Op.FLOOR, Op.ROUND, Op.MATH)
FLOAT_SIGNATURES = [
    *(each for each in signatures((F32, I32)) if F32 in (each[1], *each[2])),
    *((op, F32, (F32,)) for op in ON_FLOATS),
    *[(Op.FMA, F32, (F32,) * 3), (Op.CAST, I32, (F32,)), (Op.CAST, F32, (I32,))] * 2,
    *((Op.CAST, type, (F32,)) for type in (U8, U64, F64)),
    (Op.CAST, F32, (F64,)),
]
INTEGER_SIGNATURES = [
    *signatures((I32, U8, I8, I16, U32, I64, U64)),
    *((op, I32, (I32, I32)) for op in (Op.ADD, Op.MUL, Op.DIV, Op.MIN, Op.MAX) * 12),
    *((Op.CAST, type, (I32,)) for type in (U32, I64) * 8),
    *((Op.CAST, I32, (type,)) for type in (U32, I64) * 8),
]


class Problem(Drawing):
    """Two variables, each at a point within an inner range within an outer one."""

    def __init__(self, seed):
        super().__init__(seed)
        self.coordinates = Coordinates(self.graph)
        self.variables, outer, inner, point = [], {}, {}, {}
        for _ in range(2):
            gaps = self.numpy.choice((0, 0, 1, 2, 9), (5, ROWS))
            ends = gaps.cumsum(axis=0) + self.numpy.integers(-20, 8, ROWS)
            first, low, x, high, last = (self.symbol(INDEX, each) for each in ends)
            outer[x.node] = Interval(first.node, last.node)
            inner[x.node] = Interval(low.node, high.node)
            point[x.node] = Interval(*[self.symbol(INDEX, x.values).node] * 2)
            self.variables.append(self.make(Op.CAST, I32, x))
        self.nested = [
            Intervals(self.graph, self.coordinates, each) for each in (outer, inner, point)
        ]

    def parameter(self, type):
        if type.is_float:
            return self.symbol(
                type, self.numpy.choice([*SPECIAL_FLOATS, *[0.3, -1.7, 4] * 5], ROWS)
            )
        return self.symbol(type, self.numpy.integers(max(type.min, -9), min(type.max, 9) + 1, ROWS))

    def rows_without_overflow(self, root):
        """The rows where the promise that coordinates fit in 32 bits is kept."""
        rows = np.ones(ROWS, bool)
        for node in postorder([root]):
            if node.type is I32 and not self.coordinates.is_hashed(node):
                rows &= self.values_of(self.coordinates.index_of(node)) == self.values_of(node)
        return rows

    def check(self, node, values):
        """Returns whether there are bounds."""
        rows = self.rows_without_overflow(node)
        found = [intervals.of(node) for intervals in self.nested]
        for side, is_beyond in enumerate((np.less, np.greater)):
            ends = [self.values_of(each[side]) for each in found if each[side]]
            for end in ends:
                assert not is_beyond(values, end)[rows].any(), text(node)
            if node.type.is_integer and found[0][side]:
                assert len(ends) == len(found), text(node)
                assert not is_beyond(ends[1:], ends[:-1])[:, rows].any(), text(node)
        return all(found[0][:2])


def count_bounded(seed, choices):
    problem = Problem(seed)
    draw = problem.random
    types = dict.fromkeys([BOOL, *(type for _, type, _ in choices)])
    pools = {type: [problem.make(Op.CAST, type, x) for x in problem.variables] for type in types}
    others = {type: [problem.parameter(type), problem.data(type)] for type in types}

    def pick(type):
        chance = draw.random()
        if chance < 0.25:
            sizes = SPECIAL_FLOATS if type.is_float else (-3, -1, 0, 1, 2, 5, 100, 1103515245)
            return problem.constant(type, draw.choice(sizes))
        return draw.choice(others[type] if chance < 0.45 else pools[type][-6:])

    bounded = 0
    for _ in range(50):
        op, type, operand_types = draw.choice(choices)
        name = draw.choice(("sin", "tanh", "exp", "log")) if op is Op.MATH else None
        made = problem.make(op, type, *map(pick, operand_types), payload=name)
        is_nan_bits = op is Op.REINTERPRET and operand_types[0].is_float
        if made.node.constant is None and len(text(made.node)) < 400 and not is_nan_bits:
            pools[type].append(made)
            bounded += problem.check(*made)
            if type.is_float:
                problem.check(*problem.make(Op.CAST, I32, made))
    return bounded


@pytest.mark.parametrize("start", [0, 30])
@pytest.mark.parametrize("choices", [INTEGER_SIGNATURES, FLOAT_SIGNATURES], ids=["int", "float"])
def test_random_subscripts_stay_within_their_bounds(choices, start):
    assert sum(count_bounded(seed, choices) for seed in range(start, start + 30)) > 500


def bounds(build, first=10, last=19, scale=0.5):
    """Of build(graph, x, scale, data), with the scale as a run-time value."""
    drawing = Drawing(0)
    graph = drawing.graph
    x, low, high = (drawing.symbol(INDEX, [each] * ROWS).node for each in (0, first, last))
    factor = drawing.symbol(F32, [scale] * ROWS).node
    node = build(graph, graph.cast(I32, x), factor, lambda type: drawing.data(type).node)
    found = Intervals(graph, Coordinates(graph), {x: Interval(low, high)}).of(node)
    return tuple(end and drawing.values_of(end)[0] for end in found[:2])


def resized(g, x, scale, data):
    return g.clamp(g.cast(I32, g.div(g.cast(F32, x), scale)), 0, 99)


def mixed_down(g, x, scale, data):
    return g.clamp(g.cast(I32, g.mul(g.cast(F32, g.mul(x, 1103515245)), 1e-9)), -5, 5)


def promised(g, x, scale, data):
    return g.make(Op.PROMISE_CLAMPED, I32, (data(I32), g.const(I32, 3), x))


def grown(g, x, scale, data):
    return g.cast(I32, g.make(Op.MATH, F32, (g.mul(g.cast(F32, x), scale),), "exp"))


def rippled(g, x, scale, data):
    wave = g.make(Op.MATH, F32, (g.mul(g.cast(F32, x), scale),), "sin")
    return g.cast(I32, g.add(g.cast(F32, x), g.mul(wave, 3)))


@pytest.mark.parametrize(
    ("build", "expected"),
    [
        (resized, (20, 38)),
        (mixed_down, (-2, 2)),
        (rippled, (7, 22)),
        (promised, (3, 19)),
        (lambda g, x, s, data: g.add(x, g.cast(I32, data(I8))), (-118, 146)),
        (lambda g, x, s, data: g.add(x, data(I32)), (None, None)),
        (lambda g, x, s, data: g.binary(Op.XOR, x, 1), (10, 19)),
        (lambda g, x, s, data: g.make(Op.NOT, I32, (x,)), (-20, -11)),
        (lambda g, x, s, data: g.binary(Op.SHR, x, g.cast(I32, g.mul(s, 4))), (2, 4)),
        (lambda g, x, s, data: g.binary(Op.SHL, x, g.mod(data(I32), 3)), (10, 76)),
        (lambda g, x, s, data: g.cast(I32, g.mod(g.cast(F32, x), 7)), (0, 7)),
        (lambda g, x, s, data: g.cast(I32, g.make(Op.MATH, F32, (g.cast(F32, x),), "log")), (0, 2)),
        (grown, (148, 13359)),
        (lambda g, x, s, data: g.binary(Op.AND, x, ~7), (8, 16)),
        (lambda g, x, s, data: g.cast(I32, g.mul(g.clamp(data(F32), 0, 1), 255)), (0, 255)),
        (lambda g, x, s, data: g.cast(I32, g.div(g.mul(g.cast(I64, x), 3), 2)), (15, 28)),
        (lambda g, x, s, data: g.clamp(g.cast(I32, g.max(data(U32), 5)), 0, 9), (0, 9)),
    ],
)
def test_bounds_of_everyday_subscripts(build, expected):
    assert bounds(build) == expected


@pytest.mark.parametrize("scale", [0, math.nan])
def test_a_clamp_bounds_a_subscript_that_may_be_nan(scale):
    assert bounds(resized, first=0, scale=scale) == (0, 99)


@pytest.mark.parametrize(
    "subscript",
    [
        lambda x, zero: hl.i32(hl.f32(x) / zero),
        lambda x, zero: hl.i32(hl.f32((x + 1) * 1103515245) * 1e-8),
        lambda x, zero: hl.i32(hl.i64(x + 1) * 1103515245),
        lambda x, zero: hl.i32(hl.max(hl.u32(x) * 1103515245, 5)),
    ],
)
def test_a_producer_covers_all_that_a_clamped_subscript_reads(subscript):
    x, table, read, position = pipelines.x, hl.Func(), hl.Func(), hl.Func()
    table[x] = x + 1000
    position[x] = subscript(x, pipelines.scalar(hl.Float(32), 0))
    read[x] = table[hl.clamp(position[x], 0, 99)]
    table.compute_root()
    pipelines.check(read, np.clip(np.asarray(position.realize([20])), 0, 99) + 1000)
