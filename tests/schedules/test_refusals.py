"""A directive that cannot work is refused at its own line, with what would."""

import inspect

import pytest

import halogen_build as hl
from tests.helpers.pipelines import c, u, v, x, xi, xo, y, yi, yo

Tail = hl.TailStrategy
r = hl.RDom([(0, 4), (0, 5)], "r")
ro, ri = hl.RVar("ro"), hl.RVar("ri")
flag = hl.Param(hl.Bool(), "flag")


def pure():
    f = hl.Func("f")
    f[x, y] = x + y
    return f


def total():
    f = pure()
    f[x, y] += r.x * r.y
    return f.update()


def ordered():
    f = pure()
    f[x, y] = f[x, y] * 3 + r.x + r.y
    return f.update()


def argmin():
    f = hl.Func("f")
    f[x] = (99, 0)
    key = (r.x + r.y + x) % 3
    f[x] = (hl.min(f[x][0], key), hl.select(key < f[x][0], r.x, f[x][1]))
    return f.update()


def histogram():
    f = pure()
    f[r.x % 3, y] += 1
    return f.update()


def failing():
    f = pure()
    f.specialize_fail("no")
    return f


def not_last():
    f = pure()
    f[x, y] += r.x
    f[x, y] += 1
    return f.update(0).specialize(flag)


def wrapped_for_two():
    f, g, h = pure(), hl.Func("g"), hl.Func("h")
    f.in_([g, h])
    return f, g


def extern():
    f = hl.Func("f")
    f.define_extern("make_f", [], hl.Int(32), [x, y])
    return f


