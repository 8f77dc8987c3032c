"""Which updates may be regrouped, and which may also be reordered."""

import pytest

import halogen_build as hl
from halogen_build.analysis.associativity import find_reduction
from tests.helpers.pipelines import x


def classify(types, update):
    """a, b and c are the old values. p and q are new ones, of the first type."""
    f, g, r = hl.Func("f"), hl.Func("g"), hl.RDom([(0, 9)], "r")
    g[x] = hl.cast(types[0], x)
    f[x] = tuple(hl.cast(each, 0) for each in types)
    old = [f[x]] if len(types) == 1 else [f[x][i] for i in range(len(types))]
    names = {"f": f, "r": r, "x": x, "p": g[r], "q": g[x + r]} | dict(zip("abc", old, strict=False))
    f[x] = eval(update, {name: getattr(hl, name) for name in hl.__all__} | names)
    reduction = find_reduction(f.function, f.function.definitions[1])
    return reduction and ("commutative" if reduction.is_commutative else "associative")


I32, U8, F32 = hl.Int(32), hl.UInt(8), hl.Float(32)


@pytest.mark.parametrize(
    ("types", "update"),
    [
        ([I32], "a + p"),
        ([I32], "q + (a - p)"),
        ([I32], "p * a * q"),
        ([I32], "min(p, min(a, q))"),
        ([I32], "a ^ p"),
        ([I32], "select(p > 0, a + q, a)"),
        ([I32], "select(p < a, p, a)"),
        ([I32], "select(a >= p, a, p)"),
        ([U8], "u8(u16(a) + p)"),
        ([U8], "saturating_add(a, p)"),
        ([F32], "a / p"),
        ([hl.Bool()], "a | p"),
        ([I32, I32], "(a + p, max(b, q))"),
        ([I32, I32], "(a + p, b)"),
        ([I32, I32], "(a + p, 7)"),
        ([F32, F32], "(a * p - b * q, b * p + q * a)"),
    ],
)
def test_commutative(types, update):
    assert classify(types, update) == "commutative"


@pytest.mark.parametrize(
    "update",
    [
        "(min(a, p), select(p < a, r, b), c + q)",
        "(max(p, a), select(a > p, b, r), select(a > p, c, q))",
        "(select(~(p > a), p, a), select(p <= a, r, b), c)",
        "(select(q > 0, min(a, p), a), select(q > 0, select(p < a, r, b), b), c)",
    ],
)
def test_argmin_is_associative_but_its_ties_depend_on_order(update):
    assert classify([I32] * 3, update) == "associative"


@pytest.mark.parametrize(
    ("types", "update"),
    [
        ([I32], "p"),
        ([I32], "p - a"),
        ([I32], "a * 2 + p"),
        ([I32], "a + a + p"),
        ([I32], "a / p"),
        ([I32], "max(min(a, p), q)"),
        ([I32], "saturating_add(a, p)"),
        ([I32], "select(p > 0, a + q, q)"),
        ([I32], "select(p > 0, a + q, a * q)"),
        ([I32], "select(a > 0, a + p, a)"),
        ([I32], "select(p < a, q, a)"),
        ([I32], "i32(i16(a) + i16(p))"),
        ([I32], "i32(f32(a) + f32(p) / 2)"),
        ([U8], "u8(max(u16(a), u16(p) * 2))"),
        ([I32, I32], "(b + p, a)"),
        ([I32, I32], "(a + p, b + a)"),
        ([I32, I32], "(a * p + b * q, b * p - q * b)"),
        ([I32, I32], "(max(a, p), select(p < a, r, b))"),
        ([I32, I32], "(min(a, q), select(p < a, r, b))"),
        ([I32, I32], "(min(a, p), select(p < a, b + 1, b))"),
        ([I32, I32], "(min(a, p), select(q > 0, select(p < a, r, b), b))"),
        ([I32, I32, I32], "(min(a, p), select(p < a, r, b), select(p <= a, r, c))"),
    ],
)
def test_not_associative(types, update):
    assert classify(types, update) is None


def test_update_that_reads_another_site_is_not_associative():
    f, r = hl.Func("f"), hl.RDom([(1, 9)])
    f[x] = x
    f[r] += f[r - 1]
    assert find_reduction(f.function, f.function.definitions[1]) is None
