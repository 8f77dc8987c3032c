"""Leaves a kernel only the arithmetic that differs between threads, in 32 bits where that is exact.

An index is a large part that the host knows plus a small part that counters make. The large part
is drawn out of clamps and comparisons, so that coordinates and sizes of any magnitude stay right:

    min(x0 + t, last)   ->   x0 + min(last - x0 + L, 0) + min(t, clamp(last - x0, -L, L))

for |t| <= L. Only the last min is left to the kernel. All else becomes its parameters.
"""

from __future__ import annotations

import math

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine, split_by, split_constant, terms_of
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import Node, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, with_blocks, with_values
from halogen_build.ir.types import I32, INDEX, U32, Kind
from halogen_build.ir.walk import postorder

# Few values of L, so that the taps of a stencil share their parameters.
_REACHES = 1 << 24, 1 << 27, 1 << 29
# A kernel's parameters take at most 4 KiB. Past this many, only the pipeline's symbols are added.
_MOST_DERIVED = 300
_COMPARISONS = Op.LE, Op.EQ, Op.NE


def separate_invariants(graph: Graph, body: Block, inner: int) -> Block:
    """`inner` has the bits of all that varies within the kernel."""

    def parts(index: Node) -> tuple[Node, Node]:
        large = split_constant(graph, split_by(graph, index, inner)[1])[0]
        return graph.sub(index, large), large

    def reach_of(*small: Node) -> int | None:
        return next((r for r in _REACHES if all(-r <= s.low and s.high <= r for s in small)), None)

    def extreme(node: Node) -> Node:
        x, y = sorted(node.args, key=lambda side: not side.depends & inner)
        (u, a), (v, b) = parts(x), parts(y)
        if not y.depends & inner:
            v, b = graph.zero, y
        reach = reach_of(graph.sub(u, v))
        if reach is None:
            return node
        gap = graph.sub(b, a)
        beyond = graph.add(gap, reach if node.op is Op.MIN else -reach)
        # Simplifying this could drop half of the clamp, and with it the range.
        small = graph.intern(node.op, INDEX, (u, graph.add(v, graph.clamp(gap, -reach, reach))))
        return graph.add(graph.add(a, graph.binary(node.op, beyond, 0)), small)

    def change(node: Node) -> Node:
        op = node.op
        if not node.depends & inner or not node.args or node.args[-1].type is not INDEX:
            return node
        if op in (Op.MIN, Op.MAX):
            return extreme(node)
        small, large = parts(node.args[0]) if node.args[0].type is INDEX else (node, node)
        if op in _COMPARISONS and (reach := reach_of(small)):
            return graph.binary(op, graph.add(small, graph.clamp(large, -reach - 1, reach + 1)), 0)
        if op in (Op.DIV, Op.MOD) and (divisor := node.args[1].constant):
            rest = graph.binary(op, graph.add(small, graph.mod(large, divisor)), divisor)
            return graph.add(graph.div(large, divisor), rest) if op is Op.DIV else rest
        if op is Op.MUL:
            x, factor = sorted(node.args, key=lambda side: not side.depends & inner)
            if not factor.depends & inner:
                # The rows of a stencil then differ only by a parameter.
                varying, rest = split_by(graph, x, inner)
                return graph.add(
                    graph.mul(combine(graph, varying.items()), factor), graph.mul(rest, factor)
                )
        if op is Op.SELECT:
            (u, a), (v, b) = map(parts, node.args[1:])
            return graph.add(a, graph.select(node.args[0], u, v)) if a is b else node
        return node

    return Rewriter(graph, change, inner).block(body)


def _fits(index: Node) -> bool:
    return all(
        I32.min <= each.low and each.high <= I32.max for each in (index, *terms_of(index)[0])
    )


