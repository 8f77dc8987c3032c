"""A body for aligned arrays, in which the lanes of a vectorized loop move in one instruction.

A GPU loads 16 bytes at once only from a multiple of 16. Whether the rows of a caller's buffer start
at one is known only at run time, so the host tests that, and this body takes it as given:

    in[stride*y + 4*t + lane]   ->   aligned_in[4*((stride/4)*y) + 4*t + lane]
"""

from __future__ import annotations

import math
from collections.abc import Collection
from typing import NamedTuple

from halogen_build.algebra.graph import Graph
from halogen_build.algebra.linear import combine, split_by, split_constant, terms_of
from halogen_build.algebra.rewrite import Rewriter
from halogen_build.ir.node import Node, Storage
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Block, For, LoopStyle, all_values, walk
from halogen_build.ir.types import U64
from halogen_build.ir.walk import postorder
from halogen_build.lower.gpu.memory import VECTOR_BYTES

# Lanes further apart than the channels of a pixel have too little in common.
_LARGEST_STEP = 4


class Aligned(NamedTuple):
    condition: Node
    body: Block
    views: dict[Storage, Storage]  # What the body calls each array that it takes to be aligned.


def aligned_body(graph: Graph, body: Block, inner: int, own: Collection[Storage]) -> Aligned:
    """`inner` has all that varies within the grid. The kernel lays out its `own` arrays."""
    widths: dict[Storage, int] = {}
    in_lanes: set[Node] = set()
    for loop in walk(body):
        if not isinstance(loop, For) or loop.style is not LoopStyle.VECTORIZED:
            continue
        for node in postorder(all_values(loop.body)):
            if node.op is Op.LOAD and node.payload not in own:
                step = terms_of(node.args[0])[0].get(graph.symbol(loop.symbol), 0)
                width = math.gcd(step * loop.extent.constant, VECTOR_BYTES // node.type.bytes)
                if 0 < step <= _LARGEST_STEP and width > 1:
                    widths[node.payload] = min(width, widths.get(node.payload, width))
                    in_lanes.add(node)

    conditions: dict[Node, None] = {}
    views = {storage: _view(graph, storage, width) for storage, width in widths.items()}
    for storage, view in views.items():
        address = graph.make(Op.REINTERPRET, U64, (graph.address(storage),))
        conditions[graph.eq(graph.mod(address, view.alignment), 0)] = None

    def quotient(multiple: Node, width: int) -> Node:
        conditions[graph.eq(graph.mod(multiple, width), 0)] = None
        return graph.div(multiple, width)

    def in_multiples(offset: Node, width: int) -> Node:
        terms, rest = split_by(graph, offset, inner)
        start, constant = split_constant(graph, rest)
        parts = [(quotient(start, width), width)]
        for atom, scale in terms.items():
            row, stride = (
                sorted(atom.args, key=lambda each: not each.depends & inner)
                if atom.op is Op.MUL
                else (atom, atom)
            )
            if scale % width and not stride.depends & inner:
                atom, scale = graph.mul(row, quotient(stride, width)), scale * width
            parts.append((atom, scale))
        return combine(graph, parts, constant)

    offsets = {(node.payload, node.args[0]) for node in in_lanes}

    def change(node: Node) -> Node:
        if node.op is not Op.LOAD or node.payload not in views:
            return node
        storage, offset = node.payload, node.args[0]
        if (storage, offset) in offsets:
            offset = in_multiples(offset, widths[storage])
        return graph.load(views[storage], offset)

    body = Rewriter(graph, change, sum(storage.bit for storage in views)).block(body)
    return Aligned(graph.all(conditions), body, views)


def _view(graph: Graph, storage: Storage, width: int) -> Storage:
    view = graph.new_storage(f"{storage.name}.aligned", storage.type)
    view.low, view.high, view.is_read_only = storage.low, storage.high, storage.is_read_only
    view.alignment = width * storage.type.bytes
    return view
