"""Chooses 64-bit ARM's instructions that widen as they multiply, and shift as they narrow.

    uint8(clamp((int32(a) * 300 + 128) >> 8, 0, 255))  ->  sqxtun(sqrshrn(smull(a, 300), 8))

LLVM finds these only in the exact forms that its optimiser would have left.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from functools import reduce

from halogen_build.algebra.graph import Graph, with_range_of
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block
from halogen_build.ir.types import I8, I16, I32, U8, U16, Kind, Type
from halogen_build.lower.context import Context
from halogen_build.lower.integers.forms import (
    SUMS,
    Sum,
    Sums,
    added,
    as_clamp,
    as_narrow,
    as_shift,
    fits,
    is_splittable,
    uncast,
)
from halogen_build.lower.integers.idioms import HighHalf, Idioms
from halogen_build.lower.integers.products import Product, as_product
from halogen_build.lower.integers.runs import MOST_VALUES, computed_in, with_computed
from halogen_build.lower.integers.shuffles import joined, part
from halogen_build.support.target import TargetFeature

_REGISTER_BITS = 128
_HIGH_HALVES = (HighHalf("sqrdmulh", I16, 15, rounds=True), HighHalf("sqdmulh", I16, 15))


def select_for_neon(context: Context, run: Block) -> Block:
    """For statements that always run together."""
    graph, nodes = context.graph, computed_in(run)
    if len(nodes) > MOST_VALUES or not any(
        n.op is Op.CAST and is_splittable(n.type) for n in nodes
    ):
        return run
    run = with_computed(graph, run, Idioms(graph, _HIGH_HALVES, {}).rewrite)
    has_dot = context.target.has_feature(TargetFeature.ARMDotProd)
    return with_computed(graph, run, _Selector(graph, has_dot, run))


class _Selector:
    def __init__(self, graph: Graph, has_dot: bool, run: Block) -> None:
        self._graph = graph
        self._has_dot = has_dot
        self._uses = Counter(arg for node in computed_in(run) for arg in node.args)
        # Widening can add or subtract a constant for nothing.
        self._sums = Sums(graph, lambda node: self._uses[node] > 1, keeps_offsets=True)
        self._done: dict[Node, Node] = {}

    def __call__(self, node: Node) -> Node:
        if not node.depends & READS_MEMORY:
            return node
        if node not in self._done:
            found = self._special(node) if is_splittable(node.type) else None
            found = found or self._graph.remake(node, tuple(map(self, node.args)))
            self._done[node] = with_range_of(node, found)
        return self._done[node]

    def _special(self, node: Node) -> Node | None:
        if node.op is Op.INSTRUCTION:
            operands = list(map(self, node.args))
            return self._each(node.payload, node.type, _REGISTER_BITS // node.type.bits, operands)
        if node.op is Op.REDUCE:
            return self._partial_sums(node.args[0], node.type)
        if node.op is Op.CAST and is_splittable(node.args[0].type):
            return self._narrowed(node.args[0], node.type)
        return self._sum(self._sums.of(node), node.type) if node.op in SUMS else None

    def _parts(self, vector: Node, lanes: int) -> list[Node]:
        if vector.op is Op.BROADCAST:
            return [self._graph.broadcast(vector.args[0], lanes)] * -(-vector.type.lanes // lanes)
        return [part(self._graph, vector, i, lanes) for i in range(0, vector.type.lanes, lanes)]

    def _neon(self, name: str, type: Type, *operands: Node) -> Node:
        name = f"aarch64.neon.{name}.v{type.lanes}i{type.bits}"
        if operands[0].type.lanes != type.lanes or operands[-1].type.lanes > type.lanes:
            name += f".v{operands[-1].type.lanes}i{operands[-1].type.bits}"
        return self._graph.intern(Op.INSTRUCTION, type, operands, name)

    def _each(
        self, name: str, type: Type, lanes: int, vectors: Sequence[Node], *rest: Node
    ) -> Node:
        """The instruction for every so many lanes."""
        rows = zip(*(self._parts(each, lanes) for each in vectors), strict=True)
        results = [self._neon(name, type.with_lanes(lanes), *row, *rest) for row in rows]
        return part(self._graph, joined(self._graph, results), 0, type.lanes)

    def _product(self, term: tuple[Node, ...], weight: int) -> Product | None:
        found = (as_product(self._graph, term, weight, each, each) for each in (I16, U16))
        return next((each for each in found if each and not each.excess), None)

    def _widened(self, product: Product, type: Type) -> list[Node]:
        name = "smull" if product.left.type.is_signed else "umull"
        rows = zip(*(self._parts(self(each), 4) for each in product[:2]), strict=True)
        return [self._neon(name, type.with_lanes(4), *row) for row in rows]

    def _sum(self, total: Sum, type: Type) -> Node | None:
        if type.bits != 32 or not all(is_splittable(f.type) for t in total.terms for f in t):
            return None
        graph, rest, products = self._graph, Sum({}, total.constant), []
        for term, weight in total.terms.items():
            # Only a product by a positive constant can be of unsigned values.
            sign = -1 if weight < 0 and not self._product(term, weight) else 1
            is_plain = len(term) == 1 and abs(weight) == 1
            if not is_plain and (product := self._product(term, sign * weight)):
                products.append((Op.ADD if sign > 0 else Op.SUB, product))
            else:
                rest.terms[term] = weight
        if not products:
            return None
        sums = self._parts(self(added(graph, type, rest)), 4)
        for op, product in products:
            pairs = zip(sums, self._widened(product, type), strict=True)
            sums = [graph.binary(op, *pair) for pair in pairs]
        return joined(graph, sums)

    def _narrowed(self, source: Node, type: Type) -> Node | None:
        graph, clamp = self._graph, as_clamp(source)
        value = clamp.value
        holding = [t for k in (Kind.UINT, Kind.INT) if fits(source, t := type.with_kind(k))]
        if not holding or not is_splittable(value.type) or value.type.bits <= type.bits:
            return None
        if source.type.bits <= type.bits or not (as_shift(value)[1] or value is not uncast(source)):
            return None
        result = holding[0]
        half = result
        if value.type.bits == 4 * type.bits:
            half = value.type.with_bits(16)
        narrow = self._halved(value, half)
        if half is not result:
            low, high = (max(half.min, min(half.max, end)) for end in (value.low, value.high))
            narrow = graph.intern(Op.WITHIN, half, (narrow,), (low, high))
            narrow = self._saturated(narrow, result, 0, rounds=False)
        return graph.cast(type, clamp.finished(graph, narrow))

    def _halved(self, value: Node, type: Type) -> Node:
        """The value, saturated to a type of half its width."""
        graph, (shifted, count) = self._graph, as_shift(value)
        if not 0 < count <= type.bits:
            return self._saturated(self(value), type, 0, rounds=False)
        total = self._sums.of(shifted)
        whole, fraction = divmod(total.constant, 1 << count)
        bare = Sum(total.terms)
        offset = [end - whole for end in (value.low, value.high)]
        is_safe = not whole or (
            fits(value, type) and type.min <= offset[0] <= offset[1] <= type.max
        )
        is_exact = total.fits(shifted.type) and bare.fits(shifted.type)
        if fraction != 1 << count - 1 or not (is_safe and is_exact) or self._uses[shifted] > 1:
            return self._saturated(self(shifted), type, count, rounds=False)
        summed = self._sum(bare, shifted.type) or self(added(graph, shifted.type, bare))
        return graph.add(self._saturated(summed, type, count, rounds=True), whole)

    def _saturated(self, value: Node, type: Type, count: int, rounds: bool) -> Node:
        graph = self._graph
        if not count and fits(value, type):
            return graph.cast(type, value)
        if type.is_signed and not value.type.is_signed:
            limited = graph.min(
                self._saturated(value, type.with_kind(Kind.UINT), count, rounds), type.max
            )
            return graph.cast(type, limited)
        name = "sq" if value.type.is_signed else "uq"
        name += ("rshr" if rounds else "shr") if count else "xt"
        name += "un" if value.type.is_signed and not type.is_signed else "n"
        shift = [graph.const(I32, count)] * bool(count)
        return self._each(name, type, _REGISTER_BITS // value.type.bits, [value], *shift)

    def _partial_sums(self, term: Node, type: Type) -> Node | None:
        """A register whose lanes add up to what those of the term do."""
        graph, form = self._graph, self._sums.of(term)
        if type.lanes * type.bits != _REGISTER_BITS or term.type.lanes % 16:
            return None
        total = graph.const(type, 0)
        if type.bits > 8 and (narrow := as_narrow(graph, term, U8)):
            sums = [
                self._neon("uaddlp", U16.with_lanes(8), e) for e in self._parts(self(narrow), 16)
            ]
            if type.bits == 32:
                return reduce(graph.add, (self._neon("uaddlp", type, each) for each in sums))
            return graph.cast(type, reduce(graph.add, sums))
        if type.bits != 32 or len(form.terms) != 1 or form.constant:
            return None
        ((factors, weight),) = form.terms.items()
        for each, name in ((U8, "udot"), (I8, "sdot")) if self._has_dot else ():
            if product := as_product(graph, factors, weight, each, each):
                for pair in zip(*(self._parts(self(e), 16) for e in product[:2]), strict=True):
                    total = self._neon(name, type, total, *pair)
                return total
        product = self._product(factors, weight)
        return product and reduce(graph.add, self._widened(product, type))
