"""The directives that map loops to a GPU."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from enum import Enum
from typing import TYPE_CHECKING, Any, NoReturn

from halogen_build.frontend.directive_arguments import LoopVar, bind_overload, choice_of
from halogen_build.frontend.loop_directives import LoopDirectives
from halogen_build.frontend.var import Var
from halogen_build.pipeline.schedule import LoopStyle, TailStrategy
from halogen_build.support.errors import user_error
from halogen_build.support.target_names import DeviceAPI

if TYPE_CHECKING:
    from typing_extensions import Self


def _forms(*patterns: str) -> list[str]:
    """For one to three axes, the names that come from putting each axis into each pattern."""
    return [
        " ".join(pattern.format(axis) for pattern in patterns for axis in axes)
        for axes in ("x", "xy", "xyz")
    ]


_TILE_FORMS = [*_forms("{}", "b{}", "t{}", "{}_size"), *_forms("{}", "t{}", "{}_size")]


def check_device(device_api: object, directive: str) -> None:
    device = choice_of(DeviceAPI, device_api, directive)
    if device not in (DeviceAPI.Default_GPU, DeviceAPI.CUDA):
        raise user_error(
            f"{directive}: {device} is not supported, because the only GPU back end is CUDA.",
            "Use DeviceAPI.Default_GPU or DeviceAPI.CUDA.",
        )


def _bind(
    directive: str,
    forms: Sequence[str],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
    **options: Enum,
) -> tuple[list[Any], dict[str, Any]]:
    options["device_api"] = DeviceAPI.Default_GPU
    given, chosen = bind_overload(directive, forms, options, args, kwargs)
    check_device(chosen["device_api"], directive)
    return given, chosen


class GpuDirectives(LoopDirectives):
    """Each also takes device_api, which may be DeviceAPI.Default_GPU or DeviceAPI.CUDA."""

    def gpu_blocks(self, *args: Any, **kwargs: Any) -> Self:
        """gpu_blocks(block_x, [block_y, [block_z]]): each iteration is a block of threads."""
        loops, _ = _bind("gpu_blocks", _forms("block_{}"), args, kwargs)
        return self._style(loops, LoopStyle.GPU_BLOCK, "gpu_blocks")

    def gpu_threads(self, *args: Any, **kwargs: Any) -> Self:
        """gpu_threads(thread_x, [thread_y, [thread_z]]): each iteration is a thread of a block."""
        loops, _ = _bind("gpu_threads", _forms("thread_{}"), args, kwargs)
        return self._style(loops, LoopStyle.GPU_THREAD, "gpu_threads")

    def gpu_lanes(self, thread_x: LoopVar, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        """Each iteration is a thread of one warp."""
        check_device(device_api, "gpu_lanes")
        return self._style([thread_x], LoopStyle.GPU_LANE, "gpu_lanes")

    def gpu(self, *args: Any, **kwargs: Any) -> Self:
        """gpu(one to three block loops, as many thread loops)."""
        loops, _ = _bind("gpu", _forms("block_{}", "thread_{}"), args, kwargs)
        return self._map_to_grid(loops[: len(loops) // 2], loops[len(loops) // 2 :], "gpu")

    def gpu_tile(self, *args: Any, **kwargs: Any) -> Self:
        """Tiles one to three loops, with a block for each tile and a thread for each point.

        gpu_tile(x, y, bx, by, tx, ty, x_size, y_size, tail=TailStrategy.Auto)
        gpu_tile(x, y, tx, ty, x_size, y_size, tail=TailStrategy.Auto)
        """
        given, options = _bind("gpu_tile", _TILE_FORMS, args, kwargs, tail=TailStrategy.Auto)
        axes = len(given) // (3 if len(given) % 4 else 4)
        groups = [given[start : start + axes] for start in range(0, len(given), axes)]
        previous, blocks, threads, sizes = groups[0], *groups[-3:]
        self._tile(previous, blocks, threads, sizes, options["tail"], "gpu_tile")
        return self._map_to_grid(blocks, threads, "gpu_tile")

    def gpu_single_thread(self, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        """Runs the whole stage in one thread of the GPU."""
        directive = "gpu_single_thread"
        check_device(device_api, directive)
        thread, block = (Var(self._editor(directive).unused_name(n)) for n in ("thread", "block"))
        self._tile([Var.outermost()], [block], [thread], [1], TailStrategy.Auto, directive)
        return self._map_to_grid([block], [thread], directive)

    def hexagon(self, x: LoopVar | None = None) -> NoReturn:
        raise user_error(
            "hexagon: the Hexagon back end is not supported.",
            "Leave the directive out to compute the stage on the CPU.",
        )

    def _map_to_grid(
        self, blocks: Sequence[object], threads: Sequence[object], directive: str
    ) -> Self:
        self._style(blocks, LoopStyle.GPU_BLOCK, directive)
        return self._style(threads, LoopStyle.GPU_THREAD, directive)
