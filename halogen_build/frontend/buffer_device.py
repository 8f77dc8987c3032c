"""A Buffer's copy on the GPU.

Pipelines copy a plain Buffer there and back on each call. After copy_to_device, device_malloc or
device_wrap_native it stays there, until the host reads it or it changes shape.
"""

from __future__ import annotations

import ctypes
import struct
import weakref
from collections.abc import Sequence

from halogen_build.frontend import buffer_memory as memory
from halogen_build.frontend.buffer_memory import Array, Span
from halogen_build.frontend.buffer_shape import BufferShape, Shaped
from halogen_build.ir.types import Type
from halogen_build.support.errors import user_error
from halogen_build.support.target import DeviceAPI, Target, get_host_target
from halogen_build.support.target_features import CUDA_PLATFORMS

_FLAGS, _FLAGS_OFFSET = struct.Struct("Q"), struct.calcsize("QPP")


class BufferDevice(BufferShape):
    """A base class of Buffer. With device memory, its flags are those in its descriptor."""

    _release: weakref.finalize[..., BufferDevice] | None = None  # Set while it has device memory.

    def has_device_allocation(self) -> bool:
        return self._release is not None

    def host_dirty(self) -> bool:
        return bool(self._current_flags() & memory.HOST_DIRTY)

    def device_dirty(self) -> bool:
        return bool(self._current_flags() & memory.DEVICE_DIRTY)

    def set_host_dirty(self, dirty: bool = True) -> None:
        self._set_flag(memory.HOST_DIRTY, dirty)

    def set_device_dirty(self, dirty: bool = True) -> None:
        self._set_flag(memory.DEVICE_DIRTY, dirty)

    def _current_flags(self) -> int:
        if not self._release:
            return self._flags
        return int(_FLAGS.unpack_from(self._defined_descriptor(), _FLAGS_OFFSET)[0])

    def _set_flag(self, flag: int, is_set: bool) -> None:
        flags = self._current_flags() & ~flag | flag * is_set
        if self._release:
            _FLAGS.pack_into(self._defined_descriptor(), _FLAGS_OFFSET, flags)
        else:
            self._flags = flags
            self._become(self._array, self.element, self.spans)

    def _note_host_write(self) -> None:
        self._flags |= memory.HOST_DIRTY
        if self._release:
            self.set_host_dirty()

    def copy_to_device(
        self, device_api: DeviceAPI | Target | None = None, target: Target | None = None
    ) -> int:
        return self._move_in("halide_copy_to_device", device_api)

    def device_malloc(
        self, device_api: DeviceAPI | Target | None = None, target: Target | None = None
    ) -> int:
        return self._move_in("halide_device_malloc", device_api)

    def device_wrap_native(
        self, device_api: DeviceAPI, handle: int, target: Target | None = None
    ) -> int:
        """Uses the caller's CUdeviceptr, whose contents are then taken to be the newer ones."""
        self._move_in("halide_device_wrap_native", device_api, handle)
        self.set_host_dirty(False)
        self.set_device_dirty()
        return 0

    def _move_in(self, function: str, device: DeviceAPI | Target | None, *handle: int) -> int:
        from halogen_build.toolchain.jit import runtime_function

        if isinstance(device, Target):
            device = (
                DeviceAPI.CUDA if device.supports_device_api(DeviceAPI.CUDA) else DeviceAPI.Host
            )
        platform = get_host_target().platform
        if device not in (None, DeviceAPI.Default_GPU, DeviceAPI.CUDA):
            raise user_error(
                f"A Buffer cannot be put on {device}.",
                "Pass DeviceAPI.CUDA, or a target with cuda.",
            )
        if platform not in CUDA_PLATFORMS:
            raise user_error(f"Halogen does not support cuda on {platform}.")
        if not self._release:
            self._become(self._array, self.element, self.spans)
        descriptor = self._defined_descriptor()
        _call(function, descriptor, *handle, runtime_function("halide_cuda_device_interface")())
        if not self._release:
            free = "halide_device_detach_native" if handle else "halide_device_free"
            self._release = weakref.finalize(self, _call, free, descriptor)
            self._release.atexit = False
        return 0

    def copy_to_host(self) -> int:
        if self._release:
            _call("halide_copy_to_host", self._defined_descriptor())
        return 0

    def device_sync(self) -> int:
        if self._release:
            _call("halide_device_sync", self._defined_descriptor())
        return 0

    def device_free(self) -> int:
        """Lets go of the device memory, and of any changes that are only there."""
        if self._release:
            self._release()
            self._release = None
        return 0

    device_detach_native = device_free

    def device_deallocate(self) -> None:
        self.device_free()

    def _host_array(self) -> Array:
        if self._release and self._array is not None:
            self.copy_to_host()
        return super()._host_array()

    def _alias(self: Shaped) -> Shaped:
        if self._array is not None:
            self._host_array()
        return BufferShape._alias(self)

    def _become(self, array: Array | None, element: Type, spans: Sequence[Span]) -> None:
        if self._release:
            self.copy_to_host()
            self.device_free()
        super()._become(array, element, spans)


def _call(function: str, descriptor: bytearray, *more: int) -> None:
    from halogen_build.toolchain.jit import runtime_function, take_runtime_message

    arguments = map(ctypes.c_void_p, (0, memory.descriptor_address(descriptor), *more))
    if runtime_function(function, ctypes.c_int)(*arguments):
        raise user_error(take_runtime_message())
