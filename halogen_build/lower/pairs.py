"""Makes one gather of two that read neighbouring elements, as interpolation does.

g[i], g[i + 1]  ->  the even and the odd lanes of one gather of pairs, which has half the loads
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.linear import split_constant
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import READS_MEMORY, Node, mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Statement, Store, with_blocks
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context


def pair_gathers(context: Context, block: Block) -> Block:
    def change(statement: Statement) -> Statement:
        if not isinstance(statement, Store):
            return with_blocks(statement, lambda inner: pair_gathers(context, inner))
        if pairs := _pairs(context, statement.sources):
            rewrite = Rewriter(context.graph, mask=READS_MEMORY, known=pairs)
            return replace(statement, sources=tuple(map(rewrite, statement.sources)))
        return statement

    return tuple(map(change, block))


def _pairs(context: Context, values: tuple[Node, ...]) -> dict[Node, Node]:
    graph = context.graph
    groups: dict[tuple[object, ...], dict[int, Node]] = {}
    for node in postorder(values, lambda each: not each.depends & READS_MEMORY):
        if (
            node.op is Op.GATHER
            and not mask_of(node)
            and node.type.bytes <= 4
            and not node.type.is_bool
        ):
            base, constant = split_constant(graph, node.args[0])
            groups.setdefault((node.payload, base, node.args[1]), {})[constant] = node
    found: dict[Node, Node] = {}
    for members in groups.values():
        for constant, first in sorted(members.items()):
            if first not in found and (second := members.get(constant + 1)):
                lanes = 2 * first.type.lanes
                both = graph.intern(
                    Op.GATHER, first.type.with_lanes(lanes), first.args, first.payload
                )
                for parity, member in enumerate((first, second)):
                    found[member] = graph.shuffle([both], range(parity, lanes, 2))
    return found
