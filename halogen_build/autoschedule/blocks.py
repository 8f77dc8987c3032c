"""Sizes the blocks that stay in registers: the sums of a long reduction, and transpositions."""

from __future__ import annotations

import math
from collections.abc import Sequence

from halogen_build.autoschedule.choices import Choices
from halogen_build.autoschedule.machine import Machine, power_of_two_within
from halogen_build.autoschedule.nodes import Block, Node, Stage
from halogen_build.autoschedule.stages import has_panel

_LONGEST_TURNED_SIDE = 16


def plan_blocks(nodes: Sequence[Node], machine: Machine, choices: Choices) -> None:
    guests: dict[Stage, list[Node]] = {}
    for node in nodes:
        if node.host:
            guests.setdefault(node.host, []).append(node)
    for host, some in guests.items():
        turned = [(each, loop) for each in some if (loop := _turned_loop(host, each))]
        if turned:
            host.down = turned[0][1]
            host.block = _turned_block(host, turned[0][0], machine, choices)
        else:
            sums = [each.main_stage for each in some]
            host.block = _block_of_sums(host, sums, machine, choices)
    for node in nodes:
        for stage in node.stages if not node.host else ():
            is_sum = stage.ordered and stage.body.is_pointwise and stage.is_vector
            if is_sum and not (stage.has_steps_outside or stage.summed_along or stage.strips):
                stage.block = _block_of_sums(stage, [stage], machine, choices)


def host_loop(guest: Node, loop: str | None) -> str | None:
    """The loop of the host that one of the guest's own follows."""
    assert guest.host
    (read,) = (each for each in guest.host.accesses.values() if each.source is guest)
    args = guest.function.args
    slopes = read.coordinates[args.index(loop)].slopes if loop in args else ()
    return slopes[0][0] if slopes else None


def _turned_loop(host: Stage, guest: Node) -> str | None:
    loop = host_loop(guest, guest.main_stage.across)
    return loop if loop != host.across and loop not in host.channels else None


def _turned_block(host: Stage, guest: Node, machine: Machine, choices: Choices) -> Block:
    assert host.across
    size = max(each.bytes for each in guest.function.types)
    side = max(min(machine.vector_bytes // size, _LONGEST_TURNED_SIDE), 4)
    if machine.is_gpu:
        return Block(host.across, side, host.down, side, side, is_turned=True)
    # Bytes are turned in 16-byte squares anyway, but several to a register.
    side *= 2 if size == 1 and machine.vector_bytes == 64 else 1
    name, weight = host.node.name, host.points * host.cycles + guest.cycles
    side = choices.pick(
        name, "block side", side, (n for n in (8, 16, 32, 64) if n <= 2 * side), weight
    )
    width = side * choices.pick(name, "squares across", 1, (2, 4), weight / 2)
    return Block(host.across, width, host.down, side, side, is_turned=True)


def _block_of_sums(host: Stage, sums: list[Stage], machine: Machine, choices: Choices) -> Block:
    """As many as the registers hold where rows share loads, or else enough to hide latency."""
    assert host.across
    main = max(sums, key=lambda stage: stage.points)
    is_panel = bool(host.down) and has_panel(main)
    if machine.is_gpu:
        side = 4 if is_panel else 1
        return Block(host.across, side, host.down, side, side, is_panel=is_panel)
    widest = max(each.bytes for stage in sums for each in stage.node.function.types)
    lanes = min(machine.vector_bytes // widest, power_of_two_within(host.extent(host.across)))
    lanes = max(lanes, 2)
    values = sum(len(stage.node.function.types) for stage in sums)
    values *= math.prod(map(host.extent, host.channels))
    room = max((machine.registers * 3 // 4 if is_panel else 4) // values, 1)
    most = 2 if is_panel and machine.registers < 32 else 4
    vectors = power_of_two_within(min(most, room, host.extent(host.across) // lanes))
    name, weight = host.node.name, main.points * main.cycles
    vectors = choices.pick(name, "block vectors", vectors, (1, 2, 3, 4, 6, 8), weight)
    rows = max(min(room // vectors, host.extent(host.down), 8), 1)
    if host.down:
        rows = choices.pick(name, "block rows", rows, (1, 2, 3, 4, 5, 6, 8, 12), weight)
    return Block(host.across, vectors * lanes, host.down, rows, lanes, is_panel=is_panel)
