"""Mathematical functions of floats."""

from __future__ import annotations

import math
from collections.abc import Callable

from halogen_build.frontend import terms
from halogen_build.frontend.casts import converted
from halogen_build.frontend.expr import Expr, ExprLike, to_term, to_terms
from halogen_build.ir.ops import Op
from halogen_build.ir.types import F16, F32, F64, Type
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error


def _as_float(value: ExprLike | Term) -> Term:
    return terms.as_float(to_term(value))


def _only(name: str, value: ExprLike, *allowed: Type) -> Term:
    term = to_term(value)
    if term.type not in allowed:
        raise user_error(
            f"{name} takes a {' or a '.join(map(str, allowed))}, not {term.type}.",
            "Cast its argument with hl.f32().",
        )
    return term


def _math(name: str, first: Term, *others: ExprLike | Term) -> Expr:
    """A function in the type of its first argument."""
    rest = (terms.convert(first.type, to_term(each, beside=first.type)) for each in others)
    return Expr(Term(Op.MATH, first.type, (first, *rest), name))


def _function(name: str) -> Callable[[ExprLike], Expr]:
    return lambda value: _math(name, _as_float(value))


def _primitive(op: Op) -> Callable[[ExprLike], Expr]:
    def apply(value: ExprLike) -> Expr:
        term = _as_float(value)
        return Expr(Term(op, term.type, (term,)))

    return apply


sin, cos, tan = map(_function, ("sin", "cos", "tan"))
asin, acos, atan = map(_function, ("asin", "acos", "atan"))
sinh, cosh, tanh = map(_function, ("sinh", "cosh", "tanh"))
asinh, acosh, atanh = map(_function, ("asinh", "acosh", "atanh"))
exp, log = map(_function, ("exp", "log"))
sqrt, floor, ceil, trunc = map(_primitive, (Op.SQRT, Op.FLOOR, Op.CEIL, Op.TRUNC))


def round(value: ExprLike) -> Expr:
    """The nearest whole number, as a float. Ties go to even."""
    term = to_term(value)
    term = term if term.type.is_float else _as_float(term)
    return Expr(Term(Op.ROUND, term.type, (term,)))


def fract(value: ExprLike) -> Expr:
    """What truncation drops, so it has the sign of the value."""
    return Expr(value) - trunc(value)


def hypot(a: ExprLike, b: ExprLike) -> Expr:
    """sqrt(a * a + b * b), with the squares in the operands' own types."""
    first, second = map(Expr, to_terms(a, b))
    return sqrt(first * first + second * second)


def atan2(y: ExprLike, x: ExprLike) -> Expr:
    return _math("atan2", _as_float(y), x)


def erf(value: ExprLike) -> Expr:
    return _math("erf", _only("erf", value, F32))


def _integer_power(base: Term, exponent: int) -> Expr:
    one = converted(base.type, 1)
    result, square = None, Expr(base)
    for bit in reversed(f"{abs(exponent):b}"):
        if bit == "1":
            result = square if result is None else result * square
        square = square * square
    if result is None:
        return one
    return one / result if exponent < 0 else result


def pow(base: ExprLike, exponent: ExprLike) -> Expr:
    """A constant signed integer exponent multiplies in the type of the base, even an integer."""
    count = terms.signed_constant(to_term(exponent))
    if count is not None:
        return _integer_power(to_term(base), count)
    return _math("pow", _as_float(base), exponent)


def fast_pow(base: ExprLike, exponent: ExprLike) -> Expr:
    """A rough float32 pow, for a base that is not negative."""
    if terms.signed_constant(to_term(exponent)) is not None:
        return pow(base, exponent)
    return _math("fast_pow", converted(F32, base).term, exponent)


def fast_exp(value: ExprLike) -> Expr:
    return _math("fast_exp", _only("fast_exp", value, F32))


def fast_log(value: ExprLike) -> Expr:
    return _math("fast_log", _only("fast_log", value, F32))


def _rough(name: str, value: ExprLike) -> Expr:
    result = _math(name, converted(F32, value).term)
    return converted(F64, result) if to_term(value).type is F64 else result


def fast_sin(value: ExprLike) -> Expr:
    return _rough("fast_sin", value)


def fast_cos(value: ExprLike) -> Expr:
    return _rough("fast_cos", value)


def fast_inverse(value: ExprLike) -> Expr:
    """1 / value. Today's processors divide fast enough that it is exact."""
    return 1 / Expr(_only("fast_inverse", value, F16, F32))


def fast_inverse_sqrt(value: ExprLike) -> Expr:
    return 1 / sqrt(Expr(_only("fast_inverse_sqrt", value, F16, F32)))


def _float_operand(name: str, value: ExprLike) -> Term:
    term = to_term(value)
    if not term.type.is_float:
        raise user_error(f"{name} takes a float, not {term.type}.")
    return term


def _compare_with_infinity(op: Op, term: Term) -> Expr:
    magnitude = Term(Op.ABS, term.type, (term,))
    return Expr(terms.binary(op, magnitude, terms.constant(term.type, math.inf)))


def is_nan(value: ExprLike) -> Expr:
    term = _float_operand("is_nan", value)
    return Expr(terms.binary(Op.NE, term, term))


def is_inf(value: ExprLike) -> Expr:
    return _compare_with_infinity(Op.EQ, _float_operand("is_inf", value))


def is_finite(value: ExprLike) -> Expr:
    return _compare_with_infinity(Op.LT, _float_operand("is_finite", value))
