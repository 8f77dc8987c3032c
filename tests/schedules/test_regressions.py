"""Programs that the fuzzer found faults with, made small."""

import numpy as np

import halogen_build as hl
from tests.helpers.pipelines import check, image, noise, x


def test_a_where_clause_between_two_rvars_does_not_enlarge_the_input():
    a, f, r = noise(5), hl.Func("f"), hl.RDom([(5, 5), (0, 10)])
    r.where(r.x <= r.y)
    f[x] = 0
    f[x] += image(a, mins=[5])[r.x]
    check(f, [a @ np.arange(5, 0, -1)], np.int32)


def test_a_where_clause_that_never_holds_needs_nothing():
    f, r = hl.Func("f"), hl.RDom([(0, 1), (0, 3)])
    r.where(r.y == r.x - image(noise(3)).width())
    f[x] = x
    f[r.x] = image(noise(1))[r.y + 7]
    check(f, [0], np.int32)
