"""What surrounds the statements that the nest builder is making."""

from __future__ import annotations

from halogen_build.algebra.rewrite import substitution
from halogen_build.ir.node import Node
from halogen_build.lower.layout import Layout, Reservation, buffer_layout
from halogen_build.lower.placement import Placement
from halogen_build.lower.plan import Func, Source, Stage
from halogen_build.lower.planning import Plan
from halogen_build.lower.sliding import OpenLoop
from halogen_build.lower.tracing import Tracer


class Scope:
    def __init__(self, plan: Plan) -> None:
        self.plan = plan
        self.placement = Placement(plan)
        self.tracer = Tracer(plan)
        self.loops: list[OpenLoop] = []  # Outermost first.
        self.reservations: dict[Func, Reservation] = {}
        # The sources that can be read here.
        self.layouts: dict[Source, Layout] = {
            buffer: buffer_layout([buffer]) for buffer in plan.arguments.buffers.values()
        }
        # Every use of a Func's memory, in the order built. A slice says what a block touches.
        self.touched: list[Func] = []
        self.assume({})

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
