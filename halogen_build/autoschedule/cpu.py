"""The templates for a CPU: parallel strips and tiles, vectors, register blocks and rfactor."""

from __future__ import annotations

import math
from collections.abc import Mapping

from halogen_build.autoschedule.grouping import Group, Level, Member
from halogen_build.autoschedule.machine import power_of_two_within
from halogen_build.autoschedule.nodes import Node, Stage
from halogen_build.autoschedule.partials import PartialResults
from halogen_build.autoschedule.script import Text
from halogen_build.autoschedule.writer import Writer, describe

_TASKS_FOR_EACH_THREAD = 3
_SCANS_SIDE_BY_SIDE = 4


class CpuWriter(Writer):
    def write(self, group: Group) -> None:
        stage = group.stage
        self.begin_root(stage.node, describe(group))
        partials = self._divide(stage)
        if partials:
            self.specialize(group, partials.accumulation)
        if partials and stage.strips:
            partials.share_among_threads()
            return
        outer = self._tile_loops(group) if group.is_parallel or group.members else []
        cut = self.cut_tiles(group) if outer else []
        steps = []
        if group.tiling.step and stage.down:
            steps.append(self.script.part(stage.down, "s"))
            self.call(stage, "split", stage.down, steps[0], stage.down, group.tiling.step)
        self._loops(stage, group.footprints.extents(stage), steps, outer)
        tile = self._parallelize(group, outer) if cut else Text("hl.Var.outermost()")
        if partials:
            partials.compute_for_each_point(outer, tile)
        else:
            self.specialize(group, self.receiver(stage))
        for node, member in group.members.items():
            self._member(node, member, group, tile, steps)

    def _tile_loops(self, group: Group) -> list[str]:
        """Innermost first. The one with the most tiles is outermost, where threads share it."""
        stage, counts = group.stage, group.tiling.counts(group.stage)
        loops = sorted(counts, key=counts.__getitem__)
        return [loop if loop in stage.planes else self.script.part(loop, "o") for loop in loops]

    def _parallelize(self, group: Group, loops: list[str]) -> str:
        """Returns the innermost loop over tiles."""
        if not group.is_parallel:
            return loops[0]
        counts = sorted(group.tiling.counts(group.stage).values())
        needed = _TASKS_FOR_EACH_THREAD * self.machine.parallelism
        enough = (n for n in range(1, len(loops)) if math.prod(counts[-n:]) >= needed)
        count = next(enough, len(loops))
        task = self.fuse(group.stage, loops[-count:], "task")
        self.call(group.stage, "parallel", task)
        return task if count == len(loops) else loops[0]

    def _member(
        self, node: Node, member: Member, group: Group, tile: str, steps: list[str]
    ) -> None:
        func = self.func(node)
        if node.host and node.host.block:
            self.place(func, "compute_at", node.host, node.host.block.across)
        elif member.reduction:
            self.place(func, "compute_at", member.reduction, member.reduction.ordered[0])
        elif member.level is Level.SLIDING:
            self.place(func, "store_at", group.stage, tile)
            self.place(func, "compute_at", group.stage, steps[0])
        else:
            self.place(func, "compute_at", group.stage, tile)
        self.lay_out(node)
        self._align(node)
        for stage in node.stages:
            if node.host and node.host.block:
                sizes = self.guest_extents(node)
                rest = [loop for loop in stage.free if sizes.get(loop, 1) == 1]
                self._block(stage, sizes, node.host.block.lanes, rest, stage.free)
            else:
                partials = self._divide(stage)
                self._loops(stage, group.footprints.extents(stage), [], [])
                if partials:
                    partials.compute_for_each_point([], Text("hl.Var.outermost()"))

    def _align(self, node: Node) -> None:
        stage = node.main_stage
        is_plain = not node.host and stage.is_vector and stage.across in node.function.args
        if is_plain and self.choices.decide(node.name, "is aligned", False, node.cycles / 8):
            lanes = self.machine.vector_bytes // max(each.bytes for each in node.function.types)
            self.script.call(self.func(node), "align_storage", stage.across, lanes)

    def _divide(self, stage: Stage) -> PartialResults | None:
        """This comes before any tiling, which the partial results would inherit."""
        return PartialResults(self, stage) if stage.strips or stage.summed_along else None

    def _loops(
        self, stage: Stage, extents: Mapping[str, int], steps: list[str], outer: list[str]
    ) -> None:
        """Arranges the loops of one tile, inside the loops over its steps and over the tiles."""
        planes = [loop for loop in stage.planes if loop not in outer]
        across, down = ([loop] if loop else [] for loop in (stage.across, stage.down))
        channels, ordered, around = stage.channels, stage.ordered, [*planes, *steps, *outer]
        if block := stage.block:
            sizes = {block.across: block.width, block.down or "": block.height}
            sizes |= {loop: stage.extent(loop) for loop in channels}
            # A second split of the same size would hide from lowering how tall a tile is.
            is_one_row = self._is_cut(stage.down, outer) and not steps
            whole = down if is_one_row and extents[down[0]] == block.height > 1 else []
            loops = [each for each in (*across, *channels, *down, *around) if each not in whole]
            self._block(stage, sizes, block.lanes, loops, whole)
            return
        if stage.summed_along:
            order = [*channels, *across, *down]
        elif stage.has_steps_outside:
            order = [*channels, *across, *down, *ordered]
        elif stage.is_vector:
            order = [*channels, *across, *ordered, *down]
        elif across and ordered and self._is_scan(stage):
            count = self.pick(stage, "scans side by side", _SCANS_SIDE_BY_SIDE, (2, 8))
            rows = self.split(stage, across[0], "i", count)
            self.call(stage, "unroll", rows)
            order = [*channels, rows, *ordered, *across, *down]
        else:
            order = [*channels, *ordered, *across, *down]
        self.reorder(stage, [*order, *around], self._plain_order(stage, outer, steps))
        if stage.summed_along:
            return
        self.unroll_channels(stage)
        if stage.is_vector and stage.across:
            self.call(stage, "vectorize", stage.across, self._lanes(stage, extents[stage.across]))
        elif ordered and not self._is_scan(stage):
            self.unroll_steps(stage, self.receiver(stage))

    def _is_cut(self, loop: str | None, outer: list[str]) -> bool:
        return loop is not None and self.script.part(loop, "o") in outer

    def _plain_order(self, stage: Stage, outer: list[str], steps: list[str]) -> list[str]:
        """The order that the loops have before they are reordered."""
        order = []
        for loop in stage.ranges:
            parts = [self.script.part(loop, suffix) for suffix in "so"]
            order += [loop, *(each for each in parts if each in (*steps, *outer))]
        return order

    def _is_scan(self, stage: Stage) -> bool:
        return not any(index.jumps for index in stage.body.site) and not stage.body.is_pointwise

    def _lanes(self, stage: Stage, extent: int) -> int:
        lanes = self.machine.lanes(stage.sizes)
        if stage.index:  # Lowering chooses the width of a pure stage's vectors.
            options = lanes, 2 * lanes, 4 * lanes
            if stage.ordered and self._is_scan(stage):
                # Each step waits for the last, so several vectors go down the band side by side.
                lanes = max((each for each in options if each <= extent), default=lanes)
            lanes = self.pick(stage, "lanes", lanes, options, importance=0.25)
        return max(min(lanes, power_of_two_within(2 * extent - 1)), 2)

    def _block(
        self, stage: Stage, sizes: Mapping[str, int], lanes: int, outer: list[str], whole: list[str]
    ) -> None:
        """Unrolls a block of points inside any reduction. The `whole` loops need no split."""
        loops = [loop for loop in stage.free if sizes.get(loop, 1) > 1]
        loops.sort(key=lambda loop: loop != stage.across)
        inner = [n if n in whole else self.split(stage, n, "i", sizes[n]) for n in loops]
        self.reorder(stage, [*inner, *stage.ordered, *outer], list(stage.ranges))
        for loop, part in zip(loops, inner, strict=True):
            if loop == stage.across and sizes[loop] <= lanes:
                self.call(stage, "vectorize", part)
                continue
            if loop == stage.across:
                self.call(stage, "vectorize", part, lanes)
            self.call(stage, "unroll", part)
        if stage.ordered and (steps := self.pick(stage, "steps unrolled", 1, (2, 4), 0.25)) > 1:
            self.call(stage, "unroll", stage.ordered[0], steps)
