"""Reduction domains and their variables."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from halogen_build.frontend.coordinates import require_dimensions
from halogen_build.frontend.expr import Expr, ExprLike, Operand, to_condition
from halogen_build.frontend.naming import assigned_name, checked_name, unique_name
from halogen_build.frontend.python_errors import WrongIndexError, WrongTypeError
from halogen_build.frontend.range import Range, RangeLike, region_of_image, to_region
from halogen_build.frontend.terms import varying_part, with_pure_calls_inlined
from halogen_build.frontend.var import Var, fresh_variable_name, reduction_term
from halogen_build.pipeline.function import ReductionDomain, ReductionVariable
from halogen_build.pipeline.term import Term
from halogen_build.pipeline.term_text import term_text
from halogen_build.support.errors import user_error
from halogen_build.support.wording import counted

if TYPE_CHECKING:
    from typing import Protocol

    class Image(Protocol):
        def dimensions(self) -> int: ...


class RVar(Operand):
    """A variable of an RDom. One made by name stands only for a loop in a schedule."""

    __slots__ = ("_name", "variable")

    def __init__(self, name: str | RDom | ReductionVariable | None = None) -> None:
        self.variable: ReductionVariable | None = None
        if isinstance(name, RDom):
            name = name.term.payload
        if isinstance(name, ReductionVariable):
            self.variable, name = name, name.name
        name = checked_name(name, "an RVar")
        self._name: str = name or fresh_variable_name(assigned_name() or "r")

    @property
    def term(self) -> Term:
        if self.variable is None:
            raise user_error(
                f"The RVar {self._name} is not a dimension of an RDom, so it has no value.",
                "Only the dimensions given to hl.RDom can be used in a definition.",
            )
        return reduction_term(self.variable)

    def name(self) -> str:
        return self._name

    def min(self) -> Expr:
        return Expr(self.variable.min if self.variable else None)

    def extent(self) -> Expr:
        return Expr(self.variable.extent if self.variable else None)

    def __repr__(self) -> str:
        return f"<halide.RVar {_describe(self.variable) if self.variable else self._name}>"


def _describe(variable: ReductionVariable) -> str:
    return f"{variable.name}({term_text(variable.min)}, {term_text(variable.extent)})"


def _variable_name(domain: str, index: int) -> str:
    return f"{domain}.{'xyzw'[index] if index < 4 else index}"


def _checked_bounds(name: str, bounds: Range) -> tuple[Term, Term]:
    first, extent = (with_pure_calls_inlined(each.term) for each in (bounds.min, bounds.extent))
    if term := varying_part([first, extent]):
        raise user_error(
            f"The bounds of {name} depend on {term_text(term)}, "
            "but they may depend only on constants, parameters, buffers and pure Funcs.",
            "Give the RDom the largest bounds that it needs, and narrow it with where().",
        )
    return first, extent


class RDom(Operand):
    """The points that an update runs over, in order, with x changing fastest."""

    __slots__ = ("_domain",)

    def __init__(
        self,
        region: Sequence[RangeLike] | Image | None = None,
        name: str = "",
        *,
        buffer: Image | None = None,
        image_param: Image | None = None,
    ) -> None:
        self._domain: ReductionDomain | None = None
        given = [each for each in (region, buffer, image_param) if each is not None]
        if len(given) > 1:
            raise WrongTypeError("An RDom takes only one of region, buffer and image_param.")
        if not given:
            return
        ranges = region_of_image(given[0])
        if ranges is None:
            ranges = to_region(given[0], "an RDom")
        name = checked_name(name, "an RDom") or unique_name(assigned_name() or "r")
        require_dimensions(len(ranges), name)
        self._domain = domain = ReductionDomain(name)
        for index, bounds in enumerate(ranges):
            variable = _variable_name(domain.name, index)
            domain.variables.append(
                ReductionVariable(variable, *_checked_bounds(variable, bounds), domain)
            )

    def domain(self) -> ReductionDomain:
        if self._domain is None:
            raise user_error("This RDom is undefined.", "Make one with hl.RDom([(min, extent)]).")
        return self._domain

    @property
    def term(self) -> Term:
        name = self.domain().name
        if len(self) != 1:
            raise user_error(
                f"The RDom {name} has {len(self)} dimensions, so it is not a single value.",
                f"Name one of them, such as {name}.x.",
            )
        return self[0].term

    def defined(self) -> bool:
        return self._domain is not None

    def same_as(self, other: RDom) -> bool:
        return self._domain is other._domain

    def dimensions(self) -> int:
        return len(self._domain.variables) if self._domain else 0

    def where(self, predicate: ExprLike) -> None:
        """Leaves out the points where the predicate is false."""
        domain = self.domain()
        if domain.is_used:
            raise user_error(
                f"The RDom {domain.name} cannot take a new predicate, "
                "because a definition already uses it.",
                "Call where() before the definition, or make another RDom.",
            )
        domain.predicates.append(to_condition(predicate, "the predicate of where"))

    def _named_dimension(self, index: int) -> RVar:
        if index < len(self):
            return self[index]
        return RVar(_variable_name(self.domain().name, index))

    @property
    def x(self) -> RVar:
        return self._named_dimension(0)

    @property
    def y(self) -> RVar:
        return self._named_dimension(1)

    @property
    def z(self) -> RVar:
        return self._named_dimension(2)

    @property
    def w(self) -> RVar:
        return self._named_dimension(3)

    def __len__(self) -> int:
        return self.dimensions()

    def __iter__(self) -> Iterator[RVar]:
        return map(RVar, self.domain().variables)

    def __getitem__(self, index: int) -> RVar:
        domain = self.domain()
        if not 0 <= index < len(self):
            raise WrongIndexError(
                f"The RDom {domain.name} has {counted(len(self), 'dimension')}, "
                f"so none is number {index}."
            )
        return RVar(domain.variables[index])

    def __repr__(self) -> str:
        variables = self._domain.variables if self._domain else []
        return f"<halide.RDom {', '.join(map(_describe, variables))}>"


class VarOrRVar:
    """Either kind of loop variable."""

    def __init__(self, variable: str | Var | RVar | RDom, is_rvar: bool = False) -> None:
        if isinstance(variable, str):
            variable = RVar(variable) if is_rvar else Var(variable)
        elif isinstance(variable, RDom):
            variable = RVar(variable)
        self.is_rvar = isinstance(variable, RVar)
        self.var = variable if isinstance(variable, Var) else Var(variable.name())
        self.rvar = variable if isinstance(variable, RVar) else RVar(variable.name())

    def name(self) -> str:
        return self.var.name()
