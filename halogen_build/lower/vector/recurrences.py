"""Keeps in registers what a scan wrote in its last steps, since reading it back takes longer.

    for r: f[r] += f[r - 1]   ->   a = f[-1]; for r: a = f[r] = f[r] + a

It expects vectorized code.
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.rewrite import Rewriter, guarded, substitution
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.statements import (
    Block,
    For,
    LoopStyle,
    Statement,
    Store,
    transform,
)
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.vector.variables import stand_in_for, with_variables

_MOST_KEPT = 16


def forward_recurrences(context: Context, block: Block) -> Block:
    def change(loop: Statement) -> Block:
        if not isinstance(loop, For) or loop.style is not LoopStyle.SERIAL or loop.interior:
            return (loop,)
        stores = [each for each in loop.body if isinstance(each, Store) and each.is_scan]
        if len(stores) < len(loop.body) or len({each.stage for each in stores}) != 1:
            return (loop,)
        return _forwarded(context, loop, stores) if loop.carries_dependence else (loop,)

    return block if context.options.literal else transform(block, change)


def _forwarded(context: Context, loop: For, stores: list[Store]) -> Block:
    graph, counter = context.graph, context.graph.symbol(loop.symbol)
    earlier = substitution(graph, {counter: graph.sub(counter, 1)})
    reads = set(postorder([source for each in stores for source in each.sources]))
    targets = [target for each in stores for target in each.targets]
    if depends_of(arg for target in targets for arg in target.args) & READS_MEMORY:
        return (loop,)
    # For each read, the access that had its value one step before.
    origins: dict[Node, Node] = {}
    for access in targets:
        while (read := earlier(access)) in reads and read not in (*targets, *origins):
            origins[read], access = access, read
    if not 0 < len(origins) <= _MOST_KEPT:
        return (loop,)
    kept = {read: stand_in_for(graph, read, "carried") for read in origins}
    written = {e: stand_in_for(graph, e, "carried") for e in origins.values() if e not in kept}
    forward = Rewriter(graph, mask=READS_MEMORY, known=kept)

    def with_copies(store: Store) -> Store:
        writes = dict(zip(store.targets, map(forward, store.sources), strict=True))
        copies = {written[target]: value for target, value in writes.items() if target in written}
        return replace(
            store, targets=(*copies, *writes), sources=(*copies.values(), *writes.values())
        )

    places = tuple(kept.values())
    step = Store(places, tuple((kept | written)[each] for each in origins.values()))
    first = Store(places, tuple(map(substitution(graph, {counter: graph.zero}), origins)))
    steps = replace(loop, body=(*map(with_copies, stores), step))
    body = with_variables(graph, (*places, *written.values()), (first, steps))
    return guarded(graph, graph.lt(0, loop.extent), body)
