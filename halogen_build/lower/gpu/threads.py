"""Maps the thread loops of a kernel onto the threads of one block.

A block is a row of threads, as many as its widest nest needs, and each nest numbers them in its
own way. An iteration of a loop whose body has thread loops is run by a group of adjacent threads.

    gpu_thread y in range(10):              if thread < 340:
        gpu_thread x in range(34):    ->        f[thread % 34, thread / 34] = ...
            f[x, y] = ...
"""

from __future__ import annotations

from dataclasses import replace

from halogen_build.algebra.rewrite import guarded, substitution
from halogen_build.ir.node import Node, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Block,
    For,
    If,
    LoopStyle,
    Statement,
    walk,
    with_blocks,
    written_in,
)
from halogen_build.ir.types import INDEX
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.gpu.barriers import is_barrier
from halogen_build.lower.gpu.nesting import has_thread_loops, is_thread_loop
from halogen_build.lower.gpu.sizes import Sizes
from halogen_build.lower.loops import new_counter
from halogen_build.support.errors import HalideError

MOST_THREADS = 1024
WARP = 32
# The size of a block whose schedule leaves that to run time.
_USUAL_THREADS = 256


def fix_thread_extents(context: Context, block: Block, room: int = _USUAL_THREADS) -> Block:
    """Gives every thread loop a constant extent. If it has none, its threads take turns."""
    result: list[Statement] = []
    for statement in block:
        if not (isinstance(statement, For) and is_thread_loop(statement)):
            result.append(with_blocks(statement, lambda b: fix_thread_extents(context, b, room)))
            continue
        graph, count = context.graph, _fixed_extent(context, statement)
        if count is None:
            count = max(room // _likely_width(context, statement.body), 1)
            count = min(count, WARP) if statement.style is LoopStyle.GPU_LANE else count
            statement = _taking_turns(context, statement, count)
        body = fix_thread_extents(context, statement.body, room // count)
        within = graph.lt(graph.symbol(statement.symbol), statement.extent)
        body = guarded(graph, within, body, is_guard=True)
        result.append(replace(statement, extent=graph.index(count), body=body))
    return tuple(result)


def _fixed_extent(context: Context, loop: For) -> int | None:
    """A bound that a scalar argument takes part in is seldom near what the loop really runs."""
    limit = context.prover.limit(loop.extent)
    parts = postorder((loop.extent,))
    has_argument = any(node.op is Op.SYMBOL and node.type is not INDEX for node in parts)
    return None if limit is None or has_argument else max(limit, 1)


def _likely_width(context: Context, block: Block) -> int:
    widths = [1]
    for statement in block:
        count = 1
        if isinstance(statement, For) and is_thread_loop(statement):
            count = _fixed_extent(context, statement) or WARP
        widths += [count * _likely_width(context, inner) for inner in statement.blocks()]
    return max(widths)


def _taking_turns(context: Context, loop: For, count: int) -> For:
    graph = context.graph
    thread = graph.symbol(graph.new_symbol(loop.symbol.name, low=0, high=count - 1))
    turns = graph.ceil_div(graph.sub(loop.extent, thread), count)
    turn = new_counter(context, f"{loop.symbol.name}.turn", turns)
    counter = graph.add(graph.mul(graph.symbol(turn), count), thread)
    body = substitution(graph, {graph.symbol(loop.symbol): counter}).block(loop.body)
    symbol = thread.payload if thread.op is Op.SYMBOL else graph.new_symbol("", low=0, high=0)
    return replace(loop, symbol=symbol, extent=graph.index(count), body=(For(turn, turns, body),))


class Threads:
    """The threads of a block whose thread loops have constant extents."""

    def __init__(self, context: Context, body: Block) -> None:
        self._context = context
        self._graph = context.graph
        # For each thread loop, how many threads run one of its iterations.
        self.groups: dict[Symbol, int] = {}
        self.count, nest = self._widest(body)
        if self.count > MOST_THREADS:
            loops = " and ".join(f"{loop.symbol.name} ({loop.extent.constant})" for loop in nest)
            raise HalideError(
                f"A block would need {self.count:,} threads for {loops}, but a GPU allows "
                f"{MOST_THREADS:,}.",
                nest[0].location,
                "Use a smaller tile, or split a loop and leave its outer part serial. A producer "
                "needs a thread for each point of its region, margins included.",
            )
        self.symbol = self._graph.new_symbol("thread", low=0, high=self.count - 1)
        self._varying = sum(symbol.bit for symbol in (self.symbol, *self.groups))

    def _widest(self, block: Block) -> tuple[int, list[For]]:
        """How many threads a block needs, and the nest that needs them."""
        widest: tuple[int, list[For]] = 1, []
        for statement in block:
            for width, nest in map(self._widest, statement.blocks()):
                if isinstance(statement, For) and is_thread_loop(statement):
                    self.groups.setdefault(statement.symbol, width)
                    width, nest = width * _places(statement), [statement, *nest]
                if width > widest[0]:
                    widest = width, nest
        return widest

    def distribute(self, body: Block, sizes: Sizes) -> Block:
        """Replaces the thread loops. Every thread of the block reaches every barrier."""
        return self._together(body, self._graph.symbol(self.symbol), self._graph.true, sizes)

    def _together(self, block: Block, rank: Node, active: Node, sizes: Sizes) -> Block:
        """`rank` is a thread's place in its group. One that is not active only waits."""
        graph = self._graph
        result: Block = ()
        for statement in block:
            if is_barrier(statement):
                result += (statement,)
            elif not any(map(is_barrier, walk((statement,)))):
                result += guarded(graph, active, self._apart((statement,), rank))
            elif isinstance(statement, For) and is_thread_loop(statement):
                has_work, inner_rank, body = self._enter(statement, rank)
                result += self._together(body, inner_rank, graph.all((active, has_work)), sizes)
            elif isinstance(statement, If) and statement.condition.depends & self._varying:
                tests = statement.condition, graph.negation(statement.condition)
                for test, branch in zip(tests, statement.blocks(), strict=True):
                    result += self._together(branch, rank, graph.all((active, test)), sizes)
            elif isinstance(statement, For) and statement.extent.depends & self._varying:
                longest = sizes.most_over(statement.extent, self.symbol)
                longest = graph.min(longest, statement.symbol.high + 1)
                within = graph.lt(graph.symbol(statement.symbol), statement.extent)
                body = self._together(statement.body, rank, graph.all((active, within)), sizes)
                result += (replace(statement, extent=longest, body=body),)
            else:
                inside = with_blocks(statement, lambda b: self._together(b, rank, active, sizes))
                result += (inside,)
        return result

    def _apart(self, block: Block, rank: Node) -> Block:
        """For a block with no barrier."""
        graph = self._graph
        if not has_thread_loops(block):
            # Every thread makes the checks that come before a nest, so that a failure stops it.
            return guarded(graph, graph.eq(rank, 0), block) if written_in(block) else block
        result: Block = ()
        for statement in block:
            if isinstance(statement, For) and is_thread_loop(statement):
                has_work, inner_rank, body = self._enter(statement, rank)
                result += guarded(graph, has_work, self._apart(body, inner_rank), is_guard=True)
            elif has_thread_loops((statement,)):
                result += (with_blocks(statement, lambda inner: self._apart(inner, rank)),)
            else:
                result += self._apart((statement,), rank)
        return result

    def _enter(self, loop: For, rank: Node) -> tuple[Node, Node, Block]:
        """Whether a thread has an iteration, its rank in that, and the body as it runs it."""
        graph, group = self._graph, self.groups[loop.symbol]
        counter = graph.min(graph.div(rank, group), graph.sub(loop.extent, 1))
        body = substitution(graph, {graph.symbol(loop.symbol): counter}).block(loop.body)
        return graph.lt(rank, graph.mul(loop.extent, group)), graph.mod(rank, group), body


def _places(loop: For) -> int:
    """Lanes take a power of two, so that a group of them lies in one warp."""
    extent: int = loop.extent.constant
    if loop.style is not LoopStyle.GPU_LANE:
        return extent
    if extent > WARP:
        raise HalideError(
            f"The gpu_lanes loop {loop.symbol.name} has up to {extent} iterations, but a warp has "
            f"{WARP} threads.",
            loop.location,
            "Split it, or use gpu_threads.",
        )
    return 1 << (extent - 1).bit_length()
