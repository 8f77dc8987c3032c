"""Leaves interleaved channels interleaved, where all of them are computed in the same way.

    f[3x + c] = g[3x + c] * k[c], for c < 3  ->  three dense vectors of g, times a pattern of k

It expects vectorized code that still has its STRIDED accesses.
"""

from __future__ import annotations

from collections.abc import Sequence

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node, mask_of
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.lower.plan import Stage, densest_dimension

_NOT_BY_LANE = (Op.LOAD, Op.GATHER, Op.SHUFFLE, Op.PERMUTE, Op.LANES, Op.FIRST_LANES, Op.REDUCE)
_DEEPEST = 200


class _UnlikeError(Exception):
    pass


def treats_channels_alike(stage: Stage, values: Sequence[Node], across: str) -> bool:
    """Whether every read along a row is of the channel being computed, or of a plain image."""
    name = stage.pure.get(densest_dimension(stage.func))
    if name in (None, across):
        return False
    x, channel = stage.variables[across], stage.variables[name]
    reads = [
        node for node in postorder(values) if node.op is Op.ACCESS and node.depends & x.depends
    ]
    rows = [(read, read.args[densest_dimension(read.payload[0])]) for read in reads]
    is_alike = (
        row is channel or (row.depends & x.depends and not read.depends & channel.depends)
        for read, row in rows
    )
    return any(row is channel for _, row in rows) and all(is_alike)


def still_interleaved(graph: Graph, channels: Sequence[Node]) -> list[Node] | None:
    """As many vectors, which hold the first lane of each channel, then the second, and so on."""
    try:
        return _Interleaver(graph, len(channels), channels[0].type.lanes).of(tuple(channels), 0)
    except _UnlikeError:
        return None


class _Interleaver:
    def __init__(self, graph: Graph, count: int, lanes: int) -> None:
        self._graph = graph
        self._count = count
        self._lanes = lanes
        self._done: dict[tuple[Node, ...], list[Node]] = {}

    def of(self, channels: tuple[Node, ...], depth: int) -> list[Node]:
        if channels not in self._done:
            self._done[channels] = self._find(channels, depth)
        return self._done[channels]

    def _find(self, channels: tuple[Node, ...], depth: int) -> list[Node]:
        graph, first, lanes = self._graph, channels[0], self._lanes
        is_shared = all(each is first for each in channels)
        if is_shared and (first.type.lanes == 1 or first.op is Op.BROADCAST):
            return [first] * self._count
        if first.type.lanes != lanes or depth > _DEEPEST:
            raise _UnlikeError
        if all(each.op is Op.BROADCAST for each in channels):
            return self._shuffled(channels)
        if is_shared:
            # Spreading one value over the channels pays only if it did not come from them.
            if first.type.is_bool or any(n.op is Op.STRIDED for n in postorder((first,))):
                raise _UnlikeError
            return self._shuffled(channels[:1])
        form = first.op, first.type, first.payload, len(first.args)
        if first.op in _NOT_BY_LANE or any(
            (each.op, each.type, each.payload, len(each.args)) != form for each in channels
        ):
            raise _UnlikeError
        if first.op is Op.STRIDED:
            return self._dense(channels)
        operands = [
            self.of(each, depth + 1) for each in zip(*(c.args for c in channels), strict=True)
        ]
        return [graph.remake(first, args) for args in zip(*operands, strict=True)]

    def _shuffled(self, vectors: tuple[Node, ...]) -> list[Node]:
        lanes, count = self._lanes, self._count
        order = [i % count % len(vectors) * lanes + i // count for i in range(count * lanes)]
        return [
            self._graph.shuffle(vectors, order[i : i + lanes]) for i in range(0, len(order), lanes)
        ]

    def _dense(self, reads: tuple[Node, ...]) -> list[Node]:
        graph, (storage, stride), start = self._graph, reads[0].payload, reads[0].args[0]
        in_order = all(each.args[0] is graph.add(start, i) for i, each in enumerate(reads))
        if stride != self._count or not in_order or any(map(mask_of, reads)):
            raise _UnlikeError
        offsets = (graph.add(start, i * self._lanes) for i in range(stride))
        return [graph.intern(Op.LOAD, reads[0].type, (offset,), storage) for offset in offsets]
