"""The loads and stores of a vectorized loop's body: dense, strided or gathered."""

from __future__ import annotations

from collections.abc import Container, Iterable
from dataclasses import replace

from halogen_build.algebra.linear import combine, split_by, split_constant, terms_of
from halogen_build.ir.node import Node, Storage, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Store
from halogen_build.ir.types import I32, I64
from halogen_build.lower.context import Context
from halogen_build.lower.vector.lanes import (
    COORDINATE_RANGE,
    Active,
    Lanes,
    is_within,
    lane_numbers,
    masked,
)
from halogen_build.lower.vector.windows import Windows

SMALL_ARRAY = 1 << 30
_FURTHEST_TAP = 256


class VectorBody(Lanes):
    """It takes a statement at a time, since the gathers of one share their offsets."""

    def __init__(
        self,
        context: Context,
        symbol: Symbol,
        width: int,
        active: Active,
        small: Container[Storage] = (),
    ) -> None:
        """`small` has the arrays that may be taken to span at most SMALL_ARRAY elements."""
        super().__init__(context, symbol, width, active)
        self._small = small
        self._windows = Windows(self)
        self._first_taps: dict[tuple[Storage, Node], Node] = {}

    def values(self, roots: Iterable[Node]) -> tuple[Node, ...]:
        self._first_taps = {}
        return tuple(map(self.vector, roots))

    def store(self, store: Store) -> Store:
        self._first_taps = {}
        targets = tuple(map(self._access, store.targets))
        return replace(store, targets=targets, sources=tuple(map(self.vector, store.sources)))

    def _load(self, load: Node) -> Node:
        return self._windows.load(load) or self._access(load)

    def _access(self, load: Node) -> Node:
        """The LOAD, STRIDED or GATHER that touches the place of each active lane."""
        graph, storage, offset = self.graph, load.payload, load.args[0]
        type = load.type.with_lanes(self.width)
        stride = self.stride(offset)
        if stride and stride.constant:
            operands = masked(self.at_first_lane(offset), self.mask)
            if stride.constant == 1:
                return graph.intern(Op.LOAD, type, operands, storage)
            return graph.intern(Op.STRIDED, type, operands, (storage, stride.constant))
        if stride:
            steps = graph.mul(
                lane_numbers(graph, I64.with_lanes(self.width)), self.as_type(I64, stride)
            )
            operands = masked(self.at_first_lane(offset), steps, self.mask)
            return graph.intern(Op.GATHER, type, operands, storage)
        offset = self._multiplied_out(offset)
        terms, rest = split_by(graph, offset, self.bit)
        varying = combine(graph, terms.items())
        is_coordinate = list(terms.values()) == [1] and is_within(varying, COORDINATE_RANGE)
        if is_within(varying, I32.max) or (is_coordinate and varying.op is not Op.CAST):
            offsets = self.wrapping(varying, I32)
        elif storage in self._small or (storage.size is not None and storage.size <= SMALL_ARRAY):
            # Any tap's whole offset fits, and the others are a scalar away from it.
            base, constant = split_constant(graph, offset)
            first = base if abs(constant) <= _FURTHEST_TAP else offset
            first = self._first_taps.setdefault((storage, varying), first)
            rest, offsets = graph.sub(offset, first), self.wrapping(first, I32)
        else:
            offsets = self.wrapping(varying, I64)
        return graph.intern(Op.GATHER, type, masked(rest, offsets, self.mask), storage)

    def _multiplied_out(self, offset: Node) -> Node:
        """(i + 1) * stride as i * stride + stride, so that neighbouring rows share their lanes."""
        graph, (terms, constant) = self.graph, terms_of(offset)
        parts = []
        for atom, scale in terms.items():
            factors = [arg for arg in atom.args if not arg.depends & self.bit]
            if atom.op is Op.MUL and len(factors) == 1:
                row, steps = split_constant(graph, atom.args[atom.args[0] is factors[0]])
                parts += [(graph.mul(row, factors[0]), scale), (factors[0], scale * steps)]
            else:
                parts.append((atom, scale))
        return combine(graph, parts, constant)
