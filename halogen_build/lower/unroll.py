"""Replaces unrolled loops, and those too short to be worth a loop, by copies of their bodies.

    unrolled i < 2: f[i] = i   ->   f[0] = 0; f[1] = 1

Of two nested vectorized loops the narrower is unrolled, so that none is left inside another.
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.rewrite import guarded, substitution
from halogen_build.ir.statements import Block, For, LoopStyle, Statement, transform, walk
from halogen_build.lower.context import Context
from halogen_build.lower.growth import require_room_for_copies

_ON_ONE_PROCESSOR = (LoopStyle.SERIAL, LoopStyle.PARALLEL, LoopStyle.VECTORIZED)
_MOST_VECTORS = 2


def unroll_loops(context: Context, block: Block) -> Block:
    def change(loop: Statement) -> Block:
        if not isinstance(loop, For):
            return (loop,)
        if loop.style is LoopStyle.UNROLLED:
            require_room_for_copies(loop, loop.extent.constant)
            return copies(context, loop, loop.extent.constant)
        if loop.style not in _ON_ONE_PROCESSOR:
            return (loop,)
        limit = context.prover.upper(loop.extent)
        if limit <= 1 or (limit <= _MOST_VECTORS and _is_row_of_vectors(context, loop)):
            return copies(context, loop, limit)
        return _without_nesting(context, loop) if loop.style is LoopStyle.VECTORIZED else (loop,)

    return transform(block, change)


def copies(context: Context, loop: For, count: int) -> Block:
    """The loop's first iterations, one after another."""
    graph = context.graph
    counter = graph.symbol(loop.symbol)
    result: list[Statement] = []
    for i in range(count):
        body = substitution(graph, {counter: graph.index(i)}).block(loop.body)
        result += guarded(graph, graph.lt(i, loop.extent), body, is_guard=True)
    return tuple(result)


def inner_loops(loop: For) -> list[For]:
    return [each for each in walk(loop.body) if isinstance(each, For)]


def _is_row_of_vectors(context: Context, loop: For) -> bool:
    if loop.style is not LoopStyle.SERIAL or context.options.literal:
        return False
    return [each.style for each in inner_loops(loop)] == [LoopStyle.VECTORIZED]


def _without_nesting(context: Context, outer: For) -> Block:
    def is_vectorized(statement: Statement) -> bool:
        return isinstance(statement, For) and statement.style is LoopStyle.VECTORIZED

    def flatten(inner: Statement) -> Block:
        if isinstance(inner, For) and is_vectorized(inner):
            return copies(context, inner, inner.extent.constant)
        return (inner,)

    widths = [each.extent.constant for each in inner_loops(outer) if is_vectorized(each)]
    if not widths:
        return (outer,)
    if max(widths) >= outer.extent.constant:
        return copies(context, outer, outer.extent.constant)
    return (replace(outer, body=transform(outer.body, flatten)),)
