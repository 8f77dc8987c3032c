"""The simulator runs a correct kernel, and catches each fault that is planted in it."""

import ctypes
import re
import subprocess
import sys
import textwrap

import numpy as np
import pytest

from tests.gpu import device

pytestmark = device.simulated_only

# Each block of 32 threads reverses its words through shared memory, and adds them to a total.
REVERSE = """
.version 6.3
.target sm_75
.address_size 64
.extern .shared .align 16 .b8 tile[];
.visible .entry reverse(.param .u64 source, .param .u64 target, .param .u64 total)
{
    .reg .pred %p<2>;
    .reg .b32 %r<9>;
    .reg .b64 %rd<9>;
    ld.param.u64 %rd1, [source];
    ld.param.u64 %rd2, [target];
    ld.param.u64 %rd3, [total];
    mov.u32 %r1, %tid.x;
    mov.u32 %r2, %ctaid.x;
    mad.lo.s32 %r3, %r2, 32, %r1;
    mul.wide.s32 %rd4, %r3, 4;
    add.s64 %rd1, %rd1, %rd4;
    add.s64 %rd2, %rd2, %rd4;
    ld.global.u32 %r4, [%rd1];
    mov.u64 %rd5, tile;
    mad.wide.s32 %rd6, %r1, 4, %rd5;
    st.shared.u32 [%rd6], %r4;
    setp.lt.s32 %p1, %r1, 16;
    bar.sync 0;
    mad.wide.s32 %rd7, %r1, -4, %rd5;
    ld.shared.u32 %r5, [%rd7+124];
    st.global.u32 [%rd2], %r5;
    atom.global.add.u32 %r6, [%rd3], %r5;
    ret;
}
"""
WORDS = np.arange(64, dtype=np.uint32) * 3


def run(ptx=REVERSE, uploads=True, shared_bytes=128, source=None, has_context=True, height=1):
    """The first error of the driver, the words written, and their total."""
    cuda, handle = device.driver(), ctypes.c_void_p
    context, module, kernel = handle(), handle(), handle()
    cuda.cuInit(0)
    cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    cuda.cuCtxPushCurrent_v2(context)
    arrays = [WORDS, np.zeros_like(WORDS), np.zeros(1, np.uint32)]
    copies = [(handle(), handle(array.ctypes.data), handle(array.nbytes)) for array in arrays]
    for address, host, size in copies:
        cuda.cuMemAlloc_v2(ctypes.byref(address), size)
        if uploads or host.value != WORDS.ctypes.data:
            cuda.cuMemcpyHtoDAsync_v2(address, host, size, None)
    arguments = [source or copies[0][0], copies[1][0], copies[2][0]]
    values = (handle * 3)(*map(ctypes.addressof, arguments))
    error = cuda.cuModuleLoadData(ctypes.byref(module), ptx.encode())
    error = error or cuda.cuModuleGetFunction(ctypes.byref(kernel), module, b"reverse")
    if not has_context:
        cuda.cuCtxPopCurrent_v2(None)
    shape = (2, height, 1, 32, 1, 1)
    error = error or cuda.cuLaunchKernel(kernel, *shape, shared_bytes, None, values, None)
    for address, host, size in copies[1:]:
        error = error or cuda.cuMemcpyDtoHAsync_v2(host, address, size, None)
    if has_context:
        cuda.cuCtxPopCurrent_v2(None)
    return error, arrays[1], arrays[2][0]


def edited(old, new):
    assert old in REVERSE
    return {"ptx": REVERSE.replace(old, new)}


def test_a_correct_kernel_runs():
    error, words, total = run()
    assert (error, total, device.take_fault()) == (0, WORDS.sum(), "")
    np.testing.assert_array_equal(words, WORDS.reshape(2, 32)[:, ::-1].ravel())


FAULTS = {
    "missing copy": ({"uploads": False}, "read before anything was written"),
    "missing barrier": (edited("bar.sync 0;", ""), "read before anything was written"),
    "missing second barrier": (
        edited("ret;", "st.shared.u32 [%rd6], %r1; ret;"),
        "race: read of another thread's write",
    ),
    "write over a read": (
        edited("[%rd7+124];", "[%rd5+124]; @!%p1 st.shared.u32 [%rd6], 1;"),
        "race: write over another thread's read",
    ),
    "shared race": (edited("st.shared.u32 [%rd6]", "st.shared.u32 [%rd5]"), "two threads write"),
    "race between blocks": (edited("%r2, 32, %r1", "%r2, 31, %r1"), "two threads write"),
    "missing atomic": (
        edited("atom.global.add.u32 %r6, [%rd3]", "st.global.u32 [%rd3]"),
        "two threads write",
    ),
    "divergent barrier": (
        edited("bar.sync 0;", "@%p1 bar.sync 0; @!%p1 bar.sync 0;"),
        "divergent barrier",
    ),
    "early return": (edited("bar.sync", "@%p1 ret; bar.sync"), "divergent barrier"),
    "store past the end": (edited("[%rd2], %r5", "[%rd2+4], %r5"), "out of bounds"),
    "load before the start": (edited("[%rd1]", "[%rd1+-4]"), "out of bounds: 4 bytes at -4"),
    "misaligned load": (edited("[%rd1]", "[%rd1+2]"), "misaligned"),
    "too little shared memory": ({"shared_bytes": 124}, "out of bounds.*shared memory"),
    "host pointer": ({"source": ctypes.c_void_p(WORDS.ctypes.data)}, "not a device address"),
    "no context": ({"has_context": False}, "no context"),
    "tall grid": ({"height": 65536}, "grid is empty or too large"),
    "unknown instruction": (edited("ret;", "vote.all.pred %p1, %p1;"), "does not know"),
}


@pytest.mark.parametrize("name", FAULTS)
def test_a_planted_fault_is_caught(name):
    change, message = FAULTS[name]
    error, *_ = run(**change)
    assert error != 0
    assert re.search(message, device.take_fault())


def test_halide_s_own_cuda_code_runs_as_on_the_cpu():
    """Another compiler's PTX and driver calls show that the simulator does not just suit ours."""
    script = """
        import halide as hl, numpy as np
        def blurred(on_gpu):
            x, y, xo, yo, xi, yi = (hl.Var(name) for name in "x y xo yo xi yi".split())
            image = hl.Buffer(np.random.RandomState(0).randint(0, 256, (37, 53), np.uint8))
            image.set_host_dirty()
            edge = hl.BoundaryConditions.mirror_image(image)
            rows, out = hl.Func(), hl.Func()
            rows[x, y] = hl.sqrt(hl.f32(edge[x - 1, y]) + edge[x + 1, y] / 3)
            out[x, y] = hl.u8_sat(rows[x, y - 1] * rows[x, y + 1])
            if on_gpu:
                out.gpu_tile(x, y, xo, yo, xi, yi, 8, 8)
                rows.compute_at(out, xo).gpu_threads(x, y)
            result = out.realize([53, 37], hl.Target("host-cuda" if on_gpu else "host"))
            result.copy_to_host()
            return np.array(result).astype(int)
        assert abs(blurred(True) - blurred(False)).max() <= 1
    """
    command = [sys.executable, "-c", textwrap.dedent(script)]
    subprocess.run(command, env=device.environment(), check=True)
