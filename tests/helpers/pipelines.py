"""Feeds arrays to pipelines and compares their results with NumPy's."""

import contextlib

import numpy as np

import halogen_build as hl
from halogen_build.trial.guard_pages import guarded

x, y, c, t, u, v = hl.vars("x y c t u v")
xo, xi, yo, yi = hl.vars("xo xi yo yi")


def noise(shape, dtype=np.int32, lo=0, hi=100, seed=0):
    """Reproducible whole numbers in [lo, hi). Reading past the last one is a crash."""
    values = np.random.RandomState(seed).randint(lo, hi, shape, dtype=np.int64)
    return guarded(values.astype(dtype))


def wrap(array, mins=None):
    """A Buffer over the array's own memory."""
    buffer = hl.Buffer(array)
    if mins is not None:
        buffer.set_min(list(mins))
    return buffer


def image(array, mins=None):
    """An ImageParam bound to the array, so that its size is known only at run time."""
    buffer = wrap(array, mins)
    param = hl.ImageParam(buffer.type(), array.ndim)
    param.set(buffer)
    return param


def scalar(type, value):
    """A Param holding the value."""
    param = hl.Param(type)
    param.set(value)
    return param


def grid(width, height, x0=0, y0=0):
    """Coordinate arrays X, Y, each indexed [y, x]."""
    return np.meshgrid(np.arange(x0, x0 + width), np.arange(y0, y0 + height))


def edge(array, X, Y):
    """The array at (X, Y), with its edges repeated."""
    return array[np.clip(Y, 0, array.shape[0] - 1), np.clip(X, 0, array.shape[1] - 1)]


def same(got, want):
    got, want = np.asarray(got), np.asarray(want)
    assert (got.dtype, got.shape) == (want.dtype, want.shape)
    np.testing.assert_array_equal(got, want)


def check(func, want, dtype=None, mins=None):
    """Realizes into a caller's buffer of want's shape. The memory around it must not change."""
    want = np.asarray(want).astype(dtype or want.dtype)
    frame = np.full([n + 10 for n in want.shape], 77, want.dtype)
    inside = (*(slice(5, 5 + n) for n in want.shape), ...)  # An odd offset: not vector-aligned.
    func.realize(wrap(frame[inside], mins))
    same(frame[inside], want)
    frame[inside] = 77
    assert (frame == want.dtype.type(77)).all(), "wrote outside the output"


@contextlib.contextmanager
def may_refuse():
    """For programs where an error is a fair answer and a wrong value is not."""
    try:
        yield
    except hl.HalideError as error:
        assert "internal error" not in str(error).lower(), error
