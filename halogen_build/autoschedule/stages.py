"""Gives each loop of a stage its role: along vectors, down rows, unrolled or regrouped."""

from __future__ import annotations

import math

from halogen_build.analysis.associativity import Overwrite, Reduction, find_reduction
from halogen_build.autoschedule.bodies import Access, Body, innermost_in_memory
from halogen_build.autoschedule.choices import Choices
from halogen_build.autoschedule.machine import MOST_CHANNELS, Machine
from halogen_build.autoschedule.nodes import Node, Stage
from halogen_build.ir.ops import Op
from halogen_build.ir.walk import postorder
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter

_MOST_TABLE_ENTRIES = 256  # So few are in the nearest cache, or even in registers.
_FEWEST_STEPS_FOR_LANES = 48
_FEWEST_STEPS_FOR_STRIPS = 1 << 14


def new_stage(node: Node, index: int, body: Body, machine: Machine, choices: Choices) -> Stage:
    loops = body.definition.schedule.loops[:-1]
    order = sorted(range(len(body.site)), key=lambda d: d != node.innermost)

    def position(name: str) -> int:
        return next((at for at, d in enumerate(order) if body.site[d].follows(name)), len(order))

    free = sorted((loop.name for loop in loops if not loop.carries_dependence), key=position)
    ordered = [loop.name for loop in loops if loop.carries_dependence]
    accesses = {each.key: each for each in body.accesses}
    stage = Stage(node, index, body, accesses, body.work, set(body.sizes), free, ordered)
    long = [name for name in free if stage.extent(name) > MOST_CHANNELS]
    stage.across, stage.down = [*long, None, None][:2]
    for name in free:
        size = stage.extent(name) * math.prod(map(stage.extent, stage.channels))
        if stage.extent(name) > 1 and size <= MOST_CHANNELS and _is_channel(stage, name):
            stage.channels.append(name)
    stage.is_vector = bool(stage.across) and _stores_in_rows(stage)
    if ordered and (reduction := _regroupable(node.function, body, machine)):
        _regroup(stage, reduction, machine, choices)
    return stage


def _is_channel(stage: Stage, name: str) -> bool:
    """Whether its iterations share work or memory. If only estimated, it needs a specialization."""
    body, node = stage.body, stage.node
    if body.is_fixed[name]:
        return True
    is_shared = any(not each.follows(name) and each.follows(stage.across) for each in body.accesses)
    strides = [dim.stride for buffer in node.function.output_buffers for dim in buffer.dims or ()]
    may_interleave = node.is_output and strides[0] is None
    return is_shared or name in body.switches or name == stage.free[0] or may_interleave


def _stores_in_rows(stage: Stage) -> bool:
    site = stage.body.site
    moving = [d for d, index in enumerate(site) if index.follows(stage.across)]
    inner = (
        [each for each in site[: moving[0]] if moving[0] != stage.node.innermost] if moving else []
    )
    is_dense = all(each.most - each.least < MOST_CHANNELS for each in inner)
    return len(moving) == 1 and stage.across not in site[moving[0]].jumps and is_dense


def _regroupable(function: Function, body: Body, machine: Machine) -> Reduction | None:
    definition = body.definition
    loops = definition.schedule.loops
    if any(loop.is_reduction and not loop.carries_dependence for loop in loops):
        return None
    ops = {term.op for term in postorder(definition.terms())}
    has_floats = any(each.is_float for each in function.types)
    if has_floats and (Op.STRICT in ops or not machine.may_regroup_floats):
        return None
    if not ops.isdisjoint((Op.PRINT, Op.UNDEF)):
        return None
    reduction = find_reduction(function, definition)
    is_plain = reduction and not any(isinstance(part, Overwrite) for part in reduction.parts)
    return reduction if is_plain else None


