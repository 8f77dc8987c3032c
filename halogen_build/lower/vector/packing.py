"""Computes as one vector the float coordinates of an unrolled block's copies.

    int((x + 0.5) * s), int((x + 1.5) * s), ...  ->  the lanes of int((x + lanes + 0.5) * s)

It expects vectorized code, in which they are still scalars because no lane depends on them.
"""

from __future__ import annotations

from collections.abc import Hashable, Sequence

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import split_constant
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, all_values
from halogen_build.ir.types import F32, I32, INDEX
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context

_FEWEST_COPIES = 4
_DEEPEST = 10
_PACKED = {Op.CAST, Op.ADD, Op.SUB, Op.MUL, Op.DIV, Op.FMA, Op.MIN, Op.MAX}
_PACKED |= {Op.FLOOR, Op.CEIL, Op.ROUND, Op.TRUNC}


def pack_coordinates(context: Context, block: Block) -> Block:
    graph, lanes = context.graph, context.target.vector_bytes // F32.bytes
    groups: dict[Hashable, list[Node]] = {}
    for node in postorder(all_values(block)):
        is_rounding = node.op is Op.CAST and node.type is I32 and node.args[0].type is F32
        if is_rounding and not node.depends & READS_MEMORY:
            groups.setdefault(_form(graph, node, _DEEPEST), []).append(node)
    packed: dict[Node, Node] = {}
    for group in groups.values():
        for start in range(0, len(group) - _FEWEST_COPIES + 1, lanes):
            copies = group[start : start + lanes]
            vector = _packed(graph, copies)
            for lane, node in enumerate(copies):
                packed[node] = graph.shuffle([vector], [lane])
    return Rewriter(graph, known=packed).block(block) if packed else block


def _form(graph: Graph, node: Node, depth: int) -> Hashable:
    """The same for values that differ only in what is added to their coordinates."""
    if node.op is Op.CAST and node.type is I32 and node.args[0].type is INDEX:
        return INDEX, split_constant(graph, node.args[0])[0]
    if node.op not in _PACKED or node.type not in (I32, F32) or not (depth and node.depends):
        return node
    return node.op, node.type, *(_form(graph, arg, depth - 1) for arg in node.args)


def _packed(graph: Graph, copies: Sequence[Node]) -> Node:
    first, lanes = copies[0], len(copies)
    if first.type is INDEX:
        base = graph.cast(I32, split_constant(graph, first)[0])
        steps = tuple(I32.wrap(split_constant(graph, each)[1]) for each in copies)
        return graph.add(
            graph.broadcast(base, lanes), graph.intern(Op.LANES, I32.with_lanes(lanes), (), steps)
        )
    if all(each is first for each in copies):
        return graph.broadcast(first, lanes)
    operands = zip(*(each.args for each in copies), strict=True)
    packed = tuple(_packed(graph, each) for each in operands)
    return graph.make(first.op, first.type.with_lanes(lanes), packed)
