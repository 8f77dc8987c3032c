"""Replaces each vectorized loop by one pass over its body, on vectors.

    vectorized i < 8: if x + i < w: f[x + i] = g[x + i] + 1
    ->  if x < w: f[x : first w - x of 8] = g[x : first w - x of 8] + 1

A loop whose lanes cannot run together, because they print, check or update one place, runs them in
order instead. It expects constant extents, and no vectorized loop inside another.
"""

from __future__ import annotations

from collections.abc import Container, Mapping
from dataclasses import replace

from halogen_build.algebra.graph import Graph, conjuncts
from halogen_build.algebra.rewrite import Rewriter, guarded
from halogen_build.algebra.updates import Update, as_update, identity_of
from halogen_build.ir.node import Node, Storage, reads_in
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Allocate,
    Block,
    Check,
    For,
    Free,
    If,
    LoopStyle,
    Prefetch,
    Produce,
    Statement,
    Store,
    all_values,
    transform,
    walk,
    with_blocks,
)
from halogen_build.ir.types import BOOL
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.vector.accesses import SMALL_ARRAY, VectorBody
from halogen_build.lower.vector.lanes import Active, is_evenly_spaced

_LARGEST_STACK_ARRAY = 16 << 10


def vectorize_loops(
    context: Context, block: Block, sizes: Mapping[Storage, Node] | None = None
) -> Block:
    """`sizes` has those of the arrays that are allocated around the block."""
    known = dict(sizes or {})
    result: list[Statement] = []
    for statement in block:
        if isinstance(statement, Allocate):
            known[statement.storage] = statement.size
        if isinstance(statement, For) and statement.style is LoopStyle.VECTORIZED:
            result += _vectorized(context, statement, known)
        else:
            result.append(with_blocks(statement, lambda b: vectorize_loops(context, b, known)))
    return tuple(result)


def _vectorized(context: Context, loop: For, sizes: Mapping[Storage, Node]) -> Block:
    graph = context.graph
    body, serial = _with_memory_for_each_lane(graph, loop), replace(loop, style=LoopStyle.SERIAL)
    if not all(_can_vectorize(graph, each, loop) for each in walk(body)):
        return (serial,)
    general = _Vectorizer(context, loop, Active(loop.extent), ()).block(body)
    nodes = reads_in(all_values(general))
    wide = [
        n.payload
        for n in nodes
        if n.op is Op.GATHER and n.args[1].type.bits == 64 and not is_evenly_spaced(n.args[1])
    ]
    spans = {s: graph.sub(s.end, s.begin) if s.end else sizes.get(s) for s in wide}
    if not (small := {storage: span for storage, span in spans.items() if span}):
        return general
    # Offsets fit in 32-bit lanes unless an array is huge. Then memory is what takes the time.
    are_small = graph.all(graph.le(span, SMALL_ARRAY) for span in small.values())
    quick = _Vectorizer(context, loop, Active(loop.extent), small).block(body)
    needs_lanes = any(node.op is Op.DELAY for node in postorder(all_values(body)))
    return (If(are_small, quick, general if needs_lanes else (serial,)),)


def _with_memory_for_each_lane(graph: Graph, loop: For) -> Block:
    """Interleaves the lanes' copies of what is allocated inside the loop."""
    width, lane = loop.extent.constant, graph.symbol(loop.symbol)
    wider: dict[Storage, Storage] = {}
    for statement in walk(loop.body):
        if isinstance(statement, Allocate) and statement.storage not in wider:
            old = statement.storage
            new = wider[old] = graph.new_storage(old.name, old.type)
            new.low, new.high, new.size = old.low, old.high, old.size and old.size * width
    if not wider:
        return loop.body

    def relocate(node: Node) -> Node:
        if node.op in (Op.LOAD, Op.ADDRESS) and node.payload in wider:
            offset = graph.add(graph.mul(node.args[0], width), lane)
            return graph.intern(node.op, node.type, (offset,), wider[node.payload])
        return node

    def reallocate(statement: Statement) -> Block:
        if isinstance(statement, Allocate):
            storage = wider[statement.storage]
            is_small = (storage.size or 0) * storage.type.bytes <= _LARGEST_STACK_ARRAY
            size = graph.mul(statement.size, width)
            return (Allocate(storage, size, statement.on_stack and is_small),)
        return (Free(wider[statement.storage]) if isinstance(statement, Free) else statement,)

    rewriter = Rewriter(graph, relocate, sum(storage.bit for storage in wider))
    return transform(rewriter.block(loop.body), reallocate)


