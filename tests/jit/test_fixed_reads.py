"""An element that a subscript reads at a fixed place bounds the subscript, as a Param would."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.guard_pages import guarded
from tests.helpers.pipelines import image, noise, same, scalar, wrap, x, y


@pytest.fixture(scope="module")
def shifted():
    source, offsets = (
        hl.ImageParam(hl.Int(32), 2, "source"),
        hl.ImageParam(hl.Int(32), 1, "offsets"),
    )
    which, doubled, f = hl.Param(hl.Int(32)), hl.Func(), hl.Func()
    doubled[x, y] = source[x, y] * 2
    f[x, y] = doubled[x + offsets[which], y - offsets[which + 1]]
    doubled.compute_at(f.vectorize(x, 8), y).vectorize(x, 8)
    return f.compile_to_callable([source, offsets, which])


def test_the_input_needs_to_cover_only_what_is_read(shifted):
    a, out = noise((3, 19)), np.zeros((3, 19), np.int32)
    offsets = wrap(guarded(np.array([0, 1000, 70], np.int32)), [4])
    shifted(wrap(a, (1000, -70)), offsets, 5, out)
    same(out, a * 2)
    query = hl.Buffer.make_bounds_query(hl.Int(32), [0, 0])
    shifted(query, offsets, 4, out)
    assert query.spans == [(0, 19, 1), (-1000, 3, 19)]


@pytest.mark.parametrize("offset", [1, -1, 2**31 - 1, -(2**31)])
def test_an_offset_that_leaves_the_input_is_an_error(shifted, offset):
    with pytest.raises(hl.HalideError, match="source"):
        shifted(noise((3, 19)), np.array([offset, 0], np.int32), 0, np.zeros((3, 19), np.int32))


@pytest.mark.parametrize("which", [1, 2, -(2**30)])
def test_a_missing_element_is_not_read(shifted, which):
    offsets = guarded(np.zeros(2, np.int32))
    with pytest.raises(hl.HalideError, match="offsets"):
        shifted(noise((3, 19)), offsets, which, np.zeros((3, 19), np.int32))


def test_the_offsets_can_be_asked_for_their_bounds(shifted):
    query = hl.Buffer.make_bounds_query(hl.Int(32), [9])
    shifted(noise((3, 19)), query, 6, np.zeros((3, 19), np.int32))
    assert query.spans == [(6, 2, 1)]


def test_a_limit_and_a_scale_from_buffers_of_other_kinds():
    last, scale = image(np.array(4, np.uint64)), hl.Buffer(np.array([0.5, 2.0], np.float32))
    a, positions, f = noise(5), noise(9, lo=-3, hi=9), hl.Func()
    clamped = hl.clamp(image(positions)[x], 0, hl.i32(last[()]))
    f[x] = image(a)[clamped] + image(a)[hl.i32(x * scale[scalar(hl.Int(32), 0)])]
    same(f.realize([9]), a[np.clip(positions, 0, 4)] + a[np.arange(9) // 2])
