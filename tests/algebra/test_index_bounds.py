"""The prover, directions and solved inequalities, against every point of a grid."""

import numpy as np
import pytest

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.monotonic import direction, solve_at_most_zero
from halogen_build.algebra.prover import Prover
from halogen_build.ir.ops import Op
from halogen_build.ir.types import INDEX
from tests.algebra.drawing import ROWS, Drawing, text

GRID = (16, 5, 5)
assert np.prod(GRID) == ROWS

seeds = pytest.mark.parametrize("seeds", [range(start, start + 25) for start in (0, 25)], ids=str)


def grid_drawing(seed):
    """Only the last symbol has a narrow range, so that bounds must come from cancelling."""
    drawing = Drawing(seed)
    x, y, z = np.indices(GRID).reshape(3, -1)
    symbols = [drawing.symbol(INDEX, x - 7), drawing.symbol(INDEX, y * 3 - 5)]
    return drawing, [*symbols, drawing.symbol(INDEX, z, 0, 4)]


@seeds
def test_the_provers_bounds_hold(seeds):
    improved = 0
    for drawing, symbols in map(grid_drawing, seeds):
        graph, prover = drawing.graph, Prover(drawing.graph)
        pool = drawing.indices(symbols, 20)
        for _ in range(60):
            a, b = drawing.random.choices(pool, k=2)
            gap = graph.sub(a.node, b.node)
            assert prover.upper(gap) >= (a.values - b.values).max(), text(gap)
            improved += prover.limit(gap) is not None and prover.limit(gap) < gap.high
            assert not prover.is_at_most(a.node, b.node) or (a.values <= b.values).all()
            for op, extreme in ((Op.MIN, np.minimum), (Op.MAX, np.maximum)):
                found = drawing.values_of(prover.extreme(op, a.node, b.node))
                assert (found == extreme(a.values, b.values)).all(), text(gap)
    assert improved > 50


def test_the_prover_sizes_tiles_and_windows():
    graph = Graph()
    t, w = (graph.symbol(graph.new_symbol(name)) for name in "tw")
    first = graph.mul(t, 8)
    last = graph.add(first, 7)

    def size(change):
        return Prover(graph).limit(graph.sub(change(last), change(first)))

    assert Prover(graph).limit(graph.sub(graph.min(last, w), first)) == 7
    assert size(lambda x: graph.clamp(x, 0, w)) == 7
    assert size(lambda x: graph.clamp(graph.make(Op.LIKELY, INDEX, (x,)), 0, w)) == 7
    assert size(lambda x: graph.div(graph.add(x, w), 3)) == 3
    assert size(lambda x: graph.select(graph.lt(w, 0), x, graph.mul(x, 2))) == 14
    assert size(lambda x: graph.mul(x, w)) is None


@seeds
def test_a_direction_holds_between_all_neighbours(seeds):
    decided = 0
    for drawing, symbols in map(grid_drawing, seeds):
        for node, values in drawing.indices(symbols, 40):
            for axis, symbol in enumerate(symbols):
                way = direction(node, symbol.node.payload)
                steps = np.sign(np.diff(values.reshape(GRID), axis=axis))
                assert way is None or np.isin(steps, (0, way)).all(), text(node)
                decided += bool(way)
    assert decided > 500


@seeds
def test_a_solution_implies_its_inequality(seeds):
    satisfiable = 0
    for drawing, symbols in map(grid_drawing, seeds):
        x = symbols[0]
        for node, values in drawing.indices(symbols, 40):
            if solution := solve_at_most_zero(drawing.graph, node, x.node.payload):
                assert not any(each.depends & x.node.depends for part in solution for each in part)
                holds = np.all(
                    [drawing.values_of(low) <= x.values for low in solution.lows]
                    + [drawing.values_of(high) >= x.values for high in solution.highs]
                    + [drawing.values_of(condition) for condition in solution.conditions],
                    axis=0,
                )
                assert (values[holds] <= 0).all(), text(node)
                # Loops are trimmed to the solution of a plain sum, so there it must be exact.
                if node.op is Op.SUM and x.node in node.args:
                    assert (holds == (values <= 0)).all(), text(node)
                satisfiable += holds.any() and bool(solution.lows or solution.highs)
    assert satisfiable > 100
