"""Makes loops, folding into their bounds the guards that can be."""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from halogen_build.algebra.graph import conjuncts
from halogen_build.algebra.linear import split_by
from halogen_build.algebra.monotonic import solve_at_most_zero
from halogen_build.algebra.rewrite import guarded, substitution
from halogen_build.ir.node import READS_MEMORY, Node, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, For, If, LoopStyle
from halogen_build.ir.types import INDEX
from halogen_build.lower.context import Context
from halogen_build.lower.growth import LONGEST, require_short_nest
from halogen_build.support.errors import HalideError


def new_counter(context: Context, name: str, extent: Node, earliest: int = 0) -> Symbol:
    limit = context.prover.limit(extent) or extent.high
    return context.graph.new_symbol(name, low=earliest, high=max(limit - 1, 0))


def finish_loop(context: Context, loop: For) -> Block:
    """The loop in its final form. Vectorized and unrolled loops get constant extents."""
    graph = context.graph
    if loop.extent.high <= 0 or not loop.body:
        return ()
    if loop.style in LONGEST:
        loop = _with_constant_extent(context, loop)
        require_short_nest(loop)
    only = loop.body[0]
    if len(loop.body) > 1 or not isinstance(only, If) or not only.is_guard or only.otherwise:
        return (loop,)
    outside, inside, limits = [], [], []
    for condition in conjuncts(only.condition):
        if not condition.depends & (loop.symbol.bit | READS_MEMORY):
            outside.append(condition)
        elif loop.style in (LoopStyle.SERIAL, LoopStyle.PARALLEL) and _is_limit(
            context, condition, loop
        ):
            limits.append(condition)
        else:
            inside.append(condition)
    loop = replace(loop, body=guarded(graph, graph.all(inside), only.then, is_guard=True))
    return guarded(graph, graph.all(outside), (_trimmed(context, loop, limits),), is_guard=True)


def _with_constant_extent(context: Context, loop: For) -> For:
    graph, limit = context.graph, context.prover.limit(loop.extent)
    if limit is None:
        verb = "unroll" if loop.style is LoopStyle.UNROLLED else "vectorize"
        raise HalideError(
            f"The loop {loop.symbol.name} cannot be {loop.style.value}, because its extent has "
            "no constant bound.",
            loop.location,
            f"Give {verb} a factor, as in {verb}(x, 8), or fix the extent with bound.",
        )
    within = graph.lt(graph.symbol(loop.symbol), loop.extent)
    if loop.extent.constant is not None:
        return loop
    return replace(loop, extent=graph.index(limit), body=guarded(graph, within, loop.body, True))


def _is_limit(context: Context, condition: Node, loop: For) -> bool:
    """Whether a condition says exactly that the counter is at least, or at most, some value."""
    if condition.op is not Op.LE or condition.args[0].type is not INDEX:
        return False
    terms = split_by(context.graph, condition.args[0], loop.symbol.bit | READS_MEMORY)[0]
    return list(terms) == [context.graph.symbol(loop.symbol)]


def _trimmed(context: Context, loop: For, limits: list[Node]) -> For:
    graph = context.graph
    first, end = graph.zero, loop.extent
    for limit in limits:
        solution = solve_at_most_zero(graph, limit.args[0], loop.symbol)
        assert solution
        first = reduce(graph.max, solution.lows, first)
        end = reduce(graph.min, (graph.add(high, 1) for high in solution.highs), end)
    if first is graph.zero:
        return replace(loop, extent=end)
    return shifted(context, replace(loop, extent=end), first)


def in_groups(context: Context, loop: For, size: int, style: LoopStyle) -> Block:
    """A serial loop, split into groups of iterations that are unrolled or vectorized."""
    graph, name = context.graph, loop.symbol.name
    groups = graph.ceil_div(loop.extent, size)
    group = new_counter(context, name, groups)
    member = new_counter(context, f"{name}.lanes", graph.index(size))
    step = graph.add(graph.mul(graph.symbol(group), size), graph.symbol(member))
    body = substitution(graph, {graph.symbol(loop.symbol): step}).block(loop.body)
    body = guarded(graph, graph.lt(step, loop.extent), body, is_guard=True)
    inner = For(member, graph.index(size), body, style, carries_dependence=loop.carries_dependence)
    return finish_loop(context, replace(loop, symbol=group, extent=groups, body=(inner,)))


def shifted(context: Context, loop: For, first: Node) -> For:
    """The loop, made to start at another value of its counter."""
    graph = context.graph
    extent = graph.sub(loop.extent, first)
    counter = new_counter(context, loop.symbol.name, extent)
    rebase = substitution(
        graph, {graph.symbol(loop.symbol): graph.add(graph.symbol(counter), first)}
    )
    return replace(loop, symbol=counter, extent=extent, body=rebase.block(loop.body))
