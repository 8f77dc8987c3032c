"""Sorts values into families, whose members are one function evaluated at different shifts of x.

f[x - 1] * 2 and f[x + 1] * 2 are one family, at shifts -1 and 1
"""

from __future__ import annotations

from collections.abc import Hashable, Iterable
from dataclasses import dataclass, field

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import terms_of
from halogen_build.algebra.rewrite import Rewriter, substitution
from halogen_build.ir.node import READS_MEMORY, Node
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder


@dataclass(eq=False)
class Family:
    number: int  # Families of operands come first.
    is_leaf: bool  # It is a read at x, or a function of coordinates alone.
    shifts: dict[Node, int] = field(default_factory=dict)


def is_placed_by(node: Node, variable: Node) -> bool:
    """Whether a node is a read whose place depends on the variable other than through data."""
    if node.op is not Op.ACCESS:
        return False

    def is_opaque(part: Node) -> bool:
        # Bounds cover both arms of a select, whichever its condition picks.
        return part.op is Op.ACCESS or part.type.is_bool or not part.depends & variable.depends

    return variable in postorder(node.args, is_opaque)


class Families:
    def __init__(self, graph: Graph, x: Node) -> None:
        self._graph = graph
        self._x = x
        self._by_key: dict[Hashable, Family] = {}
        self._unshift: dict[int, Rewriter] = {}
        self.of: dict[Node, Family] = {}

    def shift(self, node: Node) -> int:
        return self.of[node].shifts[node]

    def add(self, roots: Iterable[Node]) -> None:
        """Gives a family to each value that depends on x, outside the subscripts that x is in."""
        roots = list(roots)
        for node in postorder(roots, self._is_settled_or_leaf):
            self._add_leaves(node.args)
            first = next(self.shift(arg) for arg in node.args if arg in self.of)
            operands = [
                (self.of[a], self.shift(a) - first) if a in self.of else a for a in node.args
            ]
            self._join(node, (node.op, node.type, node.payload, *operands), first, is_leaf=False)
        self._add_leaves(roots)

    def _is_settled_or_leaf(self, node: Node) -> bool:
        if node in self.of or not node.depends & self._x.depends:
            return True
        return not node.depends & READS_MEMORY or is_placed_by(node, self._x)

    def _add_leaves(self, nodes: Iterable[Node]) -> None:
        for node in nodes:
            if node not in self.of and node.depends & self._x.depends:
                shift = self._shift_of_leaf(node)
                if shift not in self._unshift:
                    moved = self._graph.sub(self._x, shift)
                    self._unshift[shift] = substitution(self._graph, {self._x: moved})
                self._join(node, self._unshift[shift](node), shift, is_leaf=True)

    def _shift_of_leaf(self, leaf: Node) -> int:
        """Any rule would be right. This one gives shifted copies the same unshifted form."""
        shifts = []
        for node in postorder((leaf,), lambda each: not each.depends & self._x.depends):
            if self._x in node.args:
                terms, constant = terms_of(node) if node.op is Op.SUM else ({self._x: 1}, 0)
                shifts.append(constant // terms[self._x])
        return min(shifts, default=0)

    def _join(self, node: Node, key: Hashable, shift: int, is_leaf: bool) -> None:
        family = self._by_key.setdefault(key, Family(len(self._by_key), is_leaf))
        family.shifts[node] = shift
        self.of[node] = family
