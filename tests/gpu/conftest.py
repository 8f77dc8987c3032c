"""Here the JIT compiles for the GPU, and a fault that the simulator finds fails a test."""

import pytest

import halogen_build as hl
from halogen_build.toolchain.jit import runtime_function
from tests.gpu import device


@pytest.fixture(autouse=True)
def gpu(monkeypatch):
    try:
        device.driver()
    except OSError as error:
        pytest.skip(f"REAL_GPU=1, but there is no driver: {error}")
    assert hl.host_supports_target_device(hl.Target("host-cuda"))
    monkeypatch.setenv("HL_JIT_TARGET", "host-cuda")
    yield
    runtime_function("halide_cuda_release_unused_device_allocations")(None)
    assert device.take_fault() == ""
