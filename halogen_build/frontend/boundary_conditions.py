"""hl.BoundaryConditions: Funcs that extend an image beyond its edges.

Each takes an ImageParam or a Buffer, or a Func and its bounds as a list of (min, extent).
A dimension whose bounds are missing or undefined is left alone.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import reduce
from operator import and_
from typing import Any

from halogen_build.frontend.expr import Expr, ExprLike
from halogen_build.frontend.func import Func
from halogen_build.frontend.func_ref import TupleLike
from halogen_build.frontend.hints import likely
from halogen_build.frontend.python_errors import WrongTypeError, WrongValueError
from halogen_build.frontend.range import Range, RangeLike, region_of_image, to_region
from halogen_build.frontend.selection import clamp, select
from halogen_build.frontend.var import Var
from halogen_build.support.errors import HalideError, user_error
from halogen_build.support.wording import counted

Bounds = Sequence[RangeLike]


def _dimensions(name: str, source: Any, bounds: Bounds | None) -> list[tuple[Var, Range | None]]:
    """The Var of each dimension of the source, and its bounds if it has any."""
    own = region_of_image(source)
    if not isinstance(source, Func) and own is None:
        raise WrongTypeError(
            f"{name} takes an ImageParam, a Buffer or a Func, not {source!r}.",
            "Give it no coordinates. An hl.Input is an image only if its dimensions are given.",
        )
    ranges = own if bounds is None else to_region(bounds, f"the bounds of {name}")
    if ranges is None:
        raise WrongTypeError(
            f"{name} needs the bounds of {source.name()}, because a Func has no edges of its own.",
            "Pass them as a list, such as [(0, width), (0, height)].",
        )
    count = source.dimensions()
    if len(ranges) > count:
        raise user_error(
            f"{name} is given {counted(len(ranges), 'bound')}, "
            f"but {source.name()} has {counted(count, 'dimension')}."
        )
    if any(each.min.defined() != each.extent.defined() for each in ranges):
        raise user_error(f"In the bounds of {name}, give both the min and the extent, or neither.")
    given = {position: each for position, each in enumerate(ranges) if each.min.defined()}
    names = source.args() if isinstance(source, Func) else []
    variables = names or [Var.implicit(position) for position in range(count)]
    return [(variable, given.get(position)) for position, variable in enumerate(variables)]


def _last(bounds: Range) -> Expr:
    return bounds.min + bounds.extent - 1


def _is_inside(x: Var, bounds: Range) -> Expr:
    return (bounds.min <= x) & (x <= _last(bounds))


def _nearest(x: ExprLike, bounds: Range) -> Expr:
    return clamp(x, bounds.min, _last(bounds))


def _remapped(
    name: str, source: Any, bounds: Bounds | None, remap: Callable[[Var, Range], Expr]
) -> Func:
    dimensions = _dimensions(name, source, bounds)
    result = Func(name)
    coordinates = tuple(remap(x, limits) if limits else x for x, limits in dimensions)
    result[tuple(x for x, _ in dimensions)] = source[coordinates]
    return result


def _periodic(
    name: str, source: Any, bounds: Bounds | None, fold: Callable[[Expr, Expr], Expr]
) -> Func:
    """`fold` takes an offset from the min and the extent, and gives an offset that is inside."""

    def remap(x: Var, limits: Range) -> Expr:
        outside = limits.min + fold(x - limits.min, limits.extent)
        return _nearest(select(likely(_is_inside(x, limits)), x, outside), limits)

    return _remapped(name, source, bounds, remap)


def repeat_edge(f: Any, bounds: Bounds | None = None) -> Func:
    """a a a | a b c d | d d d"""
    return _remapped("repeat_edge", f, bounds, _nearest)


def repeat_image(f: Any, bounds: Bounds | None = None) -> Func:
    """b c d | a b c d | a b c"""
    return _periodic("repeat_image", f, bounds, lambda offset, extent: offset % extent)


def mirror_image(f: Any, bounds: Bounds | None = None) -> Func:
    """c b a | a b c d | d c b"""

    def fold(offset: Expr, extent: Expr) -> Expr:
        phase = offset % (2 * extent)
        return select(phase < extent, phase, 2 * extent - 1 - phase)

    return _periodic("mirror_image", f, bounds, fold)


def mirror_interior(f: Any, bounds: Bounds | None = None) -> Func:
    """d c b | a b c d | c b a"""

    def fold(offset: Expr, extent: Expr) -> Expr:
        period = 2 * extent - 2
        phase = offset % period
        return select(phase < extent, phase, period - phase)

    return _periodic("mirror_interior", f, bounds, fold)


def constant_exterior(f: Any, exterior: ExprLike | TupleLike, bounds: Bounds | None = None) -> Func:
    """v v v | a b c d | v v v"""
    dimensions = _dimensions("constant_exterior", f, bounds)
    edge = f[tuple(_nearest(x, limits) if limits else x for x, limits in dimensions)]
    tests = [_is_inside(x, limits) for x, limits in dimensions if limits]
    is_inside = likely(reduce(and_, tests) if tests else True)
    try:
        value = select(is_inside, edge, exterior)
    except HalideError as error:
        raise WrongValueError(
            f"The exterior value of constant_exterior does not suit {f.name()}. {error.message}",
            error.hint,
        ) from None
    result = Func("constant_exterior")
    result[tuple(x for x, _ in dimensions)] = value
    return result