class Operands:
    """Rewrites a kernel's body in terms of parameters, and narrows its indices."""

    def __init__(self, graph: Graph, inner: int) -> None:
        self._graph = graph
        self._inner = inner
        self._done: dict[Node, Node] = {}
        self.parameters: dict[Symbol, Node] = {}  # With the integer that the host passes for each.

    def block(self, block: Block) -> Block:
        return tuple(with_blocks(with_values(each, self._operand), self.block) for each in block)

    def _operand(self, root: Node) -> Node:
        value = self._value(root)
        return self._packed(value) if value.type is INDEX else value

    def _varies(self, node: Node) -> bool:
        return bool(node.depends & self._inner) or node.op is Op.ADDRESS

    def _value(self, root: Node) -> Node:
        if not self._varies(root):
            return self._invariant(root)
        for node in postorder((root,), lambda each: each in self._done or not self._varies(each)):
            self._done[node] = self._sum(node) if node.op is Op.SUM else self._operation(node)
        return self._done[root]

    def _invariant(self, node: Node) -> Node:
        return self._sum(node) if node.type is INDEX else self._given(node)

    def _given(self, node: Node) -> Node:
        if node.constant is not None:
            return node
        if node not in self._done:
            is_passed = len(self.parameters) < _MOST_DERIVED or node.op is Op.SYMBOL
            if is_passed:
                self._done[node] = self._parameter(node)
            else:
                self._done[node] = self._graph.remake(node, tuple(map(self._value, node.args)))
        return self._done[node]

    def _parameter(self, node: Node) -> Node:
        graph, type = self._graph, node.type
        if not type.is_integer:
            bits = self._parameter(graph.make(Op.REINTERPRET, type.with_kind(Kind.UINT), (node,)))
            return graph.make(Op.REINTERPRET, type, (bits,))
        carrier = next((t for t in (I32, U32) if t.min <= node.low and node.high <= t.max), type)
        low, high = max(node.low, carrier.min), min(node.high, carrier.max)
        name = node.payload.name if node.op is Op.SYMBOL else "given"
        symbol = graph.new_symbol(name, carrier, low, high)
        self.parameters[symbol] = node
        return graph.cast(type, graph.symbol(symbol))

    def _sum(self, node: Node) -> Node:
        """Keeps the constant and any common factor in sight, since they tell of alignment."""
        graph = self._graph
        terms, rest = split_by(graph, node, self._inner)
        parts = [(self._done[atom], scale) for atom, scale in terms.items()]
        invariant, constant = terms_of(rest)
        if invariant:
            common = math.gcd(*invariant.values())
            reduced = combine(graph, [(atom, scale // common) for atom, scale in invariant.items()])
            parts.append((self._given(reduced), common))
        return combine(graph, parts, constant)

    def _operation(self, node: Node) -> Node:
        graph = self._graph
        args = [self._done[arg] if self._varies(arg) else self._invariant(arg) for arg in node.args]
        indices = [arg for arg in args if arg.type is INDEX]
        is_arithmetic = indices and node.op not in (Op.LOAD, Op.ADDRESS)
        if is_arithmetic and all(map(_fits, indices)) and (node.type is not INDEX or _fits(node)):
            narrow = tuple(self._narrow(arg) if arg.type is INDEX else arg for arg in args)
            type = I32 if node.type is INDEX else node.type
            return graph.cast(node.type, graph.make(node.op, type, narrow, node.payload))
        if node.op is Op.MUL and indices:
            # Two 32-bit factors make a 64-bit product in one instruction.
            args = [graph.cast(INDEX, self._narrow(arg)) if _fits(arg) else arg for arg in args]
        return graph.remake(node, tuple(self._packed(a) if a.type is INDEX else a for a in args))

    def _narrow(self, index: Node) -> Node:
        graph, (terms, constant) = self._graph, terms_of(index)
        total = graph.const(I32, 0)
        for atom, scale in terms.items():
            total = graph.add(total, graph.mul(graph.cast(I32, atom), scale))
        return graph.add(total, constant)

    def _packed(self, index: Node) -> Node:
        """The same index, with as many of its terms as can be summed in 32 bits."""
        graph, terms = self._graph, terms_of(index)[0]
        small = graph.zero
        for atom, scale in sorted(terms.items(), key=lambda term: term[0].high - term[0].low):
            if _fits(larger := combine(graph, [(small, 1), (atom, scale)])):
                small = larger
        scales = terms_of(small)[0]
        if len(scales) < 2:
            return index
        common = math.gcd(*scales.values())
        reduced = combine(graph, [(atom, scale // common) for atom, scale in scales.items()])
        narrow = graph.cast(INDEX, self._narrow(reduced))
        return combine(graph, [(index, 1), (small, -1), (narrow, common)])
