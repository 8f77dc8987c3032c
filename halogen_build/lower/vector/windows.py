"""Reads lanes that lie close together in memory with dense loads, and moves them into place.

g[clamp(x + lane, 0, w - 1)]  ->  a permutation of g[clamp(x, 0, w - 1) : as many as lanes]
"""

from __future__ import annotations

from halogen_build.algebra.linear import combine, split_by
from halogen_build.algebra.monotonic import direction
from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import READS_MEMORY, Node, Storage
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32, INDEX, Kind
from halogen_build.lower.machine import PADDING_BYTES, permute_pays
from halogen_build.lower.vector.lanes import Lanes, first_lanes, lane_numbers, masked

_LARGEST_TABLE = 256


class Windows:
    def __init__(self, lanes: Lanes) -> None:
        self._lanes = lanes
        self._graph = lanes.graph
        self._width = lanes.width

    def load(self, load: Node) -> Node | None:
        """None if its lanes are evenly spaced, or may lie far apart."""
        return self._upsampled(load) or self._window(load)

    def _upsampled(self, load: Node) -> Node | None:
        """f[x / 2] as f[x0 / 2 + i] in the even lanes, and f[(x0 + 1) / 2 + i] in the odd ones."""
        graph, offset, half = self._graph, load.args[0], self._width // 2
        if load.type.bits > 16 or self._lanes.mask.constant != 1 or self._width % 2 or half < 2:
            return None
        if offset.depends & READS_MEMORY or self._lanes.stride(offset):
            return None
        by_parity = (graph.add(graph.mul(self._lanes.lane, 2), parity) for parity in (0, 1))
        offsets = [substitution(graph, {self._lanes.lane: each})(offset) for each in by_parity]
        if any(self._lanes.stride(each) is not graph.index(1) for each in offsets):
            return None
        starts, type = map(self._lanes.at_first_lane, offsets), load.type.with_lanes(half)
        halves = [graph.intern(Op.LOAD, type, (start,), load.payload) for start in starts]
        return graph.shuffle(halves, (i // 2 + i % 2 * half for i in range(self._width)))

    def _window(self, load: Node) -> Node | None:
        """A load whose lanes lie close together, as one dense load and a permutation."""
        graph, storage, offset = self._graph, load.payload, load.args[0]
        stride = self._lanes.stride(offset)
        if stride and (stride.constant != -1 or self._lanes.mask.constant == 1):
            return None
        terms, rest = split_by(graph, offset, self._lanes.bit)
        varying = combine(graph, terms.items())
        way = None if self._lanes.active.condition else direction(varying, self._lanes.symbol)
        if not way:
            return self._table(storage, offset)
        start, end = (self._lanes.at_first_lane(varying), self._lanes.at_last_lane(varying))[::way]
        size = self._spread(varying, way) + 1
        count = graph.add(graph.sub(end, start), 1)
        position = self._clamped_lane(storage, varying, start, count) if way > 0 else None
        position = position or self._lanes.wrapping(graph.sub(varying, start), I32)
        return self._permuted(storage, graph.add(rest, start), position, size, count)

    def _spread(self, index: Node, way: int) -> int:
        """How far, at most, a monotonic index moves from the first lane to the last."""
        graph = self._graph
        furthest = substitution(graph, {self._lanes.lane: graph.index(self._width - 1)})(index)
        distance = graph.sub(furthest, self._lanes.at_first_lane(index))
        return self._lanes.context.prover.upper(graph.mul(distance, way))

    def _clamped_lane(self, storage: Storage, index: Node, start: Node, count: Node) -> Node | None:
        """For clamp(x + lane), each lane's distance from the first, found in narrow lanes."""
        graph, type = self._graph, storage.type.with_kind(Kind.UINT).with_lanes(self._width)
        if index.op not in (Op.MIN, Op.MAX) or self._width > type.max:
            return None
        while index.op in (Op.MIN, Op.MAX):
            index, limit = sorted(index.args, key=lambda side: not side.depends & self._lanes.bit)
            if limit.depends & self._lanes.bit:
                return None
        if self._lanes.stride(index) is not graph.index(1):
            return None
        repeats = graph.clamp(graph.sub(start, self._lanes.at_first_lane(index)), 0, self._width)
        repeats, last = (
            self._lanes.as_type(type.element, each) for each in (repeats, graph.sub(count, 1))
        )
        return graph.min(graph.sub(graph.max(lane_numbers(graph, type), repeats), repeats), last)

    def _table(self, storage: Storage, offset: Node) -> Node | None:
        """Lanes are close together if all that does not rise steadily has a small range, as in
        x / 2 + 2 * (x % 2), or if the memory is small."""
        graph, (terms, rest) = self._graph, split_by(self._graph, offset, self._lanes.bit)
        steady = {a: k for a, k in terms.items() if k > 0 and direction(a, self._lanes.symbol) == 1}
        rising = combine(graph, steady.items())
        loose = combine(graph, [each for each in terms.items() if each[0] not in steady])
        size = self._spread(rising, 1) + loose.high - loose.low + 1
        start = graph.add(graph.add(rest, self._lanes.at_first_lane(rising)), loose.low)
        if storage.size is not None:
            size = min(size, storage.size)
            start, count = graph.clamp(start, 0, storage.size - size), graph.index(size)
        elif storage.end and steady and not loose.depends & READS_MEMORY:
            return self._exact_window(storage, rest, graph.sub(offset, rest), size)
        elif storage.begin and storage.end and size <= _LARGEST_TABLE:
            start = graph.max(start, storage.begin)
            count = graph.sub(storage.end, start)
        elif not storage.end and 2 * size * storage.type.bytes <= PADDING_BYTES:
            count = graph.index(size)
        else:
            return None
        position = self._lanes.wrapping(graph.sub(offset, start), I32)
        return self._permuted(storage, start, position, size, count)

    def _exact_window(self, storage: Storage, rest: Node, varying: Node, size: int) -> Node | None:
        """The lowest and highest lanes are usually the same for every vector of a row."""
        graph, origin = self._graph, self._lanes.at_first_lane(varying)
        if self._lanes.mask.constant != 1 or size > _LARGEST_TABLE:
            return None
        steps = self._lanes.wrapping(graph.sub(varying, origin), I32)
        low, high = (graph.intern(Op.REDUCE, I32, (steps,), op) for op in (Op.MIN, Op.MAX))
        start = graph.add(graph.add(rest, origin), graph.cast(INDEX, low))
        count = graph.add(graph.cast(INDEX, graph.sub(high, low)), 1)
        position = graph.sub(steps, graph.broadcast(low, self._width))
        return self._permuted(storage, start, position, size, count)

    def _permuted(
        self, storage: Storage, start: Node, position: Node, size: int, count: Node
    ) -> Node | None:
        """The first `count` elements from `start` may be read, and never more than `size` are."""
        graph, type = self._graph, storage.type.with_lanes(self._width)
        size = 1 << max(size - 1, 1).bit_length()
        if not permute_pays(self._lanes.context.target, type, size):
            return None
        is_padded = storage.end is None and size * type.bytes <= PADDING_BYTES
        operands = (start,) if is_padded else masked(start, first_lanes(graph, count, size))
        table = graph.intern(Op.LOAD, type.with_lanes(size), operands, storage)
        positions = graph.cast(type.with_kind(Kind.UINT), position)
        return graph.intern(Op.PERMUTE, type, (positions, table))
