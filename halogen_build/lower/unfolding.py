"""Lets a C function, which takes plain buffers, use Funcs whose storage is folded.

Where a region wraps around its fold, the function is given a copy of it instead.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping

from halogen_build.ir.statements import Allocate, Block, For, Free, If, Partition, Store
from halogen_build.lower.context import Context
from halogen_build.lower.layout import Layout, extent_of
from halogen_build.lower.loops import new_counter
from halogen_build.lower.plan import Box, Source


def unfolded(
    context: Context,
    boxes: Mapping[Source, Box],
    layouts: Mapping[Source, Layout],
    written: Source | None,
    use: Callable[[Mapping[Source, Layout]], Block],
) -> Block:
    """`use` makes the statements that need each box to be evenly strided."""
    graph = context.graph
    folded = [source for source in boxes if layouts[source].folds]
    if not folded:
        return use(layouts)
    is_in_one_piece = graph.all(
        graph.eq(*(graph.div(end, fold) for end in boxes[source][d]))
        for source in folded
        for d, fold in layouts[source].folds.items()
    )
    copies = {source: _dense_layout(context, source, boxes[source]) for source in folded}
    before: Block = ()
    after: Block = ()
    for source, copy in copies.items():
        assert copy.size
        before += tuple(Allocate(storage, copy.size, False) for storage in copy.storages)
        if source is written:
            after += _copy(context, boxes[source], layouts[source], copy)
        else:
            before += _copy(context, boxes[source], copy, layouts[source])
        after += tuple(map(Free, copy.storages))
    return (If(is_in_one_piece, use(layouts), before + use({**layouts, **copies}) + after),)


def _dense_layout(context: Context, source: Source, box: Box) -> Layout:
    graph = context.graph
    storages = [graph.new_storage(f"{source.name}.unfolded", type) for type in source.types]
    strides, size = [], graph.index(1)
    for span in box:
        strides.append(size)
        size = graph.mul(size, extent_of(graph, span))
    return Layout(storages, [span.first for span in box], [strides] * len(storages), size=size)


def _copy(context: Context, box: Box, to: Layout, origin: Layout) -> Block:
    graph, name = context.graph, to.storages[0].name
    extents = [extent_of(graph, span) for span in box]
    counters = [new_counter(context, f"{name}.copy.{d}", each) for d, each in enumerate(extents)]
    site = [graph.add(s.first, graph.symbol(c)) for s, c in zip(box, counters, strict=True)]
    targets, sources = (
        tuple(graph.load(s, layout.offset(graph, site, i)) for i, s in enumerate(layout.storages))
        for layout in (to, origin)
    )
    body: Block = (Store(targets, sources, name),)
    for counter, extent in zip(counters, extents, strict=True):
        body = (For(counter, extent, body, partition=Partition.Never),)
    return body
