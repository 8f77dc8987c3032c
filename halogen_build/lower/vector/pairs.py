"""Joins gathers that read neighbouring elements, as interpolation and transposition do.

g[i], g[i + 1]  ->  the even and the odd lanes of one gather of pairs, which has half the loads
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import split_constant
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import READS_MEMORY, Node, depends_of, mask_of, reads_in
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Store, with_blocks, written_in
from halogen_build.ir.types import INDEX
from halogen_build.lower.context import Context
from halogen_build.lower.vector.lanes import is_evenly_spaced
from halogen_build.lower.vector.strides import every

_LONGEST_RUN = 16


def pair_gathers(context: Context, block: Block) -> Block:
    values = [value for each in block if isinstance(each, Store) for value in each.sources]
    groups: dict[tuple[object, ...], dict[int, Node]] = {}
    for node in reads_in(values):
        if node.op is Op.GATHER and not mask_of(node) and not node.type.is_bool:
            base, constant = split_constant(context.graph, node.args[0])
            groups.setdefault((node.payload, base, node.args[1]), {})[constant] = node
    # Another statement could change what the offsets are read from, and so where its neighbour is.
    written = sum(storage.bit for storage in written_in(block))
    joined: dict[Node, Node] = {}
    for members in groups.values():
        if not any(depends_of(node.args) & written for node in members.values()):
            joined |= _in_runs(context, members)
    rewrite = Rewriter(context.graph, mask=READS_MEMORY, known=joined)
    return tuple(
        replace(each, sources=tuple(map(rewrite, each.sources)))
        if isinstance(each, Store) and joined
        else with_blocks(each, lambda inner: pair_gathers(context, inner))
        for each in block
    )


def _in_runs(context: Context, members: dict[int, Node]) -> dict[Node, Node]:
    graph = context.graph
    found: dict[Node, Node] = {}
    for start, first in sorted(members.items()):
        length, lanes = 1, first.type.lanes
        while (
            first not in found
            and 2 * length <= min(lanes, _LONGEST_RUN)
            and all(start + k in members for k in range(2 * length))
        ):
            length *= 2
        is_by_halves = (
            context.target.vector_bytes == 32 and first.type.bytes == 4 and lanes % 8 == 0
        )
        if length == 2 and is_by_halves and not is_evenly_spaced(first.args[1]):
            found |= {members[start + k]: _of_pairs(graph, first, k) for k in range(length)}
        elif length > 1:
            pieces = _pieces(graph, first, length)
            found |= {members[start + k]: every(graph, pieces, k) for k in range(length)}
    return found


def _pieces(graph: Graph, gather: Node, length: int) -> list[Node]:
    """Vectors that hold a run of elements from each lane's place, in order."""
    lanes, (start, offsets) = gather.type.lanes, gather.args
    if length == lanes and offsets.op is Op.MUL and is_evenly_spaced(offsets):
        stride = graph.cast(INDEX, offsets.args[1].args[0])
        rows = (graph.add(start, graph.mul(stride, lane)) for lane in range(lanes))
        return [graph.intern(Op.LOAD, gather.type, (row,), gather.payload) for row in rows]
    type = gather.type.with_lanes(length * lanes)
    whole = graph.intern(Op.GATHER, type, gather.args, gather.payload)
    return [graph.shuffle([whole], range(k * lanes, (k + 1) * lanes)) for k in range(length)]


def _of_pairs(graph: Graph, gather: Node, member: int) -> Node:
    """Loads the pairs in an order that leaves each in the half of a register that it ends in."""
    lanes, (start, offsets) = gather.type.lanes, gather.args
    order = [i - i % 8 + (0, 1, 4, 5, 2, 3, 6, 7)[i % 8] for i in range(lanes)]
    operands = start, graph.intern(Op.SHUFFLE, offsets.type, (offsets,), tuple(order))
    whole = graph.intern(Op.GATHER, gather.type.with_lanes(2 * lanes), operands, gather.payload)
    return graph.shuffle([whole], (2 * position + member for position in order))
