"""What goes between the square brackets of a Func or an image."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from halogen_build.frontend import terms
from halogen_build.frontend.expr import ExprLike, as_list, to_term
from halogen_build.frontend.var import PLACEHOLDER, Var
from halogen_build.ir.ops import Op
from halogen_build.ir.types import I32
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error
from halogen_build.support.limits import DIMENSIONS
from halogen_build.support.wording import counted

Index: TypeAlias = "ExprLike | Sequence[ExprLike]"


def require_dimensions(count: object, name: str) -> None:
    if not isinstance(count, int) or not 0 <= count <= DIMENSIONS:
        raise user_error(
            f"{name} cannot have {count!r} dimensions.",
            f"That is over the limit of {DIMENSIONS}."
            if isinstance(count, int) and count > 0
            else "Give their number, such as 2 for a grey image. Sizes are given when it runs.",
        )


def index_terms(index: object, name: str) -> list[Term]:
    """The coordinates as int32 Terms, with any placeholder still among them."""
    values = as_list(index)
    coordinates = [to_term(index)] if values is None else [to_term(value) for value in values]
    for position, term in enumerate(coordinates):
        if not terms.can_represent(I32, term.type):
            raise user_error(
                f"Coordinate {position} of {name} is a {term.type}, which may not fit in int32.",
                "Cast it explicitly, with hl.i32().",
            )
    return [terms.convert(I32, term) for term in coordinates]


def placeholder_position(coordinates: Sequence[Term], name: str) -> int | None:
    found = [i for i, t in enumerate(coordinates) if t.op is Op.VAR and t.payload == PLACEHOLDER]
    if len(found) > 1:
        raise user_error(f"The coordinates of {name} have more than one placeholder _.")
    return found[0] if found else None


def expand_placeholder(coordinates: Sequence[Term], name: str, dimensions: int) -> tuple[Term, ...]:
    """Puts _0, _1 and so on in place of _, until there is one coordinate for each dimension."""
    expanded = list(coordinates)
    position = placeholder_position(expanded, name)
    if position is not None:
        missing = dimensions - len(expanded) + 1
        expanded[position : position + 1] = (Var.implicit(i).term for i in range(missing))
    if len(expanded) != dimensions:
        raise user_error(
            f"{name} has {counted(dimensions, 'dimension')}, "
            f"but is given {counted(len(expanded), 'coordinate')}.",
            "Give one for each dimension, all in one pair of brackets, or let hl._ stand for the "
            "rest.",
        )
    return tuple(expanded)


def call_coordinates(index: object, name: str, dimensions: int) -> tuple[Term, ...]:
    """The operands of a read of `name`, from the index that __getitem__ received."""
    return expand_placeholder(index_terms(index, name), name, dimensions)
