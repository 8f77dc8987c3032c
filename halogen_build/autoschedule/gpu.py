"""The templates for CUDA: a kernel for each group, with its other Funcs in shared memory."""

from __future__ import annotations

from collections.abc import Mapping

from halogen_build.autoschedule.grouping import Group, Member
from halogen_build.autoschedule.nodes import Node, Stage
from halogen_build.autoschedule.script import Text
from halogen_build.autoschedule.tilings import thread_points
from halogen_build.autoschedule.writer import Writer, describe

_THREADS = 256
_ROWS_OF_THREADS = 8
_WIDEST_ROW_OF_THREADS = 40
_MOST_SHARED_BINS_BYTES = 16 << 10


class GpuWriter(Writer):
    def write(self, group: Group) -> None:
        stage = group.stage
        self.begin_root(stage.node, describe(group))
        if stage.strips:
            self._partial_results(stage)
            return
        if not stage.across:
            return  # It has nothing for threads to share, so it stays on the CPU.
        blocks = self.cut_tiles(group)
        extents = {stage.across: group.tiling.width, stage.down or "": group.tiling.height}
        self._threads(stage, extents, stage, blocks)
        first_plane = 2 if stage.down else 1
        if len(blocks) > first_plane + 1:
            blocks[first_plane:] = [self.fuse(stage, blocks[first_plane:], "plane")]
        self.call(stage, "gpu_blocks", *blocks)
        self.specialize(group, self.receiver(stage))
        for node, member in group.members.items():
            self._member(node, member, group, blocks[0])

    def _member(self, node: Node, member: Member, group: Group, tile: str) -> None:
        func, host = self.func(node), node.host
        if host and host.block and not host.block.is_turned:
            self.place(func, "compute_at", host, host.block.across)
            sizes = self.guest_extents(node)
            for stage in node.stages:
                inner = [loop for loop in stage.free if sizes.get(loop, 1) > 1]
                if inner:
                    self.reorder(stage, [*inner, *stage.ordered], list(stage.ranges))
                for loop in inner:
                    # An estimate may have made channels of a dimension that has no bound.
                    self.call(stage, "unroll", loop, *[sizes[loop]] * bool(host.channels))
            return
        if member.reduction:
            self.place(func, "compute_at", member.reduction, member.reduction.ordered[0])
        else:
            self.place(func, "compute_at", group.stage, tile)
        self.lay_out(node)
        if host and node.stages[0].across:
            # One more word in each row spreads a column over the banks of shared memory.
            across = node.stages[0].across
            width = group.footprints.extents(node.stages[0])[across]
            word = max(4 // min(each.bytes for each in node.function.types), 1)
            self.script.call(func, "align_storage", across, (width // word + 1) * word)
        for stage in node.stages:
            if stage.across:
                self._threads(stage, group.footprints.extents(stage), group.stage, [])

    def _threads(
        self, stage: Stage, extents: Mapping[str, int], root: Stage, blocks: list[str]
    ) -> None:
        """Shares a tile among a fixed number of threads, which go round again if it is larger."""
        assert stage.across
        across, down, block = stage.across, stage.down, stage.block
        points, unrolled = thread_points(stage), list(stage.channels)
        is_panel = bool(block and block.is_panel)
        if points > 1:
            unrolled.append(self.split(stage, across, "i", points))
        # A block is as wide as its widest stage and as tall as its tallest, so the root decides.
        most = _WIDEST_ROW_OF_THREADS if root.down else _THREADS
        threads = [self.split(stage, across, "t", min(-(-extents[across] // points), most))]
        serial = [across]
        if down and root.down:
            rows = -(-extents[down] // _ROWS_OF_THREADS) if not block or block.is_turned else 1
            rows = block.height if block and is_panel else min(rows, 8)
            if rows > 1:
                unrolled.append(self.split(stage, down, "i", rows))
            height = min(-(-extents[down] // rows), 16 if is_panel else _ROWS_OF_THREADS)
            threads.append(self.split(stage, down, "t", height))
        serial += filter(None, [down])
        serial += [loop for loop in stage.planes if loop not in blocks]
        if stage.has_steps_outside:
            order = [*unrolled, *serial, *threads, *stage.ordered]
        else:
            order = [*unrolled, *stage.ordered, *serial, *threads]
        self.reorder(stage, [*order, *blocks])
        self.unroll_channels(stage)
        for loop in unrolled[len(stage.channels) :]:
            is_lanes = points > 1 and loop == unrolled[len(stage.channels)]
            if is_lanes or is_panel or not (stage.node.host or len(stage.accesses) > 16):
                self.call(stage, "vectorize" if is_lanes else "unroll", loop)
        self.call(stage, "gpu_threads", *threads)

    def _partial_results(self, stage: Stage) -> None:
        script, node = self.script, stage.node
        outermost, first = stage.ordered[-1], stage.ordered[0]
        strips, strip, thread = (
            script.part(outermost, "o"),
            script.loop("strip"),
            script.loop("lane"),
        )
        size = -(-stage.extent(outermost) // stage.strips)
        self.call(stage, "split", outermost, strips, outermost, size)
        pairs = [(strips, strip)]
        is_scatter = any(index.follows(loop) for index in stage.body.site for loop in stage.ordered)
        is_counted = is_scatter and stage.is_commutative and len(node.function.types) == 1
        if stage.summed_along:
            pairs.insert(0, (self.split(stage, first, "t", _THREADS), thread))
        update, name = self.receiver(stage), f"{node.name}_partial"
        partial = script.assign(name, script.expression(f"{update}.rfactor", pairs))
        if is_counted and node.bytes <= _MOST_SHARED_BINS_BYTES:
            self._count_in_shared_memory(stage, partial, strips)
            return
        accumulation = f"{partial}.update()"
        script.call(partial, "compute_root")
        if stage.summed_along:
            script.call(partial, "reorder_storage", thread, *node.function.args, strip)
            for receiver, loops in (
                (partial, node.function.args),
                (accumulation, [*stage.ordered, *stage.free]),
            ):
                script.call(receiver, "reorder", *loops, thread, strip)
                script.call(receiver, "gpu_threads", thread)
                script.call(receiver, "gpu_blocks", strip)
            return
        script.call(partial, "gpu_tile", strip, thread, 32)
        script.call(accumulation, "reorder", *stage.ordered, *stage.free, strip)
        script.call(accumulation, "gpu_tile", strip, thread, 32)

    def _count_in_shared_memory(self, stage: Stage, partial: Text, strips: str) -> None:
        """A block counts a strip in bins of its own, and then adds those to the total."""
        script, args, accumulation = self.script, stage.node.function.args, f"{partial}.update()"
        first, thread = stage.ordered[0], script.loop("lane")
        self.place(partial, "compute_at", stage, strips)
        for receiver, outer in ((partial, []), (self.receiver(stage), [strips])):
            script.call(receiver, "split", args[0], args[0], thread, _THREADS)
            script.call(receiver, "reorder", *args, thread, *outer)
            script.call(receiver, "gpu_threads", thread)
        self.call(stage, "atomic")
        self.call(stage, "gpu_blocks", strips)
        sample = script.part(first, "t")
        script.call(accumulation, "atomic")
        script.call(accumulation, "split", first, first, sample, _THREADS)
        script.call(accumulation, "reorder", *stage.ordered, *stage.free, sample)
        script.call(accumulation, "gpu_threads", sample)
