"""Pixels are copied when a side needs them, and only then."""

import struct
import threading

import numpy as np
import pytest

import halogen_build as hl
from tests.gpu import device
from tests.gpu.support import Blur, counting
from tests.helpers.pipelines import check, image, noise, same, t, x, xi, xo, y, yi, yo

TRAFFIC = "uploaded", "downloaded"


def on_gpu(stage):
    return stage.gpu_tile(x, y, xi, yi, 8, 4)


def in_strips(blur):
    return blur.out.split(y, yo, y, 8)


MIXTURES = {
    "all on the CPU": lambda b: b.rows.compute_root(),
    "CPU then GPU": lambda b: (b.rows.compute_root().parallel(y), on_gpu(b.out)),
    "GPU then CPU": lambda b: on_gpu(b.rows.compute_root()),
    "a launch for each strip": lambda b: on_gpu(b.rows.compute_at(in_strips(b), yo)),
    "launches from threads": lambda b: on_gpu(b.rows.compute_at(in_strips(b).parallel(yo), yo)),
    "strips on both": lambda b: (b.rows.compute_at(in_strips(b), yo), on_gpu(b.out)),
    "sliding": lambda b: on_gpu(b.rows.store_root().compute_at(in_strips(b), yo)),
    "asynchronous": lambda b: (
        b.rows.compute_at(in_strips(b), yo).hoist_storage_root().ring_buffer(2).async_(),
        on_gpu(b.out),
    ),
    "copy_to_device": lambda b: (b.image.in_().copy_to_device(), on_gpu(b.out)),
}


@pytest.mark.parametrize("name", MIXTURES)
def test_stages_on_both_sides(name):
    blur = Blur()
    MIXTURES[name](blur)
    blur.check()


def test_updates_go_back_and_forth():
    f = hl.Func()
    f[x] = x
    for step in range(4):
        f[x] = f[x] * 3 + step
        f.update(step).gpu_tile(x, xi, 8) if step % 2 else f.update(step).unscheduled()
    check(f, np.arange(20) * 81 + 18, np.int32)


def test_a_memoized_table_reaches_the_gpu_on_every_call():
    table, f = hl.funcs("table f")
    table[x] = x * x
    f[x] = table[x % 10]
    table.compute_root().memoize().gpu_tile(x, xi, 8)
    f.gpu_tile(x, xi, 8)
    for _ in range(2):
        check(f, (np.arange(30) % 10) ** 2, np.int32)


def doubler():
    source, f = hl.ImageParam(hl.Int(32), 2, "source"), hl.Func("doubled")
    f[x, y] = source[x, y] * 2
    source.dim(0).set_stride(hl.Expr())
    f.output_buffer().dim(0).set_stride(hl.Expr())
    return on_gpu(f).compile_to_callable([source])


def test_plain_memory_is_never_stale():
    double, pixels, out = doubler(), noise((9, 20)), np.zeros((9, 20), np.int32)
    buffers = hl.Buffer(pixels), hl.Buffer(out)
    for _ in range(3):
        pixels += 1
        double(*buffers)
        same(out, pixels * 2)
    assert not any(each.has_device_allocation() for each in buffers)


@pytest.mark.parametrize(
    "view",
    [np.s_[2:-3, 4:-1], np.s_[::-1, ::2], np.s_[::3, ::-1], np.s_[4:5, :]],
    ids=str,
)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_strided_views_keep_what_lies_between_their_elements(view, is_transposed):
    pixels, out = noise((12, 30)), np.full((12, 30), -1, np.int32)
    wanted = out.copy()
    wanted[view] = pixels[view] * 2
    doubler()(*(each[view].T if is_transposed else each[view] for each in (pixels, out)))
    same(out, wanted)


def test_in_place():
    double, pixels = doubler(), noise((9, 20))
    wanted = pixels * 8
    buffer = hl.Buffer(pixels)
    double(buffer, buffer)
    buffer.copy_to_device()
    double(buffer, buffer)
    buffer.copy_to_host()
    buffer.set_host_dirty()
    double(buffer, buffer)
    same(buffer, wanted)


