"""Finds a place for each array that is allocated inside a kernel.

An array that one thread uses is that thread's own, and so in registers once its loops are unrolled.
One that a group of threads uses is in shared memory. What fits in neither is a slice of global
memory. No Allocate or Free is left in the body: each offset has its thread's or block's part added.
"""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from functools import partial

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine, terms_of
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import Node, Storage, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Allocate,
    Block,
    Check,
    ErrorCode,
    For,
    Free,
    LoopStyle,
    MemoryType,
    Statement,
    walk,
    with_blocks,
    written_in,
)
from halogen_build.lower.context import Context
from halogen_build.lower.gpu.nesting import Grid, has_thread_loops, is_thread_loop
from halogen_build.lower.gpu.ownership import own_offsets
from halogen_build.lower.gpu.sizes import Sizes
from halogen_build.lower.gpu.threads import Threads
from halogen_build.support.errors import HalideError

VECTOR_BYTES = 16
# What every GPU gives a block without being asked for more.
USUAL_SHARED_BYTES = 48 << 10
_MOST_SHARED_BYTES = {70: 96 << 10, 75: 64 << 10, 80: 163 << 10, 86: 99 << 10}  # By capability.
# The driver sets this much aside for every thread that the GPU could run at once.
_LARGEST_AUTOMATIC_LOCAL = 16 << 10


@dataclass
class Memory:
    body: Block
    shared_bytes: Node
    slot: Symbol  # Stands for the block's place among those that run together.
    local: list[Storage] = field(default_factory=list)
    shared: dict[Storage, Node] = field(default_factory=dict)  # The byte at which each starts.
    scratch: dict[Storage, Node] = field(default_factory=dict)  # The elements for one block.
    views: dict[Storage, Storage] = field(default_factory=dict)  # Aliases known to be aligned.
    # For each array that threads may share, the bits of those that are ever in the same memory.
    overlaps: dict[Storage, int] = field(default_factory=dict)
    # Some of the shared memory has a size that is known only at run time, and need not be there.
    could_spill: bool = False

    def add_shared(self, graph: Graph, storage: Storage, size: Node) -> None:
        self.shared[storage] = start = graph.round_up(self.shared_bytes, VECTOR_BYTES)
        self.shared_bytes = graph.add(start, graph.mul(size, storage.type.bytes))


