"""Where a source's values lie in memory, and the allocations that hold a Func's."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import Node, Storage
from halogen_build.ir.statements import Allocate, Block, ErrorCode, Free
from halogen_build.ir.types import F64
from halogen_build.lower.context import Context
from halogen_build.lower.machine import CACHE_LINE
from halogen_build.lower.messages import check
from halogen_build.lower.plan import Box, Buffer, Dimension, Func, Span
from halogen_build.pipeline.schedule import MemoryType
from halogen_build.support.errors import HalideError

_LARGEST_ALLOCATION = 1 << 48
# Rows this far apart fall into few sets of the first-level cache.
_ALIASING_DISTANCE = 1024
_LARGEST_AUTOMATIC_STACK = 8 << 10
_LARGEST_REQUESTED_STACK = 256 << 10


def extent_of(graph: Graph, span: Span) -> Node:
    return combine(graph, ((span.last, 1), (span.first, -1)), 1)


def box_of(graph: Graph, shape: Sequence[Dimension]) -> Box:
    return tuple(Span(dim.min, graph.add(dim.min, graph.sub(dim.extent, 1))) for dim in shape)


@dataclass(eq=False)
class Layout:
    storages: list[Storage]  # One for each value of a tuple.
    mins: list[Node]
    strides: list[list[Node]]  # For each storage.
    folds: dict[int, Node] = field(default_factory=dict)  # These dimensions wrap around.
    base: Node | None = None  # The slot of a ring buffer.
    size: Node | None = None  # In elements, for memory of our own.

    def offset(self, graph: Graph, site: Sequence[Node], index: int = 0) -> Node:
        parts = [self.base] if self.base else []
        for d, (coordinate, stride) in enumerate(zip(site, self.strides[index], strict=True)):
            position = graph.sub(coordinate, self.mins[d])
            if d in self.folds:
                position = graph.mod(position, self.folds[d])
            parts.append(graph.mul(position, stride))
        return combine(graph, [(part, 1) for part in parts])


def buffer_layout(buffers: Sequence[Buffer]) -> Layout:
    """The buffers of a tuple have the same bounds, but may have different strides."""
    strides = [[dim.stride for dim in buffer.shape] for buffer in buffers]
    mins = [dim.min for dim in buffers[0].shape]
    return Layout([buffer.storage for buffer in buffers], mins, strides)


class Reservation:
    """The memory of a Func. It is opened where the Func's storage is hoisted to, but its size is
    known only once every production inside that place has chosen a layout."""

    def __init__(
        self, context: Context, func: Func, box: Box, live: Node, depth: int, is_in_kernel: bool
    ) -> None:
        self._pads_rows = not (is_in_kernel or context.options.literal)
        self._context = context
        self._func = func
        self._live = live
        self._shapes: list[list[Node]] = []
        self.hoisted_box = box
        self.hoisted_depth = depth  # The number of loops around it.
        self.stored_box: Box | None = None
        self.stored_depth = depth
        self.storages = []
        for index, type in enumerate(func.types):
            name = f"{func.name}.{index}" if len(func.types) > 1 else func.name
            storage = context.graph.new_storage(name, type)
            storage.low, storage.high = func.value_range(index)
            self.storages.append(storage)

    def lay_out(
        self,
        mins: list[Node],
        extents: list[Node],
        largest_extents: list[Node],
        alignments: list[Node | None],
    ) -> Layout:
        """The largest extents are known where the memory is allocated."""
        graph = self._context.graph
        self._shapes.append(self._padded(largest_extents, alignments))
        padded = self._padded(extents, alignments)
        strides, size = [graph.zero] * len(extents), graph.index(1)
        for d in self._func.function.schedule.storage_order:
            strides[d], size = size, graph.mul(size, padded[d])
        return Layout(self.storages, mins, [strides] * len(self.storages), size=size)

    def repeat(self, slots: Node) -> Node:
        """Makes room for several of the latest layout, and gives the size of each."""
        graph = self._context.graph
        size = reduce(graph.mul, self._shapes[-1], graph.index(1))
        self._shapes[-1].append(slots)
        return size

    def _padded(self, extents: list[Node], alignments: list[Node | None]) -> list[Node]:
        graph, func = self._context.graph, self._func
        padded = [
            graph.round_up(extent, graph.max(alignment, 1)) if alignment else extent
            for extent, alignment in zip(extents, alignments, strict=True)
        ]
        if len(padded) > 1 and self._pads_rows:
            row = func.function.schedule.storage_order[0]
            if not alignments[row] and not func.function.schedule.dims[row].storage_extent:
                padded[row] = _padded_row(graph, padded[row], min(t.bytes for t in func.types))
        return padded

    def statements(self, specialize: Rewriter) -> tuple[Block, Block]:
        """Those that allocate the memory, and those that free it."""
        graph, func = self._context.graph, self._func
        shapes = [[specialize(extent) for extent in shape] for shape in self._shapes]
        if not shapes:
            return (), ()
        size = reduce(graph.max, (reduce(graph.mul, shape, graph.index(1)) for shape in shapes))
        allocations: Block = ()
        if size.constant is None:
            size = graph.select(self._live, size, graph.zero)
        if size.high > _LARGEST_ALLOCATION:
            # The exact product could overflow.
            estimates = [reduce(graph.mul, (graph.cast(F64, e) for e in shape)) for shape in shapes]
            fits = graph.lt(reduce(graph.max, estimates), _LARGEST_ALLOCATION)
            condition = graph.any((graph.negation(self._live), fits))
            message = f"{func.name} needs more memory than can be addressed."
            allocations += check(graph, condition, ErrorCode.ALLOCATION_TOO_LARGE, message)
        schedule = func.function.schedule
        placement = schedule.hoist or schedule.store or schedule.compute
        location = schedule.memory_location or (placement.location if placement else None)
        for storage in self.storages:
            storage.size = size.constant
            on_stack = self._fits_stack(storage)
            allocations += (Allocate(storage, size, on_stack, schedule.memory, location),)
        return allocations, tuple(map(Free, self.storages))

    def _fits_stack(self, storage: Storage) -> bool:
        schedule = self._func.function.schedule
        if schedule.memory is MemoryType.Heap:
            return False
        is_asked = schedule.memory in (MemoryType.Stack, MemoryType.Register)
        largest = _LARGEST_REQUESTED_STACK if is_asked else _LARGEST_AUTOMATIC_STACK
        fits = storage.size is not None and storage.size * storage.type.bytes <= largest
        if schedule.memory is MemoryType.Register and not fits:
            raise HalideError(
                f"{self._func.name} cannot be kept in registers, because its size has no small "
                "constant bound.",
                schedule.memory_location,
                "Compute it at an inner loop, or limit its size with bound or bound_extent.",
            )
        return fits


def _padded_row(graph: Graph, extent: Node, element_bytes: int) -> Node:
    """Long rows start on cache lines, and do not all fall into the same cache sets."""
    line = CACHE_LINE // element_bytes
    whole = graph.round_up(extent, line)
    # Otherwise the store of a short row's last vector would overlap that of the next row.
    if extent.constant and line // 2 < extent.constant < 2 * line and extent.constant % (line // 2):
        return whole
    aliases = graph.eq(graph.mod(whole, _ALIASING_DISTANCE // element_bytes), 0)
    padded = graph.add(whole, graph.select(aliases, graph.index(line), graph.zero))
    return graph.select(graph.le(2 * line, extent), padded, extent)
