"""Turns accesses with a constant stride into dense ones and shuffles, or else into gathers.

    g[3x], g[3x + 1], g[3x + 2]              ->  one load, and three shuffles of it
    f[2x] = a; f[2x + 1] = b                 ->  one store of a and b interleaved

No load reaches past the last element that the statements of its block read. It leaves no STRIDED.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import split_constant, terms_of
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import READS_MEMORY, Node, Storage, mask_of, reads_in, storage_of
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Block,
    For,
    LoopStyle,
    Prefetch,
    Statement,
    Store,
    with_blocks,
    with_values,
)
from halogen_build.ir.types import I32, I64
from halogen_build.lower.context import Context
from halogen_build.lower.machine import has_wide_permutes
from halogen_build.lower.unroll import copies
from halogen_build.lower.vector.channels import still_interleaved
from halogen_build.lower.vector.lanes import first_lanes, lane_numbers, masked
from halogen_build.lower.vector.transpose import column, is_wide_square
from halogen_build.support.target import Target, TargetArch

_MOST_ELEMENTS = 4096
# A load may fetch this many elements for each that it uses.
_MOST_WASTE = 8
_SHORT_BODY = 24

_Writes = list[tuple[Node, Node]]  # A target, and the value for it.


class _Pattern(NamedTuple):
    """What the accesses of one group have in common. They differ by a constant offset."""

    storage: Storage
    stride: int
    base: Node
    lanes: int
    mask: Node | None

    def is_one_permutation(self, target: Target) -> bool:
        """Short vectors are best gathered into a few whole registers, if those can be permuted."""
        if target.arch is TargetArch.ARM:
            return self.stride <= 4  # It becomes an st2, st3 or st4.
        size = self.lanes * self.storage.type.bytes
        is_small = size < target.vector_bytes and size * self.stride <= 4 * target.vector_bytes
        return is_small and has_wide_permutes(target, self.storage.type)

    def is_dense_enough(self, members: int) -> bool:
        is_prefix = self.mask is None or self.mask.op is Op.FIRST_LANES
        is_short = 0 < self.stride * self.lanes <= _MOST_ELEMENTS
        return (
            is_prefix
            and is_short
            and self.stride <= members * min(_MOST_WASTE, self.lanes // 2 + 1)
        )


def _pattern_of(graph: Graph, access: Node) -> tuple[_Pattern, int]:
    base, constant = split_constant(graph, access.args[0])
    storage, stride = access.payload
    return _Pattern(storage, stride, base, access.type.lanes, mask_of(access)), constant


def densify_strides(context: Context, block: Block) -> Block:
    graph = context.graph
    block = tuple(
        with_blocks(each, lambda inner: densify_strides(context, inner))
        for statement in block
        for each in _with_gaps_filled(context, statement)
    )
    values = [value for statement in block for value in statement.values()]
    if not any(node.op is Op.STRIDED for node in reads_in(values)):
        return block
    block = tuple(_merge_stores(context, block))
    read = [v for s in block for v in (s.sources if isinstance(s, Store) else s.values())]
    groups: dict[_Pattern, dict[int, Node]] = {}
    for node in reads_in(read):
        if node.op is Op.STRIDED:
            pattern, constant = _pattern_of(graph, node)
            groups.setdefault(pattern, {})[constant] = node
    dense: dict[Node, Node] = {}
    for pattern, members in groups.items():
        dense |= _loads(graph, pattern, members)

    def change(node: Node) -> Node:
        return dense.get(node) or _as_gather(graph, node) if node.op is Op.STRIDED else node

    def place(target: Node) -> Node:
        target = graph.remake(target, tuple(map(rewrite, target.args)))
        return _as_gather(graph, target) if target.op is Op.STRIDED else target

    rewrite = Rewriter(graph, change, READS_MEMORY)
    return tuple(
        replace(
            each, targets=tuple(map(place, each.targets)), sources=tuple(map(rewrite, each.sources))
        )
        if isinstance(each, Store)
        else with_values(each, rewrite)
        for each in block
    )


def _with_gaps_filled(context: Context, loop: Statement) -> Block:
    """Unrolls `for r < 8: ... g[8x + r]`, whose steps can then share their loads and shuffles."""
    if not isinstance(loop, For) or loop.style is not LoopStyle.SERIAL or loop.interior:
        return (loop,)
    graph, steps = context.graph, loop.extent.constant
    stores = tuple(each for each in loop.body if not isinstance(each, Prefetch))
    if not steps or steps > _MOST_WASTE or not all(isinstance(each, Store) for each in stores):
        return (loop,)
    nodes = reads_in([source for each in stores for source in each.values()])
    fills_gaps = any(
        node.op is Op.STRIDED
        and steps <= node.payload[1] <= _MOST_WASTE
        and terms_of(node.args[0])[0].get(graph.symbol(loop.symbol)) == 1
        for node in nodes
    )
    if not fills_gaps or len(nodes) > _SHORT_BODY or context.options.literal:
        return (loop,)
    first = copies(context, loop, 1)
    return first + copies(context, replace(loop, body=stores), steps)[len(stores) :]


def _as_gather(graph: Graph, access: Node) -> Node:
    storage, stride = access.payload
    lanes = access.type.lanes
    type = I32 if abs(stride) * lanes <= I32.max else I64
    operands = access.args[0], lane_numbers(graph, type.with_lanes(lanes), stride), *access.args[1:]
    return graph.intern(Op.GATHER, access.type, operands, storage)


def _dense(graph: Graph, pattern: _Pattern, start: int, lanes: int, used: int) -> Node:
    """An access of adjacent elements. Of the last active lane's stride, only `used` are touched."""
    operands: tuple[Node, ...] = (graph.add(pattern.base, start),)
    if pattern.mask:
        count = graph.add(graph.mul(graph.sub(pattern.mask.args[0], 1), pattern.stride), used)
        operands = masked(*operands, first_lanes(graph, count, lanes))
    return graph.intern(Op.LOAD, pattern.storage.type.with_lanes(lanes), operands, pattern.storage)


