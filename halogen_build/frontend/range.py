"""Ranges of coordinates, given as (min, extent)."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TypeAlias

from halogen_build.frontend.expr import Expr, ExprLike, as_list, to_int32, to_optional_term
from halogen_build.frontend.python_errors import WrongTypeError

RangeLike: TypeAlias = "Range | Sequence[ExprLike | None]"


class Range:
    """`extent` coordinates from `min`. Both are int32, or undefined for an unlimited range."""

    def __init__(self, min: ExprLike | RangeLike | None = None, extent: ExprLike | None = None):
        ends = min if isinstance(min, tuple) and len(min) == 2 else (min, extent)
        self.min = _end(ends[0], "the min of a range")
        self.extent = _end(ends[1], "the extent of a range")

    def __repr__(self) -> str:
        return f"<halide.Range min {self.min!r}, extent {self.extent!r}>"


def _end(value: object, what: str) -> Expr:
    term = to_optional_term(value)
    return Expr() if term is None else Expr(to_int32(term, what))


def to_region(region: object, what: str) -> list[Range]:
    """A list of Ranges or of (min, extent) pairs, as Ranges. `what` names it in the error."""
    items = as_list(region)
    # range(1, 3) has two items, but they are not its min and extent.
    if items is not None and not any(isinstance(each, range) for each in items):
        pairs = [[e.min, e.extent] if isinstance(e, Range) else as_list(e) or [] for e in items]
        if all(len(pair) == 2 for pair in pairs):
            return [Range(*pair) for pair in pairs]
    raise WrongTypeError(
        f"Expected a list of (min, extent) pairs for {what}, but got {region!r}.",
        "Give one pair for each dimension, as in [(0, width), (0, height)].",
    )


def region_of_image(image: object) -> list[Range] | None:
    """The region that a Buffer or an ImageParam covers, or None for anything else."""
    if not (hasattr(image, "dim") and hasattr(image, "dimensions")):
        return None
    return [Range(image.dim(i).min(), image.dim(i).extent()) for i in range(image.dimensions())]
