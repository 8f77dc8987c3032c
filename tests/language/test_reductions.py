import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import image, noise, same, scalar, x, y


def test_each_reduction_keeps_the_type_of_its_argument(run):
    a = noise((4, 9), np.uint8, 1, 256)
    r, f = hl.RDom([(0, 9)]), hl.Func()
    value = image(a)[r, y]
    f[y] = (hl.sum(value), hl.product(value), hl.minimum(value), hl.maximum(value))
    wants = a.sum(1, np.uint8), a.prod(1, np.uint8), a.min(1), a.max(1)
    for got, want in zip(run(f, [4]), wants, strict=True):
        same(got, want)


def test_argmin_and_argmax_take_the_first_of_a_tie(run):
    a = np.array([[3, 9, 1], [9, 1, 3]], np.int16)
    r, f = hl.RDom([(0, 3), (0, 2)]), hl.Func()
    f[()] = (*hl.argmax(image(a)[r.x, r.y]), *hl.argmin(r, image(a)[r.x, r.y], "least"))
    assert [each.item() for each in run(f, [])] == [1, 0, 9, 2, 0, 1]


def test_extremes_skip_nan(run):
    value = image(np.array([2, np.nan, 5, np.nan], np.float32))[hl.RDom([(0, 4)])]
    f = hl.Func()
    f[()] = (hl.minimum(value), hl.maximum(value), *hl.argmax(value))
    assert [each.item() for each in run(f, [])] == [2, 5, 2, 5]


def test_a_value_that_ignores_the_domain_counts_once_for_each_point(run):
    f = hl.Func()
    f[x] = hl.sum(hl.RDom([(0, 4)]), x)
    assert run(f, [3]).tolist() == [0, 4, 8]


def test_an_empty_domain_gives_the_identity(run):
    r, f = hl.RDom([(5, scalar(hl.Int(32), 0))]), hl.Func()
    f[()] = (hl.sum(r), hl.product(r), hl.minimum(hl.f32(r)), hl.maximum(hl.i8(r)))
    assert [each.item() for each in run(f, [])] == [0, 1, np.inf, -128]


def test_nested_reductions_over_named_domains(run):
    a = noise((6, 8))
    r, s, f = hl.RDom([(0, 3)], "r"), hl.RDom([(0, 6)], "r"), hl.Func()
    f[x] = hl.maximum(s, hl.sum(rdom=r, expr=image(a)[x + r, s], name="window"))
    same(run(f, [6]), (a[:, :-2] + a[:, 1:-1] + a[:, 2:]).max(0))


def test_a_reduction_inside_an_update(run):
    r, s, f = hl.RDom([(0, 3)]), hl.RDom([(1, 2)]), hl.Func()
    f[x] = 0
    f[s] += hl.sum(r, r * s) + hl.sum(r, 100)
    assert run(f, [4]).tolist() == [0, 303, 306, 0]


def test_a_predicate_may_use_variables_from_outside(run):
    r, s, f = hl.RDom([(0, 10)]), hl.RDom([(0, 2)]), hl.Func()
    r.where(r < x + s)
    f[x] = hl.sum(s, hl.sum(r, r + 1))
    assert run(f, [4]).tolist() == [0 + 1, 1 + 3, 3 + 6, 6 + 10]
