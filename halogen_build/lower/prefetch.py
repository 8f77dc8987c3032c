"""The loops that prefetch a box, a cache line at a time.

A prefetch cannot fault, so it needs no guard whatever its PrefetchBoundStrategy.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence

from halogen_build.algebra.rewrite import guarded
from halogen_build.ir.statements import Block, For, Partition, Prefetch
from halogen_build.lower.context import Context
from halogen_build.lower.layout import Layout, extent_of
from halogen_build.lower.loops import new_counter
from halogen_build.lower.machine import CACHE_LINE
from halogen_build.lower.members import Member
from halogen_build.lower.plan import Box, Source
from halogen_build.lower.regions import Regions
from halogen_build.lower.scope import Scope
from halogen_build.pipeline import schedule
from halogen_build.pipeline.function import Function
from halogen_build.support.errors import HalideError


def prefetches(
    scope: Scope, run: Sequence[Member], depth: int, find_regions: Callable[[], Regions]
) -> Block:
    """Those that start an iteration of the loop at a depth."""
    graph = scope.plan.context.graph
    block: Block = ()
    for member in run:
        names, counters = member.loops_from(0)[1], member.axes.counters
        for prefetch in member.axes.prefetches:
            if (
                prefetch.at not in names
                or prefetch.origin not in names[: names.index(prefetch.at) + 1]
            ):
                raise HalideError(
                    f"prefetch needs the loop {prefetch.at} of {member.stage.name}, at or inside "
                    f"its loop {prefetch.origin}.",
                    prefetch.location,
                    f"The loops are, from the outside in: {', '.join(names[1:])}.",
                )
            if prefetch.at == names[depth]:
                origin = names.index(prefetch.origin)
                now = counters[origin]
                counters[origin] = graph.add(now, scope.plan.invariants.index(prefetch.offset))
                regions = find_regions()
                counters[origin] = now
                source = _source(scope, prefetch)
                region = regions.demanded(source) if source in scope.layouts else None
                if source is None or region is None or regions.queries:
                    raise HalideError(
                        f"{prefetch.source.name} cannot be prefetched at {prefetch.at}: it must "
                        "be in memory before that loop, and read inside it.",
                        prefetch.location,
                    )
                scope.layout_for(source, member.stage)
                block += guarded(
                    graph,
                    region.live,
                    _prefetch_box(scope.plan.context, scope.layouts[source], region.box),
                )
    return block


def _source(scope: Scope, prefetch: schedule.Prefetch) -> Source | None:
    if isinstance(prefetch.source, Function):
        return scope.plan.shared.get(prefetch.source)
    return scope.plan.arguments.buffers.get(prefetch.source)


def _prefetch_box(context: Context, layout: Layout, box: Box) -> Block:
    graph = context.graph
    statements: Block = ()
    for index, storage in enumerate(layout.storages):
        site, loops = [], []
        for d, (span, stride) in enumerate(zip(box, layout.strides[index], strict=True)):
            step = 1
            if stride.constant:
                step = max(CACHE_LINE // (storage.type.bytes * abs(stride.constant)), 1)
            extent = graph.ceil_div(extent_of(graph, span), step)
            counter = new_counter(context, f"{storage.name}.prefetch.{d}", extent)
            site.append(graph.add(span.first, graph.mul(graph.symbol(counter), step)))
            loops.append((counter, extent))
        body: Block = (Prefetch(graph.address(storage, layout.offset(graph, site, index))),)
        for counter, extent in loops:
            body = (For(counter, extent, body, partition=Partition.Never),)
        statements += body
    return statements
