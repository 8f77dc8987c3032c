"""Sliding windows: a Func stored outside the loop that computes it skips what it already has.

If iteration v needs rows first(v) to last(v), and both rise with v, then everything up to
last(v - 1) is there already. A Func slides only where that is proved. Otherwise it is recomputed.
"""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.monotonic import direction
from halogen_build.algebra.rewrite import Rewriter, substitution
from halogen_build.ir.node import Node, Symbol, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import LoopStyle
from halogen_build.ir.types import BOOL, INDEX
from halogen_build.lower.context import Context
from halogen_build.lower.plan import Func, Span
from halogen_build.lower.regions import Region

LONGEST_WARM_UP = 1 << 10


@dataclass(eq=False)
class OpenLoop:
    """A loop around the statements that are being built."""

    label: str  # Such as "blur.y".
    symbol: Symbol
    style: LoopStyle
    nest: object  # The same for all loops of one stage.
    shape_depends: int  # The symbols that its extent and guards depend on.
    may_skip: bool  # Its guards may fail for one iteration and hold for the next.
    warm_up: int = 0  # How many iterations run before zero, only to fill windows.


class Slide(NamedTuple):
    loop: OpenLoop
    dimension: int | None  # None if every iteration needs the same values.
    way: int  # 1 or -1.


def find_slides(func: Func, region: Region, loops: Sequence[OpenLoop]) -> list[Slide]:
    """How a Func slides along the loops between its storage and itself, innermost first."""
    slides = []
    inner_symbols = inner_shapes = 0
    is_folded = [bool(dim.fold) for dim in func.function.schedule.dims]
    for loop in reversed(loops):
        bit = loop.symbol.bit
        if loop.nest is not loops[-1].nest or (region.live.depends | region.used.depends) & bit:
            break
        moving = [d for d, span in enumerate(region.box) if depends_of(span) & bit]
        if loop.symbol.high > 0 and not loop.may_skip and not inner_shapes & bit:
            if not moving and not any(is_folded):
                slides.append(Slide(loop, None, 1))
            elif len(moving) == 1 and is_separable(func, moving[0]):
                span = region.box[moving[0]]
                ways = {direction(end, loop.symbol) for end in span} - {0}
                if ways in ({1}, {-1}) and not depends_of(span) & inner_symbols:
                    slides.append(Slide(loop, moving[0], 1 if ways == {1} else -1))
        if any(is_folded[d] or not is_separable(func, d) for d in moving):
            break  # A fold or an update overwrites what an outer loop could reuse.
        inner_symbols |= bit
        inner_shapes |= loop.shape_depends
    return slides


def is_separable(func: Func, dimension: int) -> bool:
    return all(dimension in stage.pure for stage in func.stages)


def rising(graph: Graph, span: Span, way: int) -> Span:
    """Mirrors a span that slides backwards. Doing so twice gives it back."""
    return span if way > 0 else Span(graph.mul(span.last, -1), graph.mul(span.first, -1))


def _at(graph: Graph, loop: OpenLoop, iteration: Node | int) -> Rewriter:
    return substitution(graph, {graph.symbol(loop.symbol): graph.index(iteration)})


def missing_part(
    context: Context, region: Region, slides: Iterable[Slide], here: OpenLoop
) -> Region:
    """The part of a region, computed at a loop, that earlier iterations have not computed."""
    graph, prover = context.graph, context.prover
    box, live = list(region.box), region.live
    for loop, dimension, way in slides:
        counter = graph.symbol(loop.symbol)
        warm_up = loop.warm_up if loop is here else 0  # Inner loops do not run during it.
        is_later = graph.lt(-warm_up, counter)
        if dimension is None:
            live = graph.all((live, graph.negation(is_later)))
            continue
        first, last = rising(graph, box[dimension], way)
        if warm_up:
            first = graph.max(first, _at(graph, loop, 0)(first))
        after_previous = graph.add(_at(graph, loop, graph.sub(counter, 1))(last), 1)
        start = prover.extreme(Op.MAX, after_previous, first)
        if not prover.is_at_most(*map(_at(graph, loop, -warm_up), (after_previous, first))):
            start = graph.select(graph.make(Op.LIKELY, BOOL, (is_later,)), start, first)
        box[dimension] = rising(graph, Span(start, last), way)
        if not prover.is_at_most(start, last):
            live = graph.all((live, graph.le(start, last)))
    return Region(tuple(box), live, region.used)


def steps_of(
    context: Context, func: Func, region: Region, slides: Iterable[Slide]
) -> dict[str, int]:
    """For each variable that slides, the most new values that a later iteration needs."""
    graph, steps = context.graph, {}
    for loop, dimension, way in slides:
        if dimension is not None:
            last = rising(graph, region.box[dimension], way).last
            before = _at(graph, loop, graph.sub(graph.symbol(loop.symbol), 1))(last)
            steps[func.function.args[dimension]] = max(
                context.prover.upper(graph.sub(last, before)), 1
            )
    return steps


def warm_up_length(context: Context, region: Region, slide: Slide) -> int:
    """How early a loop must start for its first iteration to need no more than a later one does.

    Any answer gives right results, so this ignores clamps, which only shrink a window.
    """
    graph, loop = context.graph, slide.loop
    if slide.dimension is None:
        return 0

    def moving_side(node: Node) -> Node:
        if node.op in (Op.MIN, Op.MAX) and node.type is INDEX:
            moving = [arg for arg in node.args if arg.depends & loop.symbol.bit]
            return moving[0] if len(moving) == 1 else node
        return node

    unclamp = Rewriter(graph, moving_side, loop.symbol.bit)
    first, last = map(unclamp, rising(graph, region.box[slide.dimension], slide.way))
    start = _at(graph, loop, 0)(first)
    length = 1
    while length <= LONGEST_WARM_UP:
        if context.prover.is_at_most(_at(graph, loop, -length)(last), start):
            return length
        length += 1 + length // 4
    return 0
