"""Computes each family of values once, at its furthest shift, and keeps it for the next vector.

The other members are then lanes of those two vectors:

    f[x - 1] + f[x] + f[x + 1]  ->  delay(n, 2) + delay(n, 1) + n, where n = f[x + 1]
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.intervals import Interval
from halogen_build.algebra.monotonic import direction
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.ops import Op
from halogen_build.ir.types import HANDLE, INDEX, Kind
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.plan import Buffer
from halogen_build.lower.stencil.costs import SPILL, Costs
from halogen_build.lower.stencil.families import Families, Family


def as_bits(graph: Graph, value: Node) -> Node:
    """Floats are carried as integers, for which alone x86 rotates two vectors in one step."""
    if not value.type.is_float:
        return value
    return graph.make(Op.REINTERPRET, value.type.with_kind(Kind.UINT), (value,))


def _narrow_factors(nodes: Iterable[Node]) -> set[Node]:
    """Multiplications widen their own operands, and take neighbours from memory in pairs."""
    found: set[Node] = set()
    for node in nodes:
        if (
            node.op is Op.MUL
            and node.type.is_integer
            and (node.args[1].constant or 0).bit_count() != 1
        ):
            for factor in node.args:
                terms = factor.args if factor.op is Op.ADD else (factor,)
                for term in terms:
                    if term.op is Op.CAST and term.args[0].type.bits < term.type.bits <= 32:
                        found.update((node, term))
                        found.update(read for read in term.args if read.op is Op.ACCESS)
    return found


class Carry:
    def __init__(
        self, context: Context, x: Node, lanes: int, roots: Sequence[Node], is_allowed: bool
    ) -> None:
        self._context = context
        self._graph = context.graph
        self._x = x
        self._lanes = lanes
        self._roots = roots
        self._costs = Costs(context.target, x, lanes)
        self.families = Families(context.graph, x)
        self.families.add(roots)
        # For each member that is not computed, the one that it is a delayed copy of.
        self._leaders: dict[Node, Node] = {}
        if is_allowed:
            self._choose()
        self.carried = list(dict.fromkeys(self._leaders.values()))
        self._order = self._in_order()

    def _choose(self) -> None:
        """From the roots down, since carrying a value spares all that it is made from."""
        of = self.families.of
        families = sorted(set(of.values()), key=lambda family: family.number)
        work: dict[Family, float] = {}  # Of one member, or -1 if it must not be carried.
        for family in families:
            node = next(iter(family.shifts))
            parts = [] if family.is_leaf else [work[of[arg]] for arg in node.args if arg in of]
            is_safe = self._can_be_read_between(family) if family.is_leaf else min(parts) >= 0
            work[family] = self._costs.of(node) + sum(parts) if is_safe else -1
        needed = {root for root in self._roots if root in of}
        factors = _narrow_factors(of)
        for family in reversed(families):
            members = [node for node in family.shifts if node in needed]
            if (
                len(members) > 1
                and factors.isdisjoint(members)
                and self._pays(members, work[family])
            ):
                leader = max(members, key=family.shifts.__getitem__)
                self._leaders |= {node: leader for node in members if node is not leader}
                members = [leader]
            if not family.is_leaf:
                needed.update(arg for node in members for arg in node.args)

    def _pays(self, members: list[Node], work: float) -> bool:
        type = members[0].type
        if type.is_bool or type in (HANDLE, INDEX) or not members[0].depends & READS_MEMORY:
            return False
        return (len(members) - 1) * (work - self._costs.of_shift(type)) > SPILL / 2

    def _can_be_read_between(self, leaves: Family) -> bool:
        """Priming reads every position from the first tap on, though not all may be tapped."""
        if max(leaves.shifts.values()) - min(leaves.shifts.values()) > self._lanes:
            return False
        if len(leaves.shifts) == 1:
            return True
        reads = [node for node in postorder([next(iter(leaves.shifts))]) if node.op is Op.ACCESS]
        return all(self._is_orderly(read, d) for read in reads for d in range(len(read.args)))

    def _is_orderly(self, read: Node, d: int) -> bool:
        coordinate, source = read.args[d], read.payload[0]
        if direction(coordinate, self._x.payload) is not None:
            return True
        low, high, _ = self._context.intervals({self._x: Interval(None, None)}).of(coordinate)
        if not (low and high and isinstance(source, Buffer)):
            return False
        first, extent, _ = source.shape[d]
        last = self._graph.max(self._graph.add(first, self._graph.sub(extent, 1)), first)
        is_at_most = self._context.prover.is_at_most
        return is_at_most(first, low) and is_at_most(high, last)

    def _operands(self, node: Node) -> Sequence[Node]:
        if node in self._leaders:
            return [self._leaders[node]]
        return (
            []
            if self.families.of[node].is_leaf
            else [a for a in node.args if a in self.families.of]
        )

    def _in_order(self) -> list[Node]:
        """The values that are left, each after those that it needs."""
        order: dict[Node, None] = {}
        pending = [(root, False) for root in reversed(self._roots) if root in self.families.of]
        while pending:
            node, is_ready = pending.pop()
            if is_ready:
                order[node] = None
            elif node not in order:
                pending += [
                    (node, True),
                    *((each, False) for each in reversed(self._operands(node))),
                ]
        return list(order)

    def size(self) -> float:
        """About how many instructions an iteration has."""
        return sum(map(self._cost_of, self._order))

    def depth(self) -> int:
        """The longest chain of float operations in it."""
        depths: dict[Node, int] = {}
        for node in self._order:
            before = max((depths[each] for each in self._operands(node)), default=0)
            depths[node] = before + node.type.is_float
        return max(depths.values(), default=0)

    def gathering(self) -> float:
        """How many of them load one lane."""
        return sum(self._costs.of(node) for node in self._order if self._costs.is_gather(node))

    def _cost_of(self, node: Node) -> float:
        if node in self._leaders:
            return self._costs.of_shift(node.type)
        if not self.families.of[node].is_leaf:
            return self._costs.of(node)
        parts = postorder(
            node.args, lambda n: not (n.depends & READS_MEMORY and n.depends & self._x.depends)
        )
        return sum(map(self._costs.of, (*parts, node)))

    def cost(self) -> float:
        """Of one iteration, with the spills that the most crowded moment needs."""
        costs, carried = self._costs, set(self.carried)
        last_use = {arg: node for node in self._order for arg in self._operands(node)}
        invariants = {
            a for n in self._order if self._operands(n) for a in n.args
        } - self.families.of.keys()
        live = peak = len(invariants) + sum(costs.size(node.type) for node in carried)
        for node in self._order:
            live += costs.size(node.type) if node in last_use else 0
            peak = max(peak, live)
            live -= sum(
                costs.size(a.type) for a in set(self._operands(node)) if last_use[a] is node
            )
        return self.size() + SPILL * max(peak - costs.registers, 0)

    def rewritten(
        self, previous: Callable[[Node, Node], Node], leaf: Callable[[Node], Node]
    ) -> dict[Node, Node]:
        """The new form of every value. `previous` takes a carried one and its new form."""
        graph = self._graph
        done: dict[Node, Node] = {}
        for node in self._order:
            if leader := self._leaders.get(node):
                distance = self.families.shift(leader) - self.families.shift(node)
                operands = as_bits(graph, done[leader]), previous(leader, done[leader])
                delayed = graph.intern(Op.DELAY, operands[0].type, operands, distance)
                done[node] = graph.make(Op.REINTERPRET, node.type, (delayed,))
            elif self.families.of[node].is_leaf:
                done[node] = leaf(node)
            else:
                done[node] = graph.remake(node, tuple(done.get(a, a) for a in node.args))
        return done
