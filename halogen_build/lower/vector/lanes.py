"""The values of a vectorized loop's body, for all of its active lanes at once."""

from __future__ import annotations

from collections.abc import Container
from functools import reduce
from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine, split_by, split_constant, terms_of
from halogen_build.algebra.monotonic import direction
from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import READS_MEMORY, Node, Storage, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.types import BOOL, I32, I64, INDEX, Kind, Type
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.machine import PADDING_BYTES, permute_pays

# A sum of a few coordinates has a wider range than int32, but is taken to fit like any coordinate.
# Past this range, an index is a product of sizes.
_COORDINATE_RANGE = 1 << 40
_LARGEST_TABLE = 256
SMALL_ARRAY = 1 << 30


class Active(NamedTuple):
    """The lanes below `limit` for which `condition` holds. There is always at least one."""

    limit: Node
    condition: Node | None = None


def first_lanes(graph: Graph, count: Node, lanes: int) -> Node:
    type = BOOL.with_lanes(lanes)
    if count.low >= lanes or count.high <= 0:
        return graph.const(type, count.low >= lanes)
    return graph.intern(Op.FIRST_LANES, type, (count,))


def masked(*operands: Node) -> tuple[Node, ...]:
    """The operands of an access, without the last if it is a mask of every lane."""
    return operands[:-1] if operands[-1].constant == 1 else operands


def lane_numbers(graph: Graph, type: Type, step: int = 1) -> Node:
    return graph.intern(Op.LANES, type, (), tuple(range(0, step * type.lanes, step)))


def is_evenly_spaced(offsets: Node) -> bool:
    """Whether a gather's offsets are constant lanes, or as the lane numbers times a scalar."""
    if offsets.op is Op.MUL and offsets.args[1].op is Op.BROADCAST:
        numbers = offsets.args[0]
        return numbers.op is Op.LANES and numbers.payload == tuple(range(offsets.type.lanes))
    return offsets.op is Op.LANES


