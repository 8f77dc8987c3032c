"""The target feature debug prints each call's entry, arguments and exit."""

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import x

TARGET = hl.Target("host-debug")


@pytest.fixture(scope="module")
def scale():
    source, gain = hl.ImageParam(hl.UInt(8), 1, "100%d"), hl.Param(hl.Float(32), "gain")
    f = hl.Func("scale")
    f[x] = source[x] * gain
    return f.compile_to_callable([source, gain], TARGET)


@pytest.mark.parametrize("size", [3, 0])
def test_a_call_prints_its_arguments(scale, capsys, size):
    a, out = np.arange(4, dtype=np.uint8), np.zeros(3, np.float32)
    scale(a, 1.5, hl.Buffer(out).cropped(0, 0, size))
    entering, target, *rest = capsys.readouterr().out.splitlines()
    assert entering == "Entering Pipeline scale"
    assert hl.Target(target.removeprefix("Target: ")).has_feature(hl.TargetFeature.Debug)
    assert rest == [
        f" Input Buffer 100%d: buffer({a.ctypes.data:#x}, uint8, {{0, 4, 1}})",
        " Input float32 gain: 1.500000",
        f" Output Buffer scale: buffer({out.ctypes.data:#x}, float32, {{0, {size}, 1}})",
        "Exiting Pipeline scale",
    ]
    assert list(out[:size]) == [0, 1.5, 3][:size]


def test_a_call_that_fails_shows_its_arguments_and_no_exit(scale, capsys):
    with pytest.raises(hl.HalideError):
        scale(np.zeros(2, np.uint8), 1.5, np.zeros(3, np.float32))
    assert capsys.readouterr().out.endswith("float32, {0, 3, 1})\n")