def _loads(graph: Graph, pattern: _Pattern, members: dict[int, Node]) -> dict[Node, Node]:
    stride, lanes = pattern.stride, pattern.lanes
    if pattern.base.depends & READS_MEMORY:
        return {}
    if stride == -1 and not pattern.mask:
        backwards = range(lanes)[::-1]
        return {
            node: graph.shuffle([_dense(graph, pattern, offset + 1 - lanes, lanes, 1)], backwards)
            for offset, node in members.items()
        }
    found: dict[Node, Node] = {}
    waiting = sorted(members)
    while waiting and stride > 0:
        start = waiting[0]
        run = [offset for offset in waiting if offset < start + stride]
        waiting = waiting[len(run) :]
        if pattern.is_dense_enough(len(run)):
            pieces = _pieces(graph, pattern, start, run[-1] - start + 1)
            found |= {members[each]: every(graph, pieces, each - start) for each in run}
    return found


def _pieces(graph: Graph, pattern: _Pattern, start: int, used: int) -> list[Node]:
    """As many vectors as the stride. The elements past the last one that is used hold anything."""
    lanes, size = pattern.lanes, pattern.stride * pattern.lanes
    unused = pattern.stride - used
    starts = range(0, size, lanes)
    is_whole = pattern.mask or not unused or (pattern.storage.end is None and unused <= _MOST_WASTE)
    if is_whole and (pattern.mask or pattern.stride <= 4):
        # As one load it needs one mask, and it becomes an ld2, ld3 or ld4 on ARM.
        whole = _dense(graph, pattern, start, size, used)
        return [graph.shuffle([whole], range(each, each + lanes)) for each in starts]
    pieces = []
    for each in starts:
        # A load that would pass the last element used is moved back, and its lanes moved down.
        back = 0 if is_whole else max(each + lanes + unused - size, 0)
        piece = _dense(graph, pattern, start + each - back, lanes, used)
        pieces.append(graph.shuffle([piece], (min(i + back, lanes - 1) for i in range(lanes))))
    return pieces


