"""What every pass of one compilation shares."""

from __future__ import annotations

from collections.abc import Mapping

from halogen_build.algebra.coordinates import Coordinates
from halogen_build.algebra.graph import Graph
from halogen_build.algebra.intervals import Interval, Intervals
from halogen_build.algebra.prover import Prover
from halogen_build.ir.node import Node
from halogen_build.lower.record import Record
from halogen_build.support.options import CompilerOptions
from halogen_build.support.target import Target


class Context:
    def __init__(
        self, target: Target, options: CompilerOptions, record: Record | None = None
    ) -> None:
        self.target = target
        self.options = options
        self.record = record
        self.graph = Graph()
        self.coordinates = Coordinates(self.graph)
        self.prover = Prover(self.graph)

    def intervals(self, ranges: Mapping[Node, Interval]) -> Intervals:
        return Intervals(self.graph, self.coordinates, ranges)
