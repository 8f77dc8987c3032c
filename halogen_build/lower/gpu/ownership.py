"""Tells whether each element of a block's array is touched by only one thread.

That is so for the accumulators of a matrix product, which can then stay in registers although the
schedule stores them outside the thread loops.
"""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from itertools import product

from halogen_build.algebra.linear import terms_of
from halogen_build.ir.node import Node, Storage, Symbol
from halogen_build.ir.ops import Op
from halogen_build.ir.statements import Allocate, Block, For, MemoryType, Store, walk
from halogen_build.ir.walk import postorder
from halogen_build.lower.gpu.nesting import COPIED_STYLES, is_thread_loop


def own_offsets(request: Allocate, block: Block, groups: Mapping[Symbol, int]) -> range | None:
    """If threads share no element, the offsets that are left when their counters are taken out."""
    stores = (each for each in walk(block) if isinstance(each, Store) and each.is_contended)
    if any(target.payload is request.storage for store in stores for target in store.targets):
        return None
    # For each thread loop around a use: the size of its groups, its extent and its coefficient.
    nests: set[tuple[tuple[int, int, int], ...]] = set()
    own: set[int] = set()
    for offset, loops in _uses(request.storage, block, ()):
        terms, constant = terms_of(offset)
        scales = {atom.payload if atom.op is Op.SYMBOL else None: c for atom, c in terms.items()}
        nest, steps = [], []
        for loop in loops:
            count, scale = loop.symbol.high + 1, scales.pop(loop.symbol, 0)
            if is_thread_loop(loop):
                nest += [(groups[loop.symbol], count, scale)] * (count > 1)
            elif scale and loop.style not in COPIED_STYLES and request.memory is MemoryType.Auto:
                return None  # It would be in local memory, which is slower than shared memory.
            elif scale:
                steps.append((count, scale))
        nests.add(tuple(nest))
        if scales or len(nests) > 1 or math.prod(n for n, _ in steps) > request.size.constant:
            return None
        own.update(constant + each for each in _sums(steps))
    if not own:
        return None
    starts = _sums([(count, scale) for _, count, scale in nests.pop()])
    if len({start + each for start in starts for each in own}) < len(starts) * len(own):
        return None
    return range(min(own), max(own) + 1)


def _uses(
    storage: Storage, block: Block, loops: tuple[For, ...]
) -> Iterator[tuple[Node, tuple[For, ...]]]:
    """Each offset at which the array is touched, with the loops of the block around it."""
    for statement in block:
        for node in postorder(statement.values(), lambda each: not each.depends & storage.bit):
            if node.payload is storage:
                yield node.args[0], loops
        inside = (*loops, statement) if isinstance(statement, For) else loops
        for inner in statement.blocks():
            yield from _uses(storage, inner, inside)


def _sums(steps: list[tuple[int, int]]) -> list[int]:
    """Every value of a sum of counters, each given as its extent and its coefficient."""
    return [sum(each) for each in product(*([i * scale for i in range(n)] for n, scale in steps))]