class MemoryPlanner:
    def __init__(
        self, context: Context, grid: Grid, threads: Threads, sizes: Sizes, spills: bool
    ) -> None:
        """With `spills`, an array of no constant size is shared only if the schedule says so."""
        self._context = context
        self._graph = context.graph
        self._grid = grid
        self._threads = threads
        self._sizes = sizes
        self._spills = spills
        self._memory = Memory((), context.graph.zero, context.graph.new_symbol("slot", low=0))
        self._bases: dict[Storage, Node] = {}
        self._own: dict[Storage, Storage] = {}  # What each thread keeps in place of a shared array.
        self._spans: dict[Storage, range] = {}  # Of bytes of shared memory.
        self._live: dict[Storage, None] = {}
        self._unsized: dict[Storage, Node] = {}

    def place(self) -> Memory:
        graph, memory = self._graph, self._memory
        body = self._without_allocations(self._grid.body, [])
        end = max((span.stop for span in self._spans.values()), default=0)
        memory.shared_bytes = graph.index(end)
        for storage, size in self._unsized.items():
            memory.add_shared(graph, storage, size)
        moved = sum(storage.bit for storage in self._bases)
        memory.body = Rewriter(graph, self._move, moved).block(body)
        for storage in written_in(memory.body):
            if storage not in memory.local:
                span = self._spans.get(storage, range(0))
                neighbours = (
                    other.bit
                    for other, taken in self._spans.items()
                    if taken.start < span.stop and span.start < taken.stop
                )
                memory.overlaps[storage] = storage.bit | sum(neighbours)
        return memory

    def _move(self, node: Node) -> Node:
        if node.op is not Op.LOAD:
            return node
        graph, storage = self._graph, node.payload
        if storage in self._own:
            terms, constant = terms_of(node.args[0])
            kept = [pair for pair in terms.items() if pair[0].payload not in self._threads.groups]
            offset = graph.add(combine(graph, kept, constant), self._bases[storage])
            return graph.load(self._own[storage], offset)
        return graph.load(storage, graph.add(node.args[0], self._bases.get(storage, graph.zero)))

    def _without_allocations(self, block: Block, around: list[For]) -> Block:
        """`around` has the thread loops that the block is in."""
        is_of_group = has_thread_loops(block)
        result: list[Statement] = []
        for position, statement in enumerate(block):
            if isinstance(statement, Allocate):
                self._allocate(statement, around, block[position + 1 :] if is_of_group else None)
            elif isinstance(statement, Free):
                # Within one task there is no barrier to order a reuse.
                if is_of_group:
                    self._live.pop(statement.storage, None)
            elif not _checks_a_size(statement):
                loops = [statement] if isinstance(statement, For) else []
                inside = [*around, *filter(is_thread_loop, loops)]
                result.append(
                    with_blocks(statement, partial(self._without_allocations, around=inside))
                )
        return tuple(result)

    def _allocate(self, request: Allocate, around: list[For], group: Block | None) -> None:
        """`group` is where the array is used, if several threads run that."""
        storage, kind = request.storage, request.memory
        is_small = (storage.size or math.inf) * storage.type.bytes <= _LARGEST_AUTOMATIC_LOCAL
        if kind not in (MemoryType.GPUShared, MemoryType.Heap):
            if group is None and (is_small or request.on_stack):
                self._memory.local.append(storage)
                return
            if group and storage.size and self._divide_among_threads(request, group):
                return
        if kind is MemoryType.Register and not _has_only_lanes(group or ()):
            raise HalideError(
                f"{storage.name} cannot be kept in registers, because a thread may use values "
                "that another computes.",
                request.location,
                "Give its stages and its consumer the same thread loops, or leave out store_in.",
            )
        is_automatic = kind is not MemoryType.GPUShared
        would_spill = is_automatic and (group is None or (self._spills and not storage.size))
        if kind is MemoryType.Heap or would_spill:
            size = self._memory.scratch[storage] = self._repeat(request, around)
            start = self._graph.mul(self._graph.symbol(self._memory.slot), size)
            self._bases[storage] = self._graph.add(start, self._bases[storage])
        elif (size := self._repeat(request, around)).constant is None:
            self._unsized[storage] = size
            self._memory.could_spill |= is_automatic
        else:
            self._reserve_shared(request, size.constant * storage.type.bytes)

    def _repeat(self, request: Allocate, loops: list[For]) -> Node:
        """Gives each iteration of the loops its own copy. Returns the elements of all."""
        graph, sizes, storage = self._graph, self._sizes, request.storage
        size, base = graph.max(sizes.most(request.size), 0), graph.zero
        for loop in reversed(loops):
            base = graph.add(base, graph.mul(graph.symbol(loop.symbol), size))
            size = sizes.product(size, loop.extent)
        self._bases[storage] = base
        return sizes.product(size)

    def _reserve_shared(self, request: Allocate, size: int) -> None:
        start = 0
        for taken in sorted(
            (self._spans[each] for each in self._live), key=lambda span: span.start
        ):
            if start + size > taken.start:
                start = max(start, -(-taken.stop // VECTOR_BYTES) * VECTOR_BYTES)
        storage, target = request.storage, self._context.target
        self._spans[storage], self._live[storage] = range(start, start + size), None
        self._memory.shared[storage] = self._graph.index(start)
        limit = _MOST_SHARED_BYTES.get(target.cuda_capability, USUAL_SHARED_BYTES)
        if start + size > limit:
            parts = ", ".join(f"{len(self._spans[each]):,} for {each.name}" for each in self._live)
            raise HalideError(
                f"A block would need {start + size:,} bytes of shared memory ({parts}), but a "
                f"GPU of capability {target.cuda_capability / 10} has {limit:,}.",
                request.location,
                "Use a smaller tile, or call store_in(hl.MemoryType.Heap) to use global memory.",
            )

    def _divide_among_threads(self, request: Allocate, block: Block) -> bool:
        offsets = own_offsets(request, block, self._threads.groups)
        if offsets is None:
            return False
        storage = request.storage
        self._own[storage] = mine = self._graph.new_storage(storage.name, storage.type)
        mine.low, mine.high, mine.size = storage.low, storage.high, len(offsets)
        self._bases[storage] = self._graph.index(-offsets.start)
        self._memory.local.append(mine)
        return True


def _checks_a_size(statement: Statement) -> bool:
    """The host computes the sizes, and fails to allocate one that is too large."""
    return isinstance(statement, Check) and statement.code is ErrorCode.ALLOCATION_TOO_LARGE


def _has_only_lanes(block: Block) -> bool:
    """Lanes may read each other's values. They do so through shared memory."""
    loops = (each for each in walk(block) if isinstance(each, For) and is_thread_loop(each))
    return all(loop.style is LoopStyle.GPU_LANE for loop in loops)
