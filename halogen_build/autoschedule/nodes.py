"""The Funcs that are stored, each with everything that is inlined into it."""

from __future__ import annotations

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import cached_property
from typing import NamedTuple

from halogen_build.autoschedule.bodies import Access, Body, Box
from halogen_build.autoschedule.indices import Span, length
from halogen_build.pipeline.function import Function


class Origin(Enum):
    OWN = auto()  # The user's Func.
    WRAPPER = auto()  # A copy of it, which every reader reads instead.
    CLONE = auto()  # It again, for one caller.


class Block(NamedTuple):
    """The points of a stage that are in registers together."""

    across: str
    width: int
    down: str | None
    height: int
    lanes: int
    is_turned: bool = False  # Something in it has its vectors along `down`.
    is_panel: bool = False  # The blocks of a column all read the same part of some operand.


@dataclass(eq=False)
class Stage:
    node: Node
    index: int
    body: Body
    accesses: dict[object, Access]
    work: float
    sizes: set[int]
    free: list[str]  # The loops that may run in any order, innermost in memory first.
    ordered: list[str]  # The others, innermost first.
    channels: list[str] = field(default_factory=list)  # Short loops that are unrolled.
    across: str | None = None  # The free loop that vectors or threads run along.
    down: str | None = None
    is_vector: bool = True
    summed_along: str | None = None  # An ordered loop that vectors run along, by rfactor.
    is_commutative: bool = False
    strips: int = 0  # The parts that rfactor divides the outermost ordered loop into.
    has_steps_outside: bool = False  # Each step of the reduction passes over a whole tile.
    block: Block | None = None
    cycles: float = 0  # For each point.

    @property
    def name(self) -> str:
        return f"{self.node.name}.update({self.index - 1})" if self.index else self.node.name

    @property
    def ranges(self) -> dict[str, Span]:
        return self.body.ranges

    def extent(self, loop: str | None) -> int:
        return length(self.ranges[loop]) if loop else 1

    @property
    def points(self) -> int:
        return math.prod(map(length, self.ranges.values()))

    @property
    def planes(self) -> list[str]:
        """The free loops outside the rows."""
        return [each for each in self.free if each not in (self.across, self.down, *self.channels)]

    @property
    def vector_loop(self) -> str | None:
        return self.summed_along or (self.across if self.is_vector else None)


@dataclass(eq=False)
class Node:
    function: Function
    name: str
    box: Box
    innermost: int  # The dimension whose neighbours are closest in memory.
    origin: Origin = Origin.OWN
    caller: Function | None = None  # Of a clone.
    stages: list[Stage] = field(default_factory=list)
    readers: list[Stage] = field(default_factory=list)
    is_output: bool = False
    must_be_root: bool = False
    host: Stage | None = None  # It is computed in registers, for each block of this stage.
    is_optional: bool = False  # A packed copy of an input, of use only inside a tile.

    @cached_property
    def element_bytes(self) -> int:
        return sum(each.bytes for each in self.function.types)

    @cached_property
    def bytes(self) -> int:
        return self.element_bytes * math.prod(map(length, self.box))

    @property
    def main_stage(self) -> Stage:
        return max(reversed(self.stages), key=lambda stage: stage.points * stage.cycles)

    @property
    def cycles(self) -> float:
        return sum(stage.points * stage.cycles for stage in self.stages)

    def producers(self) -> Iterator[Node]:
        sources = (each.source for stage in self.stages for each in stage.accesses.values())
        return (each for each in dict.fromkeys(sources) if isinstance(each, Node))
