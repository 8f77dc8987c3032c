"""Counts neighbouring pixels of a large histogram in separate copies of its bins.

    for r: f[g[r]] += 1   ->   for r: copies[r % 2][g[r]] += 1; then add the copies to f

Neighbours in a real image mostly share a bin, and each count would wait for the one before.
"""

from __future__ import annotations

from dataclasses import replace
from functools import reduce

from halogen_build.algebra.linear import combine, split_by
from halogen_build.algebra.rewrite import guarded
from halogen_build.algebra.updates import as_update
from halogen_build.ir.node import READS_MEMORY, Node, depends_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Allocate,
    Block,
    For,
    Free,
    If,
    LoopStyle,
    Statement,
    Store,
    bound_in,
    with_blocks,
)
from halogen_build.lower.context import Context
from halogen_build.lower.loops import in_groups, new_counter

_COPIES = 2  # More gain more on smooth images, but lose on noise.
_UNROLLED = 4
_MOST_BYTES = 4096  # Of one copy.
_GAP = 8  # Between copies, so that their bins fall into different sets of the cache.
_FEWEST_COUNTS = 128  # For each bin. With fewer, clearing and adding up the copies would show.
_IN_ORDER = (LoopStyle.SERIAL, LoopStyle.UNROLLED)


def spread_histograms(context: Context, block: Block) -> Block:
    def change(each: Statement) -> Statement:
        if isinstance(each, For) and each.style is LoopStyle.VECTORIZED:
            return each
        spread = _spread(context, each) if isinstance(each, For) else None
        return spread or with_blocks(each, lambda inner: spread_histograms(context, inner))

    return block if context.options.literal else tuple(map(change, block))


def _nest_of(loop: For) -> tuple[list[For | If], Statement]:
    """The reduction loops and branches that hold one statement each, and that statement."""
    nest: list[For | If] = []
    inner: Statement = loop
    while True:
        if isinstance(inner, For) and inner.style in _IN_ORDER and inner.carries_dependence:
            body = inner.body
        elif isinstance(inner, If) and not inner.otherwise:
            body = inner.then
        else:
            return nest, inner
        if len(body) != 1:
            return nest, inner
        nest.append(inner)
        inner = body[0]


def _spread(context: Context, loop: For) -> Statement | None:
    graph, (nest, store) = context.graph, _nest_of(loop)
    if not isinstance(store, Store) or len(store.targets) > 1 or store.is_contended:
        return None
    (target,), moving = store.targets, bound_in((loop,)) | READS_MEMORY
    update = as_update(graph, target, store.sources[0])
    if not update or update.op is not Op.ADD or not target.type.is_integer or target.type.is_bool:
        return None
    terms, base = split_by(graph, target.args[0], moving)
    bin = combine(graph, terms.items())
    bins, loops = bin.high - bin.low + 1, [each for each in nest if isinstance(each, For)]
    read = depends_of([bin, update.operand, *(value for each in nest for value in each.values())])
    if not bin.depends & READS_MEMORY or bins * target.type.bytes > _MOST_BYTES:
        return None
    extents = [each.extent for each in loops]
    counts = reduce(graph.mul, (graph.clamp(e, 0, _FEWEST_COUNTS * bins) for e in extents[:3]))
    is_large = graph.le(_FEWEST_COUNTS * bins, counts)
    if (read & target.payload.bit) or depends_of(extents) & moving or is_large.constant == 0:
        return None

    copies = graph.new_storage(f"{store.name}.copies", target.type)
    copies.size = _COPIES * (bins + _GAP)

    def place(copy: Node | int, position: Node) -> Node:
        return graph.load(copies, graph.add(graph.mul(graph.index(copy), bins + _GAP), position))

    count = place(graph.mod(graph.symbol(loops[-1].symbol), _COPIES), graph.sub(bin, bin.low))
    body: Block = (replace(store, targets=(count,), sources=(graph.add(count, update.operand),)),)
    for each in reversed(nest):
        if isinstance(each, If):
            body = (replace(each, then=body),)
        elif each is loops[-1] and each.style is LoopStyle.SERIAL:
            body = in_groups(context, replace(each, body=body), _UNROLLED, LoopStyle.UNROLLED)
        else:
            body = (replace(each, body=body),)
    element = new_counter(context, f"{store.name}.clear", graph.index(copies.size))
    clear = Store((graph.load(copies, graph.symbol(element)),), (graph.const(target.type, 0),))
    symbol = new_counter(context, f"{store.name}.bin", graph.index(bins))
    total = reduce(graph.add, (place(copy, graph.symbol(symbol)) for copy in range(_COPIES)))
    own = graph.load(target.payload, graph.add(base, graph.add(graph.symbol(symbol), bin.low)))
    # A bin that nothing was counted in may not exist.
    adding = replace(store, targets=(own,), sources=(graph.add(own, total),))
    spread = (
        Allocate(copies, graph.index(copies.size), on_stack=True),
        For(element, graph.index(copies.size), (clear,)),
        *body,
        For(symbol, graph.index(bins), guarded(graph, graph.binary(Op.NE, total, 0), (adding,))),
        Free(copies),
    )
    return If(is_large, spread, (loop,))
