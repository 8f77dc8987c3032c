"""Conversions between types."""

from __future__ import annotations

from collections.abc import Callable

from halogen_build.frontend import terms
from halogen_build.frontend.expr import Expr, ExprLike, as_number, to_term
from halogen_build.frontend.type import Type, value_type
from halogen_build.ir import types
from halogen_build.ir.ops import Op
from halogen_build.ir.types import F32, F64, I8, I16, I32, I64, U8, U16, U32, U64, Kind
from halogen_build.pipeline.term import Term
from halogen_build.support.errors import user_error


def converted(type: types.Type, value: ExprLike) -> Expr:
    """cast, for an IR type. A literal goes straight to the type, so it is rounded only once."""
    number = as_number(value)
    if number is not None and type.kind is not Kind.HANDLE:
        return Expr(terms.constant(type, number))
    return Expr(terms.convert(type, to_term(value)))


def saturated(type: types.Type, value: ExprLike) -> Expr:
    """saturating_cast, for an IR type."""
    term = to_term(value, beside=F64)
    source = term.type
    if source.is_integer and type.is_integer:
        if source.max > type.max:
            term = terms.binary(Op.MIN, term, terms.constant(source, type.max))
        if source.min < type.min:
            term = terms.binary(Op.MAX, term, terms.constant(source, type.min))
    return Expr(terms.convert(type, term))


def cast(type: Type, value: ExprLike) -> Expr:
    """Integers keep their low bits. Floats become integers by truncating and saturating."""
    return converted(value_type(type), value)


def saturating_cast(type: Type, value: ExprLike) -> Expr:
    """A cast that clamps to the range of the type. That of a float includes the infinities."""
    return saturated(value_type(type), value)


def reinterpret(type: Type, value: ExprLike) -> Expr:
    """The same bits as another type of the same width."""
    target, term = value_type(type), to_term(value)
    if target.bits != term.type.bits:
        raise user_error(
            f"A {term.type} cannot be reinterpreted as {target}, because their widths differ.",
            "Cast to a type of the same width first, or use extract_bits or concat_bits.",
        )
    return Expr(term if target is term.type else Term(Op.REINTERPRET, target, (term,)))


def _shorthands(
    conversion: Callable[[types.Type, ExprLike], Expr], *targets: types.Type
) -> list[Callable[[ExprLike], Expr]]:
    def to(type: types.Type) -> Callable[[ExprLike], Expr]:
        return lambda value: conversion(type, value)

    return [to(type) for type in targets]


f32, f64 = _shorthands(converted, F32, F64)
i8, i16, i32, i64 = _shorthands(converted, I8, I16, I32, I64)
u8, u16, u32, u64 = _shorthands(converted, U8, U16, U32, U64)
i8_sat, i16_sat, i32_sat, i64_sat = _shorthands(saturated, I8, I16, I32, I64)
u8_sat, u16_sat, u32_sat, u64_sat = _shorthands(saturated, U8, U16, U32, U64)