def every(graph: Graph, pieces: list[Node], first: int) -> Node:
    """Halving the stride in steps shares shuffles between the channels, as a transposition does."""
    lanes = pieces[0].type.lanes
    if is_wide_square(pieces[0].type, len(pieces)):
        return column(graph, pieces[first // lanes :: len(pieces) // lanes], first % lanes)
    while len(pieces) % 2 == 0:
        pairs = zip(pieces[::2], pieces[1::2], strict=True)
        pieces = [graph.shuffle(pair, range(first % 2, 2 * lanes, 2)) for pair in pairs]
        first //= 2
    return graph.shuffle(pieces, range(first, len(pieces) * lanes, len(pieces)))


def _merge_stores(context: Context, block: Block) -> Iterator[Statement]:
    position = 0
    while position < len(block):
        statement = block[position]
        if isinstance(statement, Store) and len(statement.targets) > 1:
            yield _with_targets_merged(context, statement)
            position += 1
            continue
        count = _run_length(statement.targets[0]) if isinstance(statement, Store) else 1
        run = block[position : position + count]
        stores = [each for each in run if isinstance(each, Store) and len(each.targets) == 1]
        writes = [(each.targets[0], each.sources[0]) for each in stores]
        # Each of these stores could otherwise see what those before it wrote.
        is_free = not any(value.depends & storage_of(target).bit for target, value in writes[1:])
        merged = _merged(context, writes) if is_free and len(writes) == count else None
        yield _writing(stores[0], merged) if merged else statement
        position += count if merged else 1


def _with_targets_merged(context: Context, store: Store) -> Store:
    waiting, writes = list(zip(store.targets, store.sources, strict=True)), []
    while waiting:
        count = _run_length(waiting[0][0])
        merged = _merged(context, waiting[:count])
        writes += merged or waiting[:1]
        del waiting[: count if merged else 1]
    return _writing(store, writes)


def _run_length(target: Node) -> int:
    return max(target.payload[1], 1) if target.op is Op.STRIDED else 1


def _writing(store: Store, writes: _Writes) -> Store:
    targets, sources = zip(*writes, strict=True)
    return replace(store, targets=targets, sources=sources)


def _merged(context: Context, writes: _Writes) -> _Writes | None:
    """Dense writes, if these fill every place between their lanes."""
    graph = context.graph
    if any(target.op is not Op.STRIDED for target, _ in writes):
        return None
    patterns, offsets = zip(*(_pattern_of(graph, target) for target, _ in writes), strict=True)
    pattern, start = patterns[0], min(offsets)
    stride, lanes = pattern.stride, pattern.lanes
    if stride == -1 and not pattern.mask:
        target = _dense(graph, pattern, start + 1 - lanes, lanes, 1)
        return [(target, graph.shuffle([writes[0][1]], range(lanes)[::-1]))]
    if len(set(patterns)) > 1 or sorted(offsets) != list(range(start, start + stride)):
        return None
    if pattern.base.depends & pattern.storage.bit or not pattern.is_dense_enough(stride):
        return None
    values = [writes[offsets.index(start + i)][1] for i in range(stride)]
    pieces = _interleaved(graph, values)
    if alike := not pattern.mask and still_interleaved(graph, values):
        pieces = alike
    elif pattern.is_one_permutation(context.target):
        pieces = [
            graph.shuffle(values, (k * lanes + i for i in range(lanes) for k in range(stride)))
        ]
    elif pattern.mask or stride <= 4:
        pieces = [graph.shuffle(pieces, range(stride * lanes))]
    size = pieces[0].type.lanes
    return [
        (_dense(graph, pattern, start + i * size, size, stride), piece)
        for i, piece in enumerate(pieces)
    ]


def _interleaved(graph: Graph, vectors: list[Node]) -> list[Node]:
    """As many vectors, which hold the first lane of each, then the second, and so on."""
    count, lanes = len(vectors), vectors[0].type.lanes
    if is_wide_square(vectors[0].type, count):
        squares = [vectors[i : i + lanes] for i in range(0, count, lanes)]
        return [column(graph, square, i) for i in range(lanes) for square in squares]
    if count > 2 and count % 2 == 0:
        evens, odds = (_interleaved(graph, vectors[parity::2]) for parity in (0, 1))
        return [
            piece
            for pair in zip(evens, odds, strict=True)
            for piece in _interleaved(graph, [*pair])
        ]
    order = [k * lanes + i for i in range(lanes) for k in range(count)]
    return [graph.shuffle(vectors, order[i : i + lanes]) for i in range(0, len(order), lanes)]
