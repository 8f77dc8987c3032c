"""The ways to cut a stage into tiles that the search compares."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from halogen_build.autoschedule.machine import Machine
from halogen_build.autoschedule.nodes import Node, Origin, Stage

WHOLE = 0
# What the tuner may try, for each field of a Tiling.
OPTIONS = {
    "width": (WHOLE, 32, 64, 128, 256, 512, 1024),
    "height": (WHOLE, 4, 8, 16, 32, 64, 128, 256),
    "step": (0, 1, 2, 4, 6, 8, 16, 32),
    "has_planes": (0, 1),
}
_EVEN_TASKS = (1, 2, 3, 6, 12)  # For each thread.
_MOST_PLANES_INSIDE = 32
_ROWS_IN_A_STEP = 8
_LONGEST_SHORT_CHAIN = 4


class Tiling(NamedTuple):
    width: int
    height: int
    step: int = 0  # Producers slide down the tile by so many rows. With 0 they fill it at once.
    has_planes: int = 0  # Whether a tile goes through all the other dimensions.

    def sizes(self, stage: Stage) -> dict[str, int]:
        """Of each loop that is cut."""
        sizes = {stage.across: self.width, stage.down: self.height}
        cut = {loop: size for loop, size in sizes.items() if loop and size != WHOLE}
        return cut | {loop: 1 for loop in stage.planes if not self.has_planes}

    def counts(self, stage: Stage) -> dict[str, int]:
        return {loop: -(-stage.extent(loop) // size) for loop, size in self.sizes(stage).items()}


def thread_points(stage: Stage) -> int:
    """How many neighbours along a row each thread of a GPU takes, so that it stores whole words."""
    if stage.block and not stage.block.is_turned:
        return stage.block.width
    is_plain = stage.is_vector and not stage.ordered and stage.extent(stage.across) >= 128
    return max(4 // max(each.bytes for each in stage.node.function.types), 1) if is_plain else 1


def tilings_of(
    stage: Stage, machine: Machine, candidates: Sequence[Node], asked: Mapping[str, int | None]
) -> list[Tiling]:
    """`asked` holds the fields that the tuner has fixed."""
    planes, has_members = math.prod(map(stage.extent, stage.planes)), has_stored(candidates)
    options = _gpu_options(stage) if machine.is_gpu else _cpu_options(stage, candidates)
    is_turned = any(node.origin is Origin.WRAPPER and node.innermost for node in candidates)
    if is_turned and stage.block and stage.block.is_turned and not machine.is_gpu:
        # A producer whose vectors run down the tile is best kept one vector tall.
        options = {"width": [WHOLE], "height": [stage.block.height], "step": [0]}
    options["has_planes"] = [0, 1] if 1 < planes <= _MOST_PLANES_INSIDE else [0]
    for field, value in asked.items():
        if value is not None and value in tunable_values(stage, machine, has_members, field):
            options[field] = [value]
    found = []
    for width, height, step, has_planes in product(*(options[each] for each in Tiling._fields)):
        if stage.block and not machine.is_gpu:
            width, height = (
                _multiple(width, stage.block.width),
                _multiple(height, stage.block.height),
            )
            step = _multiple(step, stage.block.height)
        if not machine.is_gpu:
            width *= width < stage.extent(stage.across)
            height *= height < stage.extent(stage.down)
        step *= not 0 < height <= step
        found.append(Tiling(width, height, step, has_planes))
    return list(dict.fromkeys(found))


def has_stored(candidates: Sequence[Node]) -> bool:
    return any(not node.host for node in candidates)


def tunable_values(stage: Stage, machine: Machine, has_members: bool, field: str) -> list[int]:
    if machine.is_gpu:
        return [8, 16, 32] if field == "height" and stage.down and not stage.block else []
    has_choice = {
        "width": bool(stage.across),
        "height": bool(stage.down),
        # With nothing to slide, it still limits the rows that lowering takes together.
        "step": _may_slide(stage) and (has_members or not (stage.index or stage.block)),
        "has_planes": math.prod(map(stage.extent, stage.planes)) > 1,
    }
    if not has_choice[field]:
        return []
    if field not in ("width", "height"):
        return list(OPTIONS[field])
    extent = stage.extent(stage.across if field == "width" else stage.down)
    sizes = list(OPTIONS[field])
    if field == "height" or not stage.down:
        # Strips that give every thread the same share.
        rows = (extent / (machine.parallelism * tasks) for tasks in _EVEN_TASKS)
        sizes += (_multiple(math.ceil(each), _ROWS_IN_A_STEP) for each in rows)
    return [size for size in dict.fromkeys(sizes) if size < extent]


def _may_slide(stage: Stage) -> bool:
    return bool(stage.down) and not stage.has_steps_outside


def _cpu_options(stage: Stage, candidates: Sequence[Node]) -> dict[str, list[int]]:
    widths, heights, has_members = [WHOLE], [WHOLE], has_stored(candidates)
    if stage.block and stage.block.is_panel:
        widths = [stage.block.width]
    elif stage.down:
        widths += [512, 128] if has_members else [4096]
    elif stage.across:
        widths += [1 << bits for bits in range(3 if not stage.is_vector else 6, 19, 1)]
    if stage.down:
        heights += [256, 128, 64, 32, 16, 8, *([] if has_members else [2])]
    # Lowering takes the rows of a step together, but a long chain has enough in its registers.
    rows = _ROWS_IN_A_STEP // (2 if len(candidates) > _LONGEST_SHORT_CHAIN else 1)
    is_panel = stage.block and stage.block.is_panel
    steps = [0, rows] if has_members and _may_slide(stage) and not is_panel else [0]
    return {"width": widths, "height": heights, "step": steps}


def _gpu_options(stage: Stage) -> dict[str, list[int]]:
    points, block = thread_points(stage), stage.block
    if not stage.down:
        return {"width": [(32 if stage.ordered else 256) * points], "height": [WHOLE], "step": [0]}
    if block and block.is_panel:
        return {"width": [16 * block.width], "height": [16 * block.height], "step": [0]}
    heights = [32] if block and block.is_turned else [8] if block or stage.ordered else [32, 16, 8]
    return {"width": [32 * points], "height": heights, "step": [0]}


def _multiple(size: int, unit: int) -> int:
    return -(-size // unit) * unit
