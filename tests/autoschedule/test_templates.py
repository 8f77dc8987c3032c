"""Which template the search picks for each kind of pipeline, and that it leaves the rest alone."""

import sys

import numpy as np
import pytest

import halogen_build as hl
from benchmarks.jit import generator_class
from benchmarks.workloads import GALLERY, GENERATORS, PORTABLE, UNSCHEDULED
from halogen_build.frontend.generator_file import build_program
from tests.gpu import device
from tests.helpers.pipelines import c, check, edge, grid, image, noise, same, x, y
from tests.toolchain.harness import run

AVX2, NEON, CUDA = "x86-64-linux-avx2", "arm-64-linux", "x86-64-linux-cuda"
FRAME = [(0, 1920), (0, 1080)]


def schedule_of(name, target=AVX2, **params):
    generator = generator_class((PORTABLE | UNSCHEDULED)[name])
    params = {"autoscheduler": "Halogen", **params}
    return build_program(generator, hl.Target(target), params, "f").schedule_source


def autoschedule(func, target="host", **options):
    params = hl.AutoschedulerParams("Halogen", options)
    return hl.Pipeline(func).apply_autoscheduler(hl.Target(target), params).schedule_source


def large(array):
    param = image(array)
    return param.set_estimates([*FRAME, (0, 3)][: array.ndim])


@pytest.mark.parametrize(
    ("name", "target", "pieces"),
    [
        ("harris", AVX2, ["dx.store_at(output, yo).compute_at(output, ys)", ".parallel(yo)"]),
        ("gaussian_blur", AVX2, ["vectorize(x, 8)"]),
        ("gaussian_blur", NEON, ["vectorize(x, 4)"]),
        ("histogram", NEON, [".rfactor(", ".parallel(strip)"]),
        ("matmul", AVX2, ["product.update(0).reorder(x, y, k_x)", "right_im.in_()"]),
        ("recursive_blur", AVX2, ["rows.update(1).reorder(x, r_x).vectorize(x, 32)"]),
        ("rotate", AVX2, ["flipped.compute_at(output, x).vectorize(x).unroll(y)"]),
        ("resize", AVX2, ["reorder_storage(y, x)"]),
        ("nl_means", AVX2, ["columns.compute_at(hl.LoopLevel(sums, search_x, 1))"]),
        ("bilateral_grid", AVX2, ["blur_x.parallel(yo)"]),
        ("local_laplacian", "x86-64-linux-avx512_skylake", ["remap.compute_root()"]),
        ("harris", CUDA, [".compute_at(output, xo)", "gpu_blocks(xo, yo)"]),
        ("histogram", CUDA, [".rfactor(", ".atomic()"]),
    ],
)
def test_the_template(name, target, pieces):
    source = schedule_of(name, target)
    assert [piece for piece in pieces if piece not in source] == []


@pytest.mark.parametrize("target", [NEON, "arm-32-linux", "x86-64-windows", CUDA])
def test_the_gallery_is_scheduled_for_other_machines(target):
    for workload in GALLERY:
        assert ("gpu_blocks" if target == CUDA else "vectorize") in schedule_of(
            workload.name, target
        )


def test_one_thread_gets_no_parallel_loop():
    assert "parallel" not in schedule_of("equalize", **{"autoscheduler.parallelism": "1"})


def test_the_schedule_is_the_same_in_every_process(tmp_path):
    for seed in "12":
        options = "-o", tmp_path / seed, "-e", "schedule", f"target={NEON}", "autoscheduler=Halogen"
        run(
            sys.executable,
            GENERATORS / "local_laplacian.py",
            *options,
            env={"PYTHONHASHSEED": seed},
        )
    first, second = (tmp_path / seed / "local_laplacian.schedule.py" for seed in "12")
    assert first.read_text() == second.read_text()


def total_of(array):
    pixels, total = large(array), hl.Func("total")
    r = hl.RDom([(0, pixels.width()), (0, pixels.height())])
    total[()] += pixels[r.x, r.y]
    return total


def test_a_sum_is_divided_among_lanes_and_threads():
    pixels = noise((300, 77), np.float32)
    total = total_of(pixels)
    source = autoschedule(total)
    assert "vectorize(lane" in source and "parallel(strip)" in source
    assert total.realize()[()] == pixels.sum()


def test_strict_floats_are_not_regrouped():
    assert "rfactor" not in autoschedule(total_of(noise((3, 3), np.float32)), "host-strict_float")
    assert "rfactor" in autoschedule(total_of(noise((3, 3))), "host-strict_float")


@pytest.mark.parametrize("target", ["host", "host-cuda"])
def test_an_argmax_of_a_whole_image_keeps_the_first_of_equals(target):
    device.driver()
    pixels = noise((300, 77), hi=5)
    source, best = large(pixels), hl.Func("best")
    r = hl.RDom([(0, source.width()), (0, source.height())])
    best[()] = hl.argmax(source[r.x, r.y])
    assert "rfactor" in autoschedule(best, target)
    column, row, _ = (each[()] for each in best.realize([], hl.Target(target)))
    assert (row, column) == np.unravel_index(pixels.argmax(), pixels.shape)


