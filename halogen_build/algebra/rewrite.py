"""Rebuilding values and statements with some of their parts replaced."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.statements import Block, Check, For, If, Statement, with_blocks, with_values
from halogen_build.ir.walk import postorder


class Rewriter:
    """Rebuilds values from the leaves up, each once.

    `known` gives some replacements outright. `change` sees every other rebuilt node. With a mask,
    values that depend on none of its symbols are left alone.
    """

    def __init__(
        self,
        graph: Graph,
        change: Callable[[Node], Node] | None = None,
        mask: int | None = None,
        known: Mapping[Node, Node] | None = None,
    ) -> None:
        self._graph = graph
        self._change = change
        self._mask = mask
        self._done = dict(known or {})

    def _is_settled(self, node: Node) -> bool:
        return node in self._done or (self._mask is not None and not node.depends & self._mask)

    def __call__(self, root: Node) -> Node:
        done = self._done
        if not self._is_settled(root):
            for node in postorder((root,), self._is_settled):
                rebuilt = self._graph.remake(node, tuple([done.get(a, a) for a in node.args]))
                done[node] = self._change(rebuilt) if self._change else rebuilt
        return done.get(root, root)

    def block(self, block: Block) -> Block:
        """Rewrites every value, and drops the branches, loops and checks that this decides."""
        result: list[Statement] = []
        for original in block:
            statement = with_values(original, self)
            if isinstance(statement, If) and statement.condition.constant is not None:
                result += self.block(
                    statement.then if statement.condition.constant else statement.otherwise
                )
            elif not _does_nothing(statement):
                result.append(with_blocks(statement, self.block))
        return tuple(result)


def _does_nothing(statement: Statement) -> bool:
    if isinstance(statement, Check):
        return bool(statement.condition.constant)
    return isinstance(statement, For) and statement.extent.high <= 0


def substitution(graph: Graph, replacements: Mapping[Node, Node]) -> Rewriter:
    # A symbol with a single value is already a constant, which other values share.
    known = {old: new for old, new in replacements.items() if old.depends}
    return Rewriter(graph, mask=depends_of(known), known=known)


def guarded(graph: Graph, condition: Node, body: Block, is_guard: bool = False) -> Block:
    """The body, run only if the condition holds."""
    if condition.constant is not None or not body:
        return body if condition.constant != 0 else ()
    only = body[0]
    if len(body) == 1 and isinstance(only, If) and only.is_guard and is_guard:
        inner = only.condition
        # A condition that reads memory may be safe to evaluate only under the outer one.
        if not only.otherwise and not inner.depends & READS_MEMORY:
            return (replace(only, condition=graph.all((condition, inner))),)
    return (If(condition, body, is_guard=is_guard),)
