"""rfactor on a CPU: a partial result for each lane of a vector, for each strip, or for both."""

from __future__ import annotations

from halogen_build.autoschedule.nodes import Stage
from halogen_build.autoschedule.writer import Writer

_VECTORS_OF_SUMS = 4  # Side by side, so that each addition need not wait for the last.


class PartialResults:
    """Making one divides the stage, which is then left to merge."""

    def __init__(self, writer: Writer, stage: Stage) -> None:
        script, function = writer.script, stage.node.function
        self._writer, self._script, self._stage = writer, script, stage
        self._lanes = writer.machine.vector_bytes // max(each.bytes for each in function.types)
        self._lane, self._strip = script.loop("lane"), script.loop("strip")
        is_long = stage.extent(stage.summed_along) >= 4 * _VECTORS_OF_SUMS * self._lanes
        vectors = _VECTORS_OF_SUMS if is_long else 1
        pairs = []
        if stage.strips:
            outermost = stage.ordered[-1]
            unit = vectors * self._lanes if outermost == stage.summed_along else 1
            size = -(-stage.extent(outermost) // (stage.strips * unit)) * unit
            pairs.append((script.part(outermost, "o"), self._strip))
            writer.call(stage, "split", outermost, pairs[0][0], outermost, size)
        if stage.summed_along:
            inner = writer.split(stage, stage.summed_along, "i", vectors * self._lanes)
            pairs.insert(0, (inner, self._lane))
        call = script.expression(f"{writer.receiver(stage)}.rfactor", pairs)
        self._func = script.assign(f"{stage.node.name}_partial", call)
        self.accumulation = f"{self._func}.update()"
        if stage.summed_along:
            self._accumulate_in_lanes(vectors)
        else:
            self._accumulate_in_order()
        if stage.strips:
            script.call(self.accumulation, "parallel", self._strip)

    def _accumulate_in_lanes(self, vectors: int) -> None:
        stage, call, lane = self._stage, self._script.call, self._lane
        if args := stage.node.function.args:
            call(self._func, "reorder_storage", lane, *args)
            call(self._func, "reorder", lane, *args)
        call(self._func, "vectorize", lane, self._lanes)
        loops = [lane, *stage.ordered, *stage.free, *[self._strip] * bool(stage.strips)]
        call(self.accumulation, "reorder", *loops)
        call(self.accumulation, "vectorize", lane, self._lanes)
        if vectors > 1:
            call(self.accumulation, "unroll", lane, vectors)

    def _accumulate_in_order(self) -> None:
        stage, call = self._stage, self._script.call
        inner = [*stage.channels, *[stage.across] * stage.is_vector]
        rest = [loop for loop in stage.free if loop not in inner]
        call(self.accumulation, "reorder", *inner, *stage.ordered, *rest, self._strip)
        if stage.is_vector:
            call(self.accumulation, "vectorize", stage.across, self._lanes)
        else:
            self._writer.unroll_steps(stage, self.accumulation)

    def share_among_threads(self) -> None:
        stage, across = self._stage, self._stage.node.stages[0].across
        self._script.call(self._func, "compute_root")
        if across and not stage.summed_along:
            self._script.call(self._func, "vectorize", across, self._lanes)
            self._writer.call(stage, "reorder", across, self._script.part(stage.ordered[-1], "o"))
            self._writer.call(stage, "vectorize", across, self._lanes)

    def compute_for_each_point(self, outer: list[str], tile: str) -> None:
        """`outer` has the merge's loops over tiles, of which `tile` is the innermost."""
        stage = self._stage
        loops = (*stage.channels, stage.across, *stage.planes)
        innermost = next((loop for loop in loops if loop and loop not in outer), tile)
        self._writer.place(self._func, "compute_at", stage, innermost)
