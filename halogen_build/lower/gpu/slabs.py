"""Divides a grid into slabs, each of which is one launch. Most grids are a single slab."""

from __future__ import annotations

from dataclasses import replace

from halogen_build.ir.node import Node, Symbol
from halogen_build.ir.statements import Block, For, Partition
from halogen_build.lower.context import Context
from halogen_build.lower.loops import new_counter

# A GPU's limit in y and z. Keeping to it in x too keeps what a kernel counts within 32 bits.
_MOST_BLOCKS = 65_535
# Slabs reuse the global memory that their blocks take, so it does not grow with the grid.
_SCRATCH_BYTES = 128 << 20


class Slabs:
    def __init__(self, context: Context, loops: list[For], scratch_bytes: Node | None) -> None:
        """`scratch_bytes` is the global memory that each block takes for itself, if any."""
        graph = context.graph
        self._loops: list[For] = []
        self.blocks: list[Symbol] = []  # A block's position in its slab.
        self.counters: dict[Node, Node] = {}  # The loops' counters, in terms of those.
        self.shape = [graph.index(1)] * 3
        self.slot = graph.zero  # A number that no other block of the slab has.
        self.slots = graph.index(1)
        for axis, loop in enumerate(loops):
            step = graph.index(_MOST_BLOCKS)
            if scratch_bytes:
                room = graph.div(_SCRATCH_BYTES, scratch_bytes)
                step = graph.max(
                    graph.min(graph.min(step, loop.extent), graph.div(room, self.slots)), 1
                )
            name, count = loop.symbol.name, graph.ceil_div(loop.extent, step)
            slab = new_counter(context, f"{name}.slab", count)
            block = graph.new_symbol(name, low=0, high=min(loop.symbol.high, _MOST_BLOCKS - 1))
            first = graph.mul(graph.symbol(slab), step)
            if loop.symbol.high > 0:
                self.counters[graph.symbol(loop.symbol)] = graph.add(first, graph.symbol(block))
            self._loops.append(For(slab, count, (), partition=Partition.Never))
            self.blocks.append(block)
            self.shape[axis] = graph.min(graph.sub(loop.extent, first), step)
            self.slot = graph.add(self.slot, graph.mul(graph.symbol(block), self.slots))
            self.slots = graph.mul(self.slots, step)

    def around(self, launch: Block) -> Block:
        for loop in self._loops:
            launch = (replace(loop, body=launch),)
        return launch
