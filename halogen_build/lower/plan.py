"""A pipeline in the value graph: pure Funcs are inlined, and what is left is stored somewhere."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from halogen_build.algebra.intervals import UNBOUNDED, Interval
from halogen_build.ir.node import Node, Storage
from halogen_build.ir.statements import Block
from halogen_build.ir.types import Type
from halogen_build.pipeline.function import Function
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.schedule import StageSchedule
from halogen_build.support.errors import Location


class Span(NamedTuple):
    """Coordinates from the first to the last, both included."""

    first: Node
    last: Node


Box = tuple[Span, ...]


@dataclass(eq=False, repr=False)
class Source:
    """Something that an ACCESS reads."""

    name: str
    types: list[Type]
    # By tuple index, where more is known of the values than their type says.
    ranges: dict[int, tuple[int, int]] = field(default_factory=dict, init=False)
    intervals: dict[int, Interval] = field(default_factory=dict, init=False)

    def value_range(self, index: int) -> tuple[int, int]:
        return self.ranges.get(index, (self.types[index].min, self.types[index].max))

    def value_interval(self, index: int) -> Interval:
        return self.intervals.get(index, UNBOUNDED)

    def is_clamped(self, index: int) -> bool:
        return all(self.value_interval(index)[:2])


class Dimension(NamedTuple):
    min: Node
    extent: Node
    stride: Node


@dataclass(eq=False, repr=False)
class Buffer(Source):
    """An argument of the pipeline, or an image built into it."""

    parameter: Parameter
    storage: Storage
    given: list[Dimension]  # As the caller passed them.
    shape: list[Dimension] = field(default_factory=list)  # With constraints put in their place.


class Reduction(NamedTuple):
    name: str
    min: Node
    extent: Node  # Never negative.


class Write(NamedTuple):
    site: tuple[Node, ...]
    index: int  # type: ignore[assignment]  # In the Func's tuple.
    value: Node


class Footprint(NamedTuple):
    """The coordinates at which a stage touches a source."""

    coordinates: list[list[Node]]  # For each dimension.
    # The values are used only where every condition in one of these groups holds.
    conditions: list[tuple[Node, ...]]
    # A where clause reads the source, before the clauses on data are known to hold.
    is_tested: bool


class Limit(NamedTuple):
    """What a where clause says of an index."""

    index: Node  # type: ignore[assignment]
    bound: Node
    is_upper: bool
    is_on_data: bool


@dataclass(eq=False, repr=False)
class Stage:
    """One definition, in terms of a symbol for each of its variables."""

    func: Func
    index: int
    schedule: StageSchedule
    location: Location | None
    variables: dict[str, Node]
    pure: dict[int, str]  # The dimensions whose coordinate is a Var.
    reductions: list[Reduction]
    predicate: Node
    writes: list[Write] = field(default_factory=list)
    effects: Block = ()  # Checks and prints that come before the writes.
    reads: dict[Source, Footprint] = field(default_factory=dict)
    written: list[list[Node]] = field(default_factory=list)  # Coordinates, for each dimension.
    limits: list[Limit] = field(default_factory=list)  # Those of operands come first.
    # Inlined Funcs that have updates. Each is computed inside this stage's innermost loop.
    private_funcs: list[Func] = field(default_factory=list)

    # The Func's first stage in this one's variables, if it runs just before the reduction's loops.
    opening: Stage | None = None

    def values(self) -> list[Node]:
        return [write.value for write in self.writes]

    def set_values(self, values: list[Node]) -> None:
        self.writes = [w._replace(value=v) for w, v in zip(self.writes, values, strict=True)]

    @property
    def name(self) -> str:
        return f"{self.func.name}.update({self.index - 1})" if self.index else self.func.name


class Place(NamedTuple):
    """A loop of a Func's stage, or of each of its stages that has a loop of that name."""

    function: Function
    loop: str
    stage: int | None

    def __str__(self) -> str:
        return f"{self.function.name}.{self.loop}"


@dataclass(eq=False, repr=False)
class Func(Source):
    """A Func that has storage. A place of None is the root, or for a private Func its one place."""

    function: Function
    stages: list[Stage] = field(default_factory=list)
    compute: Place | None = None
    store: Place | None = None
    hoist: Place | None = None
    is_private: bool = False
    buffers: list[Buffer] = field(default_factory=list)  # Where an output is written.
    extern_arguments: list[Node | Source] = field(default_factory=list)
    is_seen_by_extern: bool = False
    group: list[Func] = field(default_factory=list)  # All that compute_with joins it to, and it.

    def sources(self) -> list[Source]:
        """What it reads, other than itself."""
        read = [source for stage in self.stages for source in stage.reads]
        read += [each for each in self.extern_arguments if isinstance(each, Source)]
        return [source for source in dict.fromkeys(read) if source is not self]


def innermost_dimension(source: Source) -> int:
    """The one whose neighbours are closest in memory, as far as is known. -1 if it has none."""
    buffer = source.buffers[0] if isinstance(source, Func) and source.buffers else source
    if isinstance(buffer, Buffer):
        known = (d for d, dim in enumerate(buffer.shape) if dim.stride.constant is not None)
        return next(known, 0 if buffer.shape else -1)
    assert isinstance(source, Func)
    return next(iter(source.function.schedule.storage_order), -1)


def densest_dimension(source: Source) -> int:
    """The innermost, but for interleaved channels that a buffer lists after it."""
    buffer = source.buffers[0] if isinstance(source, Func) and source.buffers else source
    shape = buffer.shape if isinstance(buffer, Buffer) else []
    dense = (d for d, dim in enumerate(shape) if dim.stride.constant == 1)
    return next(dense, innermost_dimension(source))
