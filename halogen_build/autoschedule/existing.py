"""What a pipeline has been given already. Every build asks, so this imports none of the search."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.pipeline.function import Function
from halogen_build.pipeline.schedule import MemoryType


def has_estimates(outputs: Sequence[Function]) -> bool:
    own = [dim for output in outputs for dim in output.schedule.dims]
    buffers = [buffer for output in outputs for buffer in output.output_buffers]
    return any(dim.estimate for dim in own) or any(
        dim.estimate for buffer in buffers for dim in buffer.dims or ()
    )


def is_scheduled(function: Function) -> bool:
    """Bounds and traces do not count: they say what is computed or shown, and not how."""
    schedule = function.schedule
    return bool(
        any(definition.schedule.is_touched for definition in function.definitions)
        or (schedule.compute or schedule.store or schedule.hoist or schedule.wrappers)
        or (schedule.is_async or schedule.ring_buffer or schedule.is_memoized)
        or schedule.memory is not MemoryType.Auto
        or any(dim.storage_location for dim in schedule.dims)
        or schedule.storage_order != sorted(schedule.storage_order)
    )


def is_observed(function: Function) -> bool:
    """Whether the user has asked to see its values, which then have to be stored."""
    schedule = function.schedule
    is_traced = schedule.trace_loads or schedule.trace_stores or schedule.trace_realizations
    return bool(is_traced or schedule.debug_file)


def is_bounded(function: Function) -> bool:
    return any(dim.extent or dim.modulus for dim in function.schedule.dims)
