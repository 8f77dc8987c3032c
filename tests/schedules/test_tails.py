"""Every tail strategy, on pure definitions and updates, inside a pipeline and on its output."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import check, image, noise, same, wrap, x, xi, xo, y
from tests.schedules.support import Blur

Tail = hl.TailStrategy
ANY_SIZE = [Tail.Auto, Tail.GuardWithIf, Tail.Predicate, Tail.PredicateStores]
MULTIPLES = [Tail.RoundUp, Tail.RoundUpAndBlend, Tail.PredicateLoads]
AT_LEAST = [Tail.ShiftInwards, Tail.ShiftInwardsAndBlend]


@pytest.mark.parametrize("tail", Tail)
def test_a_tail_inside_the_pipeline_needs_no_more_input(tail):
    blur = Blur()
    blur.rows.compute_at(blur.out, y).vectorize(x, 8, tail)
    blur.check()


@pytest.mark.parametrize("tail", ANY_SIZE)
def test_output_of_any_size(tail):
    blur = Blur()
    blur.out.vectorize(x, 8, tail).unroll(y, 2, tail)
    blur.check()


@pytest.mark.parametrize("tail", MULTIPLES + AT_LEAST)
def test_output_keeps_the_size_requirement_of_its_tail(tail):
    blur = Blur()
    blur.out.vectorize(x, 8, tail)
    blur.check([(8, 1), (24, 3), *[(13, 2)] * (tail in AT_LEAST)])
    with pytest.raises(hl.HalideError) as caught:
        blur.run(13 if tail in MULTIPLES else 7, 2)
    for phrase in (tail.name, "vectorize", "test_tails.py:", "GuardWithIf", "specialize"):
        assert phrase in str(caught.value)


def test_realize_makes_room_for_a_tail():
    f = hl.Func("f")
    f[x] = x * x
    same(f.vectorize(x, 8, Tail.RoundUp).realize([3]), np.array([0, 1, 4], np.int32))


def test_specialize_lifts_the_requirement_for_small_outputs():
    blur = Blur()
    blur.out.specialize(blur.out.output_buffer().width() >= 8).vectorize(x, 8, Tail.ShiftInwards)
    blur.check()


@pytest.mark.parametrize("tail", [tail for tail in Tail if tail is not Tail.ShiftInwards])
def test_an_update_is_applied_once_to_each_point(tail):
    source, (f, out) = hl.ImageParam(hl.Int(32), 1), hl.funcs("f out")
    f[x] = x
    f[x] = f[x] * 3 + source[x]
    out[x] = f[x]
    f.compute_root().update().split(x, xo, xi, 4, tail).vectorize(xi)
    for width in (1, 4, 7, 13):
        a = noise(width)
        source.set(wrap(a))
        check(out, np.arange(width) * 3 + a, np.int32)


@pytest.mark.parametrize("tail", [Tail.Auto, Tail.GuardWithIf, Tail.Predicate])
def test_an_rvar_visits_exactly_its_domain(tail):
    a, f = noise(11), hl.Func("f")
    source = image(a)
    r = hl.RDom(source)
    f[x] = 0
    f[x] += source[r]
    f.update().unroll(r, 4, tail)
    check(f, np.full(2, a.sum()), np.int32)