class Lanes:
    def __init__(
        self,
        context: Context,
        symbol: Symbol,
        width: int,
        active: Active,
        small: Container[Storage],
    ) -> None:
        """`small` has the arrays that may be taken to span at most SMALL_ARRAY elements."""
        self._small = small
        self._context = context
        self._graph = graph = context.graph
        self._symbol = symbol
        self._bit = symbol.bit
        self._lane = graph.symbol(symbol)
        self._width = width
        self.active = active
        # The first gather of each kind in the statement at hand.
        self.first_taps: dict[tuple[Storage, Node], Node] = {}
        self.mask = first_lanes(graph, active.limit, width)
        if active.condition:
            self.mask = graph.binary(Op.AND, active.condition, self.mask)
        self._vectors = {self._lane: lane_numbers(graph, I32.with_lanes(width))}
        self._at_first_lane = substitution(graph, {self._lane: graph.zero})
        self.at_last_lane = substitution(graph, {self._lane: graph.sub(active.limit, 1)})

    def vector(self, root: Node) -> Node:
        """An index becomes a vector of int32, or of int64 if it needs to."""
        if not root.depends & self._bit:
            return self._graph.broadcast(root, self._width)
        if root not in self._vectors:
            for node in (root,) if self._is_leaf(root) else postorder((root,), self._is_leaf):
                self._vectors[node] = self._widen(node)
        return self._vectors[root]

    def _is_leaf(self, node: Node) -> bool:
        """Whether a node is known, or decides for itself what it needs of its operands."""
        if node in self._vectors or not node.depends & self._bit:
            return True
        return node.op in (Op.LOAD, Op.SUM) or (node.type.is_bool and node.args[0].type is INDEX)

    def _widen(self, node: Node) -> Node:
        graph, op = self._graph, node.op
        if op is Op.LOAD:
            return self._upsampled(node) or self._window(node) or self.access(node)
        if node.type is INDEX:
            return self._index(node)
        if op in (Op.LE, Op.EQ, Op.NE) and node.args[0].type is INDEX:
            return self._comparison(node)
        args = [self.vector(arg) for arg in node.args]
        if op is Op.DELAY:
            return self._delayed(args[0], args[1], node.payload)
        if op is Op.SELECT and not node.args[0].depends & self._bit:
            args[0] = node.args[0]
        return graph.make(op, node.type.with_lanes(self._width), tuple(args), node.payload)

    def _delayed(self, now: Node, before: Node, distance: int) -> Node:
        graph, width, half = self._graph, self._width, self._width // 2
        if (
            width * now.type.bytes != 32
            or self._context.target.vector_bytes != 32
            or distance >= half
        ):
            return graph.shuffle([before, now], range(width - distance, 2 * width - distance))
        # AVX2 shifts within each half, so every distance starts from one vector that crosses them.
        middle = graph.shuffle([before, now], range(half, half + width))
        picks = [
            i + half - distance if i % half < distance else width + i - distance
            for i in range(width)
        ]
        return graph.shuffle([middle, now], picks)

    def _index(self, node: Node) -> Node:
        graph = self._graph
        if node.op is Op.CAST:
            return graph.cast(I32 if _fits(node, I32.max) else I64, self.vector(node.args[0]))
        indices = [node, *(arg for arg in node.args if arg.type is INDEX)]
        type = I32 if all(_fits(each, _COORDINATE_RANGE) for each in indices) else I64
        if node.op in (Op.SUM, Op.MUL):
            return self._wrapping(node, type)
        args = [self._as(type, arg) if arg.type is INDEX else self.vector(arg) for arg in node.args]
        result = graph.make(node.op, type.with_lanes(self._width), tuple(args))
        return graph.cast(I32, result) if _fits(node, _COORDINATE_RANGE) else result

    def _as(self, type: Type, index: Node) -> Node:
        if index.depends & self._bit:
            return self._graph.cast(type, self.vector(index))
        return self._graph.broadcast(self._graph.cast(type, index), self._width)

    def _wrapping(self, index: Node, type: Type) -> Node:
        """The low bits of an index, for which its sums and products need be no wider."""
        graph = self._graph
        if not index.depends & self._bit or index.op not in (Op.SUM, Op.MUL):
            return self._as(type, index)
        if index.op is Op.MUL:
            return graph.mul(*(self._wrapping(arg, type) for arg in index.args))
        terms, rest = split_by(graph, index, self._bit)
        parts = [graph.mul(self._wrapping(atom, type), scale) for atom, scale in terms.items()]
        return reduce(graph.add, [*parts, self._as(type, rest)])

    def limit_of(self, condition: Node) -> Node | None:
        """If the condition holds in just the first few lanes, their number."""
        if condition.op is not Op.LE or condition.args[0].type is not INDEX:
            return None
        graph = self._graph
        terms, rest = split_by(graph, condition.args[0], self._bit)
        if list(terms) != [self._lane] or terms[self._lane] < 0:
            return None
        return graph.add(graph.div(graph.mul(rest, -1), terms[self._lane]), 1)

    def _comparison(self, node: Node) -> Node:
        graph = self._graph
        if count := self.limit_of(node):
            return first_lanes(graph, count, self._width)
        if count := self.limit_of(graph.negation(node)):
            return graph.negation(first_lanes(graph, count, self._width))
        terms, rest = split_by(graph, node.args[0], self._bit)
        varying, limit = combine(graph, terms.items()), graph.mul(rest, -1)
        type = I32 if _fits(varying, _COORDINATE_RANGE) else I64
        if type is I32:
            limit = graph.clamp(limit, I32.min, I32.max)
        return graph.binary(node.op, self._wrapping(varying, type), self._as(type, limit))

    def access(self, load: Node) -> Node:
        """The LOAD, STRIDED or GATHER that touches the place of each active lane."""
        graph, storage, offset = self._graph, load.payload, load.args[0]
        type = load.type.with_lanes(self._width)
        stride = self._stride(offset)
        if stride and stride.constant:
            operands = masked(self._at_first_lane(offset), self.mask)
            if stride.constant == 1:
                return graph.intern(Op.LOAD, type, operands, storage)
            return graph.intern(Op.STRIDED, type, operands, (storage, stride.constant))
        if stride:
            steps = graph.mul(
                lane_numbers(graph, I64.with_lanes(self._width)), self._as(I64, stride)
            )
            operands = masked(self._at_first_lane(offset), steps, self.mask)
            return graph.intern(Op.GATHER, type, operands, storage)
        offset = self._multiplied_out(offset)
        terms, rest = split_by(graph, offset, self._bit)
        varying = combine(graph, terms.items())
        is_coordinate = list(terms.values()) == [1] and _fits(varying, _COORDINATE_RANGE)
        if _fits(varying, I32.max) or (is_coordinate and varying.op is not Op.CAST):
            offsets = self._wrapping(varying, I32)
        elif storage in self._small or (storage.size is not None and storage.size <= SMALL_ARRAY):
            # Any tap's whole offset fits, and the others are a scalar away from it.
            base, constant = split_constant(graph, offset)
            first = base if abs(constant) <= _LARGEST_TABLE else offset
            first = self.first_taps.setdefault((storage, varying), first)
            rest, offsets = graph.sub(offset, first), self._wrapping(first, I32)
        else:
            offsets = self._wrapping(varying, I64)
        return graph.intern(Op.GATHER, type, masked(rest, offsets, self.mask), storage)

    def _multiplied_out(self, offset: Node) -> Node:
        """(i + 1) * stride as i * stride + stride, so that neighbouring rows share their lanes."""
        graph, (terms, constant) = self._graph, terms_of(offset)
        parts = []
        for atom, scale in terms.items():
            factors = [arg for arg in atom.args if not arg.depends & self._bit]
            if atom.op is Op.MUL and len(factors) == 1:
                row, steps = split_constant(graph, atom.args[atom.args[0] is factors[0]])
                parts += [(graph.mul(row, factors[0]), scale), (factors[0], scale * steps)]
            else:
                parts.append((atom, scale))
        return combine(graph, parts, constant)

    def _stride(self, index: Node) -> Node | None:
        """The distance from each lane's value to the next, if it is the same for all."""
        graph, total = self._graph, self._graph.zero
        for atom, scale in split_by(graph, index, self._bit)[0].items():
            step: Node | None = graph.index(1) if atom is self._lane else None
            if atom.op is Op.MUL:
                moving, factor = sorted(atom.args, key=lambda arg: not arg.depends & self._bit)
                inner = None if factor.depends & self._bit else self._stride(moving)
                step = inner and graph.mul(inner, factor)
            if step is None:
                return None
            total = graph.add(total, graph.mul(step, scale))
        return total

    def _upsampled(self, load: Node) -> Node | None:
        """f[x / 2] as f[x0 / 2 + i] in the even lanes, and f[(x0 + 1) / 2 + i] in the odd ones."""
        graph, offset, half = self._graph, load.args[0], self._width // 2
        if load.type.bits > 16 or self.mask.constant != 1 or self._width % 2 or half < 2:
            return None
        if offset.depends & READS_MEMORY or self._stride(offset):
            return None
        lanes = (graph.add(graph.mul(self._lane, 2), parity) for parity in (0, 1))
        offsets = [substitution(graph, {self._lane: each})(offset) for each in lanes]
        if any(self._stride(each) is not graph.index(1) for each in offsets):
            return None
        starts, type = map(self._at_first_lane, offsets), load.type.with_lanes(half)
        halves = [graph.intern(Op.LOAD, type, (start,), load.payload) for start in starts]
        return graph.shuffle(halves, (i // 2 + i % 2 * half for i in range(self._width)))

    def _window(self, load: Node) -> Node | None:
        """A load whose lanes lie close together, as one dense load and a permutation."""
        graph, storage, offset = self._graph, load.payload, load.args[0]
        stride = self._stride(offset)
        if stride and (stride.constant != -1 or self.mask.constant == 1):
            return None
        terms, rest = split_by(graph, offset, self._bit)
        varying = combine(graph, terms.items())
        way = None if self.active.condition else direction(varying, self._symbol)
        if not way:
            return self._table(storage, offset)
        start, end = (self._at_first_lane(varying), self.at_last_lane(varying))[::way]
        size = self._spread(varying, way) + 1
        count = graph.add(graph.sub(end, start), 1)
        position = self._clamped_lane(storage, varying, start, count) if way > 0 else None
        position = position or self._wrapping(graph.sub(varying, start), I32)
        return self._permuted(storage, graph.add(rest, start), position, size, count)

    def _spread(self, index: Node, way: int) -> int:
        """How far, at most, a monotonic index moves from the first lane to the last."""
        graph = self._graph
        furthest = substitution(graph, {self._lane: graph.index(self._width - 1)})(index)
        distance = graph.sub(furthest, self._at_first_lane(index))
        return self._context.prover.upper(graph.mul(distance, way))

    def _clamped_lane(self, storage: Storage, index: Node, start: Node, count: Node) -> Node | None:
        """For clamp(x + lane), each lane's distance from the first, found in narrow lanes."""
        graph, type = self._graph, storage.type.with_kind(Kind.UINT).with_lanes(self._width)
        if index.op not in (Op.MIN, Op.MAX) or self._width > type.max:
            return None
        while index.op in (Op.MIN, Op.MAX):
            index, limit = sorted(index.args, key=lambda side: not side.depends & self._bit)
            if limit.depends & self._bit:
                return None
        if self._stride(index) is not graph.index(1):
            return None
        repeats = graph.clamp(graph.sub(start, self._at_first_lane(index)), 0, self._width)
        repeats, last = (self._as(type.element, each) for each in (repeats, graph.sub(count, 1)))
        return graph.min(graph.sub(graph.max(lane_numbers(graph, type), repeats), repeats), last)

    def _table(self, storage: Storage, offset: Node) -> Node | None:
        """Lanes are close together if all that does not rise steadily has a small range, as in
        x / 2 + 2 * (x % 2), or if the memory is small."""
        graph, (terms, rest) = self._graph, split_by(self._graph, offset, self._bit)
        steady = {a: k for a, k in terms.items() if k > 0 and direction(a, self._symbol) == 1}
        rising = combine(graph, steady.items())
        loose = combine(graph, [each for each in terms.items() if each[0] not in steady])
        size = self._spread(rising, 1) + loose.high - loose.low + 1
        start = graph.add(graph.add(rest, self._at_first_lane(rising)), loose.low)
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
        position = self._wrapping(graph.sub(offset, start), I32)
        return self._permuted(storage, start, position, size, count)

    def _exact_window(self, storage: Storage, rest: Node, varying: Node, size: int) -> Node | None:
        """The lowest and highest lanes are usually the same for every vector of a row."""
        graph, origin = self._graph, self._at_first_lane(varying)
        if self.mask.constant != 1 or size > _LARGEST_TABLE:
            return None
        steps = self._wrapping(graph.sub(varying, origin), I32)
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
        if not permute_pays(self._context.target, type, size):
            return None
        is_padded = storage.end is None and size * type.bytes <= PADDING_BYTES
        operands = (start,) if is_padded else masked(start, first_lanes(graph, count, size))
        table = graph.intern(Op.LOAD, type.with_lanes(size), operands, storage)
        positions = graph.cast(type.with_kind(Kind.UINT), position)
        return graph.intern(Op.PERMUTE, type, (positions, table))


def _fits(index: Node, limit: int) -> bool:
    return -limit - 1 <= index.low and index.high <= limit
