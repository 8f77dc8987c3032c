"""An output may share memory with an input only where that changes no result."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import noise, same, wrap, x, y


def compiled(value, schedule=lambda f: f.vectorize(x, 8)):
    source, f = hl.ImageParam(hl.Int(32), 2, "source"), hl.Func("result")
    f[x, y] = value(source)
    schedule(f)
    for side in (source, f.output_buffer()):
        side.dim(0).set_stride(hl.Expr())
    return f.compile_to_callable([source])


@pytest.fixture(scope="module")
def pointwise():
    return compiled(lambda source: source[x, y] * 2 + 1)


@pytest.fixture(scope="module")
def blur():
    return compiled(lambda s: s[x, y] + hl.BoundaryConditions.repeat_edge(s)[x - 1, y - 1])


def blurred(a):
    return a + np.pad(a, ((1, 0), (1, 0)), "edge")[:-1, :-1]


@pytest.mark.parametrize("width", [1, 7, 8, 13, 67])
def test_a_pointwise_pipeline_runs_in_place(pointwise, width):
    a = noise((3, width))
    want = a * 2 + 1
    pointwise(a, a)
    same(a, want)


def test_a_tail_that_computes_twice_is_refused_or_right_in_place():
    call = compiled(
        lambda source: source[x, y] + 1, lambda f: f.vectorize(x, 8, hl.TailStrategy.ShiftInwards)
    )
    a = noise((2, 13))
    want = a + 1
    try:
        call(a, a)
    except hl.HalideError as error:
        assert "source" in str(error)
        want -= 1
    same(a, want)


@pytest.mark.parametrize(
    "views",
    [
        lambda a: (a[:, :10], a[:, 10:]),
        lambda a: (a[:3], a[3:]),
        lambda a: (a[::2], a[1::2]),
        lambda a: (a[:, ::2], a[:, 1::2]),
        lambda a: (a[:, 9::-1], a[::-1, 10:]),
    ],
)
def test_disjoint_parts_of_one_allocation_are_no_overlap(blur, views):
    source, out = views(noise((6, 20)))
    want = blurred(source)
    blur(source, out)
    same(out, want)


def test_any_other_sharing_is_refused_before_anything_is_written(pointwise, blur):
    a = noise((6, 6))
    before = a.copy()
    for call, source, out in [
        (blur, a, a),
        (pointwise, a[:, :-1], a[:, 1:]),
        (pointwise, a, a.T),
        (pointwise, a, a[::-1]),
        (pointwise, wrap(a), wrap(a[:5], (0, 1))),
    ]:
        with pytest.raises(hl.HalideError, match=r"(?s)result.*source|source.*result"):
            call(source, out)
        same(a, before)


def test_outputs_may_not_overlap_each_other_or_themselves(pointwise):
    f, a = hl.Func("f"), noise(8)
    f[x] = (x, -x)
    with pytest.raises(hl.HalideError, match=r"f\.[01]"):
        f.realize([hl.Buffer(a[:5]), hl.Buffer(a[3:])])
    folded = np.lib.stride_tricks.as_strided(a, (2, 4), (0, 4))
    with pytest.raises(hl.HalideError, match="result"):
        pointwise(noise((2, 4)), folded)
