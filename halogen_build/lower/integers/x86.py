"""Finds the statements that change the width or the order of integer lanes, and splits them up.

It expects vectorized code with no STRIDED, and must be the last pass to look inside values.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from halogen_build.algebra.float_ranges import float_range
from halogen_build.algebra.graph import Graph
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import (
    READS_MEMORY,
    Node,
    Storage,
    depends_of,
    mask_of,
    reads_in,
    storage_of,
)
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import (
    Allocate,
    Block,
    For,
    Free,
    If,
    LoopStyle,
    Produce,
    Statement,
    Store,
    all_values,
    walk,
)
from halogen_build.ir.types import F32, I16, I32, U8, U16
from halogen_build.ir.walk import postorder
from halogen_build.lower.context import Context
from halogen_build.lower.integers.forms import is_splittable
from halogen_build.lower.integers.idioms import HighHalf, Idioms
from halogen_build.lower.integers.registers import Order, Registers, is_computed
from halogen_build.lower.integers.runs import (
    MOST_VALUES,
    computed_in,
    is_in_a_run,
    with_computed,
    with_runs,
)
from halogen_build.lower.integers.shuffles import BLOCK
from halogen_build.lower.machine import integer_register_bytes
from halogen_build.support.target import TargetFeature

_HIGH_HALVES = (
    HighHalf("pmul.hr.sw", I16, 15, rounds=True),
    HighHalf("pmulhu.w", U16, 16),
    HighHalf("pmulh.w", I16, 16),
)
_AVERAGES = {U8: "pavg.b", U16: "pavg.w"}


def select_for_x86(context: Context, block: Block) -> Block:
    """All the statements that pass vectors through a small array get one order."""
    arrays = [e.storage for e in block if isinstance(e, Allocate) and e.on_stack and e.storage.size]
    if arrays and all(map(_is_plain, statements := list(walk(block)))):
        others = depends_of(v for e in statements if not isinstance(e, Store) for v in e.values())
        arrays = [each for each in arrays if not others & each.bit]
        arrays = _of_whole_vectors(context, arrays, all_values(block))
        bits = sum(each.bit for each in arrays)
        values = [
            v for each in statements if depends_of(each.values()) & bits for v in each.values()
        ]
        if order := _order_for(context, reads_in(values), arrays):
            return with_runs(block, partial(_selected, context, order, arrays))
    return with_runs(block, partial(_selected, context, None, []), partial(select_for_x86, context))


def _is_plain(statement: Statement) -> bool:
    if isinstance(statement, For):
        return statement.style is LoopStyle.SERIAL
    return is_in_a_run(statement) or isinstance(statement, If | Allocate | Free | Produce)


def _of_whole_vectors(context: Context, arrays: list[Storage], values: list[Node]) -> list[Storage]:
    """Those that only ever give or take whole vectors of one length, with no overlap."""
    size, bits = integer_register_bytes(context.target), sum(each.bit for each in arrays)
    lengths: dict[Storage, set[int]] = {each: set() for each in arrays}
    for node in postorder(values, lambda each: not each.depends & bits):
        if node.op in (Op.LOAD, Op.GATHER, Op.ADDRESS) and node.payload in lengths:
            lanes, offset = node.type.lanes, node.args[0].constant
            is_whole = node.op is Op.LOAD and offset is not None and offset % lanes == 0
            is_inside = is_whole and 0 <= offset <= node.payload.size - lanes
            fills = is_splittable(node.type) and lanes * node.type.bytes >= size
            lengths[node.payload].add(lanes if is_inside and fills else 0)
    return [each for each, found in lengths.items() if len(found) == 1 and 0 not in found]


def _order_for(context: Context, nodes: list[Node], ignored: Sequence[Storage]) -> Order | None:
    target = context.target
    vectors = [node for node in nodes if node.type.lanes > 1 and not node.type.is_bool]
    if any(node.type.is_float for node in vectors):
        # Floats gain only where they come from interleaved pixels, or go to them.
        has_branches = any(node.op is Op.LIKELY for node in nodes)
        if has_branches or not any(_channels_of(node) > 2 for node in vectors):
            return None
    elif not any(map(_gains, vectors)):
        return None
    computed = list(filter(is_computed, vectors)) or [n for n in vectors if is_splittable(n.type)]
    if not computed or len(vectors) > MOST_VALUES:
        return None
    largest = max(node.type.lanes * node.type.bytes for node in computed)
    size = min(integer_register_bytes(target), max(largest, BLOCK))
    if any(node.op is Op.REDUCE for node in nodes):
        size = min(size, max(min(n.type.lanes * n.type.bytes for n in computed), BLOCK))
    crosses_blocks = size == 64 and target.has_feature(TargetFeature.AVX512_Cannonlake)
    has_vnni = target.has_feature(TargetFeature.AVX512_Zen4) or (
        target.has_feature(TargetFeature.AVXVNNI) and size < 64
    )
    if any(node.op is Op.REDUCE for node in vectors):
        # A sum takes its lanes in any order, so those that are loaded can stay as they are.
        widens = not has_vnni and any(node.op is Op.MUL for node in vectors)
        in_sequence = max(min(node.type.bytes for node in vectors), 1 + widens)
        return Order(size, in_sequence, crosses_blocks, has_vnni)
    # What is in sequence goes to and from memory without a move between blocks.
    lanes, votes = min(node.type.lanes for node in computed), Counter[int]()
    for node in vectors:
        if node.op is Op.GATHER and node.args[1].depends & READS_MEMORY:
            votes[min(node.args[1].type.bytes, 4)] += 4 * lanes
        elif node.op is Op.SHUFFLE and [e.type for e in node.args] == [node.type] * 2:
            votes[1] += 0 if crosses_blocks else 2 * node.type.lanes * node.type.bytes
        elif node.op is Op.LOAD and node.payload not in ignored:
            total = node.type.lanes * node.type.bytes
            share = min(max(total // lanes, 1), 4)
            if share == 3:
                share = 4 if crosses_blocks else 1
            # Only a load into lanes that are in sequence can extend a sign by itself.
            votes[max(share, 2) if node.low < 0 else share] += total
    return Order(size, max(votes, key=votes.__getitem__, default=1), crosses_blocks, has_vnni)


def _channels_of(node: Node) -> int:
    """How many narrow ones a shuffle interleaves or separates, or 0."""
    if node.op is not Op.SHUFFLE or not node.type.is_integer or node.type.bits > 16:
        return 0
    fewer, more = sorted((node.type.lanes, node.args[0].type.lanes))
    return more // fewer if more in (2 * fewer, 3 * fewer, 4 * fewer) else 0


def _gains(node: Node) -> bool:
    if node.op is Op.REDUCE or _channels_of(node):
        return True
    return node.op is Op.CAST and is_computed(node) and node.type.bits != node.args[0].type.bits


def _selected(context: Context, order: Order | None, reordered: list[Storage], run: Block) -> Block:
    graph, values = context.graph, all_values(run)
    if not any(depends_of(values) & each.bit for each in reordered):
        order = _order_for(context, reads_in(values), ())
    if not order:
        return run
    run = tuple(_unmasked(graph, e, reordered) if isinstance(e, Store) else e for e in run)
    run = with_computed(graph, run, Rewriter(graph, partial(_through_int32, graph), READS_MEMORY))
    run = with_computed(graph, run, Idioms(graph, _HIGH_HALVES, _AVERAGES).rewrite)
    registers = Registers(graph, order, computed_in(run), reordered)
    return with_computed(graph, run, registers.whole, registers.for_target)


def _through_int32(graph: Graph, cast: Node) -> Node:
    """Floats convert to and from lanes of their own width."""
    if cast.op is not Op.CAST or F32 not in (cast.type.element, cast.args[0].type.element):
        return cast
    value, type = cast.args[0], cast.type
    if is_splittable(value.type) and value.type.bits < 32:
        return graph.cast(type, graph.cast(I32, value))
    if not is_splittable(type) or type.bits == 32 or type.is_signed:
        return cast
    low, high, may_be_nan = float_range(value)
    value = graph.max(value, 0) if low < 0 or may_be_nan else value
    whole = graph.cast(I32, graph.min(value, type.max) if high > type.max else value)
    return graph.cast(type, graph.intern(Op.WITHIN, whole.type, (whole,), (0, type.max)))


def _unmasked(graph: Graph, store: Store, reordered: list[Storage]) -> Store:
    """A mask is in sequence, so for a reordered array it becomes part of the value."""
    targets, sources = list(store.targets), list(store.sources)
    for i, target in enumerate(targets):
        if storage_of(target) in reordered and (mask := mask_of(target)):
            targets[i] = graph.intern(Op.LOAD, target.type, target.args[:1], target.payload)
            sources[i] = graph.select(mask, sources[i], targets[i])
    return replace(store, targets=tuple(targets), sources=tuple(sources))
