"""The scalars and buffers that a pipeline is called with."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

from halogen_build.ir.types import Type
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import Location

TYPICAL_EXTENTS = (1920, 1080, 3)  # Of a buffer that has no estimates.


@dataclass(eq=False)
class BufferDimension:
    """What one dimension of a buffer must be, as int32 terms. None accepts any value."""

    min: Term | None = None
    extent: Term | None = None
    stride: Term | None = None
    estimate: tuple[Term, Term] | None = None  # (min, extent)


class ConstantImage(NamedTuple):
    """Pixels to build into a library: densely packed, with dimension 0 innermost."""

    bounds: tuple[tuple[int, int], ...]  # (min, extent) for each dimension
    data: bytes


@dataclass(eq=False)
class Parameter:
    name: str
    type: Type
    dims: list[BufferDimension] | None = None  # None for a scalar.
    location: Location | None = None
    is_output: bool = False
    host_alignment: int = 0  # In bytes. 0 asks for no more than the element's own.
    min_value: Term | None = None
    max_value: Term | None = None
    default: Term | None = None
    estimate: Term | None = None
    trace_loads: bool = False
    # What the front end has bound for the JIT. It never affects the compiled code.
    value: Any = field(default=None, metadata={"affects_code": False})
