"""Each warning is given for a schedule that has the fault, and goes once its hint is followed."""

import pytest

import halogen_build as hl
from tests.explain.subjects import CUDA, blur, explained, image, warnings, x, xi, xo, y, yi, yo

SIZE = 2048, 2048


def pointwise(value):
    output = hl.Func("output")
    output[x, y] = value
    return output


def gather(is_mended):
    table = image(dimensions=1, name="table")
    return pointwise(table[hl.clamp(image(hl.Int(32))[x, y], 0, 7 if is_mended else 9999)])


def far_lanes(is_mended):
    source = image()
    if not is_mended:
        source.dim(0).set_stride(hl.Expr())
    return pointwise(source[x, y] + 1)


def scatter(is_mended):
    return pointwise(hl.f32(x + y)).vectorize(x if is_mended else y, 8)


def scan(is_mended):
    output, r = pointwise(image()[x, y]), hl.RDom([(1, 2047)], "r")
    output[x, r.x] += output[x, r.x - 1]
    if is_mended:
        output.update().reorder(x, r.x).vectorize(x, 8)
    else:
        output.update().parallel(x)
    return output


def threads(is_mended):
    output = pointwise(hl.sqrt(image()[x, y]))
    return output.parallel(y) if is_mended else output


def tasks(is_mended):
    return pointwise(hl.sqrt(image()[x, y])).parallel(y, 32 if is_mended else 700)


def nested_tasks(is_mended):
    output = pointwise(hl.sqrt(image()[x, y])).split(y, yo, yi, 700).parallel(yo)
    return output.parallel(yi) if is_mended else output


def recomputed(is_mended):
    rows, output = blur()
    rows.compute_at(output, y).store_in(hl.MemoryType.Heap)
    if is_mended:
        rows.store_root()
    return output


def inlined(is_mended):
    rows, r = hl.Func("rows"), hl.RDom([(0, 200)], "r")
    rows[x, y] = hl.exp(image()[x, y])
    output = pointwise(0.0)
    output[x, y] += rows[x, y + r.x]
    if is_mended:
        rows.compute_root()
    return output


def large(is_mended):
    rows, output = blur()
    rows.compute_at(output.split(y, yo, yi, 32), yo) if is_mended else rows.compute_root()
    return output


def allocated(is_mended):
    rows, output = blur()
    output.tile(x, y, xo, yo, xi, yi, 16, 16)
    rows.compute_at(output, xo).store_in(hl.MemoryType.Heap)
    if is_mended:
        rows.hoist_storage(output, yo)
    return output


def crowded(is_mended):
    output, r = pointwise(0.0), hl.RDom([(0, 500)], "r")
    output[x, y] += image()[r.x, y] * image(name="other")[x, r.x]
    update = output.update().tile(x, y, xo, yo, xi, yi, 8, 4 if is_mended else 48)
    update.reorder(xi, yi, r.x, xo, yo).vectorize(xi).unroll(yi)
    return output


def on_gpu(mended, faulty):
    def make(is_mended):
        output = pointwise(image()[x, y] + 1)
        (mended if is_mended else faulty)(output)
        return output

    return make


def tiles(width, height):
    return lambda output: output.gpu_tile(x, y, xi, yi, width, height)


def scratch(is_mended):
    rows, output = blur()
    output.gpu_tile(x, y, xo, yo, xi, yi, 32, 8)
    rows.compute_at(output, xo).gpu_threads(x, y)
    if not is_mended:
        rows.store_in(hl.MemoryType.Heap)
    return output


ON_A_CPU = [
    (gather, "gather", "output", "gathers from table", "clamp"),
    (far_lanes, "gather", "output", "far apart in memory", "set_stride"),
    (scatter, "scatter", "output", "writes output one lane at a time", "dense"),
    (scan, "scalar_loop", "output", "output.update(0) computes one value at a time", "Reorder"),
    (threads, "one_thread", "output", "runs on one thread", "parallel"),
    (tasks, "few_tasks", "output", "only 3 tasks", "smaller factor"),
    (nested_tasks, "few_tasks", "output", "output.yo has only 3 tasks", "fuse"),
    (recomputed, "recomputation", "rows", "3.00\N{MULTIPLICATION SIGN} over", "store_at"),
    (inlined, "recomputation", "rows", "rows is inlined", "compute_root"),
    (large, "large_storage", "rows", "16.1 MiB", "compute_at"),
    (allocated, "allocations", "rows", "16,384 times", "hoist_storage"),
    (crowded, "spills", "output", "short of registers", "Unroll less"),
]
ON_A_GPU = [
    (on_gpu(tiles(32, 8), lambda f: f), "on_the_host", "output", "on the CPU", "gpu_tile"),
    (on_gpu(tiles(32, 8), tiles(4, 2)), "few_threads", "output", "8 threads", "multiple of 32"),
    (
        on_gpu(tiles(32, 8), lambda f: f.gpu_tile(x, xi, 64).reorder(y, xi, x)),
        *("few_blocks", "output", "only 32 blocks", "smaller tiles"),
    ),
    (
        on_gpu(tiles(32, 8), lambda f: f.gpu_tile(y, x, yi, xi, 32, 8)),
        *("uncoalesced", "output", "8,192 bytes apart", "innermost thread loop"),
    ),
    (scratch, "global_scratch", "rows", "kept in global memory", "shared memory"),
]


@pytest.mark.parametrize(
    ("target", "case"),
    [
        *(pytest.param("x86-64-linux-avx2", each, id=each[0].__name__) for each in ON_A_CPU),
        *(pytest.param(CUDA, each, id=each[1]) for each in ON_A_GPU),
    ],
)
def test_a_warning_goes_when_its_hint_is_followed(target, case):
    make, kind, name, message, hint = case
    found = warnings(explained(make(False), SIZE, target))[kind, name]
    assert message in found.message
    assert hint in found.hint
    assert found.where.file == __file__ or found.where.file.endswith("subjects.py")
    assert (kind, name) not in warnings(explained(make(True), SIZE, target))


def test_code_that_hardly_runs_is_left_in_peace():
    table, r = hl.Func("table"), hl.RDom([(1, 7)], "r")
    table[x] = 1.0
    table[r.x] += table[r.x - 1]
    table.compute_root()
    output = pointwise(image()[x, y] * table[7]).parallel(y)
    assert explained(output, SIZE).warnings == []
    assert explained(scan(False), (2, 2048)).warnings != []
    assert explained(threads(False), (16, 16)).warnings == []


def test_many_stages_that_are_alike_are_all_looked_at():
    last = image()
    for _ in range(22):
        last = pointwise(hl.sqrt(last[x, y])).compute_root()
    report = explained(last, (4096, 4096))
    assert sum(each.kind == "one_thread" for each in report.warnings) == 22
