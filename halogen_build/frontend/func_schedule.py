"""The scheduling methods of Func: where it is computed, over what region, and how it is stored."""

from __future__ import annotations

import os
from collections.abc import Sequence
from typing import TYPE_CHECKING

from halogen_build.analysis.loop_editor import LoopEditor
from halogen_build.frontend import terms
from halogen_build.frontend.changes import note_change
from halogen_build.frontend.directive_arguments import (
    LoopVar,
    choice_of,
    function_of,
    loop_name,
    require_uniform,
    spread,
    uniform_int,
)
from halogen_build.frontend.expr import ExprLike, to_optional_term
from halogen_build.frontend.func_ref import is_defined
from halogen_build.frontend.gpu_directives import GpuDirectives, check_device
from halogen_build.frontend.loop_level import LoopLevel, level_of
from halogen_build.frontend.python_errors import WrongIndexError, WrongTypeError
from halogen_build.frontend.range import RangeLike, to_region
from halogen_build.frontend.rdom import RVar
from halogen_build.frontend.stage import Stage, pure_stage_editor
from halogen_build.frontend.var import Var
from halogen_build.ir.ops import Op
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.schedule import (
    DimensionSchedule,
    FuncSchedule,
    Level,
    MemoryType,
    Placement,
)
from halogen_build.support.errors import suggest_spelling, user_error, user_location
from halogen_build.support.target_names import DeviceAPI
from halogen_build.support.wording import counted

if TYPE_CHECKING:
    from typing_extensions import Self

    from halogen_build.frontend.func import Func

_OTHER_BACK_ENDS = (MemoryType.GPUTexture, MemoryType.LockedCache, MemoryType.VTCM)


class EvictionKey:
    """Labels what a memoized Func puts in the cache, so that it can be evicted by that label."""

    def __init__(self, key: ExprLike | None = None) -> None:
        self.term = to_optional_term(key)
        if self.term is not None and self.term.type.is_float:
            raise user_error(
                f"An eviction key must be an integer or a handle, not {self.term.type}."
            )