def _regroup(stage: Stage, reduction: Reduction, machine: Machine, choices: Choices) -> None:
    body, node, first = stage.body, stage.node, stage.ordered[0]
    stage.is_commutative = reduction.is_commutative
    name = stage.name
    reads = [each for each in body.accesses if each.follows(first)]
    in_rows = [
        loop for loop in (first, stage.across) if any(stride_of(e, loop) == 1 for e in reads)
    ]
    is_one_site = not any(index.follows(loop) for index in body.site for loop in stage.ordered)
    is_long = stage.extent(first) >= _FEWEST_STEPS_FOR_LANES
    if is_one_site and is_long and reduction.is_commutative and stage.across not in in_rows:
        is_better = first in in_rows and _has_no_reuse(stage, reads)
        if choices.decide(name, "sums in lanes", is_better or not stage.across, stage.points):
            stage.summed_along = first
    sites = math.prod(map(stage.extent, stage.free))
    if body.steps >= _FEWEST_STEPS_FOR_STRIPS and sites < 16 * machine.parallelism:
        usual = 256 if machine.is_gpu else 4 * machine.parallelism
        values = node.bytes // node.element_bytes
        most = min(stage.extent(stage.ordered[-1]), stage.points // (4 * values))
        options = [
            each for each in (0, usual // 4, usual // 2, 2 * usual, 4 * usual) if each <= most
        ]
        is_useful = (machine.is_gpu or machine.parallelism > 1) and most >= 2
        strips = choices.pick(name, "strips", min(usual, most) * is_useful, options, stage.points)
        stage.strips = strips


def _has_no_reuse(stage: Stage, reads: list[Access]) -> bool:
    """A matrix product reads each operand for many results, so a block of them does better."""
    return not stage.down or any(e.follows(stage.across) and e.follows(stage.down) for e in reads)


def has_panel(stage: Stage) -> bool:
    """Whether every row of a reduction reads the same vectors of some operand."""
    return any(
        read.follows(stage.across) and not read.follows(stage.down)
        for read in stage.accesses.values()
        if stage.down and any(map(read.follows, stage.ordered))
    )


def element_bytes(source: object) -> int:
    if isinstance(source, Node):
        return source.element_bytes
    if isinstance(source, Function):
        return sum(each.bytes for each in source.types)
    assert isinstance(source, Parameter)
    return source.type.bytes


def row_dimension(access: Access) -> int:
    """The dimension that the source's vectors run along, as far as it is decided."""
    source, coordinates = access.source, access.coordinates
    if isinstance(source, Node):
        first = source.innermost
        extents = [last - start + 1 for start, last in source.box]
    else:
        first = innermost_in_memory(source) if isinstance(source, Parameter) else 0
        extents = [each.most - each.least + 1 for each in coordinates]
    long = (d for d in (first, *range(len(extents))) if extents and extents[d] > MOST_CHANNELS)
    return next(long, first)


def stride_of(access: Access, loop: str | None) -> float | None:
    """The elements between the lanes of a load, or None for a gather."""
    moving = [d for d, index in enumerate(access.coordinates) if index.follows(loop)]
    if not moving:
        return 0
    index = access.coordinates[moving[0]]
    is_regular = moving == [row_dimension(access)] and loop not in index.jumps
    return abs(index.slope(loop)) if is_regular else None


def load_cycles(access: Access, stage: Stage, machine: Machine) -> float:
    """For each point of the stage."""
    stride = stride_of(access, stage.vector_loop) if stage.vector_loop else None
    # A clamp whose place in the row depends on another loop keeps much of the row on the border.
    is_shifted = any(
        index.tag and index.slope(stage.across) and len(index.slopes) > 1
        for index in access.coordinates
    )
    cycles = machine.load(element_bytes(access.source), stride) * (3 if is_shifted else 1)
    if stride is None and stage.vector_loop and not machine.is_gpu:
        moving = (index for index in access.coordinates if index.follows(stage.vector_loop))
        entries = math.prod(index.most - index.least + 1 for index in moving)
        cycles /= 2 if entries <= _MOST_TABLE_ENTRIES else 1
    return cycles * times_for_each_point(access, stage)


def times_for_each_point(access: Access, stage: Stage) -> float:
    """Unrolled channels share what they have in common, and a row what is the same along it."""
    shared = [loop for loop in stage.channels if not access.follows(loop)]
    if not any(map(access.follows, (stage.across, *stage.ordered))) and access.repeats == 1:
        shared += filter(None, [stage.across])
    return access.repeats / math.prod(map(stage.extent, shared))


def arithmetic_cycles(work: float, stage: Stage, machine: Machine) -> float:
    return machine.arithmetic(work) * (1 if stage.vector_loop else machine.lanes(stage.sizes))


def point_cycles(stage: Stage, machine: Machine) -> float:
    loads = sum(load_cycles(each, stage, machine) for each in stage.accesses.values())
    return loads + arithmetic_cycles(stage.work + 2 * stage.node.element_bytes, stage, machine)
