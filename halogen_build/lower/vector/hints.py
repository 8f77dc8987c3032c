"""Puts the marks of hl.likely in one form for partitioning.

select(c, likely(a), b)  ->  select(likely(c), a, b)
min(likely(x), w)        ->  min(x, w), since the side that moves is taken to be the likely one
"""

from __future__ import annotations

from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block
from halogen_build.lower.context import Context


def move_hints_to_conditions(context: Context, block: Block) -> Block:
    graph = context.graph

    def change(node: Node) -> Node:
        if not any(arg.op is Op.LIKELY for arg in node.args):
            return node
        plain = tuple(map(_without_hint, node.args))
        if node.op is not Op.SELECT:
            return graph.remake(node, plain)
        test, then, otherwise = plain
        if node.args[0].op is not Op.LIKELY and node.args[1].op is not Op.LIKELY:
            test, then, otherwise = graph.negation(test), otherwise, then
        return graph.select(graph.make(Op.LIKELY, test.type, (test,)), then, otherwise)

    return Rewriter(graph, change).block(block)


def _without_hint(node: Node) -> Node:
    return node.args[0] if node.op is Op.LIKELY else node
