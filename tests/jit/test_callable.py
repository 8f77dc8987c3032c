"""Callables: how Python objects become a pipeline's arguments."""

import array
import ctypes
import math
import sys

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import noise, same, x


@pytest.fixture(scope="module")
def scale():
    source, gain = hl.ImageParam(hl.Int(32), 1, "source"), hl.Param(hl.Int(8), "gain")
    f = hl.Func("scaled")
    f[x] = source[x] * gain
    return f.compile_to_callable([source, gain])


def test_by_position_and_by_name(scale):
    a = noise(5)
    for call in (
        lambda out: scale(a, -3, out),
        lambda out: scale(hl.Buffer(a), np.int64(-3), hl.Buffer(out)),
        lambda out: scale(a, scaled=out, gain=-3),
        lambda out: scale(array.array("i", a), -3, (ctypes.c_int32 * 5).from_buffer(out)),
    ):
        out = np.zeros(5, np.int32)
        assert call(out) is None
        same(out, a * -3)


def test_a_tuple_takes_a_buffer_for_each_value():
    f = hl.Func("f")
    f[x] = (x, hl.f32(x) / 2)
    whole, half = np.zeros(3, np.int32), np.zeros(3, np.float32)
    f.compile_to_callable([])(f_1=half, f_0=whole)
    assert (whole[2], half[1]) == (2, 0.5)


def test_later_edits_do_not_affect_it_but_a_buffers_pixels_do():
    table, f, out = np.zeros(2, np.int32), hl.Func(), np.zeros(2, np.int32)
    f[x] = hl.Buffer(table)[x] + 1
    call = f.compile_to_callable([])
    f[x] += 100
    table[:] = 5
    call(out)
    assert out.tolist() == [6, 6]


def test_a_buffer_in_the_argument_list_is_an_ordinary_input():
    table, f, out = hl.Buffer(noise(2)), hl.Func(), np.zeros(2, np.int32)
    unused = hl.Param(hl.Bool())
    f[x] = table[x]
    f.compile_to_callable([unused, table])(True, np.array([7, 8], np.int32), out)
    assert out.tolist() == [7, 8]


def test_integers_of_every_type_arrive_whole():
    types = [make(bits) for make in (hl.Int, hl.UInt) for bits in (8, 16, 32, 64)]
    params = [hl.Param(type, str(type)) for type in (*types, hl.Bool())]
    f = hl.Func()
    f[()] = tuple(params)
    call = f.compile_to_callable(params)
    outs = [np.zeros((), param.name()) for param in params]
    limits = [(np.iinfo(str(type)).min, np.iinfo(str(type)).max) for type in types] + [(0, 1)]
    for end, step in ((0, -1), (1, 1)):
        values = [limit[end] for limit in limits]
        call(*values, *outs)
        assert [out.item() for out in outs] == values
        for i, param in enumerate(params):
            with pytest.raises(hl.HalideError, match=f"its type is {param.name()}"):
                call(*values[:i], values[i] + step, *values[i + 1 :], *outs)


@pytest.mark.parametrize("type", [hl.Float(16), hl.BFloat(16), hl.Float(32), hl.Float(64)], ids=str)
def test_floats_are_rounded_once(type):
    param, f = hl.Param(type), hl.Func()
    f[()] = param
    call, got, want = f.compile_to_callable([param]), *map(hl.Buffer.make_scalar, [type] * 2)
    ties = [m * 2.0**e for m in (1, 257, 259, 511, 2049, 2051, 4095) for e in range(-145, 110, 4)]
    near = [math.nextafter(tie, side) for tie in ties for side in (0, math.inf)]
    for value in (0.0, -0.0, 5e-324, 65520.0, 2.0**-25, -0.1, -math.inf, 3, *ties, *near):
        call(value, got)
        want[()] = value
        assert np.asarray(got).tobytes() == np.asarray(want).tobytes(), value
    call(math.nan, got)
    assert math.isnan(got[()])


def test_no_reference_is_leaked(scale):
    a, out = noise(5), hl.Buffer(hl.Int(32), [5])
    before = sys.getrefcount(a), sys.getrefcount(out)
    for _ in range(5):
        scale(a, 1, out)
        for wrong in ((a, "1", out), (a[:2], 1, out), (a, 1, out, out)):
            with pytest.raises(hl.HalideError):
                scale(*wrong)
    del wrong
    assert (sys.getrefcount(a), sys.getrefcount(out)) == before


def read_only(a):
    a.flags.writeable = False
    return a


def test_read_only_memory_can_be_read_but_not_written(scale):
    a, out = read_only(noise(5)), np.zeros(5, np.int32)
    scale(a, 2, out)
    same(out, a * 2)
    for target in (a, hl.Buffer(a), hl.Buffer(a).cropped(0, 1, 2)):
        with pytest.raises(hl.HalideError, match="the output scaled is read-only"):
            scale(out, 2, target)


@pytest.mark.parametrize(
    ("mistake", "words"),
    [
        (lambda call, a, out: call(a, 1), "the argument scaled is missing"),
        (lambda call, a, out: call(a, 1, out, out), "at most 3 positional arguments, but saw 4"),
        (lambda call, a, out: call(a, 1, out, gain=1), "gain was given twice"),
        (lambda call, a, out: call(a, 1, output=out), "no argument is named output"),
        (lambda call, a, out: call(a, 1.5, out), "gain cannot be 1.5: its type is int8"),
        (lambda call, a, out: call(a, None, out), "gain cannot be None"),
        (lambda call, a, out: call([1], 1, out), r"source must be a Buffer or an array.*\[1\]"),
        (lambda call, a, out: call(hl.Buffer(), 1, out), "undefined halide.Buffer"),
        (lambda call, a, out: call(a.astype(">i4"), 1, out), "byte order"),
        (lambda call, a, out: call(a.astype(complex), 1, out), "format"),
        (lambda call, a, out: call(np.zeros(5, "i4,i1")["f0"], 1, out), "5 bytes apart"),
        (lambda call, a, out: call(np.broadcast_to(a[0], 2**31), 1, out), "fit in an int32"),
    ],
)
def test_wrong_arguments(scale, mistake, words):
    with pytest.raises(hl.HalideError, match=words):
        mistake(scale, noise(5), np.zeros(5, np.int32))


def test_wrong_argument_lists():
    p, f = hl.Param(hl.Int(32), "p"), hl.Func("f")
    f[x] = p
    for arguments, words in [
        ([], r"uses p \(made at test_callable.py:\d+\), which is not in the argument list"),
        ([p, p], "twice"),
        ([p, f.output_buffer()], "f is an output"),
        ([p, x], "a Param or an ImageParam"),
        (p, "a list of Params"),
    ]:
        with pytest.raises(hl.HalideError, match=words):
            f.compile_to_callable(arguments)


def test_an_argument_can_be_given_by_name_and_type():
    f, argument, out = hl.Func(), hl.Argument(), np.zeros(1, np.int32)
    f[x] = hl.Param(hl.Int(32), "p")
    argument.name, argument.type = "p", hl.Int(32)
    f.compile_to_callable([argument])(9, out)
    assert out[0] == 9
