"""What a GPU cannot run is refused at its line, and what fails in a kernel is reported."""

import inspect

import numpy as np
import pytest

import halogen_build as hl
from halogen_build.lower.gpu import barriers, copies, kernels
from tests.gpu import device
from tests.gpu.support import Blur, compiled
from tests.helpers.pipelines import check, image, noise, scalar, t, x, xi, xo, y, yi, yo

Memory = hl.MemoryType


def tiled(blur, width=16, height=8):
    return blur.out.gpu_tile(x, y, xo, yo, xi, yi, width, height)


def per_block(blur, *size):
    return blur.rows.compute_at(tiled(blur, *size), xo)


def wide(blur):
    return blur.out.tile(x, y, xo, yo, xi, yi, 256, 128).gpu_blocks(xo, yo)


def four_loops(blur):
    return blur.out.tile(x, y, xo, yo, xi, yi, 2, 2).gpu_blocks(xo, yo, yi)


# Each lambda's own line holds the directive that the error points at.
REFUSED = [
    (lambda b: b.out.gpu_tile(x, y, xi, yi, 64, 32), r"2,048 threads for out.yi \(32\) and out.xi"),
    (lambda b: per_block(b, 32, 32).gpu_threads(x, y), r"1,088 threads for rows.y \(34\)"),
    (lambda b: b.rows.compute_at(wide(b), xo).gpu_threads(x), r"133,120 bytes of shared.* 65,536"),
    (lambda b: b.out.gpu_threads(x), "gpu_threads loop out.x is not inside a gpu_blocks loop"),
    (lambda b: b.out.gpu_threads(y).gpu_blocks(x), "out.y is not inside a gpu_blocks loop"),
    (lambda b: b.out.split(x, x, t, 4).gpu(y, x).gpu_blocks(t), "t cannot be inside the gpu_thr"),
    (lambda b: b.out.split(x, x, t, 4).gpu(y, t).gpu_lanes(x), "t cannot be inside the gpu_lanes"),
    (lambda b: b.out.split(x, x, t, 64).gpu_blocks(x).gpu_lanes(t), "a warp has 32 threads"),
    (lambda b: four_loops(b).gpu_blocks(xi), "out.xi is the fourth of its nest"),
    (lambda b: b.out.vectorize(y, 2).reorder(x, y).gpu_blocks(y).parallel(x), "parallel, of out.x"),
    (lambda b: b.out.split(y, y, t, 2).vectorize(t).gpu_blocks(x), "inside the vectorized loop"),
    (lambda b: per_block(b).gpu_blocks(y), "rows is computed inside the blocks of out.xo"),
    (lambda b: per_block(b).gpu_threads(x, y).store_in(Memory.Register), "another computes"),
    (lambda b: b.rows.compute_root().store_in(Memory.GPUShared), "outside every gpu_blocks loop"),
    (lambda b: per_block(b).store_root(), "the iterations would race"),
    (lambda b: per_block(b).async_(), "async_ works only on the CPU"),
    (lambda b: b.rows.compute_at(b.out.gpu_blocks(y), y).debug_to_file("r.npy"), "debug_to_f"),
    (lambda b: b.out.gpu_blocks(y).trace_stores(), "tracing works only on the CPU"),
    (lambda b: b.out.gpu_blocks(y).prefetch(b.image, x, x, 8), "prefetch works only on the CPU"),
]


@pytest.mark.parametrize(("schedule", "message"), REFUSED, ids=[m for _, m in REFUSED])
def test_refused_at_its_line(schedule, message):
    blur = Blur()
    schedule(blur)
    with pytest.raises(hl.HalideError, match=message) as caught:
        compiled(blur.out, hl.OutputFileType.stmt)
    assert caught.value.where == (__file__, inspect.getsourcelines(schedule)[1])


def test_a_later_gpu_has_more_shared_memory():
    blur = Blur()
    blur.rows.compute_at(wide(blur), xo).gpu_threads(x)
    assert ".target sm_80" in compiled(blur.out, target="host-cuda-cuda_capability_80")


def test_a_target_without_a_gpu_is_refused():
    with pytest.raises(hl.HalideError, match=r"out\.yo needs a GPU, but the target"):
        compiled(tiled(Blur()), target="host")


def test_print_is_refused_in_a_kernel():
    f = hl.Func()
    f[x] = hl.print(x)
    with pytest.raises(hl.HalideError, match="print works only on the CPU"):
        compiled(f.gpu_tile(x, xi, 8))


