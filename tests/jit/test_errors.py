"""Each failure at run time is a HalideError with the runtime's message and Halide's code."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import noise, wrap, x, y


def fails(call, code, *words):
    with pytest.raises(hl.HalideError) as caught:
        call()
    message = str(caught.value)
    assert caught.value.code == code, message
    assert all(word in message for word in words), message


@pytest.fixture(scope="module")
def checked():
    source, gain = hl.ImageParam(hl.Int(32), 1, "picture"), hl.Param(hl.Int(32), "gain")
    gain.set_range(-5, 50)
    source.set_host_alignment(16)
    f = hl.Func("result")
    f[x] = source[x + 1] * gain
    f.specialize(gain != 14)
    f.specialize_fail("fourteen has no schedule")
    pipeline = hl.Pipeline(f)
    pipeline.add_requirement(gain != 13, "unlucky gain", gain)
    return pipeline.compile_to_callable([source, gain])


def aligned(size):
    return np.asarray(hl.Buffer(hl.Int(32), [size]))


def only_on_a_device():
    buffer = hl.Buffer(aligned(9))
    buffer.set_host_dirty(False)
    buffer.set_device_dirty()
    return buffer


@pytest.mark.parametrize(
    ("source", "gain", "code", "words"),
    [
        (aligned(9).view(np.float32), 1, -3, ["picture", "int32", "float32"]),
        (aligned(8), 1, -4, ["picture", "8", "7"]),
        (wrap(aligned(9), [2]), 1, -4, ["picture", "1", "2"]),
        (aligned(18)[::2], 1, -8, ["picture", "stride", "2"]),
        (aligned(9), -6, -9, ["gain", "-6", "-5"]),
        (aligned(9), 51, -10, ["gain", "51", "50"]),
        (aligned(10)[1:], 1, -24, ["picture", "16"]),
        (aligned(9), 13, -27, ["unlucky gain 13"]),
        (aligned(9), 14, -31, ["fourteen has no schedule"]),
        (aligned(9).reshape(3, 3), 1, -43, ["picture", "1", "2"]),
        (only_on_a_device(), 1, -44, ["picture", "device"]),
    ],
)
def test_arguments_are_checked_before_anything_is_written(
    checked, source, gain, code, words, capfd
):
    out = np.full(8, 77, np.int32)
    fails(lambda: checked(source, gain, out), code, "result", *words)
    assert (out == 77).all() and capfd.readouterr() == ("", "")
    checked(aligned(9), 1, out)
    assert not out.any()


def test_a_bound_that_is_too_small():
    g, f = hl.Func("g"), hl.Func()
    g[x] = x
    f[x] = g[x]
    g.compute_root().bound(x, 0, 4)
    fails(lambda: f.realize([5]), -2, "g")


def test_an_allocation_that_cannot_be_made():
    n, g, f = hl.Param(hl.Int(32)), hl.Func("scratch"), hl.Func()
    g[x, y] = hl.f64(x + y)
    f[x] = g[0, 0] + g[n, n]
    g.compute_root()
    n.set(2**23)
    fails(lambda: f.realize([1]), -11, "scratch")
    n.set(2**31 - 2)
    fails(lambda: f.realize([1]), -5, "scratch")
    n.set(3)
    assert f.realize([1])[0] == 6


def test_a_failure_in_a_parallel_task_reaches_the_caller():
    bad, f = hl.Param(hl.Int(32)), hl.Func()
    f[x, y] = hl.require(y != bad, x, "row", y, "is bad")
    f.parallel(y)
    for row in range(0, 200, 7):
        bad.set(row)
        fails(lambda: f.realize([500, 200]), -27, f"row {row} is bad")
    bad.set(-1)
    assert f.realize([500, 200])[499, 199] == 499


def test_a_tuples_buffers_must_have_one_shape():
    f = hl.Func("f")
    f[x] = (x, x)
    fails(lambda: f.realize([hl.Buffer(noise(4)), hl.Buffer(noise(3))]), -8, "f.1")
