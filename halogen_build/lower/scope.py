"""What surrounds the statements that the nest builder is making."""

from __future__ import annotations

from collections.abc import Container

from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import Node
from halogen_build.ir.statements import LoopStyle
from halogen_build.lower.axes import Axes
from halogen_build.lower.layout import Layout, Reservation, buffer_layout
from halogen_build.lower.ledger import Ledger
from halogen_build.lower.memoize import Memos
from halogen_build.lower.placement import Placement
from halogen_build.lower.plan import Func, Source, Stage
from halogen_build.lower.planning import Plan
from halogen_build.lower.sliding import OpenLoop
from halogen_build.lower.tracing import Tracer
from halogen_build.pipeline.schedule import StageSchedule

HOST_STYLES = {LoopStyle.SERIAL, LoopStyle.PARALLEL, LoopStyle.VECTORIZED, LoopStyle.UNROLLED}


class Scope:
    def __init__(self, plan: Plan, is_literal: bool) -> None:
        self._is_literal = is_literal
        self.plan = plan
        self.placement = Placement(plan)
        self.tracer = Tracer(plan)
        self.memos = Memos(plan)
        self.loops: list[OpenLoop] = []  # Outermost first.
        self.reservations: dict[Func, Reservation] = {}
        self.ledgers: dict[Func, Ledger] = {}
        # The sources that can be read here.
        self.layouts: dict[Source, Layout] = {
            buffer: buffer_layout([buffer]) for buffer in plan.arguments.buffers.values()
        }
        # Every use of a Func's memory, in the order built. A slice says what a block touches.
        self.touched: list[Func] = []
        self.axes: dict[Stage, Axes] = {}  # Of each stage's last specialization.
        # For each variable that a Func slides along, how many new values an iteration computes.
        self.steps: dict[Func, dict[str, int]] = {}
        self.assume({})

    def may_rearrange(self, stage: Stage, schedule: StageSchedule) -> bool:
        """Whether the innermost loops of a stage are ours to change, here."""
        if self._is_literal or stage.effects or self.tracer.is_tracing:
            return False
        outside = {loop.style for loop in self.loops}
        styles = outside | {loop.style for loop in schedule.loops}
        return LoopStyle.VECTORIZED not in outside and styles <= HOST_STYLES

    def fixed_loops(self, stage: Stage, axes: Axes, without: Container[Func] = ()) -> set[str]:
        """The names of a stage's loops at which something is placed or prefetched."""
        prefetching = {name for each in axes.prefetches for name in (each.at, each.origin)}
        return self.placement.loops_in_use(stage, without) | prefetching

    def assume(self, facts: dict[Node, Node]) -> None:
        """Sets the values that the enclosing specializations have made constant."""
        self.facts = facts
        self.specialize = substitution(self.plan.context.graph, facts)

    def layout_for(self, source: Source, reader: Stage | Func) -> Layout | None:
        """None if the source has not been computed by now, which is the schedule's fault."""
        layout = self.layouts.get(source)
        if isinstance(source, Func):
            self.touched.append(source)
            self.placement.note_read(source, reader, self.loops, layout is not None)
        return layout
