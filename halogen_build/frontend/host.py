"""Facts about this machine and this installation."""

from __future__ import annotations

from halogen_build.support.target import Target, TargetFeature


def install_dir() -> str:
    """The folder whose include/ has HalideRuntime.h and HalideBuffer.h."""
    from halogen_build.toolchain.installed import installed_path

    return installed_path("_runtime")


def host_supports_target_device(target: Target) -> bool:
    """Whether this machine has the GPU that the target asks for, if it asks for one."""
    if not target.has_feature(TargetFeature.CUDA):
        return not target.has_gpu_feature()
    import ctypes
    import sys

    try:
        driver = ctypes.CDLL("nvcuda.dll" if sys.platform == "win32" else "libcuda.so.1")
    except OSError:
        return False
    # The driver fails to start when it finds no device.
    return bool(driver.cuInit(0) == 0)
