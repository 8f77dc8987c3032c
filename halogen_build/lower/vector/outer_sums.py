"""Takes several steps of a reduction at each point, where its loop is outside those over points.

    for r: for x: f[x] += g[x, r]   ->   for r by 4: for x: f[x] += g[x, r], and so on to r + 3

Each point's steps keep their order. It expects loops that are not yet partitioned.
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.rewrite import Rewriter, substitution
from halogen_build.ir.node import READS_MEMORY, depends_of, reads_in
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Block,
    For,
    If,
    LoopStyle,
    Prefetch,
    Statement,
    Store,
    transform,
    walk,
)
from halogen_build.lower.context import Context
from halogen_build.lower.loops import new_counter, shifted

_STEPS = 4
_MOST_OPERATIONS = 8  # For each value of a step. More would hide the cost of its load and store.
_SHORTEST_ROW = 16  # In vectors. A shorter one is kept in registers, or is not worth the code.


def jam_outer_reductions(context: Context, block: Block) -> Block:
    def change(loop: Statement) -> Block:
        store = _only_store(loop) if isinstance(loop, For) else None
        return _jammed(context, loop, store) if isinstance(loop, For) and store else (loop,)

    return block if context.options.literal else transform(block, change)


def _only_store(loop: For) -> Store | None:
    """The update that is all that a reduction's loop does, along the same rows at each step."""
    if loop.style is not LoopStyle.SERIAL or not loop.carries_dependence:
        return None
    inner = [each for each in walk(loop.body) if not isinstance(each, Prefetch)]
    *around, store = inner or [loop]
    if not isinstance(store, Store) or store.is_contended or loop.extent.high < 2 * _STEPS:
        return None
    rows = [each for each in around if isinstance(each, For) and not each.carries_dependence]
    if len(rows) + sum(isinstance(each, If) for each in around) < len(around):
        return None
    is_long = any(e.style is LoopStyle.SERIAL and e.extent.high >= _SHORTEST_ROW for e in rows)
    shape = [value for each in around for value in each.values()]
    shape += [offset for target in store.targets for offset in target.args]
    if not is_long or depends_of(shape) & (loop.symbol.bit | READS_MEMORY):
        return None
    steps = reads_in(store.sources)
    arrays = {target.payload for target in store.targets}
    if any(
        node.op is Op.LOAD and node.payload in arrays and node not in store.targets
        for node in steps
    ):
        return None
    # Rows that are jammed may be the same row, near the end.
    is_one_point = len(arrays) == len(store.targets)
    return store if is_one_point and len(steps) <= _MOST_OPERATIONS * len(arrays) else None


def _jammed(context: Context, loop: For, store: Store) -> Block:
    graph, counter = context.graph, context.graph.symbol(loop.symbol)
    groups = graph.div(graph.max(loop.extent, 0), _STEPS)
    group = new_counter(context, loop.symbol.name, groups)
    first = graph.mul(graph.symbol(group), _STEPS)
    values = store.targets
    for step in range(_STEPS):
        known = {counter: graph.add(first, step), **dict(zip(store.targets, values, strict=True))}
        values = tuple(map(Rewriter(graph, known=known), store.sources))
    body = transform(
        loop.body,
        lambda each: (replace(store, sources=values) if isinstance(each, Store) else each,),
    )
    whole = replace(
        loop, symbol=group, extent=groups, body=substitution(graph, {counter: first}).block(body)
    )
    if graph.mod(loop.extent, _STEPS) is graph.zero:
        return (whole,)
    return whole, shifted(context, loop, graph.mul(groups, _STEPS))
