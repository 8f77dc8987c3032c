"""Computes a running sum, or another exact scan along a row, a vector at a time.

f[r] = f[r - 1] + g[r]  ->  add to g's vector itself moved by 1, 2, 4 lanes, and then the carry
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import split_by
from halogen_build.algebra.rewrite import guarded, substitution
from halogen_build.algebra.updates import as_update, identity_of
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, For, Partition, Store
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.loops import new_counter, shifted
from halogen_build.lower.vector.accesses import VectorBody
from halogen_build.lower.vector.lanes import Active
from halogen_build.lower.vector.variables import new_variable, with_variables

_UNEXPANDED = (Op.MATH, Op.LIKELY, Op.PROMISE_CLAMPED)


def vectorized_scan(context: Context, loop: For, store: Store) -> Block:
    """Nothing, unless the store is such a scan. It is all that the loop does."""
    graph, counter = context.graph, context.graph.symbol(loop.symbol)
    target = store.targets[0]
    storage, offset = target.payload, target.args[0]
    if len(store.targets) > 1 or not target.type.is_integer or target.type.is_bool:
        return ()
    if split_by(graph, offset, loop.symbol.bit | READS_MEMORY)[0] != {counter: 1}:
        return ()
    previous = graph.load(storage, graph.sub(offset, 1))
    update = as_update(graph, previous, store.sources[0])
    if update is None or any(
        node.op in _UNEXPANDED or (node.payload is storage and node is not target)
        for node in postorder((update.operand,))
    ):
        return ()
    lanes = context.target.vector_bytes // target.type.bytes
    vectors = graph.div(graph.max(loop.extent, 0), lanes)
    vector, lane = (
        new_counter(context, loop.symbol.name, e) for e in (vectors, graph.index(lanes))
    )
    step = graph.add(graph.mul(graph.symbol(vector), lanes), graph.symbol(lane))
    moved = substitution(graph, {counter: step})
    body = VectorBody(context, lane, lanes, Active(graph.index(lanes)))
    terms = body.store(Store((moved(target),), (moved(update.operand),)))
    scanned = _scanned(graph, update.op, terms.sources[0])

    carry = new_variable(graph, f"{store.name}.carried", scanned.type)
    first = graph.broadcast(substitution(graph, {counter: graph.zero})(previous), lanes)
    last = graph.shuffle([scanned], [lanes - 1] * lanes)
    both = replace(
        store,
        targets=(*terms.targets, carry),
        sources=(graph.binary(update.op, carry, scanned), graph.binary(update.op, carry, last)),
    )
    steps = For(vector, vectors, (both,), partition=Partition.Never, location=loop.location)
    whole = with_variables(graph, [carry], (Store((carry,), (first,)), steps))
    rest = shifted(context, loop, graph.mul(vectors, lanes))
    return (*guarded(graph, graph.lt(0, vectors), whole), rest)


def _scanned(graph: Graph, op: Op, vector: Node) -> Node:
    lanes, distance = vector.type.lanes, 1
    nothing = graph.const(vector.type, identity_of(op, vector.type))
    while distance < lanes:
        moved = graph.shuffle([nothing, vector], range(lanes - distance, 2 * lanes - distance))
        vector, distance = graph.binary(op, vector, moved), 2 * distance
    return vector
