"""What is known of one compilation, as plain data. `halogen explain --json` prints it.

A figure is None where it depends on something that is known only at run time.
"""

from __future__ import annotations

import json
import math
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

from halogen_build.support.errors import Location

Role = Literal["input", "output", "stored", "fused", "inlined"]


@dataclass
class Argument:
    name: str
    type: str
    extents: list[int] | None  # Of a buffer.
    value: float | None  # Of a scalar.
    is_assumed: bool  # Nothing says what is typical.


@dataclass
class Change:
    """Something that the compiler did to a stage."""

    mechanism: str
    stage: str
    text: str


@dataclass
class InnerLoop:
    """A loop that computes values, without the loops inside it."""

    name: str
    part: str  # "interior" or "border" of a partitioned loop, "task" of a parallel one, or "".
    stages: list[str]
    iterations: int | None  # In one call.
    lanes: int
    instructions: int | None = None  # None if LLVM left no loop of it.
    spills: int = 0  # The instructions that save a register to the stack or read one back.
    share: float | None = None  # Of the iterations times the instructions of all inner loops.
    assembly: str = ""


@dataclass
class Kernel:
    name: str
    launches: int | None
    blocks: int | None  # In the largest launch.
    threads: int
    shared_bytes: int | None
    instructions: int
    assembly: str


@dataclass
class Func:
    """A Func or an input buffer."""

    id: int  # Its position in the report.
    name: str
    role: Role
    types: list[str]
    where: Location | None
    reads: list[int] = field(default_factory=list)
    computed: str = ""  # Such as "at the root" or "at blur.xo".
    placed_by: Location | None = None
    memory: str = ""  # Such as "heap" or "shared memory".
    bytes: int | None = None  # Of its largest allocation.
    allocations: int | None = None  # In one call.
    footprint: list[int] | None = None  # The extents of the box that one call needs.
    # Points computed for each point of that box. For an inlined or fused Func, an upper bound.
    recomputation: float | None = None
    changes: list[Change] = field(default_factory=list)
    loops: list[InnerLoop] = field(default_factory=list)
    kernels: list[Kernel] = field(default_factory=list)

    @property
    def share(self) -> float:
        return sum(loop.share or 0 for loop in self.loops)


@dataclass
class NestLine:
    depth: int
    keyword: str  # Such as "produce" or "parallel". A store has none.
    text: str
    detail: str = ""
    func: int | None = None
    where: Location | None = None
    runs: bool = True  # At these sizes.


@dataclass
class Finding:
    kind: str
    func: int
    where: Location | None
    message: str
    hint: str


@dataclass
class Report:
    name: str
    target: str
    is_autoscheduled: bool
    arguments: list[Argument]
    notes: list[str]  # On how far the figures can be trusted.
    warnings: list[Finding]
    funcs: list[Func]  # Producers first.
    scheduled_nest: list[NestLine]
    compiled_nest: list[NestLine]
    statements: str

    def as_json(self) -> str:
        return json.dumps(asdict(self, dict_factory=_plain), indent=2)


def _plain(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    """A place is "blur.py:12". JSON has no number for an infinity or a NaN."""

    def is_text(value: object) -> bool:
        return isinstance(value, Location) or (
            isinstance(value, float) and not math.isfinite(value)
        )

    return {name: str(value) if is_text(value) else value for name, value in fields}
