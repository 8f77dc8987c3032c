"""rfactor gives what the undivided reduction gives, ties included."""

import functools
import operator

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import check, image, noise, same, scalar, u, v, wrap, x, xi, xo
from tests.schedules.support import loop_nest, realized, stores

ro, ri, both = hl.RVar("ro"), hl.RVar("ri"), hl.RVar("both")
SHAPES = [(1, 1), (1, 9), (7, 1), (5, 8), (11, 13)]

# Each takes an update and its RDom, and returns the partial results.
DIVISIONS = {
    "rows": lambda s, r: s.rfactor(r.y, u),
    "columns": lambda s, r: s.rfactor(r.x, u),
    "both": lambda s, r: s.rfactor([(r.y, u), (r.x, v)]),
    "strips": lambda s, r: s.split(r.y, ro, ri, 4).rfactor(ro, u),
    "lanes": lambda s, r: s.split(r.x, ro, ri, 4).rfactor(ri, u),
    "fused chunks": lambda s, r: s.fuse(r.x, r.y, both).split(both, ro, ri, 7).rfactor(ro, u),
    "twice": lambda s, r: s.rfactor(r.y, u).compute_root().update().rfactor(r.x, v),
    "merge again": lambda s, r: (
        s.rfactor(r.x, v).compute_root() and s.split(r.x, ro, ri, 2).rfactor(ri, u)
    ),
}


def over_an_image():
    source = hl.ImageParam(hl.Int(32), 2, "source")
    return source, hl.RDom(source), hl.Func("f")


@pytest.mark.parametrize("division", DIVISIONS)
def test_sum_with_a_predicate(division):
    source, r, f = over_an_image()
    r.where(r.x + r.y != x)
    f[x] = 1000 * x
    f[x] += source[r.x, r.y]
    DIVISIONS[division](f.update(), r).compute_root().update().parallel(u)
    for shape in SHAPES:
        a = noise(shape)
        source.set(wrap(a, (-1, 2)))
        diagonals = np.add.outer(np.arange(shape[0]) + 2, np.arange(shape[1]) - 1)
        check(f, np.array([1000 * i + a[diagonals != i].sum() for i in range(4)]), np.int32)


@pytest.mark.parametrize("beats", [operator.lt, operator.le])
@pytest.mark.parametrize("division", DIVISIONS)
def test_argmin_picks_the_same_one_of_equal_values(division, beats):
    source, r, f = over_an_image()
    r.where((r.x + r.y) % 4 != 3)
    f[x] = (x, -1, -1)
    key, (best, *at) = source[r.x, r.y], (f[x][i] for i in range(3))
    wins = beats(key, best)
    f[x] = (hl.min(best, key), hl.select(wins, r.x, at[0]), hl.select(wins, r.y, at[1]))
    DIVISIONS[division](f.update(), r).compute_root()
    for shape in SHAPES:
        a = noise(shape, lo=1, hi=4, seed=3)
        source.set(wrap(a))
        want = [(start, -1, -1) for start in range(5)]
        for (j, i), value in np.ndenumerate(a):
            if (i + j) % 4 != 3:
                want = [(value, i, j) if beats(value, old[0]) else old for old in want]
        same(realized(f, [5]), np.array(want, np.int32).T)


@pytest.mark.parametrize(
    ("dtype", "in_halide", "in_python"),
    [
        (np.int16, operator.sub, operator.sub),
        (np.uint32, operator.mul, operator.mul),
        (np.int8, hl.max, max),
        (np.uint64, hl.min, min),
        (np.float32, hl.max, max),
        (np.float64, operator.add, operator.add),
        (np.uint8, operator.and_, operator.and_),
        (np.int32, operator.xor, operator.xor),
        (np.uint8, hl.saturating_add, lambda a, b: min(255, int(a) + int(b))),
    ],
)
def test_each_operator_has_its_identity(dtype, in_halide, in_python):
    a = (noise(10, lo=-99, hi=-50) | 17).astype(dtype)
    source, r, f = image(a), hl.RDom([(1, 9)]), hl.Func("f")
    f[()] = source[0]
    f[()] = in_halide(f[()], source[r])
    f.update().split(r, ro, ri, 4).rfactor(ri, u).compute_root().update().vectorize(u, 4)
    with np.errstate(over="ignore"):
        check(f, np.array(functools.reduce(in_python, a)), dtype)


def test_complex_product():
    a, r, f = noise((2, 9), lo=-2, hi=3, seed=5) | 1, hl.RDom([(0, 9)]), hl.Func("f")
    source = image(a)
    f[()] = (2, 1)
    (p, q), (re, im) = (source[r, 0], source[r, 1]), (f[()][0], f[()][1])
    f[()] = (re * p - im * q, re * q + im * p)
    f.update().split(r, ro, ri, 4).rfactor(ri, u).compute_root()
    want = (2 + 1j) * np.prod(a[0] + 1j * a[1])
    same(realized(f, []), np.array([want.real, want.imag], np.int32))


def test_parallel_histogram():
    source, r, f = over_an_image()
    f[x] = 0
    f[source[r.x, r.y] % 10] += 1
    partial = f.update().split(r.y, ro, ri, 4).rfactor(ro, u)
    partial.compute_root().vectorize(x, 4).update().parallel(u)
    f.update().vectorize(x, 4)
    for shape in SHAPES:
        a = noise(shape)
        source.set(wrap(a))
        check(f, np.bincount(a.ravel() % 10, minlength=10), np.int32)


def table_sum():
    f, r = hl.Func("f"), hl.RDom([(0, 3), (0, 4)], "r")
    f[x] = x
    f[x] += r.x + 10 * r.y
    return f, r, np.arange(6) + 4 * 3 + 3 * 60


def test_the_intermediate_holds_the_partial_results():
    f, r, _ = table_sum()
    partial = f.update().rfactor(r.y, u)
    assert partial.name() == "f_intm"
    check(partial, 3 + 30 * np.arange(4)[:, None], np.int32)


def test_both_stages_inherit_the_loops():
    f, r, want = table_sum()
    f.update().split(x, xo, xi, 2).reorder(xi, r.x, r.y, xo).unroll(r.x).rfactor(
        r.y, u
    ).compute_root()
    nest = " ".join(loop_nest(f))
    assert "for xo for u unrolled r.x for xi f_intm(" in nest
    assert "for xo for r.y for xi f(" in nest
    check(f, want, np.int32)


def test_the_intermediate_can_be_computed_inside_the_merge():
    f, r, want = table_sum()
    f.update().rfactor(r.y, u).compute_at(f, r.y)
    check(f, want, np.int32)


def test_an_intermediate_that_is_made_larger_reads_no_more_input():
    source, r, f = over_an_image()
    f[()] = 0
    f[()] += source[r.x, r.y]
    f.update().rfactor(r.y, u).compute_root().align_bounds(u, 8)
    a = noise((3, 5))
    source.set(wrap(a))
    check(f, np.array(a.sum()), np.int32)


def test_each_specialization_is_divided_in_its_own_way(capfd):
    (f, r, want), mode = table_sum(), scalar(hl.Int(32), 0)
    f.update().specialize(mode == 2).unroll(r.x)
    f.update().specialize(mode == 1).rfactor(r.y, u).compute_root().trace_stores()
    f.update().rfactor(r.x, v).compute_root()
    f.update().specialize(mode == 1).vectorize(x, 4)
    for value in (0, 1, 2):
        mode.set(value)
        check(f, want, np.int32)
        assert (len(stores(capfd, "f_intm")) > 6 * 4) == (value == 1)
