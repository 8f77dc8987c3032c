"""Linear interpolation."""

from __future__ import annotations

from halogen_build.frontend import terms
from halogen_build.frontend.casts import converted
from halogen_build.frontend.expr import Expr, ExprLike, to_term, to_terms
from halogen_build.frontend.fixed_point import widening_mul
from halogen_build.frontend.selection import select
from halogen_build.ir.ops import Op
from halogen_build.ir.types import F32, F64, Kind, Type
from halogen_build.support.errors import user_error


def lerp(start: ExprLike, end: ExprLike, weight: ExprLike) -> Expr:
    """start at weight 0 and end at weight 1. An unsigned weight's greatest value means 1."""
    first, last = to_terms(start, end)
    first, last = terms.adapt_constant(first, last, "Cast the other end to a type that holds it.")
    type, amount = first.type, to_term(weight, beside=first.type)
    if last.type is not type:
        message = f"The ends of a lerp must have one type, not {type} and {last.type}."
        raise user_error(message, "Cast one of them.")
    if not (amount.type.is_float or amount.type.kind is Kind.UINT):
        raise user_error(f"The weight of a lerp must be a float or unsigned, not {amount.type}.")
    if type.is_float:
        return _float_lerp(Expr(first), Expr(last), Expr(amount))
    if type.bits == 64:
        raise user_error(f"lerp does not take {type}.", "Use 32-bit integers or floats.")
    if amount.op is Op.CONST and amount.type.is_float and not 0 <= amount.payload <= 1:
        raise user_error(
            f"The weight of a lerp of integers must be from 0 to 1, but it is {amount.payload:g}."
        )
    return _integer_lerp(Expr(first), Expr(last), Expr(amount))


def _float_lerp(start: Expr, end: Expr, weight: Expr) -> Expr:
    type, weight_type = start.term.type, weight.term.type
    exact = F64 if F64 in (type, weight_type) else F32
    start, end, weight = (converted(exact, each) for each in (start, end, weight))
    if weight_type.is_integer:
        weight /= converted(exact, weight_type.max)
    return converted(type, start + (end - start) * weight)


def _fixed_point_weight(weight: Expr, unsigned: Type) -> Expr:
    """The weight on the scale where the greatest value of the unsigned type means 1."""
    source = weight.term.type
    if source.is_float:
        exact = F64 if unsigned.bits == 32 or source is F64 else F32
        return converted(unsigned, converted(exact, weight) * converted(exact, unsigned.max))
    if source.bits > unsigned.bits:
        return converted(unsigned, weight / converted(source, source.max // unsigned.max))
    return converted(unsigned, weight) * converted(unsigned, unsigned.max // source.max)


def _integer_lerp(start: Expr, end: Expr, weight: Expr) -> Expr:
    type, weight_type = start.term.type, weight.term.type
    if type.is_bool:
        half = 0.5 if weight_type.is_float else weight_type.max // 2
        return select(weight > converted(weight_type, half), end, start)
    unsigned = type.with_kind(Kind.UINT)
    bias = converted(unsigned, -type.min)
    first, last = (converted(unsigned, each) + bias for each in (start, end))
    weight = _fixed_point_weight(weight, unsigned)
    total = widening_mul(first, ~weight) + widening_mul(last, weight)
    # Divides by 2**bits - 1, to the nearest.
    total += converted(total.term.type, 1 << type.bits - 1)
    return converted(type, converted(unsigned, (total + (total >> type.bits)) >> type.bits) - bias)
