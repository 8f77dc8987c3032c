"""Combines whole vectors while a reduction runs, and their lanes only once it is done.

    for r: f[0] += reduce(v[r])  ->  a = 0; for r: a += v[r]; f[0] += reduce(a)

It expects vectorized code, where only a reduction that may be regrouped has a REDUCE.
"""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import groupby

from halogen_build.algebra.updates import identity_of
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Block,
    For,
    If,
    LoopStyle,
    Statement,
    Store,
    bound_in,
    transform,
    walk,
    with_blocks,
)
from halogen_build.ir.types import BOOL
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.machine import SMALLEST_REGISTER
from halogen_build.lower.vector.variables import new_variable, with_variables

_Totals = tuple[tuple[Node, Op], ...]  # Each place, and how values are combined into it.


def defer_reductions(context: Context, block: Block) -> Block:
    result: list[Statement] = []
    for totals, group in groupby(block, _reduced_into):
        run = tuple(group)
        if totals and (run[1:] or isinstance(run[0], For)) and not context.options.literal:
            result += _deferred(context, run, totals)
        else:
            result += (with_blocks(each, lambda b: defer_reductions(context, b)) for each in run)
    return tuple(result)


def _vectors_of(store: Store) -> list[Node]:
    """What each target takes in, if all of them are reductions of vectors."""
    found = [
        source.args[1].args[0]
        for target, source in zip(store.targets, store.sources, strict=True)
        if len(source.args) == 2 and source.args[0] is target and not target.type.is_bool
        if source.args[1].op is Op.REDUCE and source.args[1].payload is source.op
    ]
    return found if len(found) == len(store.targets) and not store.is_contended else []


def _reduced_into(statement: Statement) -> _Totals:
    """The places that every store in a statement reduces into, and that it does not read."""
    found, reads = set(), 0
    for each in walk((statement,)):
        if isinstance(each, Store) and (vectors := _vectors_of(each)):
            found.add(tuple(zip(each.targets, (s.op for s in each.sources), strict=True)))
            reads |= depends_of(vectors)
        elif isinstance(each, If) or (isinstance(each, For) and each.style is LoopStyle.SERIAL):
            reads |= depends_of(each.values())
        else:
            return ()
    if len(found) != 1:
        return ()
    (totals,) = found
    moving = bound_in((statement,)) | READS_MEMORY
    is_unsettled = (t.args[0].depends & moving or reads & t.payload.bit for t, _ in totals)
    return () if any(is_unsettled) else totals


def _lanes_for(context: Context, vectors: list[Node], op: Op) -> int:
    """Instructions that add up narrow integers give fewer lanes than they take."""
    type, counts = vectors[0].type, {each.type.lanes for each in vectors}
    if not (type.is_integer and op is Op.ADD):
        return type.lanes if len(counts) == 1 else 1
    parts = postorder(vectors, lambda node: node.type.lanes == 1 or node.type.is_bool)
    size = min(context.target.vector_bytes, *(each.type.lanes * each.type.bytes for each in parts))
    return math.gcd(*counts, max(size, SMALLEST_REGISTER) // type.bytes)


def _deferred(context: Context, run: Block, totals: _Totals) -> Block:
    graph = context.graph
    stores = [each for each in walk(run) if isinstance(each, Store)]
    places, starts, results = [], [], []
    for (target, op), *vectors in zip(totals, *map(_vectors_of, stores), strict=True):
        lanes = _lanes_for(context, vectors, op)
        if lanes == 1:
            return run
        name = f"{target.payload.name}.accumulator"
        place = new_variable(graph, name, target.type.with_lanes(lanes))
        places.append(place)
        starts.append(graph.const(place.type, identity_of(op, target.type)))
        results.append(graph.binary(op, target, graph.intern(Op.REDUCE, target.type, (place,), op)))

    def step(place: Node, op: Op, vector: Node) -> Node:
        if vector.type.is_integer and op is Op.ADD:
            vector = graph.intern(Op.REDUCE, place.type, (vector,), op)
        return graph.binary(op, place, vector)

    # A place that no step would have updated may not exist.
    has_stepped = new_variable(graph, f"{stores[0].name}.stepped", BOOL)

    def change(statement: Statement) -> Block:
        if not isinstance(statement, Store):
            return (statement,)
        sources = tuple(map(step, places, (op for _, op in totals), _vectors_of(statement)))
        stepping = replace(statement, targets=tuple(places), sources=sources)
        return stepping, Store((has_stepped,), (graph.true,))

    body = (
        Store((*places, has_stepped), (*starts, graph.false)),
        *transform(run, change),
        If(has_stepped, (replace(stores[0], sources=tuple(results)),)),
    )
    return with_variables(graph, (*places, has_stepped), body)
