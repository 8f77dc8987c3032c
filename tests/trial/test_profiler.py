"""The target feature profile, in the JIT and in libraries."""

import re
import sys

import numpy as np
import pytest

import halogen_build as hl
from tests.helpers.pipelines import same, x, xi, xo, y, yi, yo
from tests.helpers.tools import python_headers, require_tool
from tests.runtime import build as c
from tests.toolchain import harness

PROFILE = hl.Target("host-profile")
PROGRAM = c.PROGRAMS / "profiled.c"


def stages():
    first, second, out = hl.funcs("first second out")
    first[x, y] = x * y
    second[x, y] = first[x, y] + first[x + 1, y]
    out[x, y] = second[x, y] * second[x, y + 1]
    return first, second, out


def profiled(capsys, out, size=(63, 31)):
    """Each Func's line of the report, once the pixels have been checked."""
    wanted = np.asarray(out.realize(list(size), hl.Target("host")))
    assert capsys.readouterr().out == ""
    same(np.asarray(out.realize(list(size), PROFILE)), wanted)
    report = capsys.readouterr().out
    assert report.startswith("out\n total time: ") and " runs: 1 " in report
    return dict(re.findall(r"^    (\S+): +(.*)", report, re.MULTILINE))


def test_memory_is_counted_for_each_func(capsys):
    first, second, out = stages()
    first.compute_root()
    second.compute_at(out, y).store_in(hl.MemoryType.Heap)
    out.parallel(y)
    for _ in range(2):  # The JIT resets after each report.
        lines = profiled(capsys, out)
        assert list(lines) == ["overhead", "first", "out", "second"]
        assert lines["first"].endswith(f"peak: {64 * 32 * 4}  num: 1  avg: {64 * 32 * 4}")
        assert "num: 31 " in lines["second"] and "peak" not in lines["out"]
        shares = re.findall(r"\( ?([\d.]+)%\)", " ".join(lines.values()))
        assert sum(map(float, shares)) == pytest.approx(100, abs=0.3)


def test_a_fused_func_is_said_to_be(capsys, monkeypatch):
    first, second, out = stages()
    out.tile(x, y, xo, yo, xi, yi, 32, 8).vectorize(xi, 8)
    second.compute_at(out, xo).vectorize(x, 8)
    assert profiled(capsys, out)["second"] == "fused into out"
    second.bound_storage(x, 32).store_in(hl.MemoryType.Stack)
    lines = profiled(capsys, out)
    assert lines["second"].endswith(f"stack: {32 * 9 * 4}") and first.name() not in lines


def test_joined_and_asynchronous_funcs(capsys):
    left, right, early, out = hl.funcs("left right early out")
    left[x, y], right[x, y], early[x, y] = x + y, x - y, (x, y)
    out[x, y] = left[x, y] * right[x, y] + early[x, y][0] * early[x, y][1]
    left.compute_root()
    right.compute_root().compute_with(left, y)
    early.compute_root().async_()
    lines = profiled(capsys, out)
    assert lines["right"].startswith("computed with left  peak: ") and "num: 2 " in lines["early"]


def test_failures_and_queries_are_not_runs(capsys):
    limit, out = hl.Param(hl.Int(32), "limit"), hl.Func("out")
    out[x] = hl.require(x < limit, x, "too far")
    call = out.parallel(x).compile_to_callable([limit], PROFILE)
    with pytest.raises(hl.HalideError, match="too far"):
        call(3, np.zeros(9, np.int32))
    call(3, hl.Buffer.make_bounds_query(hl.Int(32), [9]))
    assert capsys.readouterr().out == ""
    call(9, np.zeros(9, np.int32))
    assert " runs: 1 " in capsys.readouterr().out


def test_the_loops_are_those_of_a_build_without_it(folder):
    first, second, out = stages()
    first.compute_root().parallel(y)
    second.compute_at(out, y).vectorize(x, 8)
    for name, target in (("off", hl.Target("host")), ("on", PROFILE)):
        out.compile_to_lowered_stmt(name, [], hl.StmtOutputFormat.Text, target)
    off, on = ((folder / name).read_text() for name in ("off", "on"))
    assert "halogen_profile" not in off and "signal" not in off and "signal" in on

    def loops(text):
        return re.findall(r"^ *(?:for|parallel|produce|allocate) \S+", text, re.MULTILINE)

    assert len(loops(off)) > 5 and loops(on) == loops(off)


def test_gpu_kernels_are_refused():
    out = stages()[2].gpu_tile(x, y, xi, yi, 8, 8)
    with pytest.raises(hl.HalideError, match="profile cannot time a pipeline that has GPU"):
        out.compile_to_object("a.o", [], "a", hl.Target("x86-64-linux-cuda-profile"))


def library(target):
    """Nearly all of its time is in `slow`, inside nested parallel loops."""
    limit, r = hl.Param(hl.Int(32), "limit"), hl.RDom([(0, 200)])
    table, slow, out = hl.funcs("table slow out")
    table[x] = x
    slow[x, y] = hl.u32(table[x] + y)
    slow[x, y] = slow[x, y] * slow[x, y] + hl.u32(r.x)
    out[x, y] = hl.require(y < limit, slow[x, y], "too far")
    table.compute_root()
    out.split(y, yo, yi, 4).parallel(yo).parallel(yi)
    slow.compute_at(out, yi).store_in(hl.MemoryType.Heap)
    out.compile_to_static_library("work", [limit], "work", hl.Target(f"{target}-profile"))
    return "work.a"


def check_output(done):
    assert done.stdout == "ok\n"
    assert re.fullmatch(
        r"work\n total time: .* runs: 1 .*slow: [^\n]* num: 16 .*", done.stderr, re.S
    )


def test_a_program_written_for_halides_header(folder):
    arguments = *c.halide_headers(), "-I.", "-xc++", PROGRAM, "-xnone", library("host")
    check_output(harness.run(c.build("g++", folder / "program", *arguments)))


@pytest.mark.parametrize("sanitizer", c.SANITIZERS)
def test_under_the_sanitizers(folder, sanitizer):
    sources = PROGRAM, c.RUNTIME / "src/runtime.c", library("host-no_runtime")
    flags = *c.SANITIZERS[sanitizer], *c.OUR_HEADERS, "-I."
    program = c.build("gcc", folder / "program", *flags, *sources)
    check_output(harness.run(program, env={"TSAN_OPTIONS": "atexit_sleep_ms=0"}))


def test_on_a_32_bit_target(folder):
    platform = harness.PLATFORMS["arm-32-linux"]
    arguments = *c.OUR_HEADERS, "-I.", PROGRAM, library("arm-32-linux")
    check_output(platform.run(platform.link(folder / "program", *arguments)))


def test_an_extension_module_reports_after_python_has_gone(folder):
    harness.write(folder / "ramp.py", harness.RAMP)
    kinds = "static_library,c_header,python_extension"
    harness.halogen("build", "ramp.py", "-t", "host-profile", "-e", kinds, "-o", ".")
    sources = "host-profile/ramp.py.cpp", "host-profile/ramp.a", f"-I{python_headers()}"
    harness.run(require_tool("g++"), "-shared", "-fPIC", *sources, "-o", "ramp.so")
    (folder / "ramp.py").unlink()
    code = "import array, ramp; ramp.ramp(array.array('i', range(64)))"
    assert harness.run(sys.executable, "-c", code).stderr.startswith("ramp\n total time: ")