def test_the_sums_of_rows_have_their_vectors_along_the_rows():
    pixels = noise((9, 301))
    source, sums = large(pixels), hl.Func("sums")
    r = hl.RDom([(0, source.width())])
    sums[y] += source[r.x, y]
    sums.set_estimates([(0, 1080)])
    assert "vectorize(lane" in autoschedule(sums)
    check(sums, pixels.sum(axis=1), np.int32)


def test_sums_in_lanes_do_not_inherit_the_tiles_of_their_merge():
    pixels = noise((3, 9, 301))
    source, sums = image(pixels).set_estimates([*FRAME, (0, 6)]), hl.Func("sums")
    r = hl.RDom([(0, source.width())])
    sums[y, c] += source[r.x, y, c]
    schedule = autoschedule(sums.set_estimates([(0, 1080), (0, 6)]), parallelism=32)
    assert schedule.index("rfactor") < schedule.rindex(".parallel(")
    check(sums, pixels.sum(axis=2), np.int32)


@pytest.mark.parametrize("channels", [3, 2])
@pytest.mark.parametrize("order", [(0, 1, 2), (1, 2, 0), (2, 0, 1)])
def test_buffers_of_any_layout_get_paths_for_the_usual_ones(order, channels):
    def laid_out(array):
        return np.ascontiguousarray(array.transpose(order)).transpose(np.argsort(order))

    pixels = noise((channels, 5, 70))
    source, out = large(laid_out(pixels)), hl.Func("out")
    out[x, y, c] = source[x, y, c] * 2 + source[x, y, 0]
    out.set_estimates([*FRAME, (0, 3)])
    for buffer in (source, out.output_buffer()):
        buffer.dim(0).set_stride(None)
    schedule = autoschedule(out)
    assert "dim(0).stride() == 1" in schedule and "dim(0).stride() == 3" in schedule
    result = laid_out(np.zeros_like(pixels))
    out.realize(hl.Buffer(result))
    same(result, pixels * 2 + pixels[0])


def test_a_func_that_is_read_anywhere_stays_inlined():
    pixels = noise((4, 9), hi=1 << 20)
    source, costly, out = large(pixels), *hl.funcs("costly out")
    costly[x] = x / 7 + x % 13 + x / 5 + x % 11
    out[x, y] = costly[source[x, y]] + costly[source[x, y] + 1]
    out.set_estimates(FRAME)
    assert "costly." not in autoschedule(out)
    check(out, sum(v // 7 + v % 13 + v // 5 + v % 11 for v in (pixels, pixels + 1)))


def chain(length, pixels):
    func = hl.BoundaryConditions.repeat_edge(large(pixels))
    for step in range(length):
        earlier, func = func, hl.Func(f"step_{step}")
        func[x, y] = earlier[x - 1, y] + earlier[x + 1, y + 1] + earlier[x, y - 1]
    return func.set_estimates(FRAME)


def test_a_long_chain_is_cut_into_groups():
    source = autoschedule(chain(120, noise((2, 2))))
    assert 3 < source.count("compute_root") < 60


def test_a_chain_is_right_across_the_ends_of_its_strips():
    pixels = noise((150, 21))
    out, wanted = chain(6, pixels), np.pad(pixels, 6, "edge")
    assert "compute_at(step_5, " in autoschedule(out)
    for _ in range(6):
        wanted = wanted[1:-1, :-2] + wanted[2:, 2:] + wanted[:-2, 1:-1]
    check(out, wanted)


def test_names_stay_text():
    pixels = noise((5, 9))
    source = hl.BoundaryConditions.repeat_edge(large(pixels))
    across, down = hl.Var("for"), hl.Var('y")\n\\')
    first, second, out = hl.Func('hl"\n'), hl.Func('hl"\n'), hl.Func("funcs é")
    first[across, down] = hl.i32(hl.sqrt(hl.f32(source[across, down] * source[across, down])))
    second[across, down] = first[across, down - 1] / 3 + first[across, down + 1] / 3 % 1000
    out[across, down] = second[across, down - 1] + second[across, down + 1]
    assert '#2"]' in autoschedule(out.set_estimates(FRAME))
    X, Y = grid(9, 5)
    check(out, sum(edge(pixels, X, Y + step) // 3 for step in (-2, 0, 0, 2)))


def test_an_extern_stage_and_its_input_are_stored():
    before, extern, out = hl.funcs("before extern out")
    before[x, y] = x + y
    extern.define_extern("copy", [before], hl.Int(32), 2)
    out[x, y] = extern[x, y] + 1
    source = autoschedule(out.set_estimates(FRAME))
    assert "before.compute_root()" in source and "extern.compute_root()" in source
