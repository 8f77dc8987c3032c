"""Chooses what a strip prefetches: the rows of whole images that it comes to next.

Processors prefetch along a row by themselves, but each new row starts with a run of misses.
"""

from __future__ import annotations

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, Prefetch
from halogen_build.ir.types import HANDLE
from halogen_build.lower.plan import Buffer, Func, innermost_dimension
from halogen_build.lower.stencil.kernel import Kernel

_MOST_PREFETCHES = 24
_FEW_PREFETCHES = 8
_LARGEST_SHARE = 0.2  # Of an iteration's instructions.


def prefetches_for(graph: Graph, kernel: Kernel, func: Func, x: Node, y: Node) -> Block:
    families = kernel.carry.families
    reads = [node for node in families.of if node.op is Op.ACCESS and node.payload[0] is not func]
    rows = dict.fromkeys(max(families.of[read].shifts, key=families.shift) for read in reads)
    following = substitution(graph, {y: graph.add(y, len(kernel.rows))})
    places = [ahead for ahead in map(following, rows) if ahead not in rows]
    lines = {_row_of(each): each for each in places if _is_row_of_an_image(each, x, y)}
    if len(lines) > min(
        _MOST_PREFETCHES, max(_FEW_PREFETCHES, kernel.carry.size() * _LARGEST_SHARE)
    ):
        return ()
    return tuple(Prefetch(graph.intern(Op.PLACE, HANDLE, (each,))) for each in lines.values())


def _is_row_of_an_image(access: Node, x: Node, y: Node) -> bool:
    source = access.payload[0]
    if isinstance(source, Func) and (source.compute or source.is_private):
        return False
    # A warp crosses rows as it goes, and finding its place again would cost as much as reading it.
    moving = [d for d, coordinate in enumerate(access.args) if coordinate.depends & x.depends]
    is_row = moving == [innermost_dimension(source)] and access.depends & y.depends
    return bool(is_row) and not depends_of(access.args) & READS_MEMORY


def _row_of(access: Node) -> object:
    """Interleaved channels are in the same cache lines."""
    source = access.payload[0]
    if not isinstance(source, Buffer):
        return access
    strides = (dim.stride.constant for dim in source.shape)
    return source, *(c for c, stride in zip(access.args, strides, strict=True) if stride is None)
