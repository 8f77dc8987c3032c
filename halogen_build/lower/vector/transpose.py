"""Transposes a square of vectors with the shuffles that are cheap on wide x86 registers.

Those either move whole 16-byte blocks, or keep every element within its block.
"""

from __future__ import annotations

from halogen_build.algebra.graph import Graph
from halogen_build.ir.node import Node
from halogen_build.ir.types import Type

_BLOCK_BYTES = 16


def is_wide_square(type: Type, count: int) -> bool:
    """Whether this many vectors make squares whose rows have several blocks."""
    lanes = type.lanes
    return lanes * type.bytes > _BLOCK_BYTES and lanes & (lanes - 1) == 0 == count % lanes


def column(graph: Graph, rows: list[Node], position: int) -> Node:
    """One lane of each row. The columns of a square share their shuffles."""
    size, lanes = _BLOCK_BYTES // rows[0].type.bytes, len(rows)
    block, within = divmod(position, size)
    rows = [_blocks_at(graph, rows[i::size], block, size) for i in range(size)]
    zipped = [i - i % size + i % size // 2 + i % 2 * lanes for i in range(lanes)]
    while half := len(rows) // 2:
        start = within // half % 2 * (size // 2)
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [graph.shuffle(pair, (start + i for i in zipped)) for pair in pairs]
    return rows[0]


def _blocks_at(graph: Graph, rows: list[Node], block: int, size: int) -> Node:
    """One block of each row."""
    while len(rows) > 1:
        kept = [i for i in range(2 * rows[0].type.lanes) if i // size % 2 == block % 2]
        rows = [graph.shuffle(pair, kept) for pair in zip(rows[::2], rows[1::2], strict=True)]
        block //= 2
    return rows[0]