def test_an_output_keeps_what_undef_leaves():
    f = hl.Func()
    f[x] = hl.select(x % 2 == 0, x, hl.undef(hl.Int(32)))
    out = np.full(9, 7, np.int32)
    f.gpu_tile(x, xi, 4).realize(hl.Buffer(out))
    assert out.tolist() == [0, 7, 2, 7, 4, 7, 6, 7, 8]


@device.simulated_only
def test_only_inputs_go_up_and_only_outputs_come_down():
    blur = Blur()
    on_gpu(blur.rows.compute_root())
    on_gpu(blur.out).realize([100, 40])
    with counting(*TRAFFIC, "cuMemAlloc_v2", "cuModuleLoadData", "cuLaunchKernel") as grown:
        blur.out.realize([100, 40])
    assert list(grown.values()) == [16_000, 16_000, 0, 0, 2]


@device.simulated_only
def test_buffers_on_the_device_stay_there():
    double, pixels = doubler(), noise((9, 20))
    first, second = hl.Buffer(pixels.copy()), hl.Buffer(hl.Int(32), [20, 9])
    first.copy_to_device()
    second.device_malloc()
    with counting(*TRAFFIC) as grown:
        double(first, second)
        double(second, first)
    assert list(grown.values()) == [0, 0]
    assert first.device_dirty()
    same(first, pixels * 4)
    first[0, 0] = 50
    double(first, second)
    assert second[0, 0] == 100


def test_a_pipeline_with_no_kernels_takes_buffers_from_the_device():
    source, f = hl.ImageParam(hl.Int(32), 2), hl.Func()
    f[x, y] = source[x, y] + 1
    pixels, middle = noise((9, 20)), hl.Buffer(hl.Int(32), [20, 9])
    middle.device_malloc()
    doubler()(pixels, middle)
    source.set(middle)
    check(f, pixels * 2 + 1)


def test_a_device_pointer_of_the_caller_s_is_used_in_place():
    pixels, owner = noise((9, 20)), hl.Buffer(hl.Int(32), [20, 9])
    owner.device_malloc()
    doubler()(pixels, owner)
    (pointer,) = struct.unpack_from("Q", owner._defined_descriptor())
    wrapped, out = hl.Buffer(hl.Int(32), [20, 9]), np.zeros((9, 20), np.int32)
    wrapped.device_wrap_native(hl.DeviceAPI.CUDA, pointer)
    doubler()(wrapped, out)
    wrapped.device_detach_native()
    same(out, pixels * 4)
    same(owner, pixels * 2)


def test_a_buffer_that_is_dirty_on_both_sides_is_refused():
    source = hl.Buffer(noise((9, 20)))
    source.copy_to_device()
    source.set_host_dirty()
    source.set_device_dirty()
    with pytest.raises(hl.HalideError, match="source was changed on both the host and the device"):
        doubler()(source, np.zeros((9, 20), np.int32))
    source.set_host_dirty(False)


def test_overlap_on_the_device_is_refused():
    source, f = image(noise(20)), hl.Func()
    f[x] = source[19 - x]
    source.get().copy_to_device()
    with pytest.raises(hl.HalideError, match="overlap"):
        f.gpu_tile(x, xi, 4).realize(source.get())


def test_calls_from_several_threads():
    double, shared = doubler(), hl.Buffer(noise((9, 20)))
    wanted = np.array(shared) * 2
    shared.copy_to_device()
    results = [np.zeros((20, 9, 20), np.int32) for _ in range(4)]
    threads = [
        threading.Thread(target=lambda outs=outs: [double(shared, out) for out in outs])
        for outs in results
    ]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert all((outs == wanted).all() for outs in results)


def test_an_empty_output_and_a_bounds_query_launch_nothing():
    blur = Blur()
    assert np.asarray(on_gpu(blur.out).realize([0, 5])).shape == (5, 0)
    source, f = hl.ImageParam(hl.Int(32), 1), hl.Func()
    f[x] = source[x + 3]
    f.gpu_tile(x, xo, t, 64).infer_input_bounds([10])
    assert (source.get().dim(0).min(), source.get().width()) == (3, 10)
