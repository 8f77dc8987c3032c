"""Warns of directives that do nothing where their Func is, and that Halide accepts there."""

from __future__ import annotations

import warnings

from halogen_build.pipeline.function import Function
from halogen_build.pipeline.schedule import MemoryType


def warn_of_inlined(function: Function) -> None:
    """For a Func that is pasted into its callers, and so has neither loops nor storage."""
    schedule, stage = function.schedule, function.definitions[0].schedule
    given = {
        "split, fuse or rename": bool(stage.transforms),
        "prefetch": bool(stage.prefetches),
        "bound or align_bounds": any(dim.extent or dim.modulus for dim in schedule.dims),
        "debug_to_file": bool(schedule.debug_file),
        **_storage_directives(function),
    }
    _warn(function, given, "is inlined", f"Call {function.name}.compute_root() or compute_at too.")


def warn_of_output(function: Function) -> None:
    hint = f"Constrain its layout through {function.name}.output_buffer()."
    _warn(function, _storage_directives(function), "is stored in the caller's buffer", hint)


def _storage_directives(function: Function) -> dict[str, bool]:
    schedule = function.schedule
    return {
        "reorder_storage": schedule.storage_order != sorted(schedule.storage_order),
        "align_storage": any(dim.storage_alignment for dim in schedule.dims),
        "bound_storage": any(dim.storage_extent for dim in schedule.dims),
        "fold_storage": any(dim.fold for dim in schedule.dims),
        "store_in": schedule.memory is not MemoryType.Auto,
    }


def _warn(function: Function, given: dict[str, bool], reason: str, hint: str) -> None:
    for directive in filter(given.get, given):
        message = f"{function.name} {reason}, so {directive} has no effect. {hint}"
        warnings.warn_explicit(message, RuntimeWarning, *(function.location or ("", 0)))
