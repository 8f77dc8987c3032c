"""Updates over ragged, empty and predicated domains."""

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import (
    check,
    image,
    may_refuse,
    noise,
    same,
    u,
    wrap,
    x,
    xi,
    xo,
)


def test_rfactor_after_splitting_a_pure_var():
    """rfactor gives the same sums when the update's pure loop was split first."""
    a = noise((5, 18))
    r = hl.RDom([(0, 3), (0, 5)])
    f = hl.Func("f")
    f[x] = 7
    f[x] += image(a)[x + r.x, r.y]
    f.update().split(x, xo, xi, 4).rfactor(r.y, u).compute_root()
    check(f, 7 + sum(a[:, i : i + 16].sum(0) for i in range(3)), np.int32)


def test_rfactor_of_a_ragged_split_stays_inside_the_input():
    """Partial sums over chunks of 8 read no further than the input's last element."""
    src, f = hl.ImageParam(hl.Int(32), 1), hl.Func("f")
    r, ro, ri = hl.RDom([(0, src.width())]), hl.RVar("ro"), hl.RVar("ri")
    f[x] = x
    f[x] += src[r.x]
    part = f.update().split(r.x, ro, ri, 8).rfactor(ri, u)
    part.compute_root().update().vectorize(u)
    for n in (29, 8, 3, 1):
        a = noise(n, lo=1)
        src.set(wrap(a))
        check(f, a.sum() + np.arange(2), np.int32)


def test_rfactor_of_a_plain_assignment():
    """rfactor on an update that only overwrites is refused or changes nothing."""
    r = hl.RDom([(2, 5)])
    f = hl.Func("f")
    f[x] = -1
    f[r.x] = r.x * r.x
    with may_refuse():
        f.update().rfactor(r.x, u).compute_root()
        check(f, np.array([-1, -1, 4, 9, 16, 25, 36, -1, -1]), np.int32)


def test_atomic_vector_sum_with_a_tail():
    """An atomic vectorized dot product counts each term once at any length."""
    p, q, f = hl.ImageParam(hl.Int(16), 1), hl.ImageParam(hl.Int(16), 1), hl.Func("f")
    r = hl.RDom([(0, p.width())])
    f[x] = 0
    f[x] += hl.i32(p[r.x]) * q[r.x]
    f.update().atomic().vectorize(r.x, 8)
    for n in (43, 16, 5, 1):
        a, b = noise(n, np.int16, -999, 999, 1), noise(n, np.int16, -999, 999, 2)
        p.set(wrap(a))
        q.set(wrap(b))
        check(f, np.array([a.astype(int) @ b]), np.int32)


def test_where_clause_keeps_reads_inside_the_input():
    """An input read only where a predicate holds need not extend past that predicate."""
    a = noise(10)
    src, f = image(a), hl.Func("f")
    r = hl.RDom([(0, 4)])
    r.where(x + r.x < src.width())
    f[x] = 0
    f[x] += src[x + r.x]
    check(f, np.array([a[i : i + 4].sum() for i in range(10)]), np.int32)


def test_predicated_vector_store_to_an_unaligned_output():
    """A masked vector update works on an output that starts at any element of an array."""
    a = noise(32)
    src, r, f = image(a), hl.RDom([(0, 32)]), hl.Func("f")
    r.where(src[r.x] > 50)
    f[x] = x
    f[r.x] = hl.min(f[r.x], src[r.x] - 70)
    f.update().vectorize(r.x, 8)
    X = np.arange(32)
    check(f, np.where(a > 50, np.minimum(X, a - 70), X), np.int32)


def test_empty_rdom_leaves_the_initial_value():
    """A reduction whose run-time extent is zero runs no iterations."""
    n, f = hl.Param(hl.Int(32)), hl.Func("f")
    r = hl.RDom([(3, n)])
    f[x] = x + 40
    f[x] += r.x
    for count in (0, 1, 4):
        n.set(count)
        check(f, np.arange(3) + 40 + sum(range(3, 3 + count)), np.int32)


def test_first_definition_indexed_by_an_rvar():
    """f[r] += ... as the first definition starts from zero and updates only the RDom's range."""
    r = hl.RDom([(3, 6)])
    f = hl.Func("f")
    f[r.x] += r.x * r.x + 1
    f.update().unroll(r.x, 2)
    X = np.arange(12)
    check(f, np.where((X >= 3) & (X < 9), X * X + 1, 0), np.int32)


def test_realize_less_than_the_update_writes():
    """realize([4]) of a Func whose update covers ten elements returns the first four."""
    r = hl.RDom([(1, 9)])
    f = hl.Func("f")
    f[x] = x + 1
    f[r.x] *= f[r.x - 1]
    same(f.realize([4]), np.array([1, 2, 6, 24], np.int32))


def test_tuple_update_reads_the_old_values():
    """All components of a Tuple update are computed before any is stored."""
    r = hl.RDom([(0, 10)])
    pair, out = hl.funcs("pair out")
    pair[x] = (x, 1)
    pair[x] = (pair[x][1] + r.x, pair[x][0] + pair[x][1])
    out[x] = pair[x][0] * 1000 + pair[x][1]
    pair.compute_root().update().vectorize(x, 4)
    p, q = np.arange(7), np.ones(7, int)
    for i in range(10):
        p, q = q + i, p + q
    check(out, p * 1000 + q, np.int32)