def _can_vectorize(graph: Graph, statement: Statement, loop: For) -> bool:
    varies = any(value.depends & loop.symbol.bit for value in statement.values())
    if isinstance(statement, Store):
        if all(target.depends & loop.symbol.bit for target in statement.targets):
            return not statement.is_contended and not loop.carries_dependence
        return _reductions(graph, statement, loop.symbol.bit) is not None
    if isinstance(statement, If):
        return not (varies and statement.otherwise)
    if isinstance(statement, For):
        return not varies and statement.style is LoopStyle.SERIAL
    if isinstance(statement, Allocate | Check):
        return not varies
    return isinstance(statement, Produce | Free | Prefetch)


def _reductions(graph: Graph, store: Store, lane_bit: int) -> list[Update] | None:
    """How each target changes, if every lane updates it and they may be combined first."""
    if not store.may_regroup or any(target.depends & lane_bit for target in store.targets):
        return None
    written = sum({target.payload.bit for target in store.targets})
    updates = [as_update(graph, *pair) for pair in zip(store.targets, store.sources, strict=True)]
    found = [each for each in updates if each and not each.operand.depends & written]
    return found if len(found) == len(updates) else None


class _Vectorizer:
    def __init__(
        self, context: Context, loop: For, active: Active, small: Container[Storage]
    ) -> None:
        self._small = small
        self._context = context
        self._graph = context.graph
        self._loop = loop
        self._bit = loop.symbol.bit
        self._lanes = VectorBody(context, loop.symbol, loop.extent.constant, active, small)

    def block(self, block: Block) -> Block:
        result: list[Statement] = []
        for statement in block:
            if isinstance(statement, Store):
                result.append(self._store(statement))
            elif isinstance(statement, If) and statement.condition.depends & self._bit:
                result += self._branch(statement)
            elif isinstance(statement, Prefetch):
                result.append(Prefetch(self._lanes.at_last_lane(statement.address)))
            else:
                result.append(with_blocks(statement, self.block))
        return tuple(result)

    def _store(self, store: Store) -> Store:
        updates = _reductions(self._graph, store, self._bit)
        if not updates:
            return self._lanes.store(store)
        ops, operands = zip(*updates, strict=True)
        sources = map(self._reduced, store.targets, ops, self._lanes.values(operands))
        return replace(store, sources=tuple(sources))

    def _reduced(self, target: Node, op: Op, values: Node) -> Node:
        graph = self._graph
        nothing = graph.const(values.type, identity_of(op, values.type))
        values = graph.select(self._lanes.mask, values, nothing)
        return graph.binary(op, target, graph.intern(Op.REDUCE, target.type, (values,), op))

    def _branch(self, branch: If) -> Block:
        graph, (count, condition) = self._graph, self._lanes.active
        uniform, varying = [], []
        for clause in conjuncts(branch.condition):
            if not clause.depends & self._bit:
                uniform.append(clause)
            elif limit := self._lanes.limit_of(clause):
                count = graph.min(count, limit)
                uniform.append(graph.lt(0, limit))
            else:
                varying.append(clause)
        if varying:
            (holds,) = self._lanes.values([graph.all(varying)])
            condition = graph.binary(Op.AND, condition, holds) if condition else holds
        inside = _Vectorizer(self._context, self._loop, Active(count, condition), self._small)
        if condition:
            uniform.append(graph.intern(Op.REDUCE, BOOL, (inside._lanes.mask,), Op.OR))
        return guarded(graph, graph.all(uniform), inside.block(branch.then))
