"""Where a Func is computed and stored: recomputation, sliding windows, hoisting and LoopLevel."""

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.ir import statements
from tests.helpers.pipelines import check, grid, scalar, u, x, xi, xo, y, yi, yo
from tests.schedules.support import Blur, events, loop_nest, lowered, points, stores

# A schedule, and how many values of rows it computes for an output of 6x8.
PLACEMENTS = {
    "root": (lambda rows, out: rows.compute_root(), 6 * 10),
    "each row": (lambda rows, out: rows.compute_at(out, y), 6 * 3 * 8),
    "each point": (lambda rows, out: rows.compute_at(out, x), 6 * 3 * 8),
    "each tile": (lambda rows, out: rows.compute_at(out.tile(x, y, xi, yi, 4, 4), x), 6 * 6 * 2),
    "sliding rows": (lambda rows, out: rows.store_root().compute_at(out, y), 6 * 10),
    "sliding columns": (
        lambda rows, out: rows.store_at(out.reorder(y, x), x).compute_at(out, y),
        6 * 10,
    ),
    "sliding in strips": (
        lambda rows, out: rows.store_at(out.split(y, yo, yi, 4).parallel(yo), yo).compute_at(
            out, yi
        ),
        6 * 6 * 2,
    ),
    "hoisted": (lambda rows, out: rows.hoist_storage_root().compute_at(out, y), 6 * 3 * 8),
    "outermost": (lambda rows, out: rows.compute_at(out, hl.Var.outermost()), 6 * 10),
}


@pytest.mark.parametrize("name", PLACEMENTS)
def test_every_size(name):
    blur = Blur()
    PLACEMENTS[name][0](blur.rows, blur.out)
    blur.rows.vectorize(x, 4)
    blur.check()


@pytest.mark.parametrize("name", PLACEMENTS)
def test_amount_computed(name, capfd):
    schedule, count = PLACEMENTS[name]
    blur = Blur()
    schedule(blur.rows, blur.out).trace_stores()
    blur.run(6, 8)
    written = stores(capfd, "rows")
    assert len(written) == count
    assert set(written) == set(points(range(6), range(10)))


def test_compute_inline_undoes_a_placement():
    blur = Blur()
    assert "produce rows" in loop_nest(blur.rows.compute_root() and blur.out)
    blur.rows.compute_inline()
    assert "produce rows" not in loop_nest(blur.out)
    blur.check()


def test_a_producer_is_computed_in_each_stage_that_reads_it(capfd):
    p, f = hl.funcs("p f")
    p[x] = x * x
    f[x] = 100 - p[x]
    f[x] += p[x + 1] * 2
    p.compute_at(f, x).trace_stores()
    check(f, 100 - np.arange(3) ** 2 + np.arange(1, 4) ** 2 * 2, np.int32)
    assert stores(capfd, "p") == [(0,), (1,), (2,), (1,), (2,), (3,)]


def test_a_producer_slides_along_an_rvar(capfd):
    (p, f), r = hl.funcs("p f"), hl.RDom([(0, 5)])
    p[x] = x * x
    f[()] = 0
    f[()] += p[r] * p[r + 1]
    p.store_root().compute_at(f, rvar=r.x).trace_stores()
    check(f, np.array(sum((i * (i + 1)) ** 2 for i in range(5))), np.int32)
    assert stores(capfd, "p") == [(i,) for i in range(6)]


def loops_around_allocation(out, name):
    def search(block, depth):
        for statement in block:
            if isinstance(statement, statements.Allocate) and statement.storage.name == name:
                yield depth
            for inner in statement.blocks():
                yield from search(inner, depth + isinstance(statement, statements.For))

    return max(search(lowered(out).body, 0))


def test_hoist_storage_moves_the_allocation(literal):
    blur = Blur()
    blur.out.split(y, yo, yi, 4).parallel(yo)
    blur.rows.compute_at(blur.out, yi).hoist_storage(blur.out, yo)
    assert loops_around_allocation(blur.out, "rows") == 1
    blur.check()


