"""Schedules: the loops of each definition, and where each Func is computed and stored."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

from halogen_build.ir.choices import LoopStyle as LoopStyle
from halogen_build.ir.choices import MemoryType as MemoryType
from halogen_build.ir.choices import Partition as Partition
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import Location
from halogen_build.support.numbered_enum import NumberedEnum

if TYPE_CHECKING:
    from halogen_build.pipeline.function import Function
    from halogen_build.pipeline.parameter import Parameter

# The name of a loop of one iteration that is around all the others of every definition.
OUTERMOST = "__outermost"


class TailStrategy(NumberedEnum):
    RoundUp = 0
    GuardWithIf = 1
    Predicate = 2
    PredicateLoads = 3
    PredicateStores = 4
    ShiftInwards = 5
    ShiftInwardsAndBlend = 6
    RoundUpAndBlend = 7
    Auto = 8


class LoopAlignStrategy(NumberedEnum):
    AlignStart = 0
    AlignEnd = 1
    NoAlign = 2
    Auto = 3


class PrefetchBoundStrategy(NumberedEnum):
    Clamp = 0
    GuardWithIf = 1
    NonFaulting = 2


@dataclass(eq=False)
class Loop:
    name: str
    is_reduction: bool = False  # It comes from an RVar.
    carries_dependence: bool = False  # Two of its iterations may touch the same site of the Func.
    style: LoopStyle = LoopStyle.SERIAL
    partition: Partition = Partition.Auto
    location: Location | None = None  # Of the directive that set the style.

    @property
    def is_register_block(self) -> bool:
        """An unrolled Var gives a reduction several sums to keep in registers."""
        return self.style is LoopStyle.UNROLLED and not self.is_reduction


@dataclass(frozen=True, eq=False)
class Split:
    """old = outer * factor + inner. Either new name may be the old one."""

    old: str
    outer: str
    inner: str
    factor: Term
    tail: TailStrategy = TailStrategy.Auto
    location: Location | None = None
    directive: str = "split"  # What the user called, such as "tile" or "vectorize".


@dataclass(frozen=True, eq=False)
class Fuse:
    inner: str
    outer: str
    fused: str


@dataclass(frozen=True, eq=False)
class Rename:
    old: str
    new: str


@dataclass(eq=False)
class Level:
    """A loop of a Func, or one of two special places. LoopLevel.set changes one in place."""

    function: Function | None = None
    loop: str = ""
    stage: int | None = None  # 0 is the pure definition. None: each stage that has the loop.
    is_root: bool = False
    is_set: bool = True  # False for LoopLevel() until it is given a place.

    @property
    def is_inlined(self) -> bool:
        return self.function is None and not self.is_root


@dataclass(frozen=True, eq=False)
class Placement:
    level: Level
    location: Location | None = None


@dataclass(frozen=True, eq=False)
class ComputeWith:
    """Shares the loops from the outermost down to level.loop with the stage that level names."""

    level: Level
    alignment: dict[str, LoopAlignStrategy]  # By loop name. Auto where a loop is not named.
    location: Location | None = None


@dataclass(frozen=True, eq=False)
class Prefetch:
    """In each iteration of `at`, fetches what it would read with `origin` advanced by offset."""

    source: Function | Parameter
    at: str
    origin: str
    offset: Term
    strategy: PrefetchBoundStrategy
    location: Location | None = None


@dataclass(eq=False)
class Specialization:
    condition: Term  # A bool that depends only on parameters.
    schedule: StageSchedule
    failure: str | None = None  # The message of specialize_fail, whose condition is true.
    location: Location | None = None


@dataclass(eq=False)
class StageSchedule:
    """The loops of one definition.

    Before any transform they are its RVars in domain order and then its pure Vars, by name.
    """

    loops: list[Loop]  # Innermost first. The last is OUTERMOST.
    transforms: list[Split | Fuse | Rename] = field(default_factory=list)  # In the order given.
    specializations: list[Specialization] = field(default_factory=list)  # The first true one runs.
    prefetches: list[Prefetch] = field(default_factory=list)
    compute_with: ComputeWith | None = None
    is_atomic: bool = False
    allows_races: bool = False
    is_touched: bool = False  # The user has given it a directive.
    # After rfactor of one branch: the index of the definition that now does that branch's work.
    moved_to: int | None = None

    def branch(self) -> StageSchedule:
        """A copy to edit separately, with no specializations and no loops shared."""
        return replace(
            self,
            loops=[replace(loop) for loop in self.loops],
            transforms=list(self.transforms),
            specializations=[],
            prefetches=list(self.prefetches),
            compute_with=None,
            moved_to=None,
        )


@dataclass(eq=False)
class DimensionSchedule:
    """What the directives say about one dimension of a Func. Terms are int32."""

    min: Term | None = None  # bound
    extent: Term | None = None  # bound, bound_extent
    modulus: Term | None = None  # align_bounds, align_extent
    remainder: Term | None = None  # align_bounds
    bound_location: Location | None = None
    estimate: tuple[Term, Term] | None = None  # (min, extent)
    storage_alignment: Term | None = None
    storage_extent: Term | None = None  # bound_storage
    fold: Term | None = None
    storage_location: Location | None = None


@dataclass(eq=False)
class FuncSchedule:
    dims: list[DimensionSchedule] = field(default_factory=list)  # One for each pure Var.
    storage_order: list[int] = field(default_factory=list)  # Dimensions, innermost first.
    compute: Placement | None = None  # None: inlined, or at root for an output or extern Func.
    store: Placement | None = None  # None: where it is computed.
    hoist: Placement | None = None  # None: where it is stored.
    memory: MemoryType = MemoryType.Auto
    memory_location: Location | None = None
    is_async: bool = False
    ring_buffer: Term | None = None
    async_location: Location | None = None  # Of async_ or ring_buffer.
    is_memoized: bool = False
    eviction_key: Term | None = None
    memoize_location: Location | None = None
    # in_ and clone_in: what each consumer calls in place of this Func. None stands for every
    # consumer that has no entry, except for the Func's own wrappers.
    wrappers: dict[Function | None, Function] = field(default_factory=dict)
    trace_loads: bool = False
    trace_stores: bool = False
    trace_realizations: bool = False
    trace_tags: list[str] = field(default_factory=list)
    debug_file: str | None = None
