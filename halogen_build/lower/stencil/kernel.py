"""Chooses how many rows of an area to compute together, and what to carry along them."""

from __future__ import annotations

import math
from collections.abc import Sequence
from itertools import product
from typing import NamedTuple

from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import READS_MEMORY, Node, depends_of, reads_in
from halogen_build.ir.ops import Op
from halogen_build.lower.context import Context
from halogen_build.lower.machine import CACHE_LINE, native_lanes
from halogen_build.lower.plan import Stage, Write, densest_dimension
from halogen_build.lower.stencil.area import Area
from halogen_build.lower.stencil.carry import Carry
from halogen_build.lower.stencil.costs import STORE, Costs
from halogen_build.lower.stencil.separate import separated
from halogen_build.lower.vector.channels import treats_channels_alike

_MOST_ROWS = 8
# Past this many operations an iteration, LLVM's time grows faster than the gain.
MOST_OPERATIONS = 520
# More rows mean more code and more streams through the cache. The largest must save this share.
_SAVING = 0.14
_SHORT, _LONG = 16, 48
_LATENCY = 4


class Kernel(NamedTuple):
    lanes: int
    rows: list[list[Write]]  # The writes for each row, from the variable's own value on.
    carry: Carry
    cost: float  # For each point of the area.
    looped: dict[str, int]  # The channels that it leaves to loops around its rows.


def best_kernel(context: Context, stage: Stage, values: Sequence[Node], area: Area) -> Kernel:
    """`values` stand in for those of the stage's writes."""
    best = kernel_of(context, stage, values, area, 1)
    regrouped = separated(context.graph, stage.variables[area.across], values)
    other = kernel_of(context, stage, regrouped, area, 1) if regrouped != list(values) else best
    if other.cost < best.cost:
        best, values = other, regrouped
    # Lanes that only serve to fill a register of bytes are not worth a spill.
    half = best.lanes // 2
    if half >= native_lanes(context.target, values, fills_bytes=False) and (
        best.lanes > area.width or best.carry.cost() > best.carry.size()
    ):
        other = kernel_of(context, stage, values, area, 1, half)
        best = other if other.cost < best.cost or best.lanes > area.width else best
    while len(best.rows) < min(area.height, _MOST_ROWS):
        rows = min(2 * len(best.rows), area.height)
        taller = kernel_of(context, stage, values, area, rows, best.lanes)
        bulk = taller.carry.size() / MOST_OPERATIONS
        shares_work = taller.carry.size() * len(best.rows) < best.carry.size() * rows
        if bulk > 1 or not shares_work or taller.cost > best.cost * (1 - _SAVING * bulk):
            break
        best = taller

    def wider() -> Kernel:
        return kernel_of(context, stage, values, area, len(best.rows), 2 * best.lanes)

    # More lanes keep more of a gather's loads under way at once.
    size = best.carry.size()
    if (
        size < 2 * best.carry.gathering()
        and 2 * size <= MOST_OPERATIONS
        and 2 * best.lanes <= area.width
    ):
        best = wider()
    # A processor overlaps only short iterations, so a long chain of steps needs others beside it.
    while _LONG < best.carry.size() <= min(_LATENCY * best.carry.depth(), MOST_OPERATIONS / 2):
        if 2 * best.lanes > area.width or (other := wider()).cost > best.cost:
            break
        best = other
    # A short iteration should still cover a cache line, or it is mostly the loop's own overhead.
    line = CACHE_LINE // max(value.type.bytes for value in values)
    while best.carry.size() <= _SHORT and 2 * best.lanes <= min(line, area.width):
        best = wider()
    return best


def kernel_of(
    context: Context,
    stage: Stage,
    values: Sequence[Node],
    area: Area,
    rows: int,
    lanes: int = 0,
) -> Kernel:
    graph, x = context.graph, stage.variables[area.across]
    lanes = lanes or native_lanes(context.target, values)
    writes: list[list[Write]] = [[] for _ in range(rows)]
    looped = _separate_channels(stage, values, area)
    channels = {name: size for name, size in area.channels.items() if name not in looped}
    names = [*channels, *filter(None, [area.down])]
    for row, *channel in product(range(rows), *map(range, channels.values())):
        steps = zip(map(stage.variables.__getitem__, names), [*channel, row], strict=False)
        moved = substitution(graph, {variable: graph.add(variable, k) for variable, k in steps})
        for (site, index, _), value in zip(stage.writes, values, strict=True):
            writes[row].append(Write(tuple(map(moved, site)), index, moved(value)))
    roots = [write.value for row in reversed(writes) for write in row]
    may_carry = area.width >= 3 * lanes and not treats_channels_alike(stage, values, area.across)
    stores = STORE * sum(Costs(context.target, x, lanes).size(root.type) for root in roots)
    useful_rows, vectors = area.height / -(-area.height // rows), max(area.width / lanes, 1)

    def kernel(is_carrying: bool) -> Kernel:
        carry = Carry(context, x, lanes, roots, is_carrying)
        # Priming is nearly one more iteration for each row.
        work = carry.cost() * (1 + bool(carry.carried) / vectors)
        cost = (work + stores) * math.prod(looped.values()) / lanes / useful_rows
        return Kernel(lanes, writes, carry, cost, looped)

    best = kernel(may_carry)
    is_short = best.carry.carried and vectors <= _SHORT
    return min(best, kernel(False), key=lambda each: each.cost) if is_short else best


def _separate_channels(stage: Stage, values: Sequence[Node], area: Area) -> dict[str, int]:
    """Planes that share no read would only compete for registers."""
    if not area.channels or stage.pure.get(densest_dimension(stage.func)) != area.across:
        return {}
    x = stage.variables[area.across].depends
    nodes = reads_in(values)
    reads = [node for node in nodes if node.op is Op.ACCESS and node.depends & x]

    if any(depends_of(read.args) & READS_MEMORY for read in reads) or not all(
        read.args[densest_dimension(read.payload[0])].depends & x for read in reads
    ):
        return {}
    # A test of the channel is decided only in a copy of the kernel for each.
    tests = [arg for node in nodes for arg in node.args if arg.type.is_bool]
    tested = depends_of(test for test in tests if not test.depends & READS_MEMORY)
    bits = {name: stage.variables[name].depends & ~tested for name in area.channels}
    return {
        name: size
        for name, size in area.channels.items()
        if reads and all(read.depends & bits[name] for read in reads)
    }
