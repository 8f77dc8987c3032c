"""Footprints, storage, recomputation and counts, against what is worked out or seen in a run."""

import math

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.explain.assembly import label_loops
from halogen_build.lower.passes import lower
from halogen_build.lower.record import Record
from halogen_build.toolchain.compile import compile_module
from halogen_build.toolchain.explanation import explain_program
from tests.explain.subjects import (
    AVX2,
    CUDA,
    blur,
    c,
    explained,
    from_gallery,
    image,
    named,
    program_of,
    x,
    xi,
    xo,
    y,
    yi,
    yo,
)

Kind = hl.OutputFileType

SCHEDULES = {
    "root": lambda f, out: f.compute_root(),
    "tiles": lambda f, out: f.compute_at(out.tile(x, y, xo, yo, xi, yi, 8, 4), xo),
    "fused tiles": lambda f, out: f.compute_at(
        out.tile(x, y, xo, yo, xi, yi, 8, 4).fuse(xo, yo, c), c
    ).vectorize(x, 4),
    "points": lambda f, out: f.compute_at(out, x),
    "sliding": lambda f, out: f.compute_at(out.split(y, yo, yi, 5), yi).store_at(out, yo),
    "folded": lambda f, out: f.compute_at(out, y).store_root().fold_storage(y, 4),
}


@pytest.mark.parametrize("schedule", SCHEDULES)
def test_recomputation_is_what_a_run_prints(schedule, capfd):
    producer, output = hl.funcs("producer output")
    producer[x, y] = hl.print(x + y)
    output[x, y] = producer[x - 1, y - 1] + producer[x + 2, y + 1]
    SCHEDULES[schedule](producer, output)
    entry = named(explained(output, (21, 13)), "producer")
    output.realize([21, 13])
    computed = len("".join(capfd.readouterr()).splitlines())
    assert entry.footprint == [24, 15]
    assert entry.recomputation == pytest.approx(computed / (24 * 15))


def test_storage_is_that_of_one_tile_and_of_every_value_of_a_tuple():
    pair, output = hl.funcs("pair output")
    pair[x, y] = (hl.u8(x), hl.f64(y))
    output[x, y] = pair[x, y][0] + pair[x + 1, y + 2][1]
    output.tile(x, y, xo, yo, xi, yi, 8, 4)
    pair.compute_at(output, xo).store_in(hl.MemoryType.Heap)
    entry = named(explained(output, (64, 40)), "pair")
    assert (entry.computed, entry.memory) == ("at output.xo", "heap")
    assert (entry.bytes, entry.allocations) == (9 * 6 * 9, 8 * 10)


def test_an_inlined_func_counts_each_place_that_jammed_rows_do_not_share(monkeypatch):
    report = explained(blur()[1], (640, 480))
    (jam,) = (each for each in named(report, "output").changes if each.mechanism == "jamming")
    rows = int(jam.text.split()[1])
    assert named(report, "rows").footprint == [640, 482]
    assert named(report, "image").footprint == [642, 482]
    assert named(report, "rows").recomputation == pytest.approx((rows + 2) / rows * 480 / 482)
    monkeypatch.setenv("HALOGEN_LITERAL", "1")
    literal = explained(blur()[1], (640, 480))
    assert named(literal, "rows").recomputation == pytest.approx(3 * 480 / 482)


def test_iterations_follow_guards_and_where_clauses(monkeypatch):
    monkeypatch.setenv("HALOGEN_LITERAL", "1")
    total, r = hl.Func("total"), hl.RDom([(0, 30), (0, 30)], "r")
    r.where(r.x < r.y)
    total[x] = 0
    total[x] += r.x * x
    total.update().split(x, xo, xi, 4)
    loops = named(explained(total, (7,)), "total").loops
    updates = [loop for loop in loops if loop.stages == ["total.update(0)"]]
    assert sum(loop.iterations for loop in updates) == 7 * math.comb(30, 2)
    assert sum(loop.share for loop in loops) == pytest.approx(1)


def test_a_long_loop_is_sampled_and_says_so():
    f, output = hl.funcs("f output")
    f[x] = hl.sqrt(x)
    output[x] = f[x] + f[x + 4]
    f.compute_at(output.split(x, xo, xi, 4), xo).store_in(hl.MemoryType.Heap)
    report = explained(output, (2_000_000_000,))
    assert named(report, "f").recomputation == pytest.approx(2, rel=1e-3)
    assert any("sampled" in note for note in report.notes)


def test_scalars_steer_bounds_and_specializations():
    radius, gain = hl.Param(hl.Int(32), "radius"), hl.Param(hl.Float(32), "gain")
    radius.set_estimate(5)
    gain.set_range(2.5, 4)
    f, output, r = *hl.funcs("f output"), hl.RDom([(0, radius)], "r")
    f[x] = x * gain
    output[x] = hl.sum(f[x + r.x])
    f.compute_root().specialize(radius == 1).vectorize(x, 4)
    report = explained(output, (100,))
    assert named(report, "f").footprint == [104]
    values = {each.name: (each.value, each.is_assumed) for each in report.arguments}
    assert (values["radius"], values["gain"]) == ((5, False), (2.5, True))
    branches = {line.keyword: line.runs for line in report.scheduled_nest}
    assert (branches["if"], branches["else"]) == (False, True)


