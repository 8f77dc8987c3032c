"""split, tile, fuse, reorder, rename, the loop styles and partitioning."""

import pytest

import halogen_build as hl
from halogen_build.ir import statements
from tests.helpers.pipelines import check, grid, image, noise, scalar, t, u, x, xi, xo, y, yi, yo
from tests.schedules.support import Blur, loop_nest, lowered, points, stores

SCHEDULES = {
    "split": lambda f: f.split(x, xo, xi, 8),
    "split twice": lambda f: f.split(x, xo, xi, 7).split(xi, t, u, 3).reorder(t, xo, u),
    "split by a parameter": lambda f: f.split(y, y, yi, scalar(hl.Int(32), 3)).parallel(y),
    "tile": lambda f: f.tile(x, y, xi, yi, 8, 4).vectorize(xi).unroll(yi).parallel(y),
    "fuse and split": lambda f: f.fuse(x, y, t).vectorize(t, 4).parallel(t, 3),
    "fused tiles": lambda f: f.tile(x, y, xo, yo, xi, yi, 4, 2).fuse(xo, yo, t).parallel(t),
    "vectors down columns": lambda f: f.reorder(y, x).vectorize(y, 4),
    "vectors outside a loop": lambda f: f.split(y, yo, yi, 4).vectorize(yi),
    "vectors in two dimensions": lambda f: f.tile(x, y, xi, yi, 4, 2).vectorize(xi).vectorize(yi),
    "odd vectors": lambda f: f.vectorize(x, 5).unroll(x, 2),
    "nested threads": lambda f: f.parallel(x, 4).parallel(y),
    "renamed": lambda f: f.rename(x, u).vectorize(u, 8),
    "outermost": lambda f: f.split(hl.Var.outermost(), t, u, 1).parallel(t),
}


@pytest.mark.parametrize("name", SCHEDULES)
def test_every_size(name):
    blur = Blur()
    SCHEDULES[name](blur.out)
    SCHEDULES[name](blur.rows.compute_root())
    blur.check()


def ramp():
    f = hl.Func("f")
    f[x, y] = x + 10 * y
    return f


def test_tiles_are_visited_one_after_another_and_no_site_twice(capfd):
    ramp().tile(x, y, xi, yi, 3, 2).trace_stores().realize([5, 3])
    tiles = [points(xs, ys) for ys in ([0, 1], [2]) for xs in ([0, 1, 2], [3, 4])]
    assert stores(capfd, "f") == [site for tile in tiles for site in tile]


def test_reorder_walks_down_columns(capfd):
    ramp().reorder(y, x).trace_stores().realize([2, 3])
    assert stores(capfd, "f") == [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2)]


def test_fuse_counts_through_its_inner_loop_first(capfd):
    ramp().fuse(y, x, t).trace_stores().realize([2, 2])
    assert stores(capfd, "f") == [(0, 0), (0, 1), (1, 0), (1, 1)]


def test_loop_nest_shows_the_styles():
    f = ramp().tile(x, y, xo, yo, xi, yi, 8, 2).vectorize(xi).unroll(yi).parallel(yo)
    assert loop_nest(f)[1:5] == ["parallel yo", "for xo", "unrolled yi", "vectorized xi"]


def loops(func):
    return [s for s in statements.walk(lowered(func).body) if isinstance(s, statements.For)]


def stored_lanes(func):
    found = [s for s in statements.walk(lowered(func).body) if isinstance(s, statements.Store)]
    return [source.type.lanes for store in found for source in store.sources]


def test_vectorize_stores_vectors(literal):
    assert max(stored_lanes(ramp())) == 1
    assert min(stored_lanes(ramp().vectorize(x, 8))) >= 8


def test_unroll_writes_out_the_loop(literal):
    assert len(stored_lanes(ramp().bound(x, 0, 5).unroll(x))) == 5


def test_serial_undoes_parallel():
    def is_threaded(func):
        return any(loop.style is statements.LoopStyle.PARALLEL for loop in loops(func))

    assert is_threaded(ramp().parallel(y))
    assert not is_threaded(ramp().parallel(y).serial(y))


@pytest.mark.parametrize("directive", ["vectorize", "unroll"])
def test_a_loop_of_unknown_length_cannot_be_written_out(directive):
    f = getattr(ramp(), directive)(x)
    with pytest.raises(hl.HalideError, match=rf"(?s)test_loops.py:\d+.*\bx\b.*{directive}"):
        f.realize([4, 4])


def test_a_factor_that_is_not_positive_at_run_time_is_an_error():
    f = ramp().split(x, xo, xi, scalar(hl.Int(32), 0))
    with pytest.raises(hl.HalideError, match=r"factor of split\(x\).* is 0"):
        f.realize([4, 4])


@pytest.mark.parametrize(
    ("directive", "partitioned"),
    [
        (lambda f: f.never_partition_all(), 0),
        (lambda f: f.never_partition([y]).partition(x, hl.Partition.Always), 1),
        (lambda f: f.always_partition([y]).never_partition(x), 1),
        (lambda f: f.always_partition_all(), 2),
    ],
)
def test_partition_control(directive, partitioned):
    a, f = noise((5, 6)), hl.Func("f")
    f[x, y] = hl.BoundaryConditions.constant_exterior(image(a), -1)[x, y]
    directive(f)
    assert len({loop.symbol.name for loop in loops(f) if loop.interior}) == partitioned
    X, Y = grid(10, 9, -2, -2)
    inside = (X >= 0) & (X < 6) & (Y >= 0) & (Y < 5)
    check(f, inside * (a[Y % 5, X % 6] + 1) - 1, a.dtype, mins=(-2, -2))
