"""Vectorizes the reductions and scans along a row whose result is the same in any grouping.

    for r: f[0] = max(f[0], g[r])   ->   for ro: vectorized ri: f[0] = max(f[0], g[8*ro + ri])

It expects loops that are not yet partitioned. Float sums and products are left alone.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import split_by
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.algebra.updates import Update, as_update, identity_of
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Block,
    For,
    If,
    LoopStyle,
    Statement,
    Store,
    with_blocks,
)
from halogen_build.ir.types import U32
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.loops import in_groups
from halogen_build.lower.machine import native_lanes
from halogen_build.lower.vector.scans import vectorized_scan
from halogen_build.lower.vector.variables import new_variable, with_variables

_WIDEST_STEP = 4
_VECTORS_AT_ONCE = 2


def vectorize_reductions(context: Context, block: Block) -> Block:
    if context.options.literal:
        return block
    result: list[Statement] = []
    for each in block:
        if isinstance(each, For) and each.style is LoopStyle.VECTORIZED:
            result.append(each)
        elif isinstance(each, For) and (found := _vectorized(context, each)):
            result += found
        else:
            result.append(with_blocks(each, lambda inner: vectorize_reductions(context, inner)))
    return tuple(result)


def exact_updates(graph: Graph, targets: Sequence[Node], values: Sequence[Node]) -> list[Update]:
    """How each target changes, if the order of such changes can be made not to matter."""
    found = [as_update(graph, *pair) for pair in zip(targets, values, strict=True)]
    exact = [
        each
        for each in filter(None, found)
        if each.operand.type.is_integer or each.op in (Op.MIN, Op.MAX)
    ]
    return exact if len(exact) == len(found) else []


def _vectorized(context: Context, loop: For) -> Block:
    graph, bit = context.graph, loop.symbol.bit
    if loop.style is not LoopStyle.SERIAL or not loop.carries_dependence or len(loop.body) != 1:
        return ()
    store, tests = loop.body[0], []
    while isinstance(store, If) and len(store.then) == 1 and not store.otherwise:
        tests.append(store.condition)
        store = store.then[0]
    if not isinstance(store, Store) or store.is_contended:
        return ()
    values = [*store.sources, *tests]
    lanes = native_lanes(context.target, values)
    if loop.extent.high < 2 * lanes or not _runs_along_rows(graph, values, bit):
        return ()
    if depends_of(store.targets) & bit:
        return () if tests else vectorized_scan(context, loop, store)
    updates = exact_updates(graph, store.targets, store.sources)
    reads = depends_of([*tests, *(u.operand for u in updates), *(t.args[0] for t in store.targets)])
    if not updates or any(reads & target.payload.bit for target in store.targets):
        return ()
    if not any(target.type.is_float for target in store.targets):
        return _in_lanes(context, loop, replace(store, may_regroup=True), lanes)
    if len(updates) > 1 or tests:
        return ()
    return _float_extreme(context, loop, store, updates[0], _VECTORS_AT_ONCE * lanes)


def _runs_along_rows(graph: Graph, values: Sequence[Node], bit: int) -> bool:
    nodes = postorder(values, lambda node: not node.depends & bit)
    return all(
        abs(step) <= _WIDEST_STEP and atom.op is not Op.MUL
        for load in nodes
        if load.op is Op.LOAD
        for atom, step in split_by(graph, load.args[0], bit)[0].items()
    )


def _in_lanes(context: Context, loop: For, store: Store, lanes: int) -> Block:
    """The loop a vector at a time, with this store in place of its own."""

    def with_store(statement: Statement) -> Statement:
        if isinstance(statement, If):
            return replace(statement, then=(with_store(statement.then[0]),))
        return store

    changed = replace(loop, body=(with_store(loop.body[0]),))
    return in_groups(context, changed, lanes, LoopStyle.VECTORIZED)


def _float_extreme(context: Context, loop: For, store: Store, update: Update, lanes: int) -> Block:
    """Order matters only with a NaN, or if the result is a zero of either sign. Then the loop
    runs again as it was."""
    graph, (op, operand) = context.graph, update
    name = f"{store.name}.extreme"
    extreme, nans = places = new_variable(graph, name, operand.type), new_variable(graph, name, U32)
    starts = graph.const(extreme.type, identity_of(op, extreme.type)), graph.const(U32, 0)
    is_nan = graph.cast(U32, graph.binary(Op.NE, operand, operand))
    steps = graph.binary(op, extreme, operand), graph.binary(Op.OR, nans, is_nan)
    search = replace(store, targets=places, sources=steps, may_regroup=True)
    with_extreme = Rewriter(graph, mask=READS_MEMORY, known={operand: extreme})
    finish = replace(store, sources=(with_extreme(store.sources[0]),))
    is_plain = graph.all(
        (graph.eq(nans, 0), graph.binary(Op.NE, extreme, 0), graph.lt(0, loop.extent))
    )
    body = (
        Store(places, starts),
        *_in_lanes(context, loop, search, lanes),
        If(is_plain, (finish,), (loop,)),
    )
    return with_variables(graph, places, body)