def test_a_memoized_or_extern_func_is_refused_in_a_kernel():
    memoized, extern = hl.funcs("memoized extern")
    memoized[x] = x
    extern.define_extern("fill", [], hl.Int(32), 1)
    for producer, feature in ((memoized.memoize(), "memoize"), (extern, "define_extern")):
        f = hl.Func()
        f[x] = producer[x]
        producer.compute_at(f.gpu_tile(x, xo, xi, 8), xo)
        with pytest.raises(hl.HalideError, match=f"{feature} works only on the CPU"):
            compiled(f)


def test_stages_must_share_all_their_block_loops():
    f, g, out = hl.funcs("f g out")
    f[x, y], g[x, y] = x + y, x * y
    out[x, y] = f[x, y] + g[x, y]
    f.compute_root().gpu_blocks(x, y)
    g.compute_root().gpu_blocks(y).compute_with(f, y)
    with pytest.raises(hl.HalideError, match=r"f\.x is not shared by all the stages in f\.y"):
        compiled(out)


def test_an_atomic_tuple_that_needs_a_lock_is_refused():
    r, f = hl.RDom([(0, 64)]), hl.Func("f")
    f[()] = 1, 0
    f[()] = f[()][0] * r.x - f[()][1], f[()][0] + f[()][1] * r.x
    f.update().atomic(True).gpu_blocks(r.x)
    with pytest.raises(hl.HalideError, match="a GPU has no locks"):
        compiled(f)


def test_a_requirement_fails_with_its_values_and_the_gpu_goes_on():
    pixels = noise(100)
    source, checked, f = image(pixels), hl.Func(), hl.Func()
    checked[x] = hl.require(source[x] < 100, source[x], "at", x, "is", hl.f32(source[x]) / 2)
    f[x] = checked[x] + checked[x + 1]
    checked.compute_at(f.gpu_tile(x, xo, xi, 16), xo).gpu_threads(x)
    pixels[40] = 101
    with pytest.raises(hl.HalideError, match=r"requirement failed: .* at 40 is 50\.5") as caught:
        f.realize([99])
    assert caught.value.code == -27
    pixels[40] = 99
    check(f, pixels[:-1] + pixels[1:])


def shifted(reach):
    squares, f = hl.funcs("squares f")
    squares[x] = x * x
    f[x] = squares[x + reach] - squares[x]
    return squares.compute_at(f.gpu_tile(x, xo, xi, 8), xo).gpu_threads(x), f


def test_storage_that_is_too_small_stops_every_thread_before_it_writes():
    reach = scalar(hl.Int(32), 20)
    squares, f = shifted(reach)
    squares.bound_storage(x, 12)
    with pytest.raises(hl.HalideError, match=r"must hold 28 values along x.*room for 12"):
        f.realize([16])
    reach.set(4)
    check(f, np.arange(16) * 8 + 16, np.int32)


def test_shared_memory_that_is_too_large_at_run_time_is_an_error():
    squares, f = shifted(scalar(hl.Int(32), 1_000_000))
    squares.store_in(Memory.GPUShared)
    with pytest.raises(hl.HalideError, match="could not get enough shared memory"):
        f.realize([16])


def _without_uploads(use):
    return lambda self, storage, on_device, writes: (
        use(self, storage, on_device, writes)
        if on_device
        else use(self, storage, on_device, writes=False)
    )


PLANTED = {
    "no barriers": (barriers, "_conflict", lambda _: lambda *_: False, "before anything"),
    "a copy is missed": (copies._Copies, "_use", _without_uploads, "before anything"),
    "no border": (
        kernels,
        "interior_of",
        lambda real: lambda context, *rest: (context.graph.true, real(context, *rest)[1]),
        "out of bounds",
    ),
}


@device.simulated_only
@pytest.mark.parametrize("name", PLANTED)
def test_a_fault_planted_in_the_compiler_is_caught(name, monkeypatch, tmp_path):
    owner, attribute, spoil, message = PLANTED[name]
    monkeypatch.setenv("HALOGEN_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(owner, attribute, spoil(getattr(owner, attribute)))
    source, table, rows, out = image(noise(50)), *hl.funcs(f"t{len(name)} rows out")
    table[x] = source[x]
    rows[x] = table[x] * 2
    out[x] = rows[x] + rows[x + 1]
    table.compute_root()
    rows.compute_at(out.gpu_tile(x, xo, xi, 16), xo).gpu_threads(x)
    with pytest.raises(AssertionError, match=message):
        device.watched(out.realize)([49])
