"""Gives loops an interior: a second body without the guards and clamps that matter only at edges.

    for x < n: f[x] = g[max(x - 1, 0)]   ->   the same, but f[x] = g[x - 1] for 1 <= x < n

Tails, boundary conditions and `where` clauses are all treated alike. Only the innermost loop that a
condition depends on is partitioned, and both edges share the original body, so code about doubles
however many dimensions there are. It expects hints on conditions only, and vectorized loops whole.
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.graph import conjuncts
from halogen_build.algebra.monotonic import direction
from halogen_build.algebra.rewrite import Rewriter, guarded
from halogen_build.ir.node import Node
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Block,
    For,
    If,
    LoopStyle,
    Partition,
    Prefetch,
    Statement,
    Store,
    all_values,
    bound_in,
    with_blocks,
    with_values,
)
from halogen_build.ir.types import INDEX
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.unroll import inner_loops
from halogen_build.lower.vector.assumptions import Assumptions, gaps_of

_PARTITIONED_STYLES = (LoopStyle.SERIAL, LoopStyle.PARALLEL)
_FEWEST_ROW_CLAMPS = 6
_FEWEST_BLOCK_GUARDS = 2


def partition_loops(context: Context, block: Block, enclosing: int = 0, outer: int = 0) -> Block:
    """`enclosing` is the bit of the nearest loop outside that is not a reduction, and `outer` has
    those of all the loops outside."""
    result: list[Statement] = []
    for statement in block:
        if not isinstance(statement, For):
            statement = with_blocks(
                statement, lambda b: partition_loops(context, b, enclosing, outer)
            )
        elif statement.style is not LoopStyle.VECTORIZED:
            is_reduction = statement.carries_dependence
            inside = enclosing if is_reduction else statement.symbol.bit
            body = partition_loops(context, statement.body, inside, outer | statement.symbol.bit)
            statement = replace(statement, body=body)
            if (
                statement.style in _PARTITIONED_STYLES
                and statement.partition is not Partition.Never
            ):
                statement = _Interior(
                    context, statement, enclosing * is_reduction, outer
                ).partitioned()
        result.append(statement)
    return tuple(result)


def partition_reductions(context: Context, block: Block) -> Block:
    """Once vectorized, a reduction loop may be left spending most of its time clamping rows."""

    def change(loop: Statement) -> Statement:
        if isinstance(loop, For) and loop.interior:
            return replace(loop, interior=partition_reductions(context, loop.interior))
        if isinstance(loop, For) and _is_plain_reduction(loop):
            return _Interior(context, loop, 0).partitioned(_FEWEST_ROW_CLAMPS)
        return with_blocks(loop, lambda inner: partition_reductions(context, inner))

    return tuple(map(change, block))


def _is_plain_reduction(loop: For) -> bool:
    is_serial = loop.style is LoopStyle.SERIAL and loop.carries_dependence
    return is_serial and not _is_settled(loop) and all(isinstance(s, Store) for s in loop.body)


def _is_settled(statement: Statement) -> bool:
    return isinstance(statement, For) and statement.partition is Partition.Never


class _Interior:
    def __init__(self, context: Context, loop: For, deferred: int, outer: int = -1) -> None:
        """Conditions on the `deferred` symbols are better removed by an outer loop."""
        self._graph = context.graph
        self._loop = loop
        self._deferred = deferred
        self._counters = outer | loop.symbol.bit
        # No loop changes these, but the copies in an unrolled block each have one.
        self._block_guards: set[Node] = set()
        self._assumptions = Assumptions(context, loop)
        self._is_outer = any(map(_is_settled, inner_loops(loop)))
        self._reasons = int(loop.partition is Partition.Always)
        self._rewriters: dict[int, tuple[Rewriter, Rewriter]] = {}

    def partitioned(self, fewest_reasons: int = 1) -> For:
        loop, assumptions = self._loop, self._assumptions
        if loop.partition is Partition.Always:
            self._assume_own_edges()
        body = self._simplified(loop.body, 0)
        if not loop.carries_dependence and not self._is_outer:
            self._reasons += len(self._block_guards) >= _FEWEST_BLOCK_GUARDS
        if self._reasons < fewest_reasons or not assumptions:
            return loop
        body = Rewriter(self._graph, self._apply_assumptions).block(body)
        loop = replace(loop, partition=Partition.Never)
        if loop.style is LoopStyle.SERIAL and (iterations := assumptions.iterations()):
            return replace(loop, interior_range=iterations, interior=body)
        return replace(loop, body=(If(assumptions.condition(), body, loop.body),))

    def _assume_own_edges(self) -> None:
        """Those that no inner loop moves, even where that loop is settled."""
        body, bit = self._loop.body, self._loop.symbol.bit
        inner = bound_in(body)
        for node in postorder(all_values(body), lambda each: not each.depends & bit):
            if node.op is Op.LIKELY:
                for clause in conjuncts(node):
                    if not clause.depends & inner:
                        self._assume(clause, 0)
            elif not node.depends & inner:
                self._drop_clamp(node, 0)

    def _simplified(self, block: Block, lanes: int) -> Block:
        """`lanes` is the bit of the vectorized loop around the block, if there is one."""
        result: list[Statement] = []
        for statement in block:
            if isinstance(statement, Store | Prefetch):
                selects, clamps = self._rewriters_for(lanes)
                result.append(with_values(with_values(statement, selects), clamps))
            elif isinstance(statement, If) and statement.is_guard and not statement.otherwise:
                kept = [c for c in conjuncts(statement.condition) if not self._assume(c, lanes)]
                if not kept and not statement.condition.depends & self._counters and not lanes:
                    self._block_guards.add(statement.condition)
                body = self._simplified(statement.then, lanes)
                result += guarded(self._graph, self._graph.all(kept), body, is_guard=True)
            elif _is_settled(statement):
                result.append(statement)
            elif isinstance(statement, For) and statement.style is LoopStyle.VECTORIZED:
                body = self._simplified(statement.body, statement.symbol.bit)
                result.append(replace(statement, body=body))
            else:
                result.append(with_blocks(statement, lambda b: self._simplified(b, lanes)))
        return tuple(result)

    def _rewriters_for(self, lanes: int) -> tuple[Rewriter, Rewriter]:
        """Selects go first, so that the clamps in an arm that is dropped do not count."""
        if lanes not in self._rewriters:
            moving = lanes or self._loop.symbol.bit
            self._rewriters[lanes] = (
                Rewriter(self._graph, lambda node: self._drop_select(node, lanes), moving),
                Rewriter(self._graph, lambda node: self._drop_clamp(node, lanes), moving),
            )
        return self._rewriters[lanes]

    def _drop_select(self, node: Node, lanes: int) -> Node:
        if node.op is Op.SELECT and node.args[0].op is Op.LIKELY:
            return node.args[1] if self._assume(node.args[0].args[0], lanes) else node
        return node

    def _drop_clamp(self, node: Node, lanes: int) -> Node:
        if node.op not in (Op.MIN, Op.MAX) or node.type is not INDEX:
            return node
        bit = lanes or self._loop.symbol.bit
        moving, fixed = sorted(node.args, key=lambda side: not side.depends & bit)
        if fixed.depends & bit or not moving.depends & bit:
            return node
        if (
            node.op is Op.MIN
            and not lanes
            and fixed.constant
            and direction(moving, self._loop.symbol) == -1
        ):
            return node  # The extent of a tile, which is the constant except at the edge.
        ordered = (moving, fixed) if node.op is Op.MIN else (fixed, moving)
        return moving if self._assume(self._graph.le(*ordered), lanes) else node

    def _assume(self, condition: Node, lanes: int) -> bool:
        gaps = gaps_of(self._graph, condition)
        if gaps is None or not self._assumptions.assume(gaps):
            return False
        # Around loops that have interiors, scalar code is too little to copy them all for.
        if (lanes or not self._is_outer) and not condition.depends & self._deferred:
            edges = self._loop.symbol.bit | (0 if self._loop.carries_dependence else lanes)
            self._reasons += bool(condition.depends & edges)
        return True

    def _apply_assumptions(self, node: Node) -> Node:
        graph, implies = self._graph, self._assumptions.implies
        if node.op is Op.LE and node.args[0].type is INDEX:
            if implies(node.args[0]):
                return graph.true
            return graph.false if implies(graph.sub(1, node.args[0])) else node
        if node.op in (Op.MIN, Op.MAX) and node.type is INDEX:
            for smaller, larger in (node.args, node.args[::-1]):
                if implies(graph.sub(smaller, larger)):
                    return smaller if node.op is Op.MIN else larger
        return node
