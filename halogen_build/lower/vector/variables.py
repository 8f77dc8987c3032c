"""Mutable values for passes to use. Each is an array on the stack, which LLVM puts in registers."""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node, storage_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Allocate, Block, Free
from halogen_build.ir.types import Type


def new_variable(
    graph: Graph, name: str, type: Type, limits: tuple[int, int] | None = None
) -> Node:
    """The LOAD that reads it, and that a Store takes as its target."""
    storage = graph.new_storage(name, type.element)
    storage.size = type.lanes
    if limits:
        storage.low, storage.high = limits
    return graph.intern(Op.LOAD, type, (graph.zero,), storage)


def stand_in_for(graph: Graph, access: Node, role: str) -> Node:
    """A variable that can hold whatever is at a place in memory."""
    name = f"{storage_of(access).name}.{role}"
    return new_variable(graph, name, access.type, (access.low, access.high))


def with_variables(graph: Graph, variables: Sequence[Node], body: Block) -> Block:
    return (
        *(Allocate(e.payload, graph.index(e.type.lanes), on_stack=True) for e in variables),
        *body,
        *(Free(each.payload) for each in variables),
    )