def test_without_estimates_sizes_are_assumed_but_bounds_and_constraints_hold():
    source, output = image(hl.UInt(8), 3), hl.Func("output")
    output[x, y, c] = hl.BoundaryConditions.repeat_edge(source)[x + 5, y, c]
    output.bound(c, 0, 4)
    source.dim(1).set_extent(77)
    report = explained(output)
    sizes = {each.name: (each.extents, each.is_assumed) for each in report.arguments}
    assert sizes == {"image": ([1920, 77, 4], True), "output": ([1920, 1080, 4], True)}
    assert named(report, "image").footprint == [1915, 77, 4]
    assert "no estimate for image and output" in report.notes[0]


def test_what_only_a_run_could_tell_is_not_known():
    count, f, total = image(hl.Int(32), 0, "count"), *hl.funcs("f total")
    r = hl.RDom([(0, count[()])], "r")
    f[x] = x * x
    total[()] = 0
    total[()] += f[r.x]
    f.compute_root()
    entry = named(explained(total), "f")
    assert (entry.footprint, entry.recomputation, entry.bytes) == (None, None, None)
    assert {loop.iterations for loop in entry.loops} >= {None}


def test_extern_stages_and_built_in_images_are_listed():
    table = hl.Buffer(np.arange(16, dtype=np.float32), "table")
    before, outside, output = hl.funcs("before outside output")
    before[x] = table[x % 16]
    outside.define_extern("elsewhere", [before], hl.Float(32), 1)
    output[x] = outside[x] * 2
    before.compute_root()
    report = explained(output, (50,))
    assert (named(report, "table").memory, named(report, "table").role) == ("built in", "input")
    assert named(report, "outside").computed == "at the root, by elsewhere()"
    assert named(report, "outside").reads == [named(report, "before").id]
    assert named(report, "before").footprint is None


def test_the_nest_names_the_line_of_each_directive_and_definition():
    report = explain_program(*from_gallery("blur", strategy="sliding"))
    with open(report.funcs[-1].where.file) as file:
        source = ["", *file]
    lines = {f"{e.keyword} {e.text}".strip(): e for e in report.scheduled_nest}
    assert "parallel(yo)" in source[lines["parallel yo"].where.line]
    assert "split(y, yo, yi, 32)" in source[lines["for yi"].where.line]
    assert "compute_at(output, yi)" in source[lines["produce rows"].where.line]
    assert "rows[x, y] = " in source[lines["rows[x, y] = \u2026"].where.line]
    assert lines["parallel yo"].detail == "34 tasks"
    assert lines["for yi"].detail == "up to 32 iterations"


def test_kernels_have_their_grid_their_memory_and_their_ptx():
    rows, output = blur()
    output.gpu_tile(x, y, xo, yo, xi, yi, 32, 8)
    rows.compute_at(output, xo).gpu_threads(x, y)
    report = explained(output, (640, 100), CUDA)
    (kernel,) = named(report, "output").kernels
    assert (kernel.launches, kernel.blocks, kernel.threads) == (1, 20 * 13, 32 * 10)
    assert kernel.shared_bytes == named(report, "rows").bytes == 32 * 10 * 4
    assert named(report, "rows").memory == "shared memory"
    assert "st.shared" in kernel.assembly


@pytest.mark.parametrize(
    ("target", "instruction"),
    [
        (AVX2, "vsqrtps"),
        ("x86-64-windows", "sqrtps"),
        ("arm-64-osx", "fsqrt"),
        ("arm-32-linux", "vsqrt"),
    ],
)
def test_each_stage_gets_the_assembly_of_its_own_loops(target, instruction):
    source, root, output = image(), *hl.funcs("root output")
    root[x, y] = hl.sqrt(hl.BoundaryConditions.repeat_edge(source)[x - 1, y])
    output[x, y] = root[x, y] + root[x + 1, y]
    root.compute_root().parallel(y)
    report = explained(output, (640, 480), target)
    assert {loop.part for loop in named(report, "root").loops} == {"interior", "border"}
    assert all(instruction in loop.assembly for loop in named(report, "root").loops)
    others = named(report, "output").loops
    assert others and all(loop.instructions and instruction not in loop.assembly for loop in others)


def test_a_task_with_no_loop_of_its_own_has_assembly_too():
    output = hl.Func("output")
    output[x] = hl.sqrt(x)
    output.split(x, xo, xi, 8).vectorize(xi).parallel(xo)
    (loop,) = named(explained(output, (800,)), "output").loops
    assert (loop.part, loop.iterations, loop.lanes) == ("task", 100, 8)
    assert "vsqrtps" in loop.assembly


@pytest.mark.parametrize("name", ["sobel", "equalize"])
def test_the_code_that_is_explained_is_the_code_that_is_built(name):
    program, target = from_gallery(name)

    def code(module):
        text = compile_module(module, program, target, [Kind.assembly])[Kind.assembly].decode()
        return [line for line in text.splitlines() if line[:1] == "\t" and ".body." not in line]

    recorded = lower(program, target, Record())
    label_loops(recorded)
    assert code(recorded) == code(lower(program, target))


def test_explaining_twice_gives_the_same_report():
    program = program_of(blur()[1], (100, 100))
    first, second = (explain_program(program, hl.Target(AVX2)) for _ in range(2))
    assert first == second