class FuncScheduling(GpuDirectives):
    """A base class of Func. Each directive returns the Func, so calls chain."""

    function: Function

    def update(self, idx: int = 0) -> Stage:
        """An update definition, to be scheduled on its own. 0 is the first."""
        function = self.function
        count = len(function.definitions[1:])
        if idx not in range(count):
            raise WrongIndexError(
                f"{function.name} has {counted(count, 'update')}, so none is number {idx!r}.",
                f"Its first definition is scheduled on {function.name} itself, and the update "
                "after that is number 0.",
            )
        return Stage.of(function, idx + 1, function.definitions[idx + 1].schedule)

    def compute_at(
        self,
        f: Func | LoopLevel | None = None,
        var: LoopVar | None = None,
        *,
        rvar: LoopVar | None = None,
        loop_level: LoopLevel | None = None,
    ) -> Self:
        """In each iteration of a consumer's loop, computes as much as that iteration needs."""
        self._changed().compute = self._placement(f, var, rvar, loop_level, "compute_at")
        return self

    def compute_root(self) -> Self:
        """Computes all that is needed once, ahead of every consumer."""
        return self.compute_at(LoopLevel.root())

    def compute_inline(self) -> Self:
        """Computes each value where it is used. This is the default."""
        self._changed().compute = None
        return self

    def store_at(
        self,
        f: Func | LoopLevel | None = None,
        var: LoopVar | None = None,
        *,
        rvar: LoopVar | None = None,
        loop_level: LoopLevel | None = None,
    ) -> Self:
        """Keeps the values for a whole iteration of this loop, so that inner ones reuse them."""
        self._changed().store = self._placement(f, var, rvar, loop_level, "store_at")
        return self

    def store_root(self) -> Self:
        return self.store_at(LoopLevel.root())

    def hoist_storage(
        self,
        f: Func | LoopLevel | None = None,
        var: LoopVar | None = None,
        *,
        rvar: LoopVar | None = None,
        loop_level: LoopLevel | None = None,
    ) -> Self:
        """Allocates at this loop. Unlike store_at, it reuses the memory but not the values."""
        self._changed().hoist = self._placement(f, var, rvar, loop_level, "hoist_storage")
        return self

    def hoist_storage_root(self) -> Self:
        return self.hoist_storage(LoopLevel.root())

    def store_in(self, memory_type: MemoryType) -> Self:
        if choice_of(MemoryType, memory_type, "store_in") in _OTHER_BACK_ENDS:
            raise user_error(
                f"store_in: {memory_type} is not supported, as it belongs to another back end.",
                "Use MemoryType.Auto, Heap, Stack, Register or GPUShared.",
            )
        schedule = self._changed()
        schedule.memory, schedule.memory_location = memory_type, user_location()
        return self

    def bound(self, var: Var, min: ExprLike | None, extent: ExprLike) -> Self:
        """Computes exactly this range of a dimension. It is an error to need more."""
        dimension = self._bounded(var, "bound")
        dimension.extent = uniform_int(extent, "the extent", "bound", least=0)
        has_min = to_optional_term(min) is not None
        dimension.min = uniform_int(min, "the min", "bound") if has_min else None
        return self

    def bound_extent(self, var: Var, extent: ExprLike) -> Self:
        """Computes exactly this many coordinates, from the first that is needed."""
        size = uniform_int(extent, "the extent", "bound_extent", least=0)
        self._bounded(var, "bound_extent").extent = size
        return self

    def align_bounds(self, var: Var, modulus: ExprLike, remainder: ExprLike = 0) -> Self:
        """Widens the range computed until both of its ends are `remainder` past a multiple."""
        dimension = self._bounded(var, "align_bounds")
        dimension.modulus = uniform_int(modulus, "the modulus", "align_bounds", least=1)
        offset = uniform_int(remainder, "the remainder", "align_bounds")
        reduced = terms.binary(Op.MOD, offset, dimension.modulus)
        dimension.remainder = uniform_int(reduced, "the remainder", "align_bounds")
        return self

    def align_extent(self, var: Var, modulus: ExprLike) -> Self:
        """Rounds the extent computed up to a multiple, and leaves the min alone."""
        dimension = self._bounded(var, "align_extent")
        dimension.modulus = uniform_int(modulus, "the modulus", "align_extent", least=1)
        dimension.remainder = None
        return self

    def set_estimate(self, var: Var, min: ExprLike, extent: ExprLike) -> Self:
        """Tells the autoscheduler what range is typical. It constrains nothing."""
        position = self._position(var, "set_estimate")
        estimate = (
            uniform_int(min, "the min", "set_estimate"),
            uniform_int(extent, "the extent", "set_estimate", least=0),
        )
        self._changed().dims[position].estimate = estimate
        for buffer in self.function.output_buffers:
            (buffer.dims or [])[position].estimate = estimate
        return self

    def set_estimates(self, estimates: Sequence[RangeLike]) -> Self:
        function = self._defined("set_estimates")
        ranges = to_region(estimates, "set_estimates")
        if len(ranges) != len(function.args):
            raise user_error(
                f"set_estimates: {function.name} has {counted(len(function.args), 'dimension')}, "
                f"but is given {counted(len(ranges), 'estimate')}."
            )
        for name, estimate in zip(function.args, ranges, strict=True):
            self.set_estimate(Var(name), estimate.min, estimate.extent)
        return self

    def reorder_storage(
        self, *vars: Var | Sequence[Var], dims: Sequence[Var] | None = None
    ) -> Self:
        """Lays these dimensions out in this order, innermost first. The others stay as they are."""
        directive = "reorder_storage"
        named = [self._position(each, directive) for each in spread(vars, dims, directive)]
        if len(set(named)) < len(named):
            raise user_error(f"{directive}: a dimension of {self.function.name} is named twice.")
        schedule, incoming = self._changed(), iter(named)
        order = schedule.storage_order
        schedule.storage_order = [next(incoming) if each in named else each for each in order]
        return self

    def align_storage(self, dim: Var, alignment: ExprLike) -> Self:
        """Pads the storage of a dimension to a multiple of this many elements."""
        multiple = uniform_int(alignment, "the alignment", "align_storage", least=1)
        self._stored(dim, "align_storage").storage_alignment = multiple
        return self

    def bound_storage(self, dim: Var, bound: ExprLike) -> Self:
        """Allocates exactly this extent for a dimension. It is an error to need more."""
        extent = uniform_int(bound, "the extent", "bound_storage", least=1)
        self._stored(dim, "bound_storage").storage_extent = extent
        return self

    def fold_storage(self, dim: Var, extent: ExprLike, fold_forward: bool = True) -> Self:
        """Stores a dimension in a circular buffer, which must hold all that is live at once.

        The buffer serves a window that moves either way, so fold_forward need not say which.
        """
        dimension = self._stored(dim, "fold_storage")
        dimension.fold = uniform_int(extent, "the extent", "fold_storage", least=1)
        return self

    def async_(self) -> Self:
        """Computes the Func on another thread, ahead of its consumer where storage allows."""
        schedule = self._changed()
        schedule.is_async, schedule.async_location = True, user_location()
        return self

    def ring_buffer(self, extent: ExprLike) -> Self:
        """Keeps this many copies of hoisted storage, so that an async producer can run ahead."""
        schedule = self._changed()
        schedule.ring_buffer = uniform_int(extent, "the extent", "ring_buffer", least=1)
        schedule.async_location = user_location()
        return self

    def memoize(self, eviction_key: EvictionKey | None = None) -> Self:
        """Keeps the values between runs, keyed by the region and the parameters they depend on."""
        if not isinstance(eviction_key, EvictionKey | None):
            raise WrongTypeError(f"memoize: expected an EvictionKey, but got {eviction_key!r}.")
        key = eviction_key.term if eviction_key else None
        schedule = self._changed()
        schedule.eviction_key = key and require_uniform(key, "the eviction key", "memoize")
        schedule.is_memoized, schedule.memoize_location = True, user_location()
        return self

    def in_(
        self, f: Func | Sequence[Func] | None = None, *, fs: Sequence[Func] | None = None
    ) -> Func:
        """A Func that copies this one, and that these consumers, or else all, read instead."""
        from halogen_build.frontend.wrappers import wrap_in

        consumers = None if f is None and fs is None else _consumers(f, fs, "in_")
        return _as_func(wrap_in(self._defined("in_"), consumers))

    def clone_in(
        self, f: Func | Sequence[Func] | None = None, *, fs: Sequence[Func] | None = None
    ) -> Func:
        """A Func with the same definitions, which these consumers read instead."""
        from halogen_build.frontend.wrappers import clone_in

        return _as_func(clone_in(self._defined("clone_in"), _consumers(f, fs, "clone_in")))

    def copy_to_device(self, device_api: DeviceAPI = DeviceAPI.Default_GPU) -> Self:
        """Gives a Func that only copies another a buffer, which goes wherever it is read."""
        if device_api is not DeviceAPI.Host:
            check_device(device_api, "copy_to_device")
        return self._store_copy("copy_to_device")

    def copy_to_host(self) -> Self:
        return self._store_copy("copy_to_host")

    def trace_loads(self) -> Self:
        self._changed().trace_loads = True
        return self

    def trace_stores(self) -> Self:
        self._changed().trace_stores = True
        return self

    def trace_realizations(self) -> Self:
        self._changed().trace_realizations = True
        return self

    def add_trace_tag(self, trace_tag: str) -> Self:
        """Adds text that is sent to the trace, ahead of the Func's other events."""
        self._changed().trace_tags.append(str(trace_tag))
        return self

    def debug_to_file(self, filename: str | os.PathLike[str]) -> None:
        """Writes the Func's values to a file each time that it is computed."""
        self._changed().debug_file = os.fspath(filename)

    def _editor(self, directive: str) -> LoopEditor:
        return pure_stage_editor(self.function, directive)

    def _changed(self) -> FuncSchedule:
        note_change()
        return self.function.schedule

    def _defined(self, directive: str) -> Function:
        function = self.function
        if not is_defined(function):
            raise user_error(
                f"{directive}: {function.name} has no definition yet.",
                f"Define {function.name} before you schedule it.",
            )
        return function

    def _position(self, var: object, directive: str) -> int:
        function, name = self._defined(directive), loop_name(var, directive)
        if name not in function.args:
            raise user_error(
                f"{directive}: {name} is not a dimension of {function.name}.",
                f"It is defined as {function.name}[{', '.join(function.args)}]. "
                f"{suggest_spelling(name, function.args)}".strip(),
            )
        return function.args.index(name)

    def _bounded(self, var: Var, directive: str) -> DimensionSchedule:
        position = self._position(var, directive)
        dimension = self._changed().dims[position]
        dimension.bound_location = user_location()
        return dimension

    def _stored(self, var: Var, directive: str) -> DimensionSchedule:
        position = self._position(var, directive)
        dimension = self._changed().dims[position]
        dimension.storage_location = user_location()
        return dimension

    def _placement(
        self, f: object, var: object, rvar: object, loop_level: object, directive: str
    ) -> Placement:
        loop = rvar if var is None else var
        if isinstance(f, Var | RVar) or (loop is None and isinstance(f, FuncScheduling)):
            raise WrongTypeError(
                f"{directive}: expected a Func and one of its loops, in that order.",
                f"Write it as {self.function.name}.{directive}(consumer, x).",
            )
        if loop is None:
            return Placement(
                level_of(f if loop_level is None else loop_level, directive), user_location()
            )
        level = Level(function_of(f, directive), loop_name(loop, directive))
        if level.function is self.function:
            raise user_error(
                f"{directive}: {self.function.name} cannot be placed inside its own loops.",
                "Name a loop of a Func that reads it.",
            )
        return Placement(level, user_location())

    def _store_copy(self, directive: str) -> Self:
        function = self._defined(directive)
        values = [t for each in function.definitions for a in each.assignments for t in a.values]
        is_copy = len(function.definitions) == 1 and all(
            value.op in (Op.CALL, Op.READ) and [arg.payload for arg in value.args] == function.args
            for value in values
        )
        if not is_copy:
            raise user_error(
                f"{directive}: {function.name} does more than copy another Func or an image.",
                f"Call {directive} on a wrapper, such as {function.name}.in_().",
            )
        return self if function.schedule.compute else self.compute_root()


def _consumers(f: object, fs: object, directive: str) -> list[Function]:
    given = spread([] if f is None else [f], fs, directive)
    return [function_of(each, directive) for each in given]


def _as_func(function: Function) -> Func:
    from halogen_build.frontend.func import Func

    note_change()
    return Func.wrap(function)
