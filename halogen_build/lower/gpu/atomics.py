"""Puts contended stores in the form of a GPU's atomic instructions: one value, and one operand."""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.updates import as_update
from halogen_build.ir.node import Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, For, Statement, Store, transform
from halogen_build.ir.walk import postorder
from halogen_build.support.errors import HalideError


def single_atomics(graph: Graph, body: Block, kernel: For) -> Block:
    def simplest(target: Node, value: Node) -> Node:
        update = as_update(graph, target, value)
        is_sum = update and update.op is Op.ADD and not update.operand.depends & target.payload.bit
        return graph.add(target, update.operand) if update and is_sum else value

    def change(store: Statement) -> Block:
        if not isinstance(store, Store) or not store.is_contended:
            return (store,)
        pairs = list(zip(store.targets, store.sources, strict=True))
        for position, (target, _) in enumerate(pairs):
            for other, value in pairs[:position] + pairs[position + 1 :]:
                reads = depends_of((value, *other.args)) & target.payload.bit
                if reads and not (other.payload is target.payload and _reads_only(other, value)):
                    raise HalideError(
                        f"{store.name} cannot be updated atomically on a GPU, because its values "
                        "depend on each other, and a GPU has no locks.",
                        kernel.location,
                        "Use rfactor to give each thread a result of its own.",
                    )
        return tuple(replace(store, targets=(t,), sources=(simplest(t, v),)) for t, v in pairs)

    return transform(body, change)


def _reads_only(target: Node, value: Node) -> bool:
    """Whether the value reads its array at the target alone, as each part of a scatter may."""
    bit = target.payload.bit
    nodes = postorder((value,), lambda node: not node.depends & bit)
    return all(node is target for node in nodes if node.payload is target.payload)