CASES = [
    (lambda: pure().vectorize(c), "f has no loop named c", "innermost first, are x, y"),
    (lambda: total().unroll(hl.RVar("rx")), "f.update(0) has no loop", "Did you mean r.x?"),
    (lambda: pure().split(x, xo, xi, 4).parallel(x), "x was split into xo and xi"),
    (lambda: pure().fuse(x, y, u).parallel(y), "y was fused into u"),
    (lambda: pure().rename(x, u).parallel(x), "x was renamed to u"),
    (lambda: histogram().vectorize(x, 4), "does not have x in its own place"),
    (lambda: pure().split(x, y, xi, 4), "two loops named y"),
    (lambda: pure().split(x, xi, xi, 4), "two loops named xi"),
    (lambda: pure().rename(x, y), "two loops named y"),
    (lambda: pure().split(x, xo, xi, 0), "the factor is 0", "at least 1"),
    (lambda: pure().split(x, xo, xi, y + 1), "the factor depends on y", "only on constants"),
    (lambda: pure().split(x, xo, xi, 2.5), "must fit in int32"),
    (lambda: pure().split("x", xo, xi, 2), "expected a Var or an RVar, but got 'x'"),
    (lambda: pure().split(x, xo, xi, 2, "RoundUp"), "expected a TailStrategy"),
    (lambda: pure().tile(x, y, xi, yi, 4), "match none of its forms", "tile(x, y, xi, yi, xfactor"),
    (lambda: pure().tile([x, y], [xi, yi], [4]), "equally long"),
    (lambda: pure().fuse(x, x, u), "fused with itself"),
    (lambda: pure().reorder(x, y, x), "x of f is named twice"),
    (lambda: pure().reorder(hl.Var.outermost(), x), "has to stay outermost"),
    (lambda: hl.Func("f").vectorize(x, 4), "f has no definition yet"),
    (lambda: hl.Func("f").bound(x, 0, 4), "f has no definition yet"),
    (lambda: hl.Func("f").in_(), "f has no definition yet"),
    (lambda: extern().parallel(y), "extern function", "compute_at"),
    (lambda: pure().update(), "f has 0 updates"),
    (lambda: total().vectorize(x, 4).unscheduled(), "already has a schedule"),
    (lambda: total().vectorize(x, 4, Tail.ShiftInwards), "twice", "ShiftInwardsAndBlend"),
    (lambda: total().split(r.x, ro, ri, 3, Tail.RoundUp), "which points", "GuardWithIf"),
    (lambda: total().unroll(r.x, 3, Tail.PredicateLoads), "TailStrategy.PredicateLoads on r.x"),
    (lambda: total().parallel(r.y), "r.y in f.update(0) would race", "atomic()", "rfactor"),
    (lambda: total().vectorize(r.x, 4), "would race"),
    (lambda: total().gpu_threads(r.x), "would race"),
    (lambda: total().split(r.x, ro, ri, 2).parallel(ro), "ro in f.update(0) would race"),
    (lambda: total().parallel(x).fuse(x, r.y, ro), "fuse: the iterations of ro"),
    (lambda: histogram().parallel(r.x), "would race", "allow_race_conditions"),
    (lambda: ordered().parallel(r.y), "would race", "any order: x, y"),
    (lambda: ordered().atomic(), "not known to be associative", "override_associativity_test"),
    (lambda: argmin().atomic(), "equal values", "rfactor"),
    (lambda: ordered().reorder(r.y, r.x), "would change the result", "innermost first: r.x, r.y"),
    (lambda: argmin().reorder(r.y, r.x), "would change the result", "equal values"),
    (lambda: ordered().fuse(r.y, r.x, ro), "fuse would change the result"),
    (lambda: ordered().split(r.x, ro, ri, 2).reorder(ro, ri), "would change the result"),
    (lambda: ordered().split(r.x, ro, ri, 2).fuse(ri, r.y, ri), "would change the result"),
    (lambda: ordered().tile(r.x, r.y, ro, ri, 2, 2), "tile would change the result"),
    (lambda: ordered().rfactor(r.y, u), "not known to be associative", "argmin"),
    (lambda: hl.Stage(pure()).rfactor(r.y, u), "has no RDom"),
    (lambda: total().rfactor(y, u), "y is a pure loop", "r.x, r.y"),
    (lambda: total().rfactor(r.y, x), "already uses the name x"),
    (lambda: total().split(x, xo, xi, 4).rfactor(r.y, xi), "already uses the name xi"),
    (lambda: total().rfactor([(r.y, u), (r.y, v)]), "named twice"),
    (lambda: total().rfactor([(r.x, u), (r.y, u)]), "already uses the name u"),
    (lambda: total().rfactor(r.y, ro), "expected an RVar and a Var"),
    (lambda: total().fuse(r.y, x, ro).rfactor(r.x, u), "fuses an RVar with a Var"),
    (lambda: not_last().rfactor(r.x, u), "is not the last update", "Call rfactor first"),
    (lambda: pure().specialize(x > 0), "the condition depends on x"),
    (lambda: pure().specialize(hl.Param(hl.Int(32))), "must be a bool"),
    (lambda: failing().specialize(flag), "already ends with specialize_fail"),
    (lambda: failing().specialize_fail("again"), "already ends with specialize_fail"),
    (lambda: pure().specialize(flag).compute_with(pure(), x), "a specialization of f"),
    (lambda: (f := pure()).compute_with(f, x), "cannot share loops"),
    (lambda: pure().compute_with(hl.LoopLevel.root()), "a loop of another Func"),
    (lambda: (f := pure()).compute_at(f, x), "inside its own loops"),
    (lambda: pure().compute_at(pure()), "a Func and one of its loops"),
    (lambda: pure().prefetch(pure(), y, x), "x is inside y"),
    (lambda: pure().split(x, xo, xi, 4).bound(xo, 0, 4), "xo is not a dimension", "f[x, y]"),
    (lambda: pure().bound(x, 0, -1), "at least 0"),
    (lambda: pure().align_bounds(x, 0), "the modulus is 0"),
    (lambda: pure().fold_storage(y, 0), "at least 1"),
    (lambda: pure().ring_buffer(0), "at least 1"),
    (lambda: pure().reorder_storage(x, x), "named twice"),
    (lambda: pure().set_estimates([(0, 9)]), "2 dimensions", "given 1 estimate."),
    (lambda: pure().memoize(7), "expected an EvictionKey"),
    (lambda: hl.EvictionKey(1.5), "an integer or a handle"),
    (lambda: (f := pure()).in_(f), "within itself"),
    (lambda: pure().clone_in([]), "is empty"),
    (lambda: hl.Func.in_(*wrapped_for_two()), "already replaced by f_in_g in g, h"),
    (lambda: pure().copy_to_host(), "does more than copy", "f.in_()"),
    (lambda: pure().hexagon(), "Hexagon back end is not supported"),
    (lambda: pure().store_in(hl.MemoryType.VTCM), "MemoryType.VTCM is not supported"),
    (lambda: pure().gpu_blocks(y, hl.DeviceAPI.Metal), "DeviceAPI.Metal is not supported"),
    (lambda: pure().gpu_tile(x, y, xo, yo, 8, 8, device_api=hl.DeviceAPI.OpenCL), "OpenCL"),
]


@pytest.mark.parametrize("case", CASES, ids=[case[1] for case in CASES])
def test_refusal(case):
    directive, *phrases = case
    with pytest.raises(hl.HalideError) as caught:
        directive()
    line = inspect.getsourcelines(directive)[1]
    for phrase in (f"test_refusals.py:{line}: ", *phrases):
        assert phrase in str(caught.value)


@pytest.mark.parametrize(
    "directive",
    [
        lambda: total().reorder(r.y, r.x),
        lambda: total().atomic().parallel(r.y),
        lambda: histogram().allow_race_conditions().parallel(r.x),
        lambda: ordered().atomic(override_associativity_test=True).parallel(r.y),
        lambda: ordered().reorder(x, r.x, y, r.y).vectorize(x, 4).unroll(r.x),
        lambda: ordered().fuse(r.x, r.y, ro).split(ro, ro, ri, 3),
    ],
)
def test_the_legal_neighbours_of_refused_schedules_are_accepted(directive):
    assert directive().name() == "f.update(0)"
