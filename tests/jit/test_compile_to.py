"""The compile_to family and Modules. The files' contents are the toolchain's tests' concern."""

import subprocess

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import x
from tests.helpers.tools import require_tool

NO_RUNTIME = hl.Target("host-no_runtime")


def run_c(folder, headers, statements, *inputs):
    """Runs statements that fill `out`, and returns its four values."""
    includes = "".join(f'#include "{header}"\n' for header in headers)
    (folder / "main.c").write_text(f"""{includes}#include <stdio.h>
        int main(void) {{
            int32_t v[4] = {{0}};
            halide_dimension_t dim = {{0, 4, 1, 0}};
            halide_buffer_t out = {{.host = (uint8_t *)v, .type = {{0, 32, 1}}, 1, &dim}};
            {statements}
            printf("%d %d %d %d", v[0], v[1], v[2], v[3]);
        }}""")
    command = [require_tool("cc"), "main.c", *inputs, "-lpthread", "-lm", "-o", "main"]
    subprocess.run(command, cwd=folder, check=True)
    return list(map(int, subprocess.check_output([folder / "main"]).split()))


def lookup():
    table = hl.Buffer(np.arange(16, dtype=np.int32).reshape(4, 4)[::-1].T).translated([-1, 5])
    gain, f = hl.Param(hl.Int(32), "gain"), hl.Func("lookup")
    f[x] = table[x - 1, 6] * gain
    return f, gain


def test_a_static_library_embeds_the_buffers_that_it_reads(tmp_path):
    f, gain = lookup()
    f.compile_to_static_library(tmp_path / "lib", [gain])
    assert run_c(tmp_path, ["lib.h"], "if (lookup(2, &out)) return 1;", "lib.a") == [26, 18, 10, 2]


def test_an_object_links_with_a_standalone_runtime(tmp_path):
    f, _ = lookup()
    f.compile_to_file(str(tmp_path / "f"), f.infer_arguments(), "renamed", NO_RUNTIME)
    hl.compile_standalone_runtime(str(tmp_path / "runtime.o"), hl.get_host_target())
    f.compile_to_header(tmp_path / "full.h", f.infer_arguments(), "renamed")
    got = run_c(tmp_path, ["full.h"], "if (renamed(1, &out)) return 1;", "f.o", "runtime.o")
    assert got == [13, 9, 5, 1]


def test_a_module_is_the_pipeline_as_it_was(tmp_path):
    f, gain = lookup()
    before = f.compile_to_module([gain], "before")
    f[x] += 1000
    linked = hl.link_modules("both", [before, f.compile_to_module([gain], "after")])
    linked.remap_metadata_name("gain", "volume")
    kinds = hl.OutputFileType
    linked.compile({kinds.static_library: tmp_path / "m.a", kinds.c_header: tmp_path / "m.h"})
    calls = """if (after(1, &out)) return 1;
        dim.extent = 2;
        if (before(1, &out) || before_metadata()->arguments[0].name[0] != 'v') return 1;"""
    assert run_c(tmp_path, ["m.h"], calls, "m.a") == [13, 9, 1005, 1001]
    assert gain.name() == "gain" and len(before.buffers()) == 1
    linked.compile({kinds.object: tmp_path / "m.o", kinds.assembly: tmp_path / "m.s"})
    assert run_c(tmp_path, ["m.h"], calls, "m.o") == [13, 9, 1005, 1001]
    assert {"before:", "after:"} <= set((tmp_path / "m.s").read_text().split())
    with pytest.raises(hl.HalideError, match="links several functions"):
        linked.compile({kinds.python_extension: tmp_path / "m.cpp"})


def test_the_bounds_of_an_rdom_read_an_embedded_buffer(tmp_path):
    sizes, f = hl.Buffer(np.array([9, 4], np.int32)), hl.Func("total")
    f[x] += x + hl.RDom([(0, sizes[hl.Expr(1)])])
    f.compile_to_static_library(tmp_path / "lib", [])
    assert run_c(tmp_path, ["lib.h"], "if (total(&out)) return 1;", "lib.a") == [6, 10, 14, 18]


def test_a_module_can_hold_a_very_deep_expression():
    f, total = hl.Func(), hl.Expr(x)
    for i in range(3000):
        total = total ^ i
    f[x] = total
    assert f.compile_to_module([], "deep").name() == "deep"


def test_each_method_writes_its_files(tmp_path):
    f, gain = lookup()
    arm = hl.Target("arm-64-linux")
    targets = [hl.Target("x86-64-linux-avx2"), hl.Target("x86-64-linux")]
    f.compile_to_assembly(tmp_path / "f.s", [gain], arm)
    f.compile_to_llvm_assembly(tmp_path / "f.ll", [gain], "named", arm)
    f.compile_to_bitcode(tmp_path / "f.bc", [gain], target=arm)
    f.compile_to_object(tmp_path / "f.o", [gain], arm)
    f.compile_to_lowered_stmt(tmp_path / "f.stmt", [])
    f.compile_to_conceptual_stmt(tmp_path / "f.html", [gain], hl.StmtOutputFormat.HTML)
    f.compile_to_multitarget_static_library(tmp_path / "fat", [gain], targets)
    f.compile_to_multitarget_object_files(tmp_path / "each", [gain], targets, ["new", "old"])
    marks = {
        "f.s": b"lookup_argv:",
        "f.ll": b"@named_argv(",
        "f.bc": b"BC\xc0\xde",
        "f.o": b"\x7fELF",
        "f.stmt": b"gain",
        "f.html": b"<pre>",
        "fat.a": b"!<arch>",
        "fat.h": b"int lookup(",
        "each.h": b"int lookup(",
        **{f"each{label}.o": b"\x7fELF" for label in ("-new", "-old", "_wrapper", "_runtime")},
    }
    assert sorted(path.name for path in tmp_path.iterdir()) == sorted(marks)
    assert all(mark in (tmp_path / name).read_bytes() for name, mark in marks.items())


def test_what_is_refused_is_named(tmp_path):
    f, gain = lookup()
    adams = hl.AutoschedulerParams("Adams2019", {"parallelism": 2})
    for attempt, words in [
        (lambda: f.compile_to_c(tmp_path / "f.cpp", [gain]), "no C back end"),
        (lambda: f.compile_to({"object": tmp_path / "f.o"}, [gain], "f"), "OutputFileType"),
        (lambda: f.compile_to_object(tmp_path / "f.o", [gain], "2 f"), "name of a C function"),
        (lambda: hl.Pipeline(f).apply_autoscheduler(hl.Target("host"), adams), "needs an estimate"),
        (lambda: hl.load_plugin("libmine.so"), "libmine.so"),
    ]:
        with pytest.raises(hl.HalideError, match=words):
            attempt()
    assert not list(tmp_path.iterdir())