def test_a_loop_level_can_be_set_after_it_is_used(capfd):
    blur, place = Blur(), hl.LoopLevel()
    blur.rows.compute_at(place).trace_stores()
    with pytest.raises(hl.HalideError, match=r"test_placement.py:\d+: rows .* never set"):
        blur.run(6, 8)
    for level, count in ((hl.LoopLevel.root(), 60), (hl.LoopLevel(blur.out, y), 144)):
        place.set(level)
        blur.run(6, 8)
        assert len(stores(capfd, "rows")) == count
    place.set(hl.LoopLevel.inlined())
    assert "produce rows" not in loop_nest(blur.out)


def test_a_stage_that_is_not_needed_is_skipped(capfd):
    wanted, (costly, f) = scalar(hl.Bool(), False), hl.funcs("costly f")
    costly[x] = x * x
    f[x] = hl.select(wanted, costly[x], -x)
    costly.compute_root().trace_stores()
    check(f, -np.arange(4), np.int32)
    assert not stores(capfd, "costly")
    wanted.set(True)
    check(f, np.arange(4) ** 2, np.int32)
    assert len(stores(capfd, "costly")) == 4


def test_trace_events_nest(capfd):
    blur = Blur()
    blur.rows.compute_root().trace_realizations().trace_loads().add_trace_tag("first pass")
    blur.run(1, 1)
    kinds = [kind for kind, name, _ in events(capfd) if name == "rows"]
    assert kinds == [
        *("Tag", "Tag", "Begin realization", "Produce", "End produce", "Consume"),
        *("Load", "Load", "Load", "End consume", "End realization"),
    ]


@pytest.mark.parametrize(
    ("schedule", "message"),
    [
        (lambda rows, out: rows.compute_at(out, u), r"rows.*out\.u"),
        (lambda rows, out: rows.compute_at(out.split(x, xo, xi, 4), x), r"out\.x\b.*out\.x[oi]"),
        (lambda rows, out: rows.compute_at(hl.Func("other"), x), r"rows.*other"),
        (lambda rows, out: rows.compute_at(out, y).store_at(out, x), r"rows.*out\.x"),
        (lambda rows, out: rows.compute_root().hoist_storage(out, y), r"rows.*out\.y"),
        (lambda rows, out: rows.store_root().compute_at(out.parallel(y), x), r"rows.*parallel"),
        (lambda rows, out: rows.store_root(), r"rows is inlined"),
        (lambda rows, out: rows.vectorize(x, 4), r"rows is inlined"),
        (lambda rows, out: out.compute_at(rows, y), r"out is an output"),
    ],
)
def test_an_impossible_placement_is_refused_at_its_line(schedule, message):
    blur = Blur()
    schedule(blur.rows, blur.out)
    with pytest.raises(hl.HalideError, match=rf"(?s)test_placement.py:\d+: .*{message}"):
        blur.run(4, 4)


def test_a_placement_must_cover_every_reader():
    p, g, f = hl.funcs("p g f")
    p[x, y] = x * y
    g[x, y] = p[x, y] + 1
    f[x, y] = g[x, y] + p[x, y]
    g.compute_at(f, y)
    p.compute_at(g, x)
    with pytest.raises(hl.HalideError, match=r"(?s)p cannot be computed at g\.x.*f\.y"):
        f.realize([4, 4])


@pytest.mark.parametrize("middle_slides", [False, True])
@pytest.mark.parametrize("way", [1, -1])
def test_a_window_slides_across_the_loops_of_two_stages(middle_slides, way, capfd):
    first, middle, out = hl.funcs("first middle out")
    first[x, y] = x + y * y
    middle[x, y] = first[x, y] + first[x, y + 2]
    out[x, y] = middle[x, way * y] * middle[x, way * y + 1]
    middle.compute_at(out, y)
    if middle_slides:
        middle.store_root()
    first.compute_at(middle, y).store_root().trace_stores()
    X, Y = grid(2, 9)
    Y *= way
    check(out, (2 * X + Y**2 + (Y + 2) ** 2) * (2 * X + (Y + 1) ** 2 + (Y + 3) ** 2), np.int32)
    if way > 0:
        assert stores(capfd, "first") == points(range(2), range(12))
