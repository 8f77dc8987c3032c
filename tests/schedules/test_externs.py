"""Extern stages under schedules, and with C++ linkage."""

import ctypes
import subprocess
from pathlib import Path

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.toolchain.installed import installed_path
from tests.helpers.pipelines import check, grid, x, y
from tests.helpers.tools import require_tool


@pytest.fixture(scope="module", autouse=True)
def library(tmp_path_factory):
    path = tmp_path_factory.mktemp("externs") / "externs.so"
    source, include = Path(__file__).with_name("externs.cpp"), installed_path("_runtime", "include")
    command = [require_tool("c++"), "-shared", "-fPIC", "-I", include, source, "-o", path]
    subprocess.run(command, check=True)
    return ctypes.CDLL(str(path), mode=ctypes.RTLD_GLOBAL)


def pipeline(name="filters::add_rows", **options):
    source, summed, out = hl.funcs("source summed out")
    source[x, y] = x + y * y
    summed.define_extern(name, [source, hl.i64(2), "ab"], hl.Int(32), [x, y], **options)
    out[x, y] = summed[x, y] * 3 + summed[x, y + 1]
    return source.compute_root(), summed, out


def check_pipeline(out):
    def summed(X, Y):
        return 2 * X + Y**2 + (Y + 2) ** 2 + ord("b")

    X, Y = grid(5, 11, 0, -4)
    check(out, summed(X, Y) * 3 + summed(X, Y + 1), np.int32, mins=(0, -4))


@pytest.mark.parametrize(
    ("name", "mangling"), [("filters::add_rows", "Default"), ("add_rows", "CPlusPlus")]
)
def test_cpp_linkage(name, mangling):
    check_pipeline(pipeline(name, mangling=hl.NameMangling[mangling])[-1])


def test_a_missing_overload_is_named():
    f = hl.Func("f")
    f.define_extern("filters::add_rows", [1], hl.Int(32), 1)
    with pytest.raises(hl.HalideError, match="_ZN7filters8add_rowsEiP15halide_buffer_t"):
        f.realize([1])


def test_a_namespace_cannot_have_c_linkage():
    with pytest.raises(hl.HalideError, match="filters::add_rows is in a namespace"):
        pipeline(mangling=hl.NameMangling.C)


@pytest.mark.parametrize("folded", [(0,), (1,), (0, 1)])
def test_its_input_and_its_output_may_be_folded(folded):
    *funcs, out = pipeline()
    for position, func in enumerate(funcs):
        func.store_root().compute_at(out, y)
        if position in folded:
            func.fold_storage(y, 5)
    check_pipeline(out)


def test_a_fold_must_hold_what_it_asks_for():
    source, summed, out = pipeline()
    summed.compute_at(out, y)
    source.store_root().compute_at(out, y).fold_storage(y, 3)
    with pytest.raises(hl.HalideError, match="source must hold 4 values along y"):
        check_pipeline(out)
