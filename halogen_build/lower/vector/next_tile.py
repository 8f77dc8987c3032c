"""Prefetches the tile to the right while a tile of a whole image is walked row by row.

    for xo: for y: f[64*xo + stride*y]  ->  the same, and prefetch f[64*(xo + 1) + stride*y]

Processors prefetch along a row by themselves, but a tile leaves each row too soon for that.
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine, split_constant, terms_of
from halogen_build.ir.node import READS_MEMORY, Node, Storage, depends_of, mask_of, reads_in
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Allocate,
    Block,
    For,
    Prefetch,
    Statement,
    Store,
    with_blocks,
)
from halogen_build.ir.types import INDEX
from halogen_build.lower.context import Context
from halogen_build.lower.machine import CACHE_LINE
from halogen_build.lower.vector.lanes import is_evenly_spaced

_MOST_PREFETCHES = 24
_WIDEST_TILE = 8  # In cache lines. A longer row gives the processor's own prefetcher time.
_FAR_AHEAD = 4  # In vectors or tiles, where one takes less time than a miss.


def prefetch_next_tiles(context: Context, block: Block) -> Block:
    return block if context.options.literal else _Prefetcher(context).block(block, ())


class _Prefetcher:
    def __init__(self, context: Context) -> None:
        self._graph = context.graph
        self._tiles: set[Storage] = set()  # Allocated inside a loop, and so in the cache.
        self._reducing: set[Node] = set()  # The counters of reductions.

    def block(self, block: Block, counters: tuple[Node, ...]) -> Block:
        """`counters` are those of the loops around it, innermost first."""
        result: list[Statement] = []
        fetched: set[object] = set()
        run_start = 0
        for statement in block:
            if isinstance(statement, Allocate) and counters:
                self._tiles.add(statement.storage)
            if isinstance(statement, Store):
                # LLVM moves no load past a prefetch, so those of a run of stores go before it.
                result[run_start:run_start] = self._prefetches(statement, counters, fetched)
            inside = counters
            if isinstance(statement, For):
                inside = (self._graph.symbol(statement.symbol), *counters)
                self._reducing.update(inside[: statement.carries_dependence])
            if isinstance(statement, For) and statement.interior:
                result.append(replace(statement, interior=self.block(statement.interior, inside)))
            else:
                result.append(with_blocks(statement, lambda b: self.block(b, inside)))  # noqa: B023
            run_start = run_start if isinstance(statement, Store) else len(result)
        return tuple(result)

    def _prefetches(
        self, store: Store, counters: tuple[Node, ...], fetched: set[object]
    ) -> list[Prefetch]:
        graph = self._graph
        found: list[Prefetch] = []
        for node in reads_in(store.values()):
            is_vector = node.op in (Op.LOAD, Op.GATHER) and node.type.lanes > 1
            if not is_vector or mask_of(node) or node.payload in self._tiles:
                continue
            if node.op is Op.GATHER:
                if counters and node.payload not in fetched and (place := _along(graph, node)):
                    fetched.add(node.payload)
                    found.append(Prefetch(graph.address(node.payload, place)))
                continue
            # A plain move of short vectors has no time to spare for a prefetch beside each.
            if node.type.lanes * node.type.bytes < CACHE_LINE // 2 and node in store.values():
                continue
            line = CACHE_LINE // node.type.bytes
            base, constant = split_constant(graph, node.args[0])
            key = node.payload, base, constant // line
            if (
                key not in fetched
                and len(fetched) < _MOST_PREFETCHES
                and (step := _tile_step(base, counters, _WIDEST_TILE * line))
            ):
                fetched.add(key)
                step *= _FAR_AHEAD if counters[0] in self._reducing else 1
                ahead = max(step, line) + node.type.lanes - 1 if step > 0 else min(step, -line)
                lines = range(0, node.type.lanes, line)[::-1] if step > 0 else (0,)
                places = (graph.add(node.args[0], ahead - back) for back in lines)
                found += (Prefetch(graph.address(node.payload, place)) for place in places)
        return found


def _along(graph: Graph, gather: Node) -> Node | None:
    """Where the lanes of a warp are heading, if no data decides that."""
    start, offsets = gather.args
    if depends_of(gather.args) & READS_MEMORY or is_evenly_spaced(offsets) or gather.payload.size:
        return None
    ends = (graph.shuffle([offsets], [lane]) for lane in (0, offsets.type.lanes - 1))
    first, last = (graph.cast(INDEX, each) for each in ends)
    return combine(graph, [(start, 1), (last, 1 + _FAR_AHEAD), (first, -_FAR_AHEAD)])


def _tile_step(offset: Node, counters: tuple[Node, ...], widest: int) -> int:
    """How far the loop over tiles moves an offset, or 0 if it is not walked in tiles just once."""
    terms = terms_of(offset)[0]
    for atom, scale in terms.items():
        # The last tile may have been moved inwards.
        for side in atom.args if atom.op is Op.MIN else ():
            moved = {each: scale * step for each, step in terms_of(side)[0].items()}
            terms = moved | terms if len(moved) == 1 else terms
        # The loop over a row of tiles may have been fused with the one over rows.
        if atom.op is Op.MOD and atom.args[0] in counters:
            terms = {atom.args[0]: scale} | terms
    rows = depends_of(atom for atom in terms if atom.op is Op.MUL)
    has_left_row = False
    for counter in counters if not offset.depends & READS_MEMORY else ():
        if not offset.depends & counter.depends:
            break
        if has_left_row and counter in terms:
            return terms[counter] if abs(terms[counter]) <= widest else 0
        has_left_row |= bool(rows & counter.depends)
    return 0
