"""Extern stages are C functions of the process."""

import ctypes
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.toolchain.installed import installed_path
from tests.helpers.pipelines import image, noise, same, x, xi, xo
from tests.helpers.tools import require_tool


@pytest.fixture(scope="module", autouse=True)
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("externs") / "externs.so"
    source, include = Path(__file__).with_name("externs.c"), installed_path("_runtime", "include")
    command = [require_tool("cc"), "-shared", "-fPIC", "-I", include, source, "-o", path]
    subprocess.run(command, check=True)
    return ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)


def doubled(source, shift):
    f = hl.Func("doubled")
    f.define_extern("shifted_double", [source, shift], hl.Int(32), [x])
    return f


def test_it_takes_a_buffer_or_an_image_param():
    a = noise(12)
    for source in (hl.Buffer(a), image(a)):
        same(doubled(source, 3).realize([9]), a[3:] * 2)
        with pytest.raises(hl.HalideError) as caught:
            doubled(source, 3).realize([10])
        assert caught.value.code == -4


def test_its_query_decides_what_producers_compute():
    shift, square, out = hl.Param(hl.Int(32)), hl.Func(), hl.Func()
    square[x] = x * x
    middle = doubled(square, shift)
    out[x] = middle[x] + middle[x + 1]
    out.split(x, xo, xi, 4).parallel(xo)
    middle.compute_at(out, xo)
    square.compute_at(out, xo)
    for value in (0, -20, 1000):
        shift.set(value)
        X = np.arange(11, dtype=np.int32) + value
        same(out.realize([11]), 2 * X**2 + 2 * (X + 1) ** 2)


def test_its_failure_is_the_pipelines():
    with pytest.raises(hl.HalideError, match=r"(?s)shifted_double.*-77"):
        doubled(image(noise(200)), 99).realize([4])


def test_a_missing_function_is_named():
    f = hl.Func("f")
    f.define_extern("no_such_function", [], hl.Int(32), 1)
    with pytest.raises(hl.HalideError, match=r"(?s)test_externs.py:\d+.*no_such_function.*CDLL"):
        f.realize([1])


def test_python_runs_during_a_call(library):
    f = hl.Func()
    f.define_extern("wait_for_python", [], hl.Int(32), 1)
    f.compile_jit()
    with ThreadPoolExecutor() as pool:
        result = pool.submit(f.realize, [1])
        while not (ctypes.c_int.in_dll(library, "extern_has_started").value or result.done()):
            time.sleep(0.001)
        ctypes.c_int.in_dll(library, "python_has_answered").value = 1
    assert result.result()[0] == 1


@pytest.mark.parametrize("in_rdom", [False, True])
def test_a_query_does_not_guess_a_missing_element(in_rdom):
    source, shifts = hl.ImageParam(hl.Int(32), 1), hl.ImageParam(hl.UInt(8), 1, "shifts")
    stage, out = doubled(source, 3).compute_root(), hl.Func()
    out[x] = hl.sum(stage[x + hl.RDom([(shifts[0], 1)])]) if in_rdom else stage[x + shifts[0]]
    run, result = out.compile_to_callable([source, shifts]), np.zeros(9, np.int32)
    asked, missing = (hl.Buffer.make_bounds_query(each.type(), [1]) for each in (source, shifts))
    if in_rdom:
        with pytest.raises(hl.HalideError, match="an element of shifts"):
            run(asked, missing, result)
    else:
        run(asked, missing, result)
        assert asked.spans == [(3, 9 + 255, 1)]
    run(asked, np.array([5], np.uint8), result)
    assert asked.spans == [(8, 9, 1)]


def test_a_stride_that_a_descriptor_cannot_hold_is_refused():
    far, volume, out = hl.Param(hl.Int(32)), hl.Func("volume"), hl.Func()
    volume.define_extern("do_nothing", [], hl.UInt(8), 3)
    out[x] = volume.compute_root()[x * far, x * far, 0]
    with pytest.raises(hl.HalideError, match="volume is too large to pass to an extern"):
        out.compile_to_callable([far])(46341, np.zeros(2, np.uint8))
