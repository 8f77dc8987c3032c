"""The python_extension output: a module that calls one library and needs nothing of Halogen's."""

import importlib.util
import inspect
import subprocess

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import noise, same, wrap, x, y
from tests.helpers.tools import python_headers, require_tool


@pytest.fixture(scope="module")
def shade(tmp_path_factory):
    source, gain = hl.ImageParam(hl.Int(32), 2, "source"), hl.Param(hl.Float(32), "gain")
    f = hl.Func("out")
    value = hl.require((gain >= 0) | (y != 50), source[x, y], "gain is", gain)
    f[x, y] = (value + x, hl.print_when((gain == 7) & (x + y == 0), gain, "at the origin"))
    source.dim(0).set_stride(hl.Expr())
    folder, kinds = tmp_path_factory.mktemp("extension"), hl.OutputFileType
    paths = {kinds.static_library: folder / "shade.a", kinds.python_extension: folder / "a.py.cpp"}
    f.parallel(y).compile_to(paths, [source, gain], "tones::shade")
    flags = ["-std=c++17", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", "-o", "shade.so"]
    command = [require_tool("c++"), *flags, "-isystem", python_headers()]
    subprocess.run([*command, "a.py.cpp", "shade.a"], cwd=folder, check=True)
    spec = importlib.util.spec_from_file_location("shade", folder / "shade.so")
    return importlib.util.module_from_spec(spec).shade


def outputs(*shape):
    return np.zeros(shape, np.int32), np.zeros(shape, np.float32)


def test_axes_are_reversed_whatever_the_strides(shade):
    for a in (noise((3, 5)), noise((5, 3)).T, noise((6, 10))[::-2, ::2]):
        first, second = outputs(3, 5)
        assert shade(a, 0.5, out_1=second, out_0=first) is None
        same(first, a + np.arange(5, dtype=np.int32))
        assert (second == 0.5).all()
    assert list(inspect.signature(shade).parameters) == ["source", "gain", "out_0", "out_1"]


def test_a_buffer_keeps_its_origin(shade):
    a, (first, second) = noise((1, 4)), outputs(1, 2)
    shade(wrap(a, (10, 0)), 1, wrap(first, (12, 0)), wrap(second, (12, 0)))
    assert first.tolist() == [[a[0, 2] + 12, a[0, 3] + 13]]


def test_printing_reaches_sys_stdout(shade, capsys):
    shade(noise((2, 2)), 7, *outputs(2, 2))
    assert capsys.readouterr().out == "7.000000 at the origin\n"


def test_errors_have_the_whole_message(shade):
    a = noise((100, 300))
    with pytest.raises(RuntimeError, match="source"):
        shade(a[:1], 1, *outputs(2, 2))
    with pytest.raises(ValueError, match="float32"):
        shade(a.astype(np.float32), 1, *outputs(2, 2))
    with pytest.raises(TypeError, match="gain cannot be 'loud'"):
        shade(a, "loud", *outputs(2, 2))
    for gain in range(1, 30):
        with pytest.raises(RuntimeError, match=rf"gain is -{gain}\.0"):
            shade(a, -gain, *outputs(100, 300))
