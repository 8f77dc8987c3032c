"""Takes the steps of a sum of narrow products four at a time, as processors can multiply them.

    for r < n: a += u[r] * v[r]  ->  for q < n / 4: a += u[4q] * v[4q] + ... + u[4q + 3] * v[4q + 3]
                                     for r < n % 4: the rest, as before

Integers wrap, so the result is the same in any grouping. It expects vectorized code.
"""

from __future__ import annotations

from dataclasses import replace
from itertools import groupby

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import split_constant
from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import READS_MEMORY, Node, Storage, depends_of, mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Block,
    For,
    LoopStyle,
    Prefetch,
    Statement,
    Store,
    with_blocks,
)
from halogen_build.ir.types import I16, Type
from halogen_build.lower.integers.forms import fits, uncast

_STEPS = 4
_MOST_SUMS = 16


def combine_steps(graph: Graph, block: Block) -> Block:
    result: list[Statement] = []
    for are_steps, run in groupby(block, _is_step):
        if are_steps:
            result += _combined(graph, tuple(run))
            continue
        for statement in run:
            loops = _unrolled(graph, statement) if isinstance(statement, For) else None
            result += loops or [with_blocks(statement, lambda inner: combine_steps(graph, inner))]
    return tuple(result)


def _is_step(statement: Statement) -> bool:
    if not isinstance(statement, Store):
        return isinstance(statement, Prefetch)
    target, source = statement.targets[0], statement.sources[0]
    if len(statement.targets) > 1 or statement.is_contended or target.op is not Op.LOAD:
        return False
    if source.op is not Op.ADD or source.args[0] is not target or target.type.lanes == 1:
        return False
    product = uncast(source.args[1])
    if not target.type.is_integer or target.type.bits != 32:
        return False
    product = product.args[0] if product.op is Op.WITHIN else product
    product = product.args[0] if product.op is Op.CAST else product
    return product.op is Op.MUL and (
        product.type.bits == 16 or all(fits(e, I16) for e in product.args)
    )


def _are_independent(graph: Graph, stores: list[Store]) -> bool:
    """Whether any two touch just the same place or none in common, and nothing else reads it."""
    targets = [each.targets[0] for each in stores]
    read = [each.sources[0].args[1] for each in stores] + [a for t in targets for a in t.args]
    if depends_of(read) & sum({each.payload.bit for each in targets}):
        return False
    places: dict[Storage, tuple[Node, int, Type]] = {}
    for target in targets:
        base, offset = split_constant(graph, target.args[0])
        shape = base, offset % target.type.lanes, target.type
        if places.setdefault(target.payload, shape) != shape:
            return False
    return True


def _combined(graph: Graph, run: Block) -> Block:
    stores = [each for each in run if isinstance(each, Store)]
    if len({each.targets for each in stores}) == len(stores) or not _are_independent(graph, stores):
        return run
    merged: dict[Node, Store] = {}
    for store in stores:
        (target,), (source,) = store.targets, store.sources
        before = merged[target].sources[0] if target in merged else target
        merged[target] = replace(store, sources=(graph.add(before, source.args[1]),))
    return (*(each for each in run if isinstance(each, Prefetch)), *merged.values())


def _unrolled(graph: Graph, loop: For) -> Block | None:
    stores = [each for each in loop.body if isinstance(each, Store)]
    if loop.interior or loop.style is not LoopStyle.SERIAL or not all(map(_is_step, loop.body)):
        return None
    targets = [each.targets[0] for each in stores]
    if not 0 < len(set(targets)) == len(targets) <= _MOST_SUMS or loop.extent.high < _STEPS:
        return None
    moves = depends_of(arg for each in targets for arg in each.args) & loop.symbol.bit
    if moves or any(map(mask_of, targets)) or loop.extent.depends & READS_MEMORY:
        return None
    if not _are_independent(graph, stores):
        return None
    step, extent = graph.symbol(loop.symbol), graph.max(loop.extent, 0)
    whole, left = graph.div(extent, _STEPS), graph.mod(extent, _STEPS)

    def at(position: Node, body: Block) -> Block:
        return substitution(graph, {step: position}).block(body)

    first = graph.mul(step, _STEPS)
    copies = [at(graph.add(first, i), tuple(stores) if i else loop.body) for i in range(_STEPS)]
    main = replace(loop, extent=whole, body=_combined(graph, sum(copies, ())))
    rest = replace(
        loop, extent=left, body=at(graph.add(graph.mul(whole, _STEPS), step), tuple(stores))
    )
    return (main,) if left is graph.zero else (main, rest)
