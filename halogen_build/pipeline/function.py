"""Funcs and their definitions."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import NamedTuple

from halogen_build.ir.types import Type
from halogen_build.pipeline.parameter import Parameter
from halogen_build.pipeline.schedule import FuncSchedule, StageSchedule
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import Location


@dataclass(eq=False, repr=False)
class ReductionVariable:
    name: str  # Also the name of its loop, such as "r.x".
    min: Term  # Bounds are int32 and depend only on parameters and buffers.
    extent: Term
    domain: ReductionDomain


@dataclass(eq=False, repr=False)
class ReductionDomain:
    name: str
    variables: list[ReductionVariable] = field(default_factory=list)  # Innermost first.
    predicates: list[Term] = field(default_factory=list)  # From RDom.where.
    is_used: bool = False  # A definition holds it, so it can take no more predicates.


class Assignment(NamedTuple):
    site: tuple[Term, ...]  # int32 coordinates
    values: tuple[Term, ...]  # One for each element of the Func's tuple.


@dataclass(eq=False, repr=False)
class Definition:
    """The pure definition or one update. Every value is computed before any is stored.

    A Var appears only at its own position in the site, and in every read of the Func itself.
    """

    assignments: list[Assignment]  # One, unless the update uses scatter.
    schedule: StageSchedule
    variables: list[ReductionVariable] = field(default_factory=list)  # Innermost first.
    predicates: list[Term] = field(default_factory=list)
    location: Location | None = None

    def terms(self) -> list[Term]:
        """Everything that is evaluated at each point."""
        assigned = [term for each in self.assignments for term in (*each.site, *each.values)]
        return [*self.predicates, *assigned]


@dataclass(eq=False, repr=False)
class Extern:
    """A C function that computes a Func: it takes the arguments and then the output buffers."""

    symbol: str
    arguments: list[Term | Function | Parameter]  # A Parameter here is a buffer.
    location: Location | None = None
    has_cpp_linkage: bool | None = None  # None: if the target has c_plus_plus_name_mangling.


@dataclass(eq=False, repr=False)
class Function:
    name: str
    location: Location | None = None
    args: list[str] = field(default_factory=list)  # The names of the pure Vars.
    types: list[Type] = field(default_factory=list)
    definitions: list[Definition] = field(default_factory=list)  # None for an extern Func.
    extern: Extern | None = None
    schedule: FuncSchedule = field(default_factory=FuncSchedule)
    output_buffers: list[Parameter] = field(default_factory=list)  # One for each type.
    is_inline_reduction: bool = False  # Made by sum, argmax and the like.
    is_used: bool = False  # Another Func reads it, so it can take no more updates.
    required_dimensions: int | None = None  # Set, like types, by Func(type, dimensions, name).
