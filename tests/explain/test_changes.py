"""Each mechanism is reported where the compiler used it, and only there."""

import pytest

import halogen_build as hl
from halogen_build.toolchain.explanation import explain_program
from tests.explain.subjects import (
    AVX512,
    CUDA,
    blur,
    c,
    changes,
    explained,
    from_gallery,
    image,
    named,
    x,
    xi,
    xo,
    y,
    yi,
    yo,
)

SIZE = 640, 480


def tiled_blur():
    rows, output = blur()
    output.tile(x, y, xo, yo, xi, yi, 256, 32).vectorize(xi, 4)
    rows.compute_at(output, xo).vectorize(x, 4)
    return rows, output


def test_fusion_jamming_and_widening():
    report = explained(tiled_blur()[1], SIZE, AVX512)
    rows, done = named(report, "rows"), changes(report, "output")
    assert (rows.role, rows.memory, rows.bytes, rows.loops) == ("fused", "registers", None, [])
    assert done["fusion"] == "Computes rows in registers."
    assert done["widening"] == "Uses vectors of 16 lanes, where the schedule has 4."
    assert "values of y in one pass along x" in done["jamming"]
    assert any(line.text == "rows" for line in report.scheduled_nest)
    assert not any(line.text == "rows" for line in report.compiled_nest)


def test_a_func_that_must_be_stored_is_not_called_fused():
    rows, output = tiled_blur()
    rows.store_in(hl.MemoryType.Heap)
    report = explained(output, SIZE, AVX512)
    assert named(report, "rows").role == "stored"
    assert "fusion" not in changes(report, "output") | changes(report, "rows")


def test_a_literal_compilation_takes_no_freedom(monkeypatch):
    monkeypatch.setenv("HALOGEN_LITERAL", "1")
    report = explained(tiled_blur()[1], SIZE, AVX512)
    assert {each.mechanism for func in report.funcs for each in func.changes} == {"partitioning"}


def carried():
    costly, output = hl.funcs("costly output")
    costly[x, y] = hl.exp(image()[x, y])
    output[x, y] = costly[x, y] + costly[x + 1, y] + costly[x + 2, y]
    return output


def narrow():
    source, output = image(hl.UInt(8)), hl.Func("output")
    output[x, y] = hl.u8((hl.i32(source[x, y]) * 3 + hl.i32(source[x + 1, y])) / 4)
    return output


def window():
    source, output = image(hl.UInt(16)), hl.Func("output")
    output[x, y] = sum(source[x + i, y + j] for i in range(5) for j in range(5))
    return output


def sum_of(steps):
    source, output, r = image(), hl.Func("output"), hl.RDom([(0, steps)], "r")
    output[x, y] = 0.0
    output[x, y] += source[x, y + r.x]
    return output


def halved():
    output = hl.Func("output")
    output[x, y] = image()[2 * x, y]
    return output


def looked_up(size):
    table, output = image(dimensions=1, name="table"), hl.Func("output")
    index = hl.clamp(image(hl.Int(32))[x, y], 0, size - 1)
    output[x, y] = table[index] if size < 100 else table[index] + table[index + 1]
    return output


def from_planes():
    planes, output = image(dimensions=3, name="planes"), hl.Func("output")
    output[x, y] = planes[x, y, hl.clamp(image(hl.Int(32))[x, y], 0, 2)]
    return output


def summed():
    source, output, r = image(hl.Int(32)), hl.Func("output"), hl.RDom([(0, 1000)], "r")
    output[x, y] = 0
    output[x, y] += source[r.x, x + y]
    output.update().reorder(r.x, x, y).parallel(x)
    return output


def ragged():
    output = hl.Func("output")
    output[x, y] = image()[x + 1, y]
    return output


def copied():
    output = hl.Func("output")
    output[x, y] = image()[x, y]
    return output


MECHANISMS = {
    "carrying": (carried, "for the next step along x"),
    "narrowing": (narrow, "in 16 bits"),
    "regrouping": (window, "by columns"),
    "merging": (lambda: sum_of(5), "5 steps unrolled"),
    "accumulators": (lambda: sum_of(500), "running values in registers"),
    "strides": (halved, "image (stride 2)"),
    "tables": (lambda: looked_up(16), "Looks table up in registers"),
    "pairs": (lambda: looked_up(1000), "neighbouring elements of table"),
    "rows": (summed, "its steps at once"),
    "partial results": (summed, "a result in each lane"),
    "overlapping": (ragged, "inwards"),
    "selection": (narrow, "narrow integer instructions"),
    "planes": (from_planes, "each plane of planes"),
}


@pytest.mark.parametrize("mechanism", MECHANISMS)
def test_a_mechanism_is_reported(mechanism):
    make, words = MECHANISMS[mechanism]
    assert words in changes(explained(make(), SIZE, AVX512), "output")[mechanism]


def test_a_copy_has_none_of_them():
    assert not changes(explained(copied(), SIZE, AVX512), "output").keys() & MECHANISMS.keys()


def test_a_running_sum_of_integers_is_not_called_scalar():
    output, r = hl.Func("output"), hl.RDom([(1, 1023)], "r")
    output[x, y] = image(hl.Int(32))[x, y]
    output[r.x, y] += output[r.x - 1, y]
    output.update().parallel(y)
    report = explained(output, (1024, 480))
    assert "rows" in changes(report, "output")
    busiest = max(named(report, "output").loops, key=lambda loop: loop.share)
    assert (busiest.stages, busiest.lanes >= 8) == (["output.update(0)"], True)


def test_sliding_and_folding():
    rows, output = blur()
    rows.store_root().compute_at(output, y).fold_storage(y, 4)
    done = changes(explained(output, SIZE), "rows")
    assert done["sliding"] == "Each iteration of output.y computes only what is new along y."
    assert done["folding"] == "Its storage wraps around along y, every 4."


def test_a_kernel_says_where_it_keeps_each_func():
    report = explain_program(*from_gallery("matmul", CUDA))
    assert "kept divided among threads" in changes(report, "product")["placement"]
    assert "shared memory" in changes(report, "left_im_global_wrapper")["placement"]
    assert changes(report, "output").keys() == {"vectors", "barriers"}


def test_interleaved_channels_are_written_together():
    output = hl.Func("output")
    output[x, y, c] = image(hl.UInt(8))[x, y] + hl.u8(c)
    output.output_buffer().dim(0).set_stride(3).dim(2).set_stride(1)
    output.bound(c, 0, 3).reorder(c, x, y).unroll(c)
    report = explained(output, (*SIZE, 3))
    assert "3 values of c" in changes(report, "output")["jamming"]
    assert "output (stride 3)" in changes(report, "output")["strides"]


@pytest.mark.parametrize("name", ["conv_layer", "rgb_to_ycbcr", "histogram"])
def test_no_pass_loses_track_of_a_stage(name):
    report = explain_program(*from_gallery(name))
    stored = [func for func in report.funcs if func.role in ("stored", "output")]
    loops = [loop for func in stored for loop in func.loops]
    computed = {stage.partition(".update")[0] for loop in loops for stage in loop.stages}
    assert computed == {func.name for func in stored}
    assert all(loop.assembly for loop in loops if loop.iterations)
