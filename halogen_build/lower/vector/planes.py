"""Reads every plane that a small data-dependent subscript could pick, and then picks among them.

    f[x, k], with k in [0, 2]  ->  select(k & 2, f[x, 2], select(k & 1, f[x, 1], f[x, 0]))

A few dense loads and blends are quicker than a load for each lane. Bounds inference gives the
subscript the same range, so nothing new is needed of the source.
"""

from __future__ import annotations

from halogen_build.algebra.intervals import Interval
from halogen_build.algebra.linear import split_constant
from halogen_build.algebra.monotonic import direction
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.types import Kind
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.plan import Stage, innermost_dimension

# How many 32-bit planes cost less than a load for each lane. Only AVX-512 blends as it loads.
_PLANES_BY_REGISTER_SIZE = {16: 2, 32: 4, 64: 12}
_MOST_PLANES = 16


def with_planes_selected(context: Context, stage: Stage) -> list[Node]:
    graph = context.graph
    across = stage.pure.get(innermost_dimension(stage.func))
    if across is None or stage.predicate is not graph.true:
        return stage.values()
    x = stage.variables[across]
    anywhere = context.intervals(dict.fromkeys(stage.variables.values(), Interval(None, None)))

    def change(read: Node) -> Node:
        if read.op is not Op.ACCESS or read.payload[0] is stage.func or len(read.args) < 2:
            return read
        row = innermost_dimension(read.payload[0])
        moving = [d for d, each in enumerate(read.args) if each.depends & x.depends and d != row]
        if len(moving) != 1 or not direction(read.args[row], x.payload) or read.type.is_bool:
            return read
        (d,) = moving
        subscript, offset = split_constant(graph, read.args[d])
        if not _varies_only_with_data(subscript, depends_of(stage.variables.values())):
            return read
        low, high = (end.constant if end else None for end in anywhere.of(subscript)[:2])
        most = _PLANES_BY_REGISTER_SIZE[context.target.vector_bytes] * 4 // read.type.bytes
        if low is None or high is None or high - low >= min(most, _MOST_PLANES):
            return read
        planes = [
            graph.remake(read, (*read.args[:d], graph.index(k + offset), *read.args[d + 1 :]))
            for k in range(low, high + 1)
        ]
        bits = graph.cast(read.type.with_kind(Kind.UINT), graph.sub(subscript, low))
        for bit in range((high - low).bit_length()):
            is_clear = graph.eq(graph.binary(Op.AND, bits, 1 << bit), 0)
            pairs = zip(planes[::2], [*planes[1::2], planes[-1]], strict=False)
            planes = [graph.select(is_clear, *pair) for pair in pairs]
        return planes[0]

    return list(map(Rewriter(graph, change, READS_MEMORY), stage.values()))


def _varies_only_with_data(subscript: Node, variables: int) -> bool:
    """Bounds inference would narrow its range by a coordinate, or by a read at a fixed place."""
    parts = list(postorder([subscript], lambda node: node.op is Op.ACCESS))
    reads = [arg for node in parts for arg in node.args if arg.op is Op.ACCESS]
    has_coordinates = any(node.op is Op.SYMBOL and node.depends & variables for node in parts)
    return bool(reads) and not has_coordinates and all(read.depends & variables for read in reads)
