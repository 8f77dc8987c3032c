"""Finds what an integer expression is, however it was written: a sum of products, or a clamp."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I16, INDEX, Kind, Type

SUMS = frozenset((Op.ADD, Op.SUB, Op.MUL, Op.SHL))


def fits(node: Node, type: Type) -> bool:
    return type.min <= node.low and node.high <= type.max


def is_splittable(type: Type) -> bool:
    is_regular = type.lanes >= 4 and type.lanes.bit_count() == 1
    return is_regular and type.is_integer and 8 <= type.bits <= 32


def is_integer_cast(node: Node) -> bool:
    if node.op is not Op.CAST:
        return False
    return all(t.is_integer and not t.is_bool for t in (node.type, node.args[0].type))


def uncast(node: Node) -> Node:
    """The same value, before any casts."""
    while is_integer_cast(node) and node.args[0].type is not INDEX:
        if not fits(node.args[0], node.type):
            break
        node = node.args[0]
    return node


def _with_low_bits_of(graph: Graph, node: Node) -> Node:
    """The simplest value that a cast to the node's type makes the node from."""
    bits = node.type.bits
    if node.op is Op.BROADCAST:
        scalar = _with_low_bits_of(graph, node.args[0])
        return graph.broadcast(scalar, node.type.lanes)
    while is_integer_cast(node) and node.args[0].type.bits <= node.type.bits == bits:
        node = node.args[0]
    return uncast(node)


def as_narrow(graph: Graph, node: Node, type: Type) -> Node | None:
    """The same value in the type, if that needs no narrowing of a vector."""
    node = uncast(node)
    if not fits(node, type):
        return None
    if node.op is Op.BROADCAST:
        return graph.broadcast(graph.cast(type.element, node.args[0]), node.type.lanes)
    return graph.cast(type, node) if node.type.bits <= type.bits else None


def as_shift(node: Node) -> tuple[Node, int]:
    """A value, and how far it is shifted right to give the node."""
    count = node.args[1].constant if node.op in (Op.SHR, Op.DIV) else None
    if count and node.op is Op.DIV:
        count = count.bit_length() - 1 if count > 0 and count.bit_count() == 1 else None
    return (node.args[0], count) if count and 0 < count < node.type.bits else (node, 0)


class Clamp(NamedTuple):
    value: Node
    low: int
    high: int

    def finished(self, graph: Graph, saturated: Node) -> Node:
        """From the value, saturated to a type that holds the limits."""
        if self.high < min(self.value.high, saturated.type.max):
            saturated = graph.min(saturated, self.high)
        if self.low > max(self.value.low, saturated.type.min):
            saturated = graph.max(saturated, self.low)
        return saturated


def as_clamp(node: Node) -> Clamp:
    low, high, node = node.low, node.high, uncast(node)
    while node.op in (Op.MIN, Op.MAX) and (limit := node.args[1].constant) is not None:
        limit = max(low, min(high, limit))
        low, high = (low, limit) if node.op is Op.MIN else (limit, high)
        node = uncast(node.args[0])
    return Clamp(node, low, high)


@dataclass
class Sum:
    """Each key of `terms` has one or two factors, which may be narrower than the sum."""

    terms: dict[tuple[Node, ...], int] = field(default_factory=dict)
    constant: int = 0

    def add(self, other: Sum, scale: int) -> Sum:
        for factors, weight in other.terms.items():
            self.terms[factors] = self.terms.get(factors, 0) + scale * weight
        self.constant += scale * other.constant
        return self

    def wrapped(self, type: Type) -> Sum:
        wrap = type.with_kind(Kind.INT).wrap
        terms = {factors: wrap(weight) for factors, weight in self.terms.items() if wrap(weight)}
        return Sum(terms, wrap(self.constant))

    def fits(self, type: Type) -> bool:
        low, high = self.range()
        return type.min <= low and high <= type.max

    def range(self) -> tuple[int, int]:
        """When it is computed with no wrapping at all."""
        low = high = self.constant
        for factors, weight in self.terms.items():
            ends = [weight]
            for factor in factors:
                ends = [end * each for end in ends for each in (factor.low, factor.high)]
            if factors[1:] == factors[:1]:
                ends = [0, *(end for end in ends if end * weight > 0)]
            low, high = low + min(ends), high + max(ends)
        return low, high


class Sums:
    def __init__(
        self, graph: Graph, is_shared: Callable[[Node], bool], keeps_offsets: bool = False
    ) -> None:
        """A shared sum of several terms stays whole, so that it is still computed once.

        With `keeps_offsets`, so does a narrow value that a constant is added to.
        """
        self._keeps_offsets = keeps_offsets
        self._graph = graph
        self._is_shared = is_shared
        self._found: dict[Node, Sum] = {}

    def of(self, node: Node) -> Sum:
        """It has the same low bits as the node."""
        if node not in self._found:
            found = self._expand(node).wrapped(node.type)
            is_offset = found.constant and list(found.terms.values()) == [1]
            if self._keeps_offsets and is_offset and node.type.bits == 16 and found.fits(I16):
                signed = self._graph.cast(I16, node)
                whole = self._graph.intern(Op.WITHIN, signed.type, (signed,), found.range())
                found = Sum({(whole,): 1})
            self._found[node] = found
        return self._found[node]

    def _part(self, node: Node) -> Sum:
        found = self.of(node)
        is_simple = sum(map(len, found.terms)) <= 1
        return found if is_simple or not self._is_shared(node) else Sum({(node,): 1})

    def _expand(self, node: Node) -> Sum:
        op, args = node.op, node.args
        if node.constant is not None:
            return Sum({}, node.constant)
        if op is Op.WITHIN:
            return self._part(args[0])
        if op in (Op.ADD, Op.SUB):
            return (
                Sum().add(self._part(args[0]), 1).add(self._part(args[1]), 1 - 2 * (op is Op.SUB))
            )
        if op is Op.MUL and args[1].constant is None:
            return Sum({tuple(_with_low_bits_of(self._graph, arg) for arg in args): 1})
        if op is Op.MUL or (op is Op.SHL and 0 < (args[1].constant or 0) < node.type.bits):
            scale = args[1].constant if op is Op.MUL else 1 << args[1].constant
            return Sum().add(self._part(args[0]), scale)
        if is_integer_cast(node) and args[0].type.bits <= node.type.bits:
            inner = self._part(args[0])
            if args[0].type.bits == node.type.bits:
                return inner
            # Several terms are quicker to add in the narrow lanes.
            is_exact = len(inner.terms) == 1 and inner.fits(args[0].type)
            return inner if is_exact else Sum({(args[0],): 1})
        return Sum({(node,): 1})


def added(graph: Graph, type: Type, total: Sum) -> Node:
    """The plain operations for a sum, with what is subtracted last."""
    result = graph.const(type, 0)
    for factors, weight in sorted(total.terms.items(), key=lambda term: term[1] < 0):
        term = graph.cast(type, factors[0])
        for factor in factors[1:]:
            term = graph.mul(term, graph.cast(type, factor))
        result = graph.binary(
            Op.ADD if weight > 0 else Op.SUB, result, graph.mul(term, abs(weight))
        )
    return graph.add(result, total.constant)
