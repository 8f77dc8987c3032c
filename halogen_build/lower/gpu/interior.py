"""A second body for the blocks that touch no edge, without the guards and clamps that edges need.

    if 16*block + t < width: f[...] = g[min(16*block + t + 1, width - 1)]

becomes `f[...] = g[16*block + t + 1]`, under the one condition 16*block + 17 <= width.
It expects hints on conditions only, and thread loops still in place.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial

from halogen_build.algebra.graph import conjuncts
from halogen_build.algebra.intervals import Interval
from halogen_build.algebra.linear import split_by
from halogen_build.algebra.rewrite import Rewriter, guarded
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Block,
    For,
    If,
    LoopStyle,
    Partition,
    Statement,
    all_values,
    bound_in,
    transform,
    with_blocks,
    with_values,
)
from halogen_build.ir.types import INDEX
from halogen_build.lower.context import Context
from halogen_build.lower.gpu.nesting import COPIED_STYLES, has_thread_loops
from halogen_build.lower.vector.assumptions import gaps_of


def interior_of(context: Context, loops: list[For], body: Block) -> tuple[Node, Block]:
    """The condition on the block loops' counters, and the body that is right where it holds."""
    interior = _Interior(context, loops, body)
    simplified = interior.block(body)
    return interior.condition(), simplified


def with_whole_patches(context: Context, block: Block, loops: list[For], own: int) -> Block:
    """For the border. A thread whose unrolled loops lie within the image runs them unguarded, so
    that they share their loads. Any other runs them as plain loops, which take little code.

    `loops` are those around the block. `own` has the bits of the arrays that are in registers,
    which only unrolled loops can index.
    """
    result: Block = ()
    for statement in block:
        inside = [*loops, statement] if isinstance(statement, For) else loops
        is_patch = isinstance(statement, For) and statement.style in COPIED_STYLES
        if is_patch and not has_thread_loops((statement,)):
            patch = (statement,)
            interior = _Interior(context, loops, patch, keeps_clamps=True)
            if not depends_of(all_values(patch)) & own and (whole := interior.block(patch)):
                is_whole = interior.condition()
                if is_whole.constant is None:
                    statement = If(is_whole, whole, transform(patch, _as_plain_loop))
            result += (statement,)
        else:
            inner = partial(with_whole_patches, context, loops=inside, own=own)
            result += (with_blocks(statement, inner),)
    return result


def _as_plain_loop(statement: Statement) -> Block:
    if isinstance(statement, For):
        return (replace(statement, style=LoopStyle.SERIAL),)
    return (statement,)


class _Interior:
    def __init__(
        self, context: Context, loops: list[For], body: Block, keeps_clamps: bool = False
    ) -> None:
        self._context = context
        self._graph = graph = context.graph
        self._moving = sum(
            each.symbol.bit for each in loops if each.partition is not Partition.Never
        )
        self._inner = bound_in(body) | READS_MEMORY
        self._varying = self._inner | sum(loop.symbol.bit for loop in loops)
        self._ranges: dict[Node, Interval] = {}
        self._intervals = context.intervals(self._ranges)
        # For each sum of the blocks' counters, the most that is added to it in any assumption.
        self._assumed: dict[Node, Node] = {}
        # Selects go first, so that the clamps in an arm that is dropped do not count.
        changing = 0 if keeps_clamps else self._moving
        self._selects = Rewriter(graph, self._drop_select, changing)
        self._clamps = Rewriter(graph, self._drop_clamp, changing)

    def condition(self) -> Node:
        graph = self._graph
        return graph.all(graph.le(graph.add(*parts), 0) for parts in self._assumed.items())

    def block(self, block: Block) -> Block:
        graph = self._graph
        result: Block = ()
        for original in block:
            statement = with_values(with_values(original, self._selects), self._clamps)
            if isinstance(statement, For) and statement.symbol.high > 0:
                last = self._intervals.of(graph.sub(statement.extent, 1)).high
                last = graph.min(last or statement.symbol.high, graph.index(statement.symbol.high))
                self._ranges[graph.symbol(statement.symbol)] = Interval(graph.zero, last)
                self._intervals = self._context.intervals(self._ranges)
            if isinstance(statement, If) and not statement.otherwise:
                clauses = conjuncts(statement.condition)
                kept = [each for each in clauses if not (statement.is_guard and self._assume(each))]
                inner = self.block(statement.then)
                result += guarded(graph, graph.all(kept), inner, statement.is_guard)
            else:
                result += (with_blocks(statement, self.block),)
        return result

    def _drop_select(self, node: Node) -> Node:
        if node.op is Op.SELECT and node.args[0].op is Op.LIKELY:
            return node.args[1] if self._assume(self._clamps(node.args[0].args[0])) else node
        return node

    def _drop_clamp(self, node: Node) -> Node:
        if node.op not in (Op.MIN, Op.MAX) or node.type is not INDEX:
            return node
        chosen, other = sorted(node.args, key=lambda side: not side.depends & self._moving)
        if other.depends & self._varying:
            return node
        falls = all(scale < 0 for scale in split_by(self._graph, chosen, self._moving)[0].values())
        if node.op is Op.MIN and other.constant and falls:
            chosen, other = other, chosen  # The extent of a tile, which is whole but for the last.
        ordered = (chosen, other) if node.op is Op.MIN else (other, chosen)
        return chosen if self._assume(self._graph.le(*ordered)) else node

    def _assume(self, condition: Node) -> bool:
        graph, gaps = self._graph, gaps_of(self._graph, condition)
        if gaps is None or condition.depends & READS_MEMORY:
            return False
        tests = []
        for gap in gaps:
            highest = self._intervals.of(gap).high
            if highest is None or highest.depends & self._inner:
                return False
            test = graph.le(highest, 0)
            if test.constant != 1:
                tests.append(test)
        # One that does not move with the block, or that wraps around, may well fail in all of them.
        if any(not test.depends & self._moving or _is_periodic(test) for test in tests):
            return False
        for test in tests:
            rest = split_by(graph, test.args[0], self._varying)[1]
            counters = graph.sub(test.args[0], rest)
            self._assumed[counters] = graph.max(self._assumed.get(counters, rest), rest)
        return True


def _is_periodic(test: Node) -> bool:
    gap = test.args[0]
    return all(atom.op is Op.MOD for atom in gap.args) and gap.high - gap.low < 1 << 10
